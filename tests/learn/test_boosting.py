import numpy as np
import pytest
from sklearn.datasets import make_classification
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import log_loss

from pulmo.learn.boosting import LEARNING_RATE, Boosting
from pulmo.learn.model import softmax


def both(settings, X, y):
    reference = HistGradientBoostingClassifier(
        learning_rate=LEARNING_RATE,
        max_iter=settings.n_rounds,
        max_leaf_nodes=settings.n_leaves,
        min_samples_leaf=settings.min_leaf_rows,
        l2_regularization=settings.l2,
    )
    return settings.fit(X, np.eye(y.max() + 1)[y]), reference.fit(X, y)


@pytest.mark.parametrize(("n_classes", "n_leaves", "n_rounds"), [(2, 4, 530), (3, 12, 10), (2, 31, 10), (2, 64, 5)])
def test_trees_are_scikit_learns_where_each_value_has_a_bin(n_classes, n_leaves, n_rounds):
    X, y = make_classification(3000, 8, n_informative=6, n_classes=n_classes, flip_y=0.3, random_state=0)
    rng, X = np.random.default_rng(0), X.round()
    X[:, :4][rng.random((len(X), 4)) < 0.2] = np.nan
    X[(y == 0) & (rng.random(len(X)) < 0.5), 0] = np.nan  # a split on missingness alone
    trees, reference = both(Boosting(n_rounds, n_leaves, min_leaf_rows=25, l2=0.1), X, y)  # small leaves tie
    assert trees.is_sound(8, n_classes)
    np.testing.assert_allclose(softmax(trees.scores(X)), reference.predict_proba(X), atol=1e-7)


def test_a_long_table_gives_scikit_learns_trees_too():
    X, y = make_classification(9000, 8, n_informative=6, random_state=0)
    trees, reference = both(Boosting(10), X.round(), y)
    np.testing.assert_allclose(softmax(trees.scores(X.round())), reference.predict_proba(X.round()), atol=1e-7)


def test_a_value_on_a_threshold_goes_left_and_an_unforeseen_gap_follows_the_majority():
    X = np.repeat([0.0, 1, 2], [25, 30, 60])[:, None]
    trees, reference = both(Boosting(10, 3), X, (X[:, 0] == 1).astype(int))
    new = np.array([[-9], [0.5], [0.51], [1.5], [9], [np.nan]])
    np.testing.assert_allclose(softmax(trees.scores(new)), reference.predict_proba(new), atol=1e-7)


def test_binning_costs_no_accuracy_and_stores_no_rows_value():
    X, y = make_classification(3001, 10, n_informative=6, random_state=0)
    trees, reference = both(Boosting(), X[:1001], y[:1001])
    ours, theirs = softmax(trees.scores(X[1001:])), reference.predict_proba(X[1001:])
    assert log_loss(y[1001:], ours) < 1.03 * log_loss(y[1001:], theirs)
    assert not np.isin(trees.thresholds, X).any()


def test_trees_without_a_split_give_the_class_mix():
    X, y = np.column_stack([np.arange(20.0), np.full(20, np.nan)]), np.repeat([0, 1], [15, 5])
    np.testing.assert_allclose(softmax(Boosting(3).fit(X, np.eye(2)[y]).scores(X))[:, 1], 0.25)
