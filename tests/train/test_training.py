from dataclasses import replace

import numpy as np
import pytest

from pulmo.datasets.dataset import Dataset
from pulmo.errors import InputError
from pulmo.evaluate.scoring import score_model
from pulmo.train.training import train

NINE = ["healthy", "COVID-19", "pneumonia", "cancer", "COPD", "pneumothorax", "oedema", "embolism", "asthma"]


@pytest.fixture(autouse=True, scope="module")
def one_core():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PULMO_THREADS", "1")
        yield


def dataset(classes, per_class, shift, seed=0, n_features=12, repeats=1):
    codes = np.repeat(np.arange(len(classes)), per_class)
    values = np.random.default_rng(seed).normal(size=(len(codes), n_features)) + shift * np.eye(n_features)[codes]
    rows = np.repeat(np.arange(len(codes)), repeats)
    features = {f"f{index}": column for index, column in enumerate(values[rows].T)}
    return Dataset("made up", "test/1", list(map(str, rows)), np.array(classes)[codes[rows]], rows, rows, features)


@pytest.fixture(scope="module")
def nine():
    return train(dataset(NINE, [3, *[6] * 8], shift=8), "logistic+aimdp", folds=2, compare=False)


def test_the_second_papers_nine_classes(nine):
    assert nine.model.classes == tuple(sorted(NINE))
    assert nine.evaluation.scores.auc.value > 0.9
    assert np.sum(nine.evaluation.scores.confusion) == 51


def test_no_method_finds_signal_in_repeated_noise():
    evaluation = train(dataset(["a", "b"], 30, shift=0, n_features=40, repeats=2), folds=2).evaluation
    assert {"aimdp", "aimdp-unselected", "pso-svm", "svm", "auto"} <= {each.name for each in evaluation.methods}
    assert max(each.auc.value for each in evaluation.methods) < 0.68
    assert evaluation.permutation.p > 0.05


def test_scoring_takes_some_classes_in_any_spelling(nine):
    new = dataset(NINE[:2], 10, shift=8, seed=1)
    assert score_model(replace(new, labels=np.char.upper(new.labels)), nine.model).evaluation.scores.auc.value > 0.95
    alone = score_model(dataset(NINE[:1], 10, shift=8, seed=1), nine.model).evaluation
    assert alone.scores.auc is alone.permutation is None
    with pytest.raises(InputError, match="no class 'fibrosis'"):
        score_model(dataset(["fibrosis"], 3, shift=0), nine.model)


def test_scoring_the_training_set_is_called_out(nine):
    assert "trained on" in score_model(nine.data, nine.model).evaluation.cautions[0]


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (dataset(["a"], 9, 0), "only the class 'a'"),
        (dataset(["a", "b"], [9, 2], 0, repeats=5), "'b' has too few"),
        (replace(dataset(["a", "b"], 4, 0), features={"x": np.ones(8)}), "no feature varies"),
    ],
)
def test_too_little_to_learn_from_is_refused(data, cause):
    with pytest.raises(InputError, match=cause):
        train(data)
