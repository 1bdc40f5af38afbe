import pytest

from tests.release.frozen import unpack


@pytest.fixture
def released(tmp_path, monkeypatch):
    """Works in a copy of the release's results, models and their inputs."""
    monkeypatch.chdir(unpack(tmp_path, "results", "models"))
    return tmp_path
