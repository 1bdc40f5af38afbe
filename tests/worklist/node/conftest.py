import pytest

from harness.peers import system_program


@pytest.fixture(scope="session")
def program():
    return lambda name: system_program(name) or pytest.skip(f"needs the {name} program")
