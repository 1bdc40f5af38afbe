import os
import shutil

import hypothesis
import pytest

import pulmo
from harness.paths import DATA
from pulmo.scan.phantom import make_phantom

hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
hypothesis.settings.load_profile("seeded")


@pytest.fixture(scope="session")
def chest():
    """A small phantom with pneumonia."""
    return make_phantom(slices=30, size_px=192)[0]


@pytest.fixture(scope="session")
def analysis(chest):
    return pulmo.analyze(chest)


@pytest.fixture(scope="session")
def data():
    if not DATA.is_dir():
        pytest.skip("needs the public CT data: set PULMO_DATA to its folder")
    return DATA


@pytest.fixture(scope="session")
def program():
    """Looks up a system program, or skips the test."""
    return lambda name: shutil.which(name) or pytest.skip(f"needs the {name} program")


@pytest.fixture
def saved(tmp_path):
    def save(text, name="table.csv"):
        (tmp_path / name).write_bytes(text.encode())
        return tmp_path / name

    return save


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("PULMO_NO_SKIPS"):
        report.outcome, report.longrepr = "failed", f"skipped, which CI does not allow: {report.longrepr}"
    return report
