import pytest

from harness.serving import Server, zipped
from pulmo.scan.phantom import make_phantom
from pulmo.worklist.demo import as_dicom
from pulmo.worklist.store import Store


@pytest.fixture
def store(tmp_path):
    with Store(tmp_path / "data", reserve_mb=1) as opened:
        yield opened


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    """Shared, so a test looks only at the studies that it added."""
    with Server(tmp_path_factory.mktemp("server"), "--max-upload", 8) as running:
        yield running


@pytest.fixture(scope="session")
def small_chest():
    return make_phantom(slices=20, size_px=128)[0]


@pytest.fixture
def new_study(server, small_chest):
    """Adds a chest with these DICOM tags, and returns it once it is analysed."""
    return lambda scan=small_chest, **tags: server.add(zipped(as_dicom(scan, **tags)))
