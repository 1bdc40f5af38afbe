import io
import json
import subprocess
import sys
import zipfile
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from pulmo.errors import InputError
from pulmo.learn import archive
from pulmo.learn.model import Model
from pulmo.learn.pipelines import fit
from training.diagnosis.fit import average

RNG = np.random.default_rng(0)
LABELS = np.array(["ill"] * 30 + ["well"] * 90)
COLUMNS = {
    "signal": RNG.normal(size=120) + 2 * (LABELS == "ill"),
    "noise": RNG.normal(50, 10, 120),
    "skewed": RNG.lognormal(size=120),
}


@pytest.fixture(scope="module")
def model():
    return fit(COLUMNS, LABELS, method="logistic+naive-bayes+svm+boosting", kind="test/1", notes={"by": "tests"})


def rewritten(model, tmp_path, change):
    with zipfile.ZipFile(io.BytesIO(model.to_bytes())) as packed:
        entries = {name: packed.read(name) for name in packed.namelist()}
    change(entries)
    with zipfile.ZipFile(tmp_path / "changed.pulmo", "w") as packed:
        for name, content in entries.items():
            packed.writestr(name, content)
    return tmp_path / "changed.pulmo"


def header(**changes):
    return lambda entries: entries.update({"model.json": json.dumps(json.loads(entries["model.json"]) | changes)})


def array(name, change):
    def apply(entries):
        np.save(buffer := io.BytesIO(), change(np.load(io.BytesIO(entries[name]))))
        entries[name] = buffer.getvalue()

    return apply


def test_a_saved_model_is_the_same_model(model, tmp_path):
    model.save(tmp_path / "model.pulmo")
    loaded = Model.load(tmp_path)
    assert (loaded.kind, loaded.classes, loaded.notes) == ("test/1", ("ill", "well"), {"by": "tests"})
    np.testing.assert_array_equal(loaded.probabilities(COLUMNS), model.probabilities(COLUMNS))
    assert loaded.to_bytes() == model.to_bytes()


def test_predicting_needs_numpy_alone(model, tmp_path):
    model.save(tmp_path / "m")
    code = (
        "import sys; from pulmo.learn.model import Model; Model.load(sys.argv[1]).contributions({'signal': 1}, 'ill');"
        "print({'sklearn', 'scipy', 'pandas'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code, tmp_path / "m"], text=True) == "set()\n"


def test_every_way_of_giving_rows_agrees(model):
    table = np.column_stack([COLUMNS[name] for name in model.features])
    expected = model.probabilities(table)
    np.testing.assert_array_equal(model.probabilities(pd.DataFrame(COLUMNS).iloc[:, ::-1]), expected)
    one = model.predict_one({name: values[3] for name, values in COLUMNS.items()} | {"unknown": 1})
    np.testing.assert_allclose(list(one.values()), expected[3], rtol=1e-5)
    np.testing.assert_array_equal(model.probabilities(pd.DataFrame(COLUMNS).to_dict("records")), expected)
    assert model.probabilities(table[:0]).shape == (0, 2)


@pytest.mark.parametrize("missing", [None, np.nan, np.inf])
def test_every_kind_of_missing_value_is_an_absent_one(model, missing):
    assert model.predict_one({"signal": 2, "noise": missing}) == model.predict_one({"signal": 2})


def test_a_prior_multiplies_the_odds(model):
    equal, rare = model.predict_one({"signal": 1}), model.predict_one({"signal": 1}, {"well": 9, "ill": 1})
    assert rare["ill"] / rare["well"] == pytest.approx(equal["ill"] / equal["well"] / 9)
    assert model.prevalence == (0.25, 0.75)
    for wrong in ({"ill": 1}, [1, -1], [0, 0], [1, 1, 1]):
        with pytest.raises(ValueError, match="prior"):
            model.predict_one({}, wrong)


def test_contributions_add_up_to_a_linear_models_log_odds():
    model, row = fit(COLUMNS, LABELS, method="logistic"), {"noise": 70, "signal": 3, "skewed": None}
    contributions = model.contributions(row, "ill")
    assert list(contributions) == ["signal", "noise"]
    assert sum(contributions.values()) == pytest.approx(-np.diff(model.evidence(row) - model.evidence({}))[0, 0])


def test_models_of_different_features_average(model):
    other = fit({"extra": COLUMNS["noise"], "signal": COLUMNS["signal"]}, LABELS, method="logistic", kind="test/1")
    rows = COLUMNS | {"extra": COLUMNS["noise"]}
    expected = (model.evidence(rows) + other.evidence(rows)) / 2
    np.testing.assert_allclose(average([other, model]).evidence(rows), expected, atol=1e-12)
    with pytest.raises(ValueError, match="one kind"):
        average([model, replace(other, kind="other")])


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (header(version=2), "format 2.*Upgrade"),
        (header(format="other"), "not a Pulmo model"),
        (header(features=["signal"]), "unknown feature"),
        (header(classes=["a", "b", "c"], prevalence=[0.2, 0.3, 0.5]), "impossible bias"),
        (header(prevalence=[0, 1]), "prevalence"),
        (header(members=[]), "members"),
        (lambda entries: entries.pop("0/bias.npy"), "damaged"),
        (array("0/form/weights.npy", lambda old: old.astype(object)), "more than numbers"),
        (array("0/form/weights.npy", lambda old: old * np.nan), "impossible weights"),
        (array("0/spreads.npy", lambda old: old * 0), "scale"),
        (array("2/form/weights.npy", lambda old: old[1:]), "inconsistent fourier"),
        (array("3/form/splits.npy", lambda old: old + 3), "inconsistent trees"),
    ],
)
def test_an_unsound_file_is_refused(model, tmp_path, change, cause):
    with pytest.raises(InputError, match=cause):
        Model.load(rewritten(model, tmp_path, change))


def test_damage_never_changes_a_prediction_silently(model, tmp_path):
    sound, path, refused = model.to_bytes(), tmp_path / "m", 0
    for place in np.random.default_rng(0).integers(len(sound), size=30):
        for damaged in (sound[:place], sound[:place] + bytes([sound[place] ^ 16]) + sound[place + 1 :]):
            path.write_bytes(damaged)
            try:
                assert Model.load(path).predict_one({"signal": 1}) == model.predict_one({"signal": 1})
            except InputError:
                refused += 1
    assert refused > 50


def test_missing_and_oversized_files_are_refused(model, tmp_path, monkeypatch):
    with pytest.raises(InputError, match="no such file"):
        Model.load(tmp_path / "m")
    model.save(tmp_path / "m")
    monkeypatch.setattr(archive, "MAX_BYTES", len(model.to_bytes()) + 1)  # which only the unpacked size passes
    with pytest.raises(InputError, match="may hold"):
        Model.load(tmp_path / "m")
