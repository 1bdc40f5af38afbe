"""Checks scikit-learn's `cv` argument against the data, and lets its splitters make the folds."""

import warnings
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.model_selection import StratifiedGroupKFold, check_cv
from sklearn.utils import check_consistent_length
from sklearn.utils.multiclass import check_classification_targets

Split = tuple[np.ndarray, np.ndarray]
MISSING = ("None", "nan", "<NA>")  # as Python, NumPy and pandas write it


def make_splits(cv: Any, X: Any, y: np.ndarray, groups: np.ndarray | None) -> list[Split]:
    """Training and test rows of each fold. A number of folds means stratified ones, by group if there are groups."""
    check_classification_targets(y)
    if len(np.unique(y)) < 2:
        raise ValueError(f"y holds one class ({y[0]}); at least two are needed.")
    splitter = check_cv(cv, y, classifier=True)
    check_consistent_length(y, groups)
    if groups is not None and np.isin(groups.astype(str), MISSING).any():
        raise ValueError("groups has missing values. Give every row its patient's identifier.")
    if cv is None or isinstance(cv, Integral):
        n_folds = splitter.get_n_splits()
        count, unit = (len(y), "rows") if groups is None else (len(np.unique(groups)), "groups (patients)")
        if count < n_folds:
            raise ValueError(f"{n_folds} folds need at least {n_folds} {unit}, but there are {count}. Lower cv.")
        if groups is not None:
            splitter = StratifiedGroupKFold(n_folds)

    rows = np.arange(len(y))
    splits = [(rows[train], rows[test]) for train, test in splitter.split(X, y, groups)]
    if not splits or not all(len(test) for _, test in splits):
        raise ValueError("cv gave no folds, or a fold without test rows. Lower cv, or pass a splitter.")
    if any(len(np.unique(y[train])) < 2 for train, _ in splits):
        raise ValueError("A training fold holds one class only: two classes must each have two or more patients.")
    if groups is not None and any(np.intersect1d(groups[train], groups[test]).size for train, test in splits):
        warnings.warn(
            "cv puts a group on both sides of a fold, so scores are too high. Pass a number or a group splitter.",
            stacklevel=3,
        )
    return splits
