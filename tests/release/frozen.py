"""The files that Pulmo 0.1.0 wrote, and what it answered with them. `make_0_1_0.py` shows what each one is."""

import csv
import json
import tarfile
from pathlib import Path

import pytest
from typer.testing import CliRunner

from pulmo.cli import app

FOLDER = Path(__file__).parent / "0.1.0"
ANSWERS = json.loads((FOLDER / "answers.json").read_text())
INTERFACE = json.loads((FOLDER / "interface.json").read_text())


def unpack(folder, *names):
    for name in names:
        with tarfile.open(FOLDER / f"{name}.tar.xz") as archive:
            archive.extractall(folder, filter="data")
    return folder


def run(command):
    done = CliRunner().invoke(app, command, catch_exceptions=False)
    assert done.exit_code == 0, done.output
    return done.output


def read_json(path):
    return json.loads(Path(path).read_bytes())


def read_rows(path):
    return list(csv.DictReader(Path(path).read_text("utf-8-sig").splitlines()))


def assert_kept(old, new, place=""):
    """Every key and value of the old JSON is in the new, which may have more keys."""
    if isinstance(old, dict) and isinstance(new, dict):
        for key, value in old.items():
            assert key in new, f"{place}/{key} is lost"
            assert_kept(value, new[key], f"{place}/{key}")
    elif isinstance(old, list) and isinstance(new, list):
        assert len(new) == len(old), place
        for index, pair in enumerate(zip(old, new, strict=True)):
            assert_kept(*pair, f"{place}/{index}")
    else:
        assert new == (pytest.approx(old, rel=1e-9) if isinstance(old, float) else old), place
