"""The RBF SVM: libsvm on a kernel that NumPy builds several times faster than libsvm would."""

from typing import Any

import numpy as np
from numpy.random import RandomState
from sklearn.base import BaseEstimator, clone
from sklearn.svm import SVC
from sklearn.utils.class_weight import compute_class_weight

from pulmo.swarm.fitting import numeric_gamma
from pulmo.swarm.scoring.fast import EPSILON, FastScorer, Fold, vote_outcomes
from pulmo.swarm.scoring.general import FoldScore, Scorer, Task, unchecked

KERNEL_BYTES = 192 * 2**20  # a larger kernel is left to libsvm, which caches only the rows that it needs
DISTANCES_BYTES = 128 * 2**20  # at most this for distances kept between candidates
UNDERFLOW = -700  # exp() slows down tenfold below this


class KernelScorer(FastScorer):
    """A row nearer to the boundary than the solver's tolerance is settled by an ordinary fit."""

    kind = SVC
    free_parameters = frozenset(
        {"C", "gamma", "class_weight", "tol", "shrinking", "cache_size", "decision_function_shape", "random_state"}
    )

    def __init__(self, task: Task, folds: list[Fold]) -> None:
        super().__init__(task, folds)
        self.threaded = len(folds[0].train) > 400
        # Each saves a fifth of a small fit. SVC checks a "precomputed" kernel, but not one that a callable passes on;
        # and given a generator, which these fits never draw from, it needn't seed a new one.
        shortcuts = {"kernel": lambda kernel, _: kernel, "random_state": RandomState(0)}
        self.parameters = self.classifier.get_params() | shortcuts
        self.class_weights = [self._class_weights(fold) for fold in folds]

    def _class_weights(self, fold: Fold) -> dict[int, float] | None:
        if self.classifier.class_weight is None:
            return None
        y = self.task.y[fold.train]
        weights = compute_class_weight(self.classifier.class_weight, classes=np.unique(y), y=y)
        return dict(zip(np.unique(fold.train_labels), weights, strict=True))

    def score(self, candidate: np.ndarray, fold: int, unsettled: Any = None) -> FoldScore:
        part = self.folds[fold]
        if unsettled or 8 * len(part.train) * len(part.X) > KERNEL_BYTES:
            return super().score(candidate, fold)
        C, exponents, largest = self.exponents(candidate, fold)
        if largest * EPSILON > 1e-11:  # libsvm's kernel would be rounded differently from ours
            return super().score(candidate, fold)
        if 4 * largest > -UNDERFLOW:
            np.maximum(exponents, UNDERFLOW, out=exponents)
        kernel = np.exp(exponents, out=exponents)
        train_kernel, test_kernel = kernel[: len(part.train)], kernel[len(part.train) :]
        np.fill_diagonal(train_kernel, 1)
        with unchecked():
            svm = SVC(**self.parameters | {"C": C, "class_weight": self.class_weights[fold]})
            svm.fit(train_kernel, part.train_labels)
        may_win, must_win = self._vote_outcomes(svm, test_kernel.take(svm.support_, axis=1), part.test_labels)
        return part.weights @ may_win, None if np.array_equal(may_win, must_win) else True

    def exponents(self, candidate: np.ndarray, fold: int) -> tuple[float, np.ndarray, float]:
        """C, the kernel's logarithm, and gamma times the largest squared norm of a row, which bounds the rounding."""
        part = self.folds[fold]
        X = part.X.take(np.flatnonzero(candidate), axis=1)
        gamma = numeric_gamma(self.classifier.gamma, X[part.train])
        return self.classifier.C, *_scaled_distances(X, part, -gamma)

    def _vote_outcomes(self, svm: SVC, kernel: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """One-against-one votes from the fitted coefficients, laid out as in scikit-learn's user guide, 1.4.1.1."""
        margin = 2 * svm.tol
        if self.n_classes == 2:
            lead = (kernel @ svm.dual_coef_[0] + svm.intercept_[0]) * (2 * labels - 1)
            return lead >= -margin, lead > margin
        classes, ends = svm.classes_, svm.n_support_.cumsum()
        if len(classes) == 2:  # this fold lacks classes, which flips the signs: leave every row to an ordinary fit
            return np.ones(len(labels), dtype=bool), np.zeros(len(labels), dtype=bool)
        spans = map(slice, [0, *ends], ends)
        pulls = np.array([svm.dual_coef_[:, span] @ kernel[:, span].T for span in spans])
        first, second = np.nonzero(classes[:, None] < classes)
        decisions = pulls[first, second - 1] + pulls[second, first] + svm.intercept_[:, None]
        leads = np.full((self.n_classes, self.n_classes, len(labels)), -np.inf)
        leads[classes[first], classes[second]], leads[classes[second], classes[first]] = decisions, -decisions
        return vote_outcomes((leads > margin).sum(axis=1), (leads >= -margin).sum(axis=1), labels)


def _scaled_distances(X: np.ndarray, fold: Fold, factor: float) -> tuple[np.ndarray, float]:
    """Squared distances of shape (training + test rows, training rows) and the largest squared norm, both scaled."""
    norms = np.einsum("ij,ij->i", X, X)[:, None]
    ones = np.ones_like(norms)
    rows = np.concatenate([X, norms, ones], axis=1)[np.concatenate([fold.train, fold.test])]
    columns = np.concatenate([-2 * X, ones, norms], axis=1)[fold.train] * factor
    return rows @ columns.T, abs(factor) * norms.max()


class TuningScorer(Scorer):
    """Here a candidate is log2 C and log2 gamma, for an SVC at the end of a pipeline."""

    def configure(self, candidate: np.ndarray) -> tuple[BaseEstimator, Any]:
        C, gamma = 2.0**candidate
        return clone(self.task.estimator).set_params(svc__C=C, svc__gamma=gamma), self.task.X


class KernelTuningScorer(TuningScorer, KernelScorer):
    """Distances don't depend on C or gamma, so each fold's are computed once, memory allowing."""

    def __init__(self, task: Task, folds: list[Fold]) -> None:
        super().__init__(task, folds)
        fits = sum(8 * len(fold.train) * len(fold.X) for fold in folds) <= DISTANCES_BYTES
        self.distances = [_scaled_distances(fold.X, fold, 1.0) for fold in folds] if fits else None

    def exponents(self, candidate: np.ndarray, fold: int) -> tuple[float, np.ndarray, float]:
        C, gamma = 2.0**candidate
        if self.distances is None:
            return C, *_scaled_distances(self.folds[fold].X, self.folds[fold], -gamma)
        distances, largest = self.distances[fold]
        return C, distances * -gamma, largest * gamma
