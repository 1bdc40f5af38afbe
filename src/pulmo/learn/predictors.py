"""Fitted classifiers as plain arrays. Each turns standardised rows into a score for each class."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

PAIR_SHARPNESS = 2.0  # a pairwise SVM's margin of 1 counts as log-odds of 2 before calibration


class Predictor:
    """`shapes` has a letter for each axis of each array, so that loading can check that equal letters have one size.

    "d" stands for the features and "k" for the classes.
    """

    shapes: ClassVar[dict[str, str]]

    def scores(self, rows: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    def is_sound(self, n_features: int, n_classes: int) -> bool:
        """Whatever must hold, beyond the shapes, of arrays that come from a file."""
        return True


@dataclass(frozen=True, eq=False)
class Linear(Predictor):
    """Logistic regression or discriminant analysis, with any scaling and PCA multiplied in."""

    shapes: ClassVar = {"weights": "dk", "bias": "k"}
    weights: np.ndarray
    bias: np.ndarray

    def scores(self, rows: np.ndarray) -> np.ndarray:
        return imputed(rows) @ self.weights + self.bias


@dataclass(frozen=True, eq=False)
class Quadratic(Predictor):
    """Gaussian naive Bayes on projected rows."""

    shapes: ClassVar = {"projection": "dp", "weights": "pk", "curvatures": "pk", "bias": "k"}
    projection: np.ndarray
    weights: np.ndarray
    curvatures: np.ndarray
    bias: np.ndarray

    def scores(self, rows: np.ndarray) -> np.ndarray:
        points = imputed(rows) @ self.projection
        return points @ self.weights + points**2 @ self.curvatures + self.bias


@dataclass(frozen=True, eq=False)
class Fourier(Predictor):
    """An RBF SVM without its support vectors: each pair's decision as a sum of random Fourier features."""

    shapes: ClassVar = {"projection": "dp", "frequencies": "pw", "weights": "tq"}
    projection: np.ndarray
    frequencies: np.ndarray
    weights: np.ndarray

    def scores(self, rows: np.ndarray) -> np.ndarray:
        return pairwise_to_scores(waves(imputed(rows) @ self.projection, self.frequencies) @ self.weights)

    def is_sound(self, n_features: int, n_classes: int) -> bool:
        n_inputs, n_waves = self.frequencies.shape
        return self.weights.shape == (2 * (n_waves + n_inputs + 1), n_classes * (n_classes - 1) // 2)


def imputed(rows: np.ndarray) -> np.ndarray:
    """A missing value counts as the typical one, which standardising has made zero."""
    return np.where(np.isnan(rows), 0.0, rows)


def waves(points: np.ndarray, frequencies: np.ndarray) -> np.ndarray:
    """Random Fourier features, and the low-order terms that they would need many waves to approximate."""
    phases = (points @ frequencies.astype(float)).astype(np.float32)  # single-precision sines are ten times faster
    fading = np.exp(-(points**2).mean(axis=1, keepdims=True))
    return np.hstack([np.cos(phases), np.sin(phases), points, points * fading, fading, np.ones_like(fading)])


def pairwise_to_scores(decisions: np.ndarray) -> np.ndarray:
    """Class scores from one-against-one decisions, in the order (0, 1), (0, 2) ...: Price et al. 1995."""
    n_classes = round((1 + (1 + 8 * decisions.shape[1]) ** 0.5) / 2)
    first, second = np.triu_indices(n_classes, 1)
    deficits = np.zeros((len(decisions), n_classes, n_classes))
    deficits[:, first, second], deficits[:, second, first] = -decisions, decisions
    return -np.logaddexp.reduce(PAIR_SHARPNESS * deficits, axis=2)
