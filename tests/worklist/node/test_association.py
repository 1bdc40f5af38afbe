import socket
import ssl

import pydicom
import pytest
from pydicom import uid

from harness.peers import HERE, RESULT_CLASSES, Archive, certificate
from pulmo.report.dicom.objects import dicom_files
from pulmo.worklist.node import Settings
from pulmo.worklist.node.association import NotSentError, UnreachableError, send
from pulmo.worklist.node.entity import application_entity
from pulmo.worklist.node.settings import Tls
from pulmo.writing import write_files
from tests.report.dicom.sources import analysed, plain


@pytest.fixture(scope="module")
def deliver(tmp_path_factory, analysis):
    """Sends five objects: one capture, and the other four."""
    folder = tmp_path_factory.mktemp("objects")
    write_files(folder, dicom_files(analysed(plain(folder / "in"), analysis)))
    first, *others = sorted(folder.glob("*.dcm"))

    def deliver(port, stored=None, kinds=None, **options):
        destination = {"ae_title": "ARCHIVE", "host": HERE, "port": port} | ({"send": kinds} if kinds else {})
        settings = Settings(senders=[{"ae_title": "CT"}], destinations=[destination], **options)
        files = [first, *others[-4:]]
        send(application_entity(settings), settings, *settings.destinations, files, set() if stored is None else stored)
        return files

    return deliver


@pytest.mark.parametrize("syntax", [uid.ExplicitVRLittleEndian, uid.ImplicitVRLittleEndian])
def test_everything_arrives_unchanged_through_one_association(deliver, syntax):
    with Archive(syntax=syntax) as archive:
        files = deliver(archive.port)
    assert archive.associations == 1
    for arrived, sent in zip(archive.objects, map(pydicom.dcmread, files), strict=True):
        for keyword in ("SOPInstanceUID", "PatientName", "PixelData", "EncapsulatedDocument"):
            assert arrived.get(keyword) == sent.get(keyword)


def test_a_pacs_that_takes_no_seg_gets_the_captures_and_the_report(deliver, caplog):
    with Archive(RESULT_CLASSES[:2]) as archive:
        deliver(archive.port)
        assert archive.modalities == {"OT", "DOC"}
        with pytest.raises(NotSentError, match="takes no segmentations"):
            deliver(archive.port, kinds=["segmentations"])
    assert "ARCHIVE takes no segmentations or measurements" in caplog.text


def test_a_destination_gets_only_the_kinds_that_are_set(deliver):
    with Archive() as archive:
        deliver(archive.port, kinds=["report"])
    assert archive.modalities == {"DOC"}


@pytest.mark.parametrize(
    ("status", "said", "meanwhile"),
    [(0xA700, "did not store the segmentations .status A700", {"OT", "SR", "DOC"}), (None, "broke off", {"OT"})],
)
def test_after_a_failure_only_the_rest_is_sent_again(deliver, status, said, meanwhile):
    with Archive() as archive:
        archive.answer = lambda dataset: status if dataset.Modality == "SEG" else 0xB000
        with pytest.raises(NotSentError, match=said):
            deliver(archive.port, stored := set())
        assert archive.modalities == meanwhile
        archive.answer = lambda dataset: 0x0000
        deliver(archive.port, stored)
    assert len(archive.objects) == len({each.SOPInstanceUID for each in archive.objects}) == 5


def test_a_destination_that_is_down_silent_or_unwilling_is_named(deliver):
    with socket.socket() as silent:
        silent.bind((HERE, 0))
        for _ in ("down", "silent"):
            with pytest.raises(UnreachableError, match=r"ARCHIVE at 127.0.0.1 port \d+ doesn't answer"):
                deliver(silent.getsockname()[1], timeout_s=0.2)
            silent.listen()
    with Archive(callers=["OTHER"]) as archive, pytest.raises(UnreachableError, match="Check that it knows PULMO"):
        deliver(archive.port)


def test_over_tls_only_a_trusted_destination_gets_anything(tmp_path, deliver, program):
    ours, strangers = (certificate(program, tmp_path, name) for name in ("ours", "strangers"))
    with Archive(tls=Tls(**ours).context(ssl.Purpose.CLIENT_AUTH)) as archive:
        with pytest.raises(UnreachableError, match="certificate is not trusted"):
            deliver(archive.port, tls=ours | {"authorities": strangers["certificate"]})
        assert archive.objects == []
        deliver(archive.port, tls=ours)
    assert len(archive.objects) == 5
