"""Cross-validation by scikit-learn itself: the general path, which also settles what a fast one is unsure of."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from sklearn import config_context
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.metrics import check_scoring
from sklearn.neighbors import KNeighborsClassifier

from pulmo.swarm.fitting import fit_calibrated, fit_with_groups, steps_of
from pulmo.swarm.splits import Split, make_splits

# A fold's exact score and None; or an upper bound and what is unsettled, which a second call to `score` is given.
FoldScore = tuple[float, Any]
CALIBRATION_FOLDS = 3  # within a training fold


@dataclass(frozen=True)
class Task:
    """A classifier, the data and folds to try it on, and how to score it."""

    estimator: BaseEstimator
    X: Any
    y: np.ndarray
    groups: np.ndarray | None
    splits: list[Split]
    scoring: Any
    may_calibrate: bool = False  # whether to give the classifier probabilities if the score asks for them

    @classmethod
    def of(cls, estimator: BaseEstimator, X: Any, y: np.ndarray, groups: Any, cv: Any, scoring: Any) -> Self:
        if not (scoring is None or isinstance(scoring, str) or callable(scoring)):
            raise ValueError(f"scoring must be one name, a callable or None, not {scoring!r}.")
        groups = None if groups is None else np.ravel(groups)
        return cls(estimator, X, y, groups, make_splits(cv, X, y, groups), scoring)

    @cached_property
    def counts_accuracy(self) -> bool:
        """Whether the score is plain accuracy, by name or as the classifier's own unchanged `score`."""
        if self.scoring is None:
            return type(steps_of(self.estimator)[-1]).score in (ClassifierMixin.score, KNeighborsClassifier.score)
        return self.scoring == "accuracy"


@dataclass(frozen=True)
class WeightedAccuracy:
    """A scorer: accuracy with each row weighted by its class."""

    classes: np.ndarray
    weights: np.ndarray

    def __call__(self, model: BaseEstimator, X: Any, y: np.ndarray) -> float:
        return np.average(model.predict(X) == y, weights=self.weights[np.searchsorted(self.classes, y)])


class Scorer:
    """Scores a candidate on one fold. Here a candidate is a mask over the columns of X."""

    threaded = False  # whether folds are long enough, and free enough of the GIL, to gain from threads

    def __init__(self, task: Task) -> None:
        self.task = task
        self.metric = check_scoring(task.estimator, task.scoring)
        # Every named score but one is at most 1; a callable may be anything.
        named = isinstance(task.scoring, str) and task.scoring != "positive_likelihood_ratio"
        self.ceiling = 1.0 if named or task.counts_accuracy or isinstance(task.scoring, WeightedAccuracy) else np.inf

    def screen(self, candidates: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """A first upper bound on each candidate's score in each fold, and whether it is the score itself."""
        shape = len(candidates), len(self.task.splits)
        return np.full(shape, self.ceiling), np.zeros(shape, dtype=bool)

    def score(self, candidate: np.ndarray, fold: int, unsettled: Any = None) -> FoldScore:
        task, (train, test) = self.task, self.task.splits[fold]
        model, X = self.configure(candidate)
        rows, labels, groups = X[train], task.y[train], None if task.groups is None else task.groups[train]
        with np.errstate(divide="ignore", invalid="ignore"):  # a subset may be constant within a fold
            fit_with_groups(model, rows, labels, groups)
            try:
                return float(self.metric(model, X[test], task.y[test])), None
            except AttributeError:  # the only public sign that a scorer needs `predict_proba`
                if not task.may_calibrate:
                    raise
            model = fit_calibrated(model, rows, labels, make_splits(CALIBRATION_FOLDS, rows, labels, groups))
            return float(self.metric(model, X[test], task.y[test])), None

    def configure(self, candidate: np.ndarray) -> tuple[BaseEstimator, Any]:
        """The unfitted model and the data that a candidate stands for."""
        return clone(self.task.estimator), self.task.X[:, candidate]


def nothing_scored(failures: Iterable[Exception]) -> Exception:
    """What to raise when no candidate has a score: the first failure, if there was one."""
    return next(iter(failures), ValueError("Every score is NaN in some fold. Does each fold hold every class?"))


def unchecked() -> Any:
    """A context in which scikit-learn skips checks that the data and parameters have already passed."""
    return config_context(assume_finite=True, skip_parameter_validation=True)
