import pytest

from pulmo.executors import open_executor


@pytest.fixture(scope="package")
def executor():
    with open_executor() as own:
        yield own
