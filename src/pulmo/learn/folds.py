"""Folds that keep each group whole and each class spread."""

import numpy as np

Split = tuple[np.ndarray, np.ndarray]


def groups_per_class(labels: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """For labels and groups that count from 0."""
    n_classes = labels.max() + 1
    return np.bincount(np.unique(groups * n_classes + labels) % n_classes)


def group_folds(labels: np.ndarray, groups: np.ndarray, n_folds: int, seed: int = 0) -> list[Split]:
    """Training and test rows of each fold; fewer folds if there are fewer groups.

    Groups are shuffled, sorted by their rarest class and by size, and dealt in turn. So a class with two groups or more
    is in every training set, which scikit-learn's `StratifiedGroupKFold` does not promise.
    """
    labels, groups = (np.unique(each, return_inverse=True)[1] for each in (labels, groups))
    rarity = np.argsort(np.argsort(groups_per_class(labels, groups), kind="stable"))
    sizes = np.bincount(groups)
    rarest = np.full(len(sizes), len(rarity))
    np.minimum.at(rarest, groups, rarity[labels])
    order = np.lexsort([np.random.default_rng(seed).random(len(sizes)), -sizes, rarest])
    folds = (np.argsort(order) % n_folds)[groups]
    return [(np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)) for fold in np.unique(folds)]
