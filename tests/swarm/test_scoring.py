"""Every fast path gives the score that scikit-learn gives, and is taken only where it does."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.base import clone
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.impute import SimpleImputer
from sklearn.model_selection import KFold, ShuffleSplit, cross_val_score
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, Normalizer, RobustScaler, StandardScaler
from sklearn.svm import SVC

from pulmo.swarm.scoring import (
    Race,
    Scorer,
    Task,
    WeightedAccuracy,
    kernel,
    linear,
    neighbors,
    subset_scorer,
    tuning_scorer,
)

# scikit-learn warns of the degenerate tables below.
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::RuntimeWarning")

CLASSIFIERS = {
    "bayes": GaussianNB(),
    "lda": LinearDiscriminantAnalysis(),
    "knn": KNeighborsClassifier(),
    "svm": SVC(),
}
VARIATIONS = [
    GaussianNB(var_smoothing=0.1),
    GaussianNB(var_smoothing=0),
    KNeighborsClassifier(4, leaf_size=3),
    KNeighborsClassifier(1, algorithm="brute"),
    KNeighborsClassifier(3, algorithm="ball_tree"),
    KNeighborsClassifier(30),
    SVC(C=30, gamma="auto", class_weight="balanced"),
    SVC(C=0.01, gamma=50),
    make_pipeline(StandardScaler(), KNeighborsClassifier()),
    make_pipeline(MinMaxScaler(), SVC(class_weight={1: 3})),
    make_pipeline(RobustScaler(), "passthrough", LinearDiscriminantAnalysis()),
]
KINDS = ["plain", "unscaled", "offset", "binary", "decimal", "degenerate", "collinear", "wide", "rare class"]


def make_table(kind, n_classes, seed, n_rows=60):
    rng = np.random.default_rng(seed)
    y = rng.permutation(n_rows) % n_classes
    n_columns = 110 if kind == "wide" else 20
    X = rng.normal(size=(n_rows, n_columns)) + 0.5 * rng.normal(size=(n_classes, n_columns))[y]
    if kind == "unscaled":
        X *= 10.0 ** rng.integers(-5, 6, n_columns)
    elif kind == "offset":
        X += 10.0 ** rng.integers(0, 9, n_columns)
    elif kind == "binary":
        X = (X > 0.5) * 1.0
    elif kind == "decimal":
        X = X.round() / 10
    elif kind == "degenerate":
        X[:, :6] = np.c_[np.zeros(n_rows), np.full(n_rows, 0.1), y, y / 10, np.arange(n_rows) == 0, X[:, 7]]
    elif kind == "collinear":
        X[:, :10] = X[:, 10:] + rng.normal(size=(n_rows, 10)) * 10.0 ** -np.arange(10)
    elif kind == "rare class":
        y[0] = -1
    return X, y


def make_masks(n_columns, seed, count=4):
    """From one column to all."""
    rng = np.random.default_rng(seed)
    return np.array([rng.permutation(n_columns) < size for size in np.geomspace(1, n_columns, count).round()])


def assert_agrees(estimator, X, y, masks, cv=3, scoring=None):
    task = Task.of(estimator, X, y, None, cv, scoring)
    scorer = subset_scorer(task)
    assert type(scorer) is not Scorer
    with Race(scorer, n_jobs=2) as race:
        scores = race.scores(masks, np.full(len(masks), -np.inf))
    for mask, score in zip(masks, scores, strict=True):
        try:
            expected = cross_val_score(estimator, X[:, mask], y, cv=task.splits, scoring=scoring, error_score="raise")
        except IndexError:  # LDA, given nothing that varies within a class
            assert score == -np.inf
        else:
            np.testing.assert_allclose(race.fold_scores(mask), expected, atol=1e-12)
            assert score == pytest.approx(expected.mean(), abs=1e-12)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("name", CLASSIFIERS)
@pytest.mark.parametrize("n_classes", [2, 4])
def test_fast_path_agrees_on_awkward_tables(name, kind, n_classes):
    X, y = make_table(kind, n_classes, seed=0)
    assert_agrees(CLASSIFIERS[name], X, y, make_masks(X.shape[1], seed=n_classes))


@settings(max_examples=60, deadline=None, derandomize=True)
@given(
    estimator=st.sampled_from([*CLASSIFIERS.values(), *VARIATIONS]),
    kind=st.sampled_from(KINDS),
    n_classes=st.integers(2, 4),
    cv=st.sampled_from([3, KFold(2), ShuffleSplit(2, test_size=0.2, random_state=0)]),
    scoring=st.sampled_from([None, "accuracy", "balanced_accuracy"]),
    seed=st.integers(0, 10_000),
)
def test_fast_path_agrees_for_any_parameters_folds_and_score(estimator, kind, n_classes, cv, scoring, seed):
    X, y = make_table(kind, n_classes, seed)
    assert_agrees(estimator, X, y, make_masks(X.shape[1], seed, count=3), cv, scoring)


@pytest.mark.parametrize("name", CLASSIFIERS)
def test_fast_path_agrees_on_each_degenerate_column_alone(name):
    X, y = make_table("degenerate", 2, seed=1)
    assert_agrees(CLASSIFIERS[name], X, y, np.eye(20, dtype=bool)[:7])


@pytest.mark.parametrize("name", CLASSIFIERS)
@pytest.mark.parametrize("table", ["BreastEW", "M-of-n", "Lymphography"])
def test_fast_path_agrees_on_real_tables(data, name, table):
    rows = np.loadtxt(data / "uci" / f"{table}.csv", delimiter=",")
    assert_agrees(CLASSIFIERS[name], rows[:, :-1], rows[:, -1], make_masks(rows.shape[1] - 1, seed=0))


@pytest.mark.parametrize("name", CLASSIFIERS)
def test_fast_path_agrees_in_small_blocks_and_without_room_for_a_kernel(name, monkeypatch):
    for module, limit in (linear, "BLOCK"), (neighbors, "BLOCK"), (kernel, "KERNEL_BYTES"):
        monkeypatch.setattr(module, limit, 100)
    X, y = make_table("plain", 2, seed=2, n_rows=1600 if name == "knn" else 400)
    assert_agrees(CLASSIFIERS[name], X, y, make_masks(20, seed=2))


@pytest.mark.parametrize("n_classes", [2, 3])
def test_neighbours_agree_on_a_long_table_of_repeated_rows(n_classes):
    X, y = make_table("binary", n_classes, seed=8, n_rows=300)
    rng = np.random.default_rng(8)
    rows = rng.zipf(1.2, 1500) % 300
    labels = np.where(rng.random(1500) < 0.2, rng.integers(n_classes, size=1500), y[rows])
    assert_agrees(KNeighborsClassifier(), X[rows], labels, make_masks(20, seed=8, count=6))


def test_fast_path_imputes_within_folds():
    X, y = make_table("plain", 2, seed=3)
    X[np.random.default_rng(0).random(X.shape) < 0.2] = np.nan
    assert_agrees(make_pipeline(SimpleImputer(), StandardScaler(), GaussianNB()), X, y, make_masks(20, seed=3))


@pytest.mark.parametrize("name", CLASSIFIERS)
def test_fast_path_rarely_needs_scikit_learn(name):
    X, y = make_table("unscaled", 3, seed=4)
    scorer, masks = subset_scorer(Task.of(CLASSIFIERS[name], X, y, None, 3, None)), make_masks(20, seed=4, count=12)[4:]
    if name in ("bayes", "lda"):
        settled = scorer.screen(masks)[1]
    else:
        settled = [scorer.score(mask, fold)[1] is None for mask in masks for fold in range(3)]
    assert np.mean(settled) > 0.75


@pytest.mark.parametrize("kept_bytes", [0, 2**20])
@pytest.mark.parametrize("scoring", [None, WeightedAccuracy(np.arange(3), np.array([1.0, 5.0, 2.0]))])
def test_tuning_path_agrees(scoring, kept_bytes, monkeypatch):
    monkeypatch.setattr(kernel, "DISTANCES_BYTES", kept_bytes)
    X, y = make_table("unscaled", 3, seed=5)
    svm, points = make_pipeline(MinMaxScaler(), SVC()), np.array([[-5.0, -15], [15, -15], [1, -1], [15, 3]])
    scorer = tuning_scorer(Task.of(svm, X, y, None, 3, scoring))
    assert isinstance(scorer, kernel.KernelScorer)
    with Race(scorer, n_jobs=1) as race:
        scores = race.scores(points, np.full(len(points), -np.inf))
    models = [clone(svm).set_params(svc__C=C, svc__gamma=gamma) for C, gamma in 2**points]
    assert scores == pytest.approx([cross_val_score(model, X, y, cv=3, scoring=scoring).mean() for model in models])


class BayesOfOurOwn(GaussianNB):
    pass


@pytest.mark.parametrize(
    ("estimator", "scoring"),
    [
        (BayesOfOurOwn(), None),
        (GaussianNB(priors=np.array([0.9, 0.1])), None),
        (GaussianNB(), "roc_auc"),
        (GaussianNB(), lambda model, X, y: 7.0),
        (LinearDiscriminantAnalysis(solver="lsqr", shrinkage="auto"), None),
        (LinearDiscriminantAnalysis(tol=0.5), None),
        (KNeighborsClassifier(weights="distance"), None),
        (KNeighborsClassifier(p=1), None),
        (KNeighborsClassifier(metric="cosine"), None),
        (SVC(kernel="poly"), None),
        (SVC(break_ties=True), None),
        (SVC(max_iter=3), None),
        (make_pipeline(PCA(), GaussianNB()), None),
        (make_pipeline(Normalizer(), SVC()), None),
        (make_pipeline(SimpleImputer(add_indicator=True), SVC()), None),
    ],
)
def test_anything_else_takes_the_general_path(estimator, scoring):
    X, y = make_table("plain", 2, seed=6)
    assert type(subset_scorer(Task.of(estimator, X, y, None, 3, scoring))) is Scorer


def test_race_stops_a_loser_early_and_resumes_without_repeating_a_fit():
    fits = []

    class Counted(GaussianNB):
        def fit(self, X, y):
            fits.append(X.tobytes())
            return super().fit(X, y)

    X, y = make_table("plain", 4, seed=7)
    everything, one_column = make_masks(20, seed=7, count=2)[::-1]
    with Race(Scorer(Task.of(Counted(), X, y, None, 5, None)), n_jobs=1) as race:
        race.scores(np.array([everything, everything]), np.full(2, -np.inf))
        assert len(fits) == 5
        assert race.scores(one_column[None], np.array([0.99])) == -np.inf
        assert len(fits) == 6
        score = race.scores(one_column[None], np.array([0.0]))
    assert len(fits) == len(set(fits)) == 10
    assert score == pytest.approx(cross_val_score(GaussianNB(), X[:, one_column], y).mean())
