import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csr_array
from sklearn.datasets import make_classification
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import get_scorer
from sklearn.model_selection import GridSearchCV, GroupKFold, ShuffleSplit, cross_val_score
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from benchmarks.swarm.tables import CLASSIFIERS, load
from pulmo.swarm import WhaleFeatureSelector
from pulmo.swarm.scoring import race

X, y = make_classification(120, 10, n_informative=3, n_redundant=0, shuffle=False, random_state=1)
every_classifier = pytest.mark.parametrize("classifier", CLASSIFIERS.values(), ids=CLASSIFIERS)


def brief(classifier, **parameters):
    return WhaleFeatureSelector(
        classifier, **{"n_whales": 6, "n_iterations": 4, "cv": 3, "random_state": 0} | parameters
    )


def test_finds_the_six_features_of_m_of_n(data):
    table, labels = load("M-of-n")
    selector = WhaleFeatureSelector(KNeighborsClassifier(), random_state=0).fit(table, labels)
    assert (selector.support_.sum(), selector.best_score_) == (6, pytest.approx(1))


@pytest.mark.parametrize("variant", ["crossover", "aimdp", "original"])
@pytest.mark.parametrize("scoring", [None, "roc_auc", "neg_log_loss"])
def test_reports_scikit_learns_score_and_the_stated_fitness(variant, scoring):
    selector = brief(GaussianNB(), variant=variant, scoring=scoring, alpha=0.9).fit(X, y)
    score = cross_val_score(GaussianNB(), selector.transform(X), y, cv=3, scoring=scoring).mean()
    assert selector.best_score_ == pytest.approx(score)
    assert selector.best_fitness_ == pytest.approx(0.9 * (1 - score) + 0.1 * selector.support_.mean())
    assert selector.history_.shape == (5,)
    assert selector.history_[-1] == selector.best_fitness_
    assert score >= cross_val_score(GaussianNB(), X, y, cv=3, scoring=scoring).mean() - 0.1 / 0.9


@every_classifier
@pytest.mark.parametrize("table", [X, X > 0], ids=["continuous", "binary"])
def test_shortcuts_do_not_change_the_search(classifier, table):
    """A callable scorer has no known ceiling, so scikit-learn fits every fold of every subset."""
    fast, full = brief(classifier).fit(table, y), brief(classifier, scoring=get_scorer("accuracy")).fit(table, y)
    assert np.array_equal(fast.support_, full.support_)
    assert np.array_equal(fast.selection_frequencies_, full.selection_frequencies_)
    assert fast.history_ == pytest.approx(full.history_)


def test_never_fits_a_subset_twice():
    fits = []

    class Counted(GaussianNB):
        def fit(self, X, y):
            fits.append(X.tobytes())
            return super().fit(X, y)

    selector = brief(Counted(), n_iterations=30, n_jobs=1).fit(X[:, :4], y)
    assert selector.n_subsets_ <= 15
    assert selector.n_subsets_ <= len(fits) == len(set(fits)) <= 3 * selector.n_subsets_


@pytest.mark.parametrize("classifier", [KNeighborsClassifier(), SVC(), DecisionTreeClassifier(max_depth=3)], ids=str)
def test_cores_do_not_change_the_result(classifier, monkeypatch):
    monkeypatch.setattr(race, "PROCESSES_AFTER_S", 0)
    table, labels = make_classification(1200, 8, class_sep=2, random_state=0)
    one, two = (brief(classifier, n_iterations=2, n_jobs=n_jobs).fit(table, labels) for n_jobs in (1, 2))
    assert np.array_equal(one.history_, two.history_)
    assert np.array_equal(one.selection_frequencies_, two.selection_frequencies_)


def test_keeps_the_names_of_a_data_frame_and_drops_constants_and_copies():
    frame = pd.DataFrame({"site": 1, "crp": X[:, 0], "crp_again": X[:, 0], "ldh": X[:, 1], "noise": X[:, 9]})
    selector = WhaleFeatureSelector(LinearDiscriminantAnalysis(), random_state=0).set_output(transform="pandas")
    kept = selector.fit_transform(frame, frame.crp + frame.ldh > 0)
    assert kept.columns.tolist() == selector.get_feature_names_out().tolist()
    assert kept.columns.tolist() in (["crp", "ldh"], ["crp_again", "ldh"])
    assert selector.selection_frequencies_[0] == 0
    assert selector.selection_frequencies_[3] > 0.8


@pytest.mark.parametrize("classifier", [DecisionTreeClassifier(), make_pipeline(SimpleImputer(), SVC())], ids=str)
def test_nan_goes_to_a_classifier_that_takes_it(classifier):
    holed = np.where(np.random.default_rng(0).random(X.shape) < 0.05, np.nan, X)
    selector = brief(classifier).fit(holed, y)
    assert selector.best_score_ > 0.65
    assert np.isnan(selector.transform(holed)).any()


def test_sparse_and_dense_agree():
    counts = (X > 0.5) * 1.0
    sparse, dense = (brief(LogisticRegression()).fit(table, y) for table in (csr_array(counts), counts))
    assert np.array_equal(sparse.support_, dense.support_)


def test_one_column_is_kept():
    assert brief(GaussianNB()).fit(X[:, :1], y).support_.tolist() == [True]


def test_groups_reach_a_classifier_that_splits_folds_of_its_own():
    search = GridSearchCV(GaussianNB(), {"var_smoothing": [1e-9]}, cv=GroupKFold(2))
    assert brief(search, n_whales=2, n_iterations=1).fit(X, y, groups=np.arange(120) // 4).best_score_ > 0.6


@pytest.mark.parametrize(
    ("selector", "table", "message"),
    [
        (brief(LinearRegression()), X, "classifier"),
        (brief(GaussianNB), X, "instance"),
        (brief(SVC(C=-1)), X, "'C' parameter"),
        (brief(LogisticRegression(C=-1)), X, "'C' parameter"),
        (brief(KNeighborsClassifier(500)), X, "n_neighbors"),
        (brief(GaussianNB(), alpha=0), X, "alpha"),
        (brief(GaussianNB(), n_whales=0), X, "n_whales"),
        (brief(GaussianNB(), variant="orca"), X, "variant"),
        (brief(GaussianNB()), np.ones_like(X), "Every column of X is constant"),
    ],
)
def test_bad_parameters_are_named(selector, table, message):
    with pytest.raises(ValueError, match=message):
        selector.fit(table, y)


@every_classifier
def test_memory_is_bounded_at_50_000_rows(classifier):
    """One fold's distances alone would take 4 GB."""
    rng = np.random.default_rng(0)
    labels = rng.integers(2, size=50_000)
    table = rng.normal(size=(50_000, 20)) + 3 * labels[:, None]
    n_whales = 20 if isinstance(classifier, GaussianNB | LinearDiscriminantAnalysis) else 1
    selector = brief(classifier, n_whales=n_whales, n_iterations=1, cv=ShuffleSplit(1, test_size=0.2, random_state=0))
    tracemalloc.start()
    selector.fit(table, labels)
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert selector.best_score_ > 0.99
    assert peak_bytes < 10 * table.nbytes
