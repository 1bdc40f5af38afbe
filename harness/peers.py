"""Other DICOM systems, started by the tests on free loopback ports."""

import json
import os
import shutil
import socket
import subprocess
from contextlib import contextmanager, suppress

import httpx2
from pydicom import uid
from pynetdicom import AE, evt

from harness.serving import until

HERE = "127.0.0.1"
RESULT_CLASSES = (
    uid.EncapsulatedPDFStorage,
    uid.SecondaryCaptureImageStorage,
    uid.SegmentationStorage,
    uid.EnhancedSRStorage,
)


def system_program(name):
    """pynetdicom installs scripts with the names of dcmtk's, and Debian puts Orthanc outside a user's path."""
    folders = [each for each in os.get_exec_path() if not shutil.which("qrscp", path=each)]
    return shutil.which(name, path=os.pathsep.join([*folders, "/usr/sbin"]))


def free_ports(count):
    holders = [socket.create_server((HERE, 0)) for _ in range(count)]
    ports = [each.getsockname()[1] for each in holders]
    for each in holders:
        each.close()
    return ports


class Archive:
    """A PACS whose answers a test decides."""

    def __init__(self, classes=RESULT_CLASSES, syntax=uid.ExplicitVRLittleEndian, tls=None, callers=()):
        self.objects, self.associations, self.answer = [], 0, lambda dataset: 0x0000
        self._entity = AE("ARCHIVE")
        self._entity.require_calling_aet, self._entity.maximum_pdu_size = list(callers), 2**20
        for each in classes:
            self._entity.add_supported_context(each, syntax)
        handlers = [(evt.EVT_C_STORE, self._store), (evt.EVT_ACCEPTED, self._count)]
        self.port = self._entity.start_server((HERE, 0), False, tls, handlers).server_address[1]

    def _count(self, _):
        self.associations += 1

    def _store(self, event):
        status = self.answer(event.dataset)
        if status is None:
            event.assoc.abort()
        elif status in (0x0000, 0xB000):
            self.objects.append(event.dataset)
        return status

    @property
    def modalities(self):
        return {each.Modality for each in self.objects}

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._entity.shutdown()


@contextmanager
def orthanc(program, folder, node_port, dicom_port, http_port):
    """Yields a client of its REST API. It can't be bound to one address, so it is told to serve loopback alone."""
    settings = {
        "StorageDirectory": str(folder),
        "IndexDirectory": str(folder),
        "HttpPort": http_port,
        "HttpThreadsCount": 2,
        "RemoteAccessAllowed": False,
        "DicomAet": "ORTHANC",
        "DicomPort": dicom_port,
        "DicomCheckCalledAet": True,
        "DicomCheckModalityHost": True,
        "DicomAlwaysAllowEcho": False,
        "DicomAlwaysAllowStore": False,
        "DicomModalities": {"pulmo": ["PULMO", HERE, node_port]},
    }
    folder.mkdir()
    (path := folder / "orthanc.json").write_text(json.dumps(settings))
    command = [program("Orthanc"), f"--logfile={folder / 'log'}", path]
    client = httpx2.Client(base_url=f"http://{HERE}:{http_port}", timeout=120, trust_env=False)

    def is_up():
        assert process.poll() is None, (folder / "log").read_text()
        with suppress(httpx2.TransportError):
            return client.get("/system").is_success

    with subprocess.Popen(command) as process, client:
        try:
            until(is_up)
            yield client
        finally:
            process.kill()


def dcmtk(program, tool, port, *arguments, caller="CT", called="PULMO"):
    """Runs echoscu or storescu."""
    command = [program(tool), "-aet", caller, "-aec", called, HERE, port, *arguments]
    return subprocess.run(list(map(str, command)), capture_output=True, text=True, check=False)


def certificate(program, folder, name):
    """A self-signed one, as the settings of `[tls]`."""
    files = {"certificate": folder / f"{name}.pem", "key": folder / f"{name}.key"}
    key = "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-keyout", files["key"]
    subject = "-subj", f"/CN={name}", "-addext", f"subjectAltName=IP:{HERE}"
    command = [program("openssl"), "req", "-x509", *key, *subject, "-out", files["certificate"]]
    subprocess.run(command, capture_output=True, check=True)
    return files | {"authorities": files["certificate"]}
