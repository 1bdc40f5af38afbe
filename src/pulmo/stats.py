"""The area under the ROC curve, for plain or resampled rows."""

from collections.abc import Callable

import numpy as np

Statistic = Callable[[np.ndarray], np.ndarray]  # from weights of shape (resamples, rows) to a figure for each


def auc(scores: np.ndarray, positive: np.ndarray) -> float:
    """The chance that a positive outranks a negative, ties counting half; NaN without both."""
    return float(auc_statistic(scores, positive)(np.ones((1, len(scores))))[0])


def share(part: np.ndarray, whole: np.ndarray) -> np.ndarray:
    return np.divide(part, whole, out=np.full(np.shape(part), np.nan), where=whole > 0)


def auc_statistic(scores: np.ndarray, positive: np.ndarray) -> Statistic:
    negatives = np.flatnonzero(~positive)[np.argsort(scores[~positive])]
    below, up_to = (np.searchsorted(scores[negatives], scores[positive], side) for side in ("left", "right"))

    def statistic(weights: np.ndarray) -> np.ndarray:
        passed = np.pad(weights[:, negatives].cumsum(axis=1), ((0, 0), (1, 0)))
        wins = (weights[:, positive] * (passed[:, below] + passed[:, up_to])).sum(axis=1) / 2
        return share(wins, weights[:, positive].sum(axis=1) * passed[:, -1])

    return statistic
