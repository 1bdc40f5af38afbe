import io

import numpy as np
import pytest
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from benchmarks.rivals import RIVALS, out_of_fold
from pulmo.learn.calibration import calibrate
from pulmo.learn.folds import group_folds
from pulmo.learn.member import standardise
from pulmo.learn.methods import METHODS
from pulmo.learn.pipelines import NoVaryingFeatureError, Trainer, fit
from pulmo.learn.predictors import Fourier


def problem(counts, seed=0, n_features=10, shift=3.0):
    """Class k stands out in feature k."""
    labels = np.repeat(np.arange(len(counts)), counts)
    values = np.random.default_rng(seed).normal(size=(len(labels), n_features)) + shift * np.eye(n_features)[labels]
    return {f"f{index}": 100 + 7 * column for index, column in enumerate(values.T)}, labels


@pytest.fixture(scope="module")
def trainer():
    return Trainer(*problem([40, 30, 30]), folds=3)


@pytest.mark.parametrize("method", [*METHODS, "auto", "logistic+aimdp", make_pipeline(PCA(8), LogisticRegression())])
def test_every_method_learns(trainer, method):
    new, labels = problem([100] * 3, seed=1)
    assert np.mean(trainer.fit(method).probabilities(new).argmax(axis=1) == labels) > 0.88


@pytest.mark.parametrize("method", ["aimdp", "pso-svm"])
def test_selection_keeps_the_signal_and_the_model_asks_for_no_more(trainer, method):
    features = trainer.fit(method).features
    assert len({"f0", "f1", "f2"} & set(features)) >= 2
    assert len(features) < 10


@pytest.mark.parametrize("method", METHODS)
def test_the_file_holds_no_patients_value(trainer, method):
    model, values = trainer.fit(method), np.column_stack(list(problem([40, 30, 30])[0].values()))
    arrays = np.load(io.BytesIO(model.to_bytes()))
    stored = np.concatenate([arrays[name].ravel() for name in arrays if name != "model.json"])
    scaled = standardise(values, trainer.centres, trainer.spreads)
    assert not np.isin(np.concatenate([values, scaled]), stored).any()
    assert not any(len(values) in arrays[name].shape for name in arrays if "/" in name and method != "boosting")


def test_a_small_telling_family_is_not_drowned_by_a_large_idle_one():
    features, labels = problem([30, 30], n_features=208, shift=2)
    named = {f"{'telling' if at < 8 else 'idle'}: {at}": values for at, values in enumerate(features.values())}
    trainer = Trainer(named, labels)
    assert trainer.best_of(["logistic", *trainer.family_methods])[0] == "logistic on telling"
    assert len(trainer.fit("logistic on telling").features) == 8


def test_a_tiny_class_leaves_no_mean_and_a_rare_feature_no_trace():
    features, labels = problem([20, 3])
    features["rare"] = np.where(np.arange(23) < 2, features["f0"], np.nan)
    model = fit(features, labels, method="aimdp+naive-bayes+discriminant")
    assert all(isinstance(member.predictor, Fourier) for member in model.members)
    assert "rare" not in model.features


def test_probabilities_are_calibrated_with_the_class_mix_removed():
    model = fit(*problem([1800, 200], n_features=2, shift=1), method="discriminant")
    new, labels = problem([5000, 5000], seed=1, n_features=2, shift=1)
    chances = model.probabilities(new)[:, 1]
    for low in (0, 0.25, 0.5, 0.75):
        within = (low <= chances) & (chances < low + 0.25)
        assert labels[within].mean() == pytest.approx(chances[within].mean(), abs=0.05)
    skewed, _ = problem([9000, 1000], seed=2, n_features=2, shift=1)
    assert model.probabilities(skewed, model.prevalence)[:, 1].mean() == pytest.approx(0.1, abs=0.01)


@pytest.mark.parametrize("seed", range(4))
def test_calibration_holds_although_each_fit_may_choose_another_classifier(seed):
    model = fit(*problem([60, 60], seed, n_features=20, shift=1.5), method="aimdp-unselected")
    new, labels = problem([1000, 1000], 9, n_features=20, shift=1.5)
    assert 0.6 < calibrate(model.evidence(new), labels).slope < 1.7


def test_selecting_among_noise_gives_no_confidence():
    model = fit(*problem([40, 40], n_features=150, shift=0), method="aimdp")
    assert np.abs(model.probabilities(problem([50, 50], 1, 150, 0)[0]) - 0.5).mean() < 0.1


def test_repeats_of_a_patient_give_no_confidence():
    features, labels = problem([25, 25], shift=0)
    repeated = {name: np.repeat(values, 4) for name, values in features.items()}

    def confidence(groups):
        return np.abs(fit(repeated, np.repeat(labels, 4), groups, "svm").probabilities(features) - 0.5).mean()

    assert confidence(np.repeat(np.arange(50), 4)) < 0.2 < 0.3 < confidence(None)


def test_units_and_the_form_of_the_table_do_not_matter():
    features, labels = problem([20, 20])
    rows = [{name: 1000 * values[row] for name, values in features.items()} for row in range(40)]
    expected = fit(features, labels, method="logistic").probabilities(features)[0]
    assert list(fit(rows, labels, method="logistic").predict_one(rows[0]).values()) == pytest.approx(expected)


def test_the_same_seed_gives_the_same_file():
    features, labels = problem([12, 12], n_features=4)
    assert fit(features, labels, folds=2).to_bytes() == fit(features, labels, folds=2).to_bytes()


def test_hopeless_tables_are_refused():
    with pytest.raises(NoVaryingFeatureError):
        fit({"same": [0.1] * 6, "blank": [None] * 6}, list("aaabbb"))
    with pytest.raises(ValueError, match="two patients"):
        fit({"x": range(6)}, list("aaabbb"), groups=list("pppqrs"))
    with pytest.raises(ValueError, match="no method"):
        fit({"x": range(6)}, list("aaabbb"), method="magic")


@pytest.mark.parametrize("seed", range(20))
def test_folds_keep_groups_whole_and_train_on_every_class(seed):
    rng = np.random.default_rng(seed)
    patient_labels = np.repeat(np.arange(4), rng.integers(2, 15, 4))
    groups = np.repeat(np.arange(len(patient_labels)), rng.integers(1, 5, len(patient_labels)))
    splits = group_folds(patient_labels[groups], groups, rng.integers(2, 11), seed)
    assert sorted(np.concatenate([test for _, test in splits])) == list(range(len(groups)))
    for train, test in splits:
        assert not set(groups[train]) & set(groups[test])
        assert len(set(patient_labels[groups[train]])) == 4


@pytest.mark.parametrize("seed", range(20))
def test_folds_spare_two_patients_a_class_when_patients_have_several_classes(seed):
    rng = np.random.default_rng(seed)
    labels, groups = np.repeat(np.arange(5), 3), np.concatenate([rng.permutation(9)[:3] for _ in range(5)])
    for train, _ in group_folds(labels, groups, 2, seed, keep=2):
        assert np.bincount(labels[train], minlength=5).min() >= 2


@pytest.mark.parametrize("name", RIVALS)
def test_the_rivals_are_no_straw_men(name):
    features, labels = problem([60, 60])
    values = np.column_stack(list(features.values()))
    values[0, 0] = np.nan
    chances = out_of_fold(RIVALS[name](), values, labels, group_folds(labels, np.arange(120), 2))
    assert np.mean(chances.argmax(axis=1) == labels) > 0.9
