"""Naive Bayes and LDA: a whole generation, in every fold, as one matrix product."""

from abc import ABC, abstractmethod

import numpy as np
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.naive_bayes import GaussianNB

from pulmo.swarm.scoring.fast import BLOCK, EPSILON, FastScorer, Fold
from pulmo.swarm.scoring.general import Task

LOG_ZERO = -1e300  # the log prior of a class that a training fold lacks
SAFETY = 64  # rounding errors are taken to be at most this many times their estimate


class LinearScorer(FastScorer, ABC):
    """A classifier whose class scores are linear in some terms of the row, with coefficients from fold statistics.

    Arrays are indexed by fold, class, subset and feature, in that order. Features are centred in each fold.
    """

    def __init__(self, task: Task, folds: list[Fold]) -> None:
        super().__init__(task, folds)
        self.counts = np.array([np.bincount(fold.train_labels, minlength=self.n_classes) for fold in folds])
        self.priors = self.counts / self.counts.sum(axis=1, keepdims=True)
        self.log_priors = np.log(self.priors, out=np.full(self.priors.shape, LOG_ZERO), where=self.counts > 0)
        self.centres = np.array([fold.X[fold.train].mean(axis=0) for fold in folds])
        self.means, self.variances = np.zeros((2, *self.counts.shape, task.X.shape[1]))
        for index, label in np.argwhere(self.counts):
            fold = folds[index]
            rows = fold.X[fold.train[fold.train_labels == label]] - self.centres[index]
            self.means[index, label], self.variances[index, label] = rows.mean(axis=0), rows.var(axis=0)

        # Test rows of all folds side by side, padded with rows of no weight.
        width = max(len(fold.test) for fold in folds)
        self.terms = np.zeros((len(folds), len(self.expand(self.centres[:1].T)), width))
        self.weights = np.zeros((len(folds), width, 1))
        self.is_own = np.zeros((len(folds), self.n_classes, 1, width), dtype=bool)
        for index, fold in enumerate(folds):
            rows = np.arange(len(fold.test))
            self.terms[index, :, : len(rows)] = self.expand((fold.X[fold.test] - self.centres[index]).T)
            self.weights[index, rows, 0] = fold.weights
            self.is_own[index, fold.test_labels, 0, rows] = True

    def expand(self, features: np.ndarray) -> np.ndarray:
        """The terms, for features of shape (features, rows)."""
        return features

    @abstractmethod
    def fit(self, masks: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Coefficients, intercepts before priors, and by fold and subset the most that rounding may move a score."""

    def screen(self, candidates: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        coefficients, intercepts, error = self.fit(candidates)
        intercepts, error = (intercepts + self.log_priors[..., None])[..., None], error[..., None] + 1e-12
        n_folds, n_classes, n_subsets, n_terms = coefficients.shape
        coefficients = coefficients.reshape(n_folds, -1, n_terms)
        highest, lowest = np.zeros((2, n_folds, n_subsets, 1))
        step = max(64, BLOCK // intercepts.size)
        for start in range(0, self.terms.shape[-1], step):
            rows = slice(start, start + step)
            scores = (coefficients @ self.terms[..., rows]).reshape(n_folds, n_classes, n_subsets, -1)
            scores += intercepts
            lead = _lead(scores, self.is_own[..., rows])
            highest += (lead >= -error) @ self.weights[:, rows]
            lowest += (lead > error) @ self.weights[:, rows]
        return highest[..., 0].T, (highest == lowest)[..., 0].T


def _lead(scores: np.ndarray, is_own: np.ndarray) -> np.ndarray:
    """How far each row's own class is ahead of its best rival."""
    if scores.shape[1] == 2:
        return (scores[:, 1] - scores[:, 0]) * np.where(is_own[:, 1], 1.0, -1.0)
    return (scores * is_own).sum(axis=1) - (scores + is_own * (2 * LOG_ZERO)).max(axis=1)


class NaiveBayesScorer(LinearScorer):
    kind = GaussianNB
    free_parameters = frozenset({"var_smoothing"})

    def __init__(self, task: Task, folds: list[Fold]) -> None:
        super().__init__(task, folds)
        self.total_variances = (self.priors[:, None] @ (self.variances + self.means**2))[:, None]
        # A bound on rounding errors. A test value lies at most `reach` from a class mean. scikit-learn doesn't centre
        # the features, so its error in that distance also grows with their size: that is `drift`.
        n_features = self.centres.shape[1]
        reach = np.abs(self.terms[:, None, :n_features]).max(axis=-1) + np.abs(self.means)
        drift = np.sqrt(len(task.y)) * np.abs(self.centres[:, None])
        self.rounding = (SAFETY * EPSILON * (reach + drift * EPSILON) * (reach + drift))[..., None]
        self.rounding[self.counts == 0] = 0

    def expand(self, features: np.ndarray) -> np.ndarray:
        return np.concatenate([features, features**2])

    def fit(self, masks: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        # GaussianNB smooths by the widest feature that it is given, so variances depend on the subset.
        smoothing = self.classifier.var_smoothing * (self.total_variances * masks).max(axis=-1, keepdims=True)
        variances = np.maximum(self.variances[:, :, None] + smoothing, 1e-200)
        precisions = masks / variances
        slopes = precisions * self.means[:, :, None]
        intercepts = -0.5 * ((np.log(variances) * masks).sum(axis=-1) + (slopes @ self.means[..., None])[..., 0])
        error = (precisions @ self.rounding).max(axis=(1, 3))
        error[precisions.max(axis=(1, 3)) > 1e199] = np.inf
        return np.concatenate([slopes, -0.5 * precisions], axis=-1), intercepts, error


class DiscriminantScorer(LinearScorer):
    """Follows the default SVD solver, which drops directions whose standardised spread is below `tol`."""

    kind = LinearDiscriminantAnalysis
    free_parameters = frozenset({"store_covariance"})

    def __init__(self, task: Task, folds: list[Fold]) -> None:
        super().__init__(task, folds)
        self.cutoff = self.classifier.tol**2
        spreads = np.sqrt(self.priors[:, None] @ self.variances)[:, 0]
        sizes = np.abs(self.centres) + np.abs(self.means).max(axis=1)
        # A feature that is constant within classes is dropped only if its class means come out exact, as with integers.
        self.flat = spreads <= 1e-9 * sizes
        self.unstable = self.flat.copy()
        for index, feature in np.argwhere(self.flat):
            fold = folds[index]
            column = fold.X[fold.train, feature]
            self.unstable[index, feature] = (column % 1).any() or sizes[index, feature] > 1e8
        self.scales = np.divide(1, spreads, out=np.zeros_like(spreads), where=~self.flat)
        self.scaled_means = (self.means * self.scales[:, None]).transpose(0, 2, 1)
        self.reach = np.abs(self.terms).max(axis=-1) + np.abs(self.means).max(axis=1)

        roots = [self._correlation_root(index) for index in range(len(folds))]
        self.ranks = np.array([root.shape[1] for root in roots])
        self.roots = np.zeros((*spreads.shape, max(1, self.ranks.max())))
        for padded, root in zip(self.roots, roots, strict=True):
            padded[:, : root.shape[1]] = root
        self.padding = _diagonal(np.arange(self.roots.shape[-1]) >= self.ranks[:, None])
        # Eigenvalues interlace, so no subset is worse conditioned than all the features together.
        self.all_regular = all(
            rank == (~flat).sum() and (root**2).sum(axis=0).min(initial=1) > 100 * self.cutoff
            for root, rank, flat in zip(roots, self.ranks, self.flat, strict=True)
        )

    def _correlation_root(self, index: int) -> np.ndarray:
        """Z of shape (features, rank), with Z Z' the within-class correlation; small for wide and tall data alike."""
        fold = self.folds[index]
        residuals = fold.X[fold.train] - self.centres[index]
        residuals -= self.means[index, fold.train_labels]
        residuals *= self.scales[index] / np.sqrt(len(residuals))
        tall = residuals.shape[0] >= residuals.shape[1]
        values, vectors = np.linalg.eigh(residuals.T @ residuals if tall else residuals @ residuals.T)
        kept = values > 1e-14 * values[-1]
        return vectors[:, kept] * np.sqrt(values[kept]) if tall else residuals.T @ vectors[:, kept]

    def fit(self, masks: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        coefficients = np.zeros((len(self.folds), len(masks), masks.shape[1], self.n_classes))
        unreliable = self.unstable @ masks.T
        for subset, mask in enumerate(masks):
            columns = np.flatnonzero(mask)
            coefficients[:, subset, columns], borderline = self._solve(columns)
            unreliable[:, subset] |= borderline
        coefficients = coefficients.transpose(0, 3, 1, 2) * self.scales[:, None, None]
        between = (coefficients @ self.means.transpose(0, 2, 1)[:, None]).transpose(0, 2, 1, 3)
        separations = between.diagonal(axis1=2, axis2=3)
        unreliable |= separations.max(axis=-1) < 1e-12  # scikit-learn fails, or answers by rounding
        if self.n_classes > 2:  # it also drops directions in which the class means barely differ
            weights = np.sqrt(self.priors)[:, None, None]
            values = np.linalg.eigvalsh(between * weights * weights.mT)
            unreliable |= ((values > 1e-13 * values[..., -1:]) & (values < 2 * self.cutoff * values[..., -1:])).any(-1)
        error = 1e-7 * (np.abs(coefficients) @ self.reach[:, None, :, None]).max(axis=(1, 3))
        return coefficients, -0.5 * separations.transpose(0, 2, 1), np.where(unreliable, np.inf, error)

    def _solve(self, columns: np.ndarray) -> tuple[np.ndarray, np.ndarray | bool]:
        """The pseudo-inverse of the subset's correlation times its class means, by the smaller of two Gram matrices."""
        root, means = self.roots.take(columns, axis=1), self.scaled_means.take(columns, axis=1)
        if len(columns) <= self.ranks.min():
            gram = root @ root.mT
            gram.reshape(len(gram), -1)[:, :: len(columns) + 1] = 1  # only a flat feature's entry changes
            return self._divide(gram, means, times=1, regular=self.all_regular)
        solution, borderline = self._divide(root.mT @ root + self.padding, root.mT @ means, times=2, regular=False)
        return root @ solution, borderline

    def _divide(
        self, gram: np.ndarray, means: np.ndarray, times: int, regular: bool
    ) -> tuple[np.ndarray, np.ndarray | bool]:
        """Apply the pseudo-inverse `times` over, and say in which folds an eigenvalue is too near the cutoff."""
        if regular or _exceeds(gram, 100 * self.cutoff):
            for _ in range(times):
                means = np.linalg.solve(gram, means)
            return means, False
        values, vectors = np.linalg.eigh(gram)
        inverses = (values > self.cutoff) / np.maximum(values, self.cutoff) ** times
        borderline = ((values > 0.5 * self.cutoff) & (values < 10 * self.cutoff)).any(axis=1)
        return vectors @ (inverses[..., None] * (vectors.mT @ means)), borderline


def _diagonal(values: np.ndarray) -> np.ndarray:
    return values[..., None] * np.eye(values.shape[-1])


def _exceeds(matrices: np.ndarray, floor: float) -> bool:
    """Whether all eigenvalues are above `floor`; Cholesky tells that far sooner than it takes to find them."""
    try:
        np.linalg.cholesky(matrices - floor * np.eye(matrices.shape[-1]))
    except np.linalg.LinAlgError:
        return False
    return True
