"""SwarmSVC and ClassifierSelector."""

import tracemalloc

import numpy as np
import pytest
from sklearn.calibration import calibration_curve
from sklearn.datasets import load_wine, make_circles, make_classification
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.exceptions import FitFailedWarning
from sklearn.metrics import get_scorer, recall_score
from sklearn.model_selection import cross_val_score, train_test_split
from sklearn.naive_bayes import GaussianNB, MultinomialNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler
from sklearn.svm import SVC

from pulmo.swarm import ClassifierSelector, SwarmSVC

WINE = load_wine(return_X_y=True)
CIRCLES = make_circles(150, noise=0.08, factor=0.6, random_state=0)


def brief(**parameters):
    return SwarmSVC(**{"n_particles": 6, "n_iterations": 4, "cv": 3, "random_state": 0} | parameters)


@pytest.mark.parametrize("switching", [True, False])
@pytest.mark.parametrize("scoring", [None, "f1_macro"])
def test_svc_reports_scikit_learns_score_for_its_setting(switching, scoring):
    svc = brief(switching=switching, scoring=scoring).fit(*WINE)
    plain = make_pipeline(MinMaxScaler(), SVC(**svc.best_params_))
    assert svc.best_score_ == pytest.approx(cross_val_score(plain, *WINE, cv=3, scoring=scoring).mean())
    assert svc.best_score_ == pytest.approx(1 - svc.history_[-1])
    assert svc.best_score_ > 0.95
    assert svc.n_settings_ <= 6 * 5


@pytest.mark.parametrize("table", [WINE, CIRCLES], ids=["wine", "circles"])
def test_svc_shortcuts_do_not_change_the_search(table):
    fast, full = (brief(n_iterations=10, scoring=scoring).fit(*table) for scoring in (None, get_scorer("accuracy")))
    assert fast.best_params_ == full.best_params_
    assert fast.history_ == pytest.approx(full.history_)


def test_svc_gives_named_classes_that_agree_with_its_probabilities():
    X, y = WINE[0], np.array(["covid19", "other", "normal"])[WINE[1]]
    train, test, train_labels, test_labels = train_test_split(X, y, random_state=0)
    svc = brief().fit(train, train_labels)
    assert svc.score(test, test_labels) > 0.93
    assert np.array_equal(svc.predict(test), svc.classes_[svc.predict_proba(test).argmax(axis=1)])


def test_class_weights_move_decisions_and_leave_probabilities_calibrated():
    rng = np.random.default_rng(0)
    y = (rng.random(5500) < 0.15).astype(int)
    X = rng.normal(size=(5500, 2)) + 1.2 * y[:, None]
    recalls = []
    for class_weight in None, "balanced":
        svc = brief(class_weight=class_weight).fit(X[:500], y[:500])
        seen, promised = calibration_curve(y[500:], svc.predict_proba(X[500:])[:, 1], n_bins=3, strategy="quantile")
        assert promised == pytest.approx(seen, abs=0.06)
        recalls.append(recall_score(y[500:], svc.predict(X[500:])))
    assert recalls[1] > recalls[0] + 0.2


def test_svc_memory_is_bounded_at_50_000_rows():
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=50_000)
    X = rng.normal(size=(50_000, 20)) + 10 * y[:, None]
    tracemalloc.start()
    svc = brief(n_particles=1, n_iterations=1, cv=2, random_state=4).fit(X, y)
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert svc.best_score_ > 0.99
    assert peak_bytes < 10 * X.nbytes


def test_chooser_shows_each_score_as_scikit_learn_gives_it():
    chooser = ClassifierSelector().fit(*WINE)
    plain = {"svm": SVC(), "naive_bayes": GaussianNB(), "discriminant": LinearDiscriminantAnalysis()}
    scores = {name: cross_val_score(make_pipeline(StandardScaler(), plain[name]), *WINE).mean() for name in plain}
    assert chooser.scores_ == pytest.approx(scores)
    assert chooser.best_name_ == max(scores, key=scores.get)
    assert [len(folds) for folds in chooser.fold_scores_.values()] == [5, 5, 5]


def test_chooser_picks_the_classifier_that_suits_the_data():
    rng = np.random.default_rng(0)
    y = np.arange(200) % 2
    noise = rng.normal(size=(200, 12))
    tables = {
        "svm": np.c_[noise[:, 0], np.abs(noise[:, 1]) * np.sign(noise[:, 0]) * (2 * y - 1)],
        "naive_bayes": np.c_[noise[:, 1:], noise[:, 0] * np.where(y, 1, 0.01)],
        "discriminant": np.c_[noise, noise[:, 0] + 0.01 * (y + 0.1 * rng.normal(size=200))],
    }
    for name, X in tables.items():
        chooser = ClassifierSelector().fit(X, y)
        assert chooser.best_name_ == name
        assert chooser.predict_proba(X)[np.arange(200), y].mean() > 0.8


def test_chooser_takes_other_candidates_and_leaves_out_one_that_fails():
    with pytest.warns(FitFailedWarning, match="Left out counts"):
        chooser = ClassifierSelector({"counts": MultinomialNB(), "tuned": brief()}).fit(*CIRCLES)
    assert chooser.best_name_ == "tuned"
    assert np.isnan(chooser.scores_["counts"])
    with pytest.raises(ValueError, match="Negative values"):
        ClassifierSelector({"counts": MultinomialNB()}).fit(*CIRCLES)


@pytest.mark.parametrize("scoring", ["roc_auc", "neg_log_loss"])
def test_scores_of_probabilities_work_for_both(scoring):
    X, y = make_classification(120, 5, class_sep=2, random_state=0)
    assert np.isfinite(list(ClassifierSelector(scoring=scoring).fit(X, y).scores_.values())).all()
    assert brief(n_iterations=1, scoring=scoring).fit(X, y).score(X, y) > 0.9


@pytest.mark.parametrize("candidates", [{}, [SVC()]])
def test_chooser_wants_named_candidates(candidates):
    with pytest.raises(ValueError, match="dict of names"):
        ClassifierSelector(candidates).fit(*WINE)
