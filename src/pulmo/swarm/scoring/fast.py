"""What the fast paths share: prepared folds, and the test of whether a path applies."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.impute import SimpleImputer
from sklearn.preprocessing import MaxAbsScaler, MinMaxScaler, RobustScaler, StandardScaler

from pulmo.swarm.fitting import steps_of
from pulmo.swarm.scoring.general import Scorer, Task, WeightedAccuracy

# These treat each column alone, so one fit in each fold serves every subset.
COLUMNWISE = (MaxAbsScaler, MinMaxScaler, RobustScaler, SimpleImputer, StandardScaler)
COPIES_BYTES = 512 * 2**20  # at most this for the folds' transformed copies of X
BLOCK = 2**18  # elements in a working array: about a core's cache
LARGEST_VALUE = 1e15  # whose square still fits a float32
EPSILON = float(np.finfo(float).eps)


@dataclass(frozen=True)
class Fold:
    """X as the classifier sees it in one fold, and classes as numbers from 0."""

    X: np.ndarray
    train: np.ndarray
    test: np.ndarray
    train_labels: np.ndarray
    test_labels: np.ndarray
    weights: np.ndarray  # what each test row adds to the score if predicted right


class FastScorer(Scorer):
    """Scores one kind of classifier by a shortcut. Predictions that hang on rounding or a tie go to scikit-learn."""

    kind: ClassVar[type[BaseEstimator]]
    free_parameters: ClassVar[frozenset[str]]  # the others must have their defaults

    def __init__(self, task: Task, folds: list[Fold]) -> None:
        super().__init__(task)
        self.folds = folds
        self.classifier = steps_of(task.estimator)[-1]
        self.n_classes = len(np.unique(task.y))

    @classmethod
    def supports(cls, classifier: BaseEstimator) -> bool:
        if type(classifier) is not cls.kind:
            return False
        given, defaults = classifier.get_params(deep=False), cls.kind().get_params(deep=False)
        return all(np.array_equal(given[name], defaults[name]) for name in given.keys() - cls.free_parameters)

    @classmethod
    def for_task(cls, task: Task) -> Self | None:
        """This path, if it gives scikit-learn's score for the task."""
        *transformers, classifier = steps_of(task.estimator)
        weigh = _row_weights(task)
        if not (weigh and cls.supports(classifier) and isinstance(task.X, np.ndarray)):
            return None
        if transformers and (
            len(task.splits) * task.X.nbytes > COPIES_BYTES or not all(map(_columnwise, transformers))
        ):
            return None
        labels = np.unique(task.y, return_inverse=True)[1]
        folds = []
        for train, test in task.splits:
            X = task.X
            for transformer in transformers:
                X = np.asarray(clone(transformer).fit(X[train]).transform(X.copy()))
            if X.shape != task.X.shape or not max(X.max(), -X.min()) < LARGEST_VALUE:
                return None
            folds.append(Fold(X, train, test, labels[train], labels[test], weigh(labels[test])))
        _check_parameters(classifier, task.y)
        return cls(task, folds)


def _columnwise(transformer: BaseEstimator) -> bool:
    return type(transformer) in COLUMNWISE and not getattr(transformer, "add_indicator", False)


def _row_weights(task: Task) -> Callable[[np.ndarray], np.ndarray] | None:
    """For a score that is a weighted count of right predictions, the weights of a fold's labels."""
    if task.counts_accuracy:
        return lambda labels: np.full(len(labels), 1 / len(labels))
    if task.scoring == "balanced_accuracy":
        return lambda labels: 1 / (np.bincount(labels)[labels] * len(np.unique(labels)))
    if isinstance(task.scoring, WeightedAccuracy):
        return lambda labels: task.scoring.weights[labels] / task.scoring.weights[labels].sum()
    return None


def _check_parameters(classifier: BaseEstimator, y: np.ndarray) -> None:
    """Let scikit-learn object to bad parameters, by a fit on a few made-up rows of each class."""
    labels = np.repeat(np.unique(y), 3)
    clone(classifier).fit(np.arange(float(len(labels)))[:, None], labels)


def vote_outcomes(fewest: np.ndarray, most: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Which rows may be predicted right, and which surely are, given bounds on votes of shape (classes, rows)."""
    classes = np.arange(len(most))[:, None]
    own, tiebreak = classes == labels, classes / (2 * len(most))  # a tied vote goes to the first class
    may_win = (np.where(own, most, fewest) - tiebreak).argmax(axis=0) == labels
    must_win = (np.where(own, fewest, most) - tiebreak).argmax(axis=0) == labels
    return may_win, must_win
