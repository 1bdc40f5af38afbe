"""The names that the manual of 0.1.0 shows. `test_server.py` has its HTTP routes."""

from inspect import signature
from pkgutil import resolve_name

import pytest
from typer.main import get_command

from pulmo.cli import app
from tests.release.frozen import INTERFACE

NAMES = {
    "pulmo": "Analysis InputError LabelMap Scan analyze compare load_result read_scan save",
    "pulmo.clinical.patients": "read_patients",
    "pulmo.learn.model": "Model.contributions Model.load Model.predict_one Model.save",
    "pulmo.learn.pipelines": "fit",
    "pulmo.measure.signs": "inspect signs",
    "pulmo.swarm": "ClassifierSelector SwarmSVC WhaleFeatureSelector particle_search whale_search whale_subset_search",
}


@pytest.mark.parametrize("name", [f"{module}:{name}" for module, names in NAMES.items() for name in names.split()])
def test_a_python_name_remains(name):
    assert callable(resolve_name(name))


def test_analyze_keeps_its_keywords():
    keywords = {"series", "patient_id", "prior", "clinical", "model", "engine", "patterns"}
    assert keywords <= signature(resolve_name("pulmo:analyze")).parameters.keys()


@pytest.mark.parametrize(("command", "options"), INTERFACE["commands"].items())
def test_a_command_keeps_its_options(command, options):
    parameters = get_command(app).commands[command].params
    assert set(options) <= {option for each in parameters for option in each.opts + each.secondary_opts}
