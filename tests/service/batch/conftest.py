import pytest

from pulmo.service.executors import open_executor


@pytest.fixture(scope="package")
def executor():
    with open_executor() as own:
        yield own
