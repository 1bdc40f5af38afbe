"""Gradient-boosted trees on binned features, after LightGBM (Ke et al. 2017).

scikit-learn's fast booster has no public view of its trees, which a model file needs. Its public trees sort the rows at
every split, which is many times slower than summing them into histograms.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array
from scipy.special import softmax

from pulmo.learn.trees import Trees

N_BINS = 64  # the last holds the missing values
LEARNING_RATE = 0.06
ABOVE_ALL = 1e300  # the threshold of a split on missingness alone; a model file holds no infinity


class _Split(NamedTuple):
    gain: float
    feature: int
    last_left_bin: int
    missing_left: bool


class _Leaf(NamedTuple):
    rows: np.ndarray
    histogram: np.ndarray  # of shape (3, features, bins): the sums of the rows' gradients, their curvatures, and ones
    best_split: _Split


@dataclass(frozen=True)
class Boosting:
    n_rounds: int = 100
    n_leaves: int = 6
    min_leaf_rows: int = 20
    l2: float = 5.0
    feature_share: float = 1.0  # the chance that a split considers a feature

    def fit(self, rows: np.ndarray, targets: np.ndarray, seed: int = 0) -> Trees:
        """Minimise the log loss. `rows` may hold NaN; `targets` has each row's probability of each class."""
        grower, bias = _Grower(self, rows, seed), np.log(targets.mean(axis=0))
        # Each round grows a tree for each class. With two classes, one tree serves both.
        votes = {1: np.array([-0.5, 0.5])} if len(bias) == 2 else dict(enumerate(np.eye(len(bias))))
        scores, splits, thresholds = np.outer(bias, np.ones(len(rows))), [], []
        values = np.zeros((self.n_rounds * len(votes), self.n_leaves))
        for tree, label in enumerate([*votes] * self.n_rounds):
            if tree % len(votes) == 0:
                chances = softmax(scores, axis=0)
            leaves, branches = grower.grow(chances[label] - targets[:, label], chances[label] * (1 - chances[label]))
            paths, step = sorted(leaves), np.empty(len(rows))
            for number, path in enumerate(paths):
                gradient, curvature, _ = leaves[path].histogram[:, 0].sum(axis=1)
                step[leaves[path].rows] = values[tree, number] = -LEARNING_RATE * gradient / (curvature + self.l2)
            scores += votes[label][:, None] * step
            for path, split in branches.items():
                left = [number for number, leaf in enumerate(paths) if leaf.startswith(path + "L")]
                splits.append((tree, split.feature, split.missing_left, left[0], len(left)))
                thresholds.append(grower.edges[split.feature, split.last_left_bin])
        all_votes = np.array([*votes.values()] * self.n_rounds)
        return Trees(np.array(splits, np.int32).reshape(-1, 5), np.array(thresholds), values, all_votes, bias)


class _Grower:
    """Grows trees on one table. A node is named by its path from the root, such as "LR"."""

    def __init__(self, settings: Boosting, rows: np.ndarray, seed: int) -> None:
        self.settings, self.rng = settings, np.random.default_rng(seed)
        self.edges = np.array([_bin_edges(column) for column in rows.T])
        self.bins = np.array(list(map(np.searchsorted, self.edges, rows.T)), np.uint8)  # NaN sorts after every edge
        cells = (self.bins.T + N_BINS * np.arange(len(self.bins), dtype=np.int32)).ravel()
        starts = np.arange(0, len(cells) + 1, len(self.bins), dtype=np.int32)
        self.one_hot = csr_array((np.ones(len(cells)), cells, starts), shape=(len(rows), len(self.bins) * N_BINS))
        self.transposed = self.one_hot.T

    def grow(self, gradients: np.ndarray, curvatures: np.ndarray) -> tuple[dict[str, _Leaf], dict[str, _Split]]:
        """Keep splitting the leaf that gains most."""
        terms = np.column_stack([gradients, curvatures, np.ones(len(gradients))])
        rows = np.arange(len(terms))
        leaves, branches = {"": self._leaf(rows, self._histogram(rows, terms))}, {}
        while len(leaves) < self.settings.n_leaves:
            path = max(leaves, key=lambda path: leaves[path].best_split.gain)
            if leaves[path].best_split.gain <= 0:
                break
            rows, histogram, split = leaves.pop(path)
            bins = self.bins[split.feature, rows]
            left = (bins <= split.last_left_bin) | (split.missing_left & (bins == N_BINS - 1))
            sides = {"L": rows[left], "R": rows[~left]}
            smaller, larger = sorted(sides, key=lambda side: len(sides[side]))
            part = self._histogram(sides[smaller], terms)
            leaves[path + smaller] = self._leaf(sides[smaller], part)
            leaves[path + larger] = self._leaf(sides[larger], histogram - part)
            branches[path] = split
        return leaves, branches

    def _histogram(self, rows: np.ndarray, terms: np.ndarray) -> np.ndarray:
        if len(rows) < len(terms) and self.one_hot.nnz > 50_000:
            sums = self.one_hot[rows].T @ terms.take(rows, axis=0)
        else:  # picking rows out of a small sparse matrix takes longer than giving the others no weight
            sums = self.transposed @ (terms * np.bincount(rows, minlength=len(terms))[:, None])
        return np.ascontiguousarray(sums.T).reshape(3, -1, N_BINS)

    def _leaf(self, rows: np.ndarray, histogram: np.ndarray) -> _Leaf:
        """Tries every feature and threshold, with the missing values on either side."""
        settings, total = self.settings, histogram[:, 0].sum(axis=1)
        present, missing = histogram[..., :-1].cumsum(axis=2), histogram[..., -1:]
        gradient, curvature, count = np.stack([present, present + missing], axis=1)
        gains = gradient**2 / (curvature + settings.l2)
        gains += (total[0] - gradient) ** 2 / (total[1] - curvature + settings.l2)
        gains[(count < settings.min_leaf_rows) | (count > len(rows) - settings.min_leaf_rows)] = 0
        gains[:, self.rng.random(len(self.bins)) >= settings.feature_share] = 0
        missing_left, feature, last_bin = best = np.unravel_index(gains.argmax(), gains.shape)
        if not missing[2, feature, 0]:  # none was seen here, so a missing value will follow the majority
            missing_left = 2 * count[best] > len(rows)
        gain = gains[best] - total[0] ** 2 / (total[1] + settings.l2)
        return _Leaf(rows, histogram, _Split(gain, int(feature), int(last_bin), bool(missing_left)))


def _bin_edges(column: np.ndarray) -> np.ndarray:
    """Upper edges of bins of about equal count. Each lies midway between two values, so it is no patient's own."""
    values, counts = np.unique(column[~np.isnan(column)], return_counts=True)
    edges = (values[:-1] + values[1:]) / 2
    if len(values) >= N_BINS:
        quantiles = np.searchsorted(counts.cumsum(), np.linspace(0, counts.sum(), N_BINS)[1:-1])
        edges = edges[np.unique(quantiles.clip(max=len(edges) - 1))]
    return np.pad(edges, (0, N_BINS - 1 - len(edges)), constant_values=ABOVE_ALL)
