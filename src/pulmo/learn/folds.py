"""Cross-validation folds that keep each group whole and spread each class evenly."""

import numpy as np

Split = tuple[np.ndarray, np.ndarray]


def groups_per_class(labels: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """For labels and groups that count from 0."""
    n_classes = labels.max() + 1
    return np.bincount(np.unique(groups * n_classes + labels) % n_classes)


def group_folds(labels: np.ndarray, groups: np.ndarray, n_folds: int, seed: int = 0, keep: int = 1) -> list[Split]:
    """Training and test rows of each fold. Groups are shuffled, sorted by their rarest class and size, and dealt out.

    Every training set keeps `keep` groups of each class, or all but one of a smaller class; `StratifiedGroupKFold`
    doesn't promise that. It may take more folds than were asked for. Too few groups give fewer folds.
    """
    labels, groups = (np.unique(each, return_inverse=True)[1] for each in (labels, groups))
    counts, sizes = groups_per_class(labels, groups), np.bincount(groups)
    rarest = np.full(len(sizes), len(counts))
    np.minimum.at(rarest, groups, ranks(counts)[labels])
    places = np.argsort(np.lexsort([np.random.default_rng(seed).random(len(sizes)), -sizes, rarest]))[groups]
    pairs = np.unique(places * len(counts) + labels)
    while True:
        tested = np.zeros((n_folds, len(counts)), dtype=int)
        np.add.at(tested, (pairs // len(counts) % n_folds, pairs % len(counts)), 1)
        if (counts - tested >= np.minimum(keep, counts - 1)).all():
            return deal(places, n_folds)
        n_folds += 1


def deal(places: np.ndarray, n_folds: int) -> list[Split]:
    """Deal rows out to folds like cards. `places` is each row's place in the deck; equal places share a fold."""
    folds = places % n_folds
    return [(np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)) for fold in np.unique(folds)]


def ranks(values: np.ndarray) -> np.ndarray:
    """Each value's place in sorted order. Equal values keep their own order."""
    return np.argsort(np.argsort(values, kind="stable"))
