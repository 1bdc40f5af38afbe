import os
import shutil

import pytest

from benchmarks.common import DATA


@pytest.fixture(scope="session")
def data():
    if not DATA.is_dir():
        pytest.skip("needs the public CT data: set PULMO_DATA to its folder")
    return DATA


@pytest.fixture(scope="session")
def program():
    """Looks up a system program, or skips the test."""
    return lambda name: shutil.which(name) or pytest.skip(f"needs the {name} program")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("PULMO_NO_SKIPS"):
        report.outcome, report.longrepr = "failed", f"skipped, which CI does not allow: {report.longrepr}"
    return report
