import json

import pytest

from pulmo.clinical.patients import read_patients


@pytest.fixture
def read(saved):
    """A patient table from CSV text."""
    return lambda text, **options: read_patients(saved(text), **options)


@pytest.fixture
def patients(saved):
    """A patient table from a dict for each row."""
    return lambda *rows: read_patients(saved(json.dumps(rows), "table.json"))
