"""The area under the ROC curve, and the bootstrap."""

from collections.abc import Callable

import numpy as np

# From row weights of shape (resamples, rows), such as `bootstrap_counts` gives, to a figure for each resample.
Statistic = Callable[[np.ndarray], np.ndarray]


def auc(scores: np.ndarray, positive: np.ndarray) -> float:
    """The chance that a positive outranks a negative, ties counting half; NaN without both."""
    return float(auc_statistic(scores, positive)(np.ones((1, len(scores))))[0])


def auc_statistic(scores: np.ndarray, positive: np.ndarray) -> Statistic:
    """The AUC of weighted rows. The scores are sorted once, for all resamples."""
    order = np.argsort(scores)
    positives, negatives = order[positive[order]], order[~positive[order]]
    below, up_to = (np.searchsorted(scores[negatives], scores[positives], side) for side in ("left", "right"))

    def statistic(weights: np.ndarray) -> np.ndarray:
        lowest = np.zeros((len(weights), len(negatives) + 1))  # column n: the weight of the n lowest negatives
        weights[:, negatives].cumsum(axis=1, out=lowest[:, 1:])
        own = weights[:, positives]
        wins = (own * (lowest[:, below] + lowest[:, up_to])).sum(axis=1) / 2
        return ratio(wins, own.sum(axis=1) * lowest[:, -1])

    return statistic


def ratio(part: np.ndarray, whole: np.ndarray) -> np.ndarray:
    """NaN where the whole is zero."""
    return np.divide(part, whole, out=np.full(np.shape(part), np.nan), where=whole > 0)


def bootstrap_counts(strata: np.ndarray, n_resamples: int, seed: int = 0) -> np.ndarray:
    """How often each item is drawn, in shape (1 + resamples, items). The first row is the data itself: all ones.

    Items are drawn within their stratum, so that each stratum keeps its size.
    """
    rng, counts = np.random.default_rng(seed), np.ones((1 + n_resamples, len(strata)), dtype=np.uint8)
    for stratum in np.unique(strata):
        items = np.flatnonzero(strata == stratum)
        for resample in counts[1:]:
            resample[items] = np.bincount(rng.integers(len(items), size=len(items)), minlength=len(items))
    return counts


def interval(resampled: np.ndarray) -> np.ndarray:
    """The 95% percentile interval. Resamples that give NaN are left out."""
    return np.nanpercentile(resampled, [2.5, 97.5])
