"""Fitting any scikit-learn classifier: seeds, groups, missing values and calibration."""

from typing import Any

import numpy as np
from sklearn import get_config
from sklearn.base import BaseEstimator, clone, is_classifier
from sklearn.calibration import CalibratedClassifierCV
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags
from sklearn.utils.metadata_routing import get_routing_for_object
from sklearn.utils.validation import has_fit_parameter

from pulmo.swarm.splits import Split


def seeded_classifier(estimator: BaseEstimator, rng: np.random.Generator) -> BaseEstimator:
    """A clone with every unset `random_state` filled in. Even a plain SVC draws on the global state otherwise."""
    if not (isinstance(estimator, BaseEstimator) and is_classifier(estimator)):
        raise ValueError(f"Expected an instance of a scikit-learn classifier, not {estimator!r}.")
    seed = int(rng.integers(2**31))
    unset = [
        name
        for name, value in estimator.get_params().items()
        if name.rpartition("__")[2] == "random_state" and value is None
    ]
    return clone(estimator).set_params(**dict.fromkeys(unset, seed))


def fit_with_groups(estimator: BaseEstimator, X: Any, y: np.ndarray, groups: np.ndarray | None) -> BaseEstimator:
    """Fit, handing `groups` to the estimator, or to the steps of its pipeline, that split folds of their own."""
    return estimator.fit(X, y, **({} if groups is None else dict.fromkeys(_group_keywords(estimator), groups)))


def _group_keywords(estimator: BaseEstimator) -> list[str]:
    if get_config()["enable_metadata_routing"]:
        return list(get_routing_for_object(estimator).consumes("fit", ["groups"]))
    if isinstance(estimator, Pipeline):
        return [f"{name}__{keyword}" for name, step in estimator.steps for keyword in _group_keywords(step)]
    searches = hasattr(estimator, "cv") and hasattr(estimator, "refit")  # GridSearchCV's groups are in **params
    return ["groups"] if searches or has_fit_parameter(estimator, "groups") else []


def steps_of(estimator: BaseEstimator) -> list[BaseEstimator]:
    """The working steps of a pipeline, or the estimator alone."""
    if type(estimator) is not Pipeline:
        return [estimator]
    return [inner for _, step in estimator.steps if step not in (None, "passthrough") for inner in steps_of(step)]


def numeric_gamma(gamma: float | str, X: np.ndarray) -> float:
    """The number that an SVC's `gamma` stands for when it is fitted to X, as scikit-learn documents it."""
    if gamma == "scale":
        return 1 / (X.shape[1] * variance) if (variance := X.var()) else 1.0
    return 1 / X.shape[1] if gamma == "auto" else float(gamma)


def takes_nan(estimator: BaseEstimator) -> bool:
    """Whether NaN gets through to an imputer, or through every step."""
    for step in steps_of(estimator):
        if not get_tags(step).input_tags.allow_nan:
            return False
        if hasattr(step, "missing_values"):
            break
    return True


def refuse_nan(estimator: BaseEstimator, X: Any) -> None:
    if not takes_nan(estimator) and np.isnan(X.sum()):
        raise ValueError(
            f"X contains NaN, which {type(steps_of(estimator)[-1]).__name__} can't take. "
            "Put an imputer before it, as in make_pipeline(SimpleImputer(), classifier)."
        )


def fit_calibrated(estimator: BaseEstimator, X: Any, y: np.ndarray, splits: list[Split]) -> CalibratedClassifierCV:
    """One model on all rows, with a sigmoid fitted to its out-of-fold decisions.

    Those decisions exist only if the folds test each row once and train on every class. Otherwise each fold keeps a
    calibrated model of its own, and they are averaged.
    """
    tested = np.sort(np.concatenate([test for _, test in splits]))
    n_classes = len(np.unique(y))
    complete = np.array_equal(tested, np.arange(len(y))) and all(
        len(np.unique(y[train])) == n_classes for train, _ in splits
    )
    return CalibratedClassifierCV(estimator, cv=splits, ensemble=not complete).fit(X, y)
