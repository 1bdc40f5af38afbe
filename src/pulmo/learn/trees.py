"""Boosted trees, scored without walking them (QuickScorer, Lucchese et al. 2015).

Leaves are bits, numbered from the left. A split that sends a row right rules out the leaves of its left branch, and the
row lands in the first leaf left over. So each feature's value picks one row of masks for all trees at once.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np

from pulmo.learn.predictors import Predictor

MAX_LEAVES = 64
MAX_TREES = 20_000
TREES_AT_ONCE = 512
ROWS_AT_ONCE = 256  # so that their masks stay in the processor's cache

Lookup = tuple[int, np.ndarray, np.ndarray]  # a feature, its sorted thresholds, and the masks between them


@dataclass(frozen=True, eq=False)
class Trees(Predictor):
    shapes: ClassVar = {"splits": "sf", "thresholds": "s", "leaves": "tl", "votes": "tk", "bias": "k"}
    splits: np.ndarray  # tree, feature, whether a missing value goes left, the left branch's first leaf and its count
    thresholds: np.ndarray  # a value above goes right
    leaves: np.ndarray
    votes: np.ndarray  # what each tree's leaf adds to each class
    bias: np.ndarray

    def scores(self, rows: np.ndarray) -> np.ndarray:
        scores = np.tile(self.bias.astype(float), (len(rows), 1))
        for trees, lookups in self._blocks:
            leaves = np.pad(self.leaves[trees], ((0, 0), (0, MAX_LEAVES + 1 - self.leaves.shape[1])))
            starts, votes = np.arange(len(leaves)) * leaves.shape[1], self.votes[trees].astype(float)
            bins = [np.searchsorted(thresholds, rows[:, feature]) for feature, thresholds, _ in lookups]
            for start in range(0, len(rows), ROWS_AT_ONCE):
                some = slice(start, start + ROWS_AT_ONCE)
                alive = np.full((len(scores[some]), len(leaves)), self._all_leaves)
                for (_, _, masks), chosen in zip(lookups, bins, strict=True):
                    alive &= masks.take(chosen[some], axis=0)
                first = np.bitwise_count(~alive & (alive - 1))
                scores[some] += leaves.take(first + starts) @ votes
        return scores

    @cached_property
    def _all_leaves(self) -> np.unsignedinteger:
        return ~np.min_scalar_type(2 ** self.leaves.shape[1] - 1).type(0)

    @cached_property
    def _blocks(self) -> list[tuple[slice, list[Lookup]]]:
        starts = range(0, len(self.leaves), TREES_AT_ONCE)
        return [(slice(start, start + TREES_AT_ONCE), self._lookups(start)) for start in starts]

    def _lookups(self, first_tree: int) -> list[Lookup]:
        tree, feature, missing_left, first_leaf, n_leaves = self.splits.T.astype(np.int64)
        bits = ((np.uint64(1) << n_leaves.astype(np.uint64)) - np.uint64(1)) << first_leaf.astype(np.uint64)
        going_right, tree = (~bits).astype(self._all_leaves.dtype), tree - first_tree
        n_trees = min(TREES_AT_ONCE, len(self.leaves) - first_tree)
        in_block = (tree >= 0) & (tree < n_trees)
        lookups = []
        for column in sorted(set(feature[in_block].tolist())):
            own = in_block & (feature == column)
            thresholds, places = np.unique(self.thresholds[own], return_inverse=True)
            masks = np.full((len(thresholds) + 2, n_trees), self._all_leaves)
            np.bitwise_and.at(masks, (places + 1, tree[own]), going_right[own])
            masks[:-1] = np.bitwise_and.accumulate(masks[:-1])
            missing_right = own & (missing_left == 0)
            np.bitwise_and.at(masks[-1], tree[missing_right], going_right[missing_right])
            lookups.append((column, np.append(thresholds, np.inf), masks))  # NaN sorts after infinity
        return lookups

    def is_sound(self, n_features: int, n_classes: int) -> bool:
        n_trees, n_leaves = self.leaves.shape
        return (
            n_trees <= MAX_TREES
            and 0 < n_leaves <= MAX_LEAVES
            and len(self.splits) < n_trees * n_leaves
            and self.splits.shape[1] == 5
            and bool(((self.splits >= 0) & (self.splits < (n_trees, n_features, 2, n_leaves, n_leaves))).all())
        )
