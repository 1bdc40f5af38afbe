import logging
import socket
import ssl
import subprocess
from contextlib import contextmanager

import numpy as np
import pydicom
import pytest
from pydicom import uid
from pynetdicom import AE

from harness.builders import dicom_slice, write_dicom
from harness.peers import HERE, certificate, dcmtk
from pulmo import InputError, read_scan
from pulmo.worklist.node import Settings, listener
from pulmo.worklist.node.listener import listening
from pulmo.worklist.store import Store

HU = np.random.default_rng(0).integers(-1000, 1000, (32, 32))


@pytest.fixture
def store(tmp_path):
    with Store(tmp_path / "data", reserve_mb=1) as opened:
        yield opened


def node(store, **settings):
    return listening(Settings(**{"port": 0, "senders": [{"ae_title": "CT"}]} | settings), store)


def kept(store):
    return sorted(store.folder.glob("studies/**/*.dcm"))


@contextmanager
def scanner(port, syntaxes=uid.ExplicitVRLittleEndian, **options):
    entity = AE("CT")
    entity.add_requested_context(uid.CTImageStorage, syntaxes)
    association = entity.associate(HERE, port, ae_title="PULMO", **options)
    yield association
    association.release()


def is_dropped(connection):
    connection.settimeout(120)
    while connection.recv(1024):
        pass
    return True


def test_only_a_listed_title_from_its_own_address_that_calls_this_node_is_heard(store, program, caplog):
    senders = [{"ae_title": "CT", "host": "127.0.0.0/31"}, {"ae_title": "FAR", "host": "127.0.0.2"}]
    with node(store, senders=senders) as port:
        assert dcmtk(program, "echoscu", port).returncode == 0
        assert "Calling AE Title Not Recognized" in dcmtk(program, "echoscu", port, caller="OTHER").stderr
        assert "Calling AE Title Not Recognized" in dcmtk(program, "echoscu", port, caller="FAR").stderr
        assert "Called AE Title Not Recognized" in dcmtk(program, "echoscu", port, called="ANY-SCP").stderr
    with node(store, senders=senders[1:]) as port:
        assert dcmtk(program, "echoscu", port, caller="FAR").returncode != 0
    assert "rejected 'OTHER' at 127.0.0.1" in caplog.text
    assert "turned away 127.0.0.1" in caplog.text


def test_each_transfer_syntax_of_dcmtk_is_kept_as_it_came_and_decodes(tmp_path, store, program):
    ways = {
        uid.ImplicitVRLittleEndian: ("dcmconv", "+ti", "-xi"),
        uid.ExplicitVRBigEndian: ("dcmconv", "+tb", "-xb"),
        uid.DeflatedExplicitVRLittleEndian: ("dcmconv", "+td", "-xd"),
        uid.JPEGLosslessSV1: ("dcmcjpeg", "+e1", "-xs"),
        uid.JPEGLSLossless: ("dcmcjpls", "+el", "-xt"),
        uid.RLELossless: ("dcmcrle", "-q", "-xr"),
    }
    paths = sorted(write_dicom(tmp_path / "in", [dicom_slice(HU, (0, 0, z)) for z in range(len(ways))]).iterdir())
    with node(store) as port:
        for path, (tool, option, proposal) in zip(paths, ways.values(), strict=True):
            subprocess.run([program(tool), option, path, path.with_suffix(".dcm")], check=True)
            assert dcmtk(program, "storescu", port, "-R", proposal, path.with_suffix(".dcm")).returncode == 0
    assert {pydicom.dcmread(each).file_meta.TransferSyntaxUID for each in kept(store)} == ways.keys()
    assert np.array_equal(read_scan(kept(store)[0].parent).axial, [HU] * len(ways))


