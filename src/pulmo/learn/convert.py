"""Turns a fitted scikit-learn classifier into plain arrays."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.linalg import solve
from sklearn.base import BaseEstimator
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.naive_bayes import GaussianNB
from sklearn.svm import SVC

from pulmo.learn.predictors import Fourier, Linear, Predictor, Quadratic, imputed, pairwise_to_scores, waves
from pulmo.swarm.fitting import numeric_gamma, steps_of

N_WAVES = 384
N_SYNTHETIC_ROWS = 4000


@dataclass(frozen=True, eq=False)
class ExactSvm(Predictor):
    """An SVM with its support vectors, which are training rows, so a model file must never hold it."""

    projection: np.ndarray
    vectors: np.ndarray
    gamma: float
    weights: np.ndarray
    bias: np.ndarray

    def decisions(self, rows: np.ndarray) -> np.ndarray:
        blocks = np.array_split(imputed(rows) @ self.projection, len(rows) // 2000 + 1)
        parts = [rbf_kernel(block, self.vectors, gamma=self.gamma) @ self.weights for block in blocks]
        return np.concatenate(parts) + self.bias

    def scores(self, rows: np.ndarray) -> np.ndarray:
        return pairwise_to_scores(self.decisions(rows))


def convert(estimator: BaseEstimator | Predictor, rows: np.ndarray) -> tuple[np.ndarray, Predictor]:
    """The columns that a classifier or pipeline reads, and its predictor. `rows` are those that it was fitted to.

    A pipeline's earlier steps must be linear.
    """
    if isinstance(estimator, Predictor):
        return np.arange(rows.shape[1]), estimator
    *steps, classifier = steps_of(estimator)
    projection, offset = _linear_map(steps, imputed(rows[:50]))
    columns = np.flatnonzero(projection.any(axis=1))
    projection = projection[columns]
    if isinstance(classifier, SVC) and classifier.kernel == "rbf":
        gamma = numeric_gamma(classifier.gamma, imputed(rows[:, columns]) @ projection + offset)
        return columns, _svm(classifier, gamma, projection, offset)
    if isinstance(classifier, GaussianNB):
        means, variances = classifier.theta_ - offset, classifier.var_
        bias = np.log(classifier.class_prior_) - 0.5 * (np.log(variances) + means**2 / variances).sum(axis=1)
        return columns, Quadratic(projection, (means / variances).T, -0.5 / variances.T, bias)
    if hasattr(classifier, "coef_") and not isinstance(classifier, SVC):
        weights, bias = classifier.coef_.T, classifier.intercept_ + classifier.coef_ @ offset
        if weights.shape[1] == 1:
            weights, bias = weights * [-0.5, 0.5], bias * [-0.5, 0.5]
        return columns, Linear(projection @ weights, bias)
    raise ValueError(f"A model file can't hold a {type(classifier).__name__}.")


def without_training_rows(predictor: Predictor, rows: np.ndarray, rng: np.random.Generator) -> Predictor:
    """The predictor itself, or for an SVM its approximation by random Fourier features.

    Summing the support vectors' own Fourier features is too rough when C is large. So the weights are fitted, by least
    squares, to the SVM's decisions on synthetic rows that lie among and around the real ones.
    """
    if not isinstance(predictor, ExactSvm):
        return predictor
    probes = _synthetic_rows(imputed(rows), rng)
    scale = np.sqrt(np.mean((probes @ predictor.projection) ** 2)) or 1.0
    projection = (predictor.projection / scale).astype(np.float32)
    frequencies = _frequencies(probes @ projection, predictor.gamma * scale**2, len(rows) // 3, rng)
    terms = waves(probes @ projection, frequencies)
    gram = terms.T @ terms + 1e-5 * len(terms) * np.eye(terms.shape[1])
    return Fourier(projection, frequencies, solve(gram, terms.T @ predictor.decisions(probes), assume_a="pos"))


def _frequencies(points: np.ndarray, gamma: float, max_components: int, rng: np.random.Generator) -> np.ndarray:
    """Random Fourier frequencies, mostly along the data's main axes, and a little lower than the kernel's own."""
    variances, axes = np.linalg.eigh(np.atleast_2d(np.cov(points.T)))
    variances = variances.clip(1e-12)
    # With few rows, a minor principal axis may point at one patient. Giving those axes one variance hides them.
    if len(variances) > max_components:
        variances[: len(variances) - max_components] = variances[: len(variances) - max_components].mean()
    frequencies = (axes * np.sqrt(variances)) @ axes.T @ rng.normal(size=(len(axes), N_WAVES))
    phase_spreads = np.sqrt(2 * gamma * variances.sum()) * rng.uniform(0.25, 0.85, N_WAVES)
    return (frequencies * phase_spreads / (points @ frequencies).std(axis=0).clip(1e-6)).astype(np.float16)


def _synthetic_rows(rows: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Each blends a real row, a mix of four others, and a row whose every value is drawn from a different patient."""
    mean = rows.mean(axis=0)
    real, *others = (rows[chosen] - mean for chosen in rng.integers(len(rows), size=(5, N_SYNTHETIC_ROWS)))
    mix = (others[0] - others[1] + others[2] - others[3]) / 2
    shuffled = np.take_along_axis(rows, rng.integers(len(rows), size=real.shape), axis=0) - mean
    blend, noise = rng.uniform(0, np.pi / 2, (N_SYNTHETIC_ROWS, 1)), rng.uniform(0.05, 1.2, (N_SYNTHETIC_ROWS, 1))
    return (np.cos(blend) * real + np.sin(blend) * mix) * np.cos(noise) + np.sin(noise) * shuffled + mean


def _linear_map(steps: list[Any], rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The matrix and offset that these steps amount to, found by passing unit rows through them."""
    n_features = rows.shape[1]
    if not steps:
        return np.eye(n_features), np.zeros(n_features)
    probes = np.vstack([np.zeros(n_features), np.eye(n_features), rows])
    for step in steps:
        probes = step.transform(probes)
    offset, projection = probes[0], probes[1 : n_features + 1] - probes[0]
    if not np.allclose(rows @ projection + offset, probes[n_features + 1 :], atol=1e-6):
        raise ValueError("A model file holds only linear steps, such as scaling, selection and PCA.")
    projection[np.abs(projection) < 1e-13] = 0
    return projection, offset


def _svm(svm: SVC, gamma: float, projection: np.ndarray, offset: np.ndarray) -> ExactSvm:
    """Coefficients are laid out as in scikit-learn's user guide, 1.4.1.1; with two classes their signs are flipped."""
    owners = np.repeat(np.arange(len(svm.classes_)), svm.n_support_)
    pairs = zip(*np.triu_indices(len(svm.classes_), 1), strict=True)
    weights = np.array([svm.dual_coef_[j - 1] * (owners == i) + svm.dual_coef_[i] * (owners == j) for i, j in pairs])
    sign = -1 if len(svm.classes_) == 2 else 1
    return ExactSvm(projection, svm.support_vectors_ - offset, gamma, sign * weights.T, sign * svm.intercept_)