def test_every_decodable_syntax_is_accepted_but_loss_is_never_asked_for(store):
    offers = {
        (uid.JPEG2000, uid.JPEG2000Lossless): uid.JPEG2000Lossless,
        (uid.JPEGExtended12Bit, uid.ImplicitVRLittleEndian): uid.ImplicitVRLittleEndian,
        (uid.JPEG2000,): uid.JPEG2000,
        (uid.HTJ2KLossless,): uid.HTJ2KLossless,
        (uid.MPEG2MPML,): None,
    }
    with node(store) as port:
        for offer, choice in offers.items():
            with scanner(port, list(offer)) as association:
                assert next((each.transfer_syntax[0] for each in association.accepted_contexts), None) == choice
                assert association.acceptor.maximum_length == 2**20


def test_other_objects_of_a_study_don_t_stop_the_sender_and_are_not_kept(tmp_path, store, program):
    dose_report = dicom_slice(HU, (0, 0, 0), SOPClassUID=uid.SecondaryCaptureImageStorage)
    image = dicom_slice(HU, (0, 0, 0))
    with node(store) as port:
        done = dcmtk(program, "storescu", port, *sorted(write_dicom(tmp_path / "in", [dose_report, image]).iterdir()))
    assert done.returncode == 0
    assert [pydicom.dcmread(each).SOPInstanceUID for each in kept(store)] == [image.SOPInstanceUID]


def test_only_what_is_on_disk_is_acknowledged_and_the_log_names_nobody(store, caplog):
    image = dicom_slice(HU, (0, 0, 0))
    with caplog.at_level(logging.DEBUG), node(store) as port, scanner(port) as association:
        assert association.send_c_store(dicom_slice(HU, (0, 0, 0), StudyInstanceUID="")).Status == 0xC000
        store.reserve_mb = 1e12
        answer = association.send_c_store(image)
        assert (answer.Status, answer.ErrorComment, kept(store)) == (0xA700, "The disk is full", [])
        store.reserve_mb = 1
        for _ in range(2):
            assert association.send_c_store(image).Status == 0x0000
            assert len(kept(store)) == 1
    assert "refused an image from CT" in caplog.text
    assert "Testname" not in caplog.text


def test_an_oversized_object_ends_the_association(store, monkeypatch):
    monkeypatch.setattr(listener, "MAX_OBJECT_BYTES", 2**19)
    with node(store) as port, scanner(port) as association:
        assert "Status" not in association.send_c_store(dicom_slice(np.zeros((1500, 1500)), (0, 0, 0)))
    assert kept(store) == []


@pytest.mark.parametrize("said", [b"", b"\x01\x00\x00\x00\x01\x00half a request"])
def test_a_sender_that_falls_silent_is_dropped(store, said):
    with node(store, timeout_s=0.2) as port, socket.create_connection((HERE, port)) as connection:
        connection.sendall(said)
        assert is_dropped(connection)


def test_tls_needs_a_trusted_certificate_and_a_silent_peer_blocks_nobody(tmp_path, store, program):
    ours, strangers = (certificate(program, tmp_path, name) for name in ("ours", "strangers"))
    secured = "+tls", ours["key"], ours["certificate"], "+cf", ours["certificate"]
    without_certificate = ssl.create_default_context(cafile=ours["certificate"])
    with node(store, tls=ours, timeout_s=3600) as port, socket.create_connection((HERE, port)):
        image = write_dicom(tmp_path / "in", [dicom_slice(HU, (0, 0, 0))]) / "IM0000"
        assert dcmtk(program, "storescu", port, *secured, image).returncode == 0
        assert dcmtk(program, "echoscu", port).returncode != 0
        untrusted = "+tls", strangers["key"], strangers["certificate"], *secured[3:]
        assert dcmtk(program, "echoscu", port, *untrusted).returncode != 0
        with scanner(port, tls_args=(without_certificate, HERE)) as association:
            assert not association.is_established
    assert len(kept(store)) == 1


def test_a_port_in_use_is_named(store):
    with node(store) as port, pytest.raises(InputError, match=f"port {port}: .* can't listen"), node(store, port=port):
        pass
