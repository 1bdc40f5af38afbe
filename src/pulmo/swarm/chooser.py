"""Choosing a classifier by cross-validated error."""

import warnings
from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.exceptions import FitFailedWarning
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.utils import Tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted, validate_data

from pulmo.swarm.fitting import fit_calibrated, fit_with_groups, refuse_nan, seeded_classifier, takes_nan
from pulmo.swarm.scoring import Scorer, Task, nothing_scored
from pulmo.swarm.search import Seed, make_rng


def _gives_probabilities(selector: "ClassifierSelector") -> bool:
    if hasattr(selector, "best_estimator_"):
        return hasattr(selector.best_estimator_, "predict_proba")
    return all(hasattr(candidate, "predict_proba") for candidate in (selector.candidates or {}).values())


@dataclass(eq=False, repr=False)
class ClassifierSelector(ClassifierMixin, BaseEstimator):
    """Cross-validates several classifiers on the same folds, and fits the best on all rows.

    Parameters
    ----------
    candidates : dict of name to classifier, or None
        By default "svm" (RBF, calibrated if it wins), "naive_bayes" and "discriminant", on standardised features.
        The first of equal scores wins.
    cv : int, splitter or iterable of splits
        A number means stratified folds, which keep each group whole if `fit` is given groups.
    scoring : str, callable or None
        As in `cross_val_score`; by default accuracy, which is one less the error.
    random_state : int, generator or None
        Seeds the candidates that have no seed of their own.

    Attributes
    ----------
    scores_ : dict of name to mean score
        NaN, with a warning, for a candidate that could not be fitted.
    fold_scores_ : dict of name to array of shape (n_folds,)
    best_name_ : str
    best_estimator_ : classifier
    """

    __metadata_request__fit: ClassVar = {"groups": True}
    candidates: Mapping[str, BaseEstimator] | None = None
    _: KW_ONLY
    cv: Any = 5
    scoring: Any = None
    random_state: Seed = None

    def fit(self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """Score every candidate and fit the best. `groups` names each row's patient."""
        rng = make_rng(self.random_state)
        models = {name: seeded_classifier(candidate, rng) for name, candidate in self._candidates().items()}
        table, labels = validate_data(self, X, y, dtype=np.float64, ensure_all_finite="allow-nan")
        for model in models.values():
            refuse_nan(model, table)
        task = Task.of(next(iter(models.values())), table, labels, groups, self.cv, self.scoring)

        self.fold_scores_ = _cross_validate(models, replace(task, may_calibrate=self.candidates is None))
        self.scores_ = {name: float(scores.mean()) for name, scores in self.fold_scores_.items()}
        self.best_name_ = list(models)[np.nanargmax(np.round(list(self.scores_.values()), 12))]
        best = models[self.best_name_]
        if self.candidates is None and self.best_name_ == "svm":
            self.best_estimator_ = fit_calibrated(best, table, labels, task.splits)
        else:
            self.best_estimator_ = fit_with_groups(best, table, labels, task.groups)
        self.classes_ = np.unique(labels)
        return self

    def predict(self, X: ArrayLike) -> np.ndarray:
        table = self._checked(X)
        return self.best_estimator_.predict(table)

    @available_if(_gives_probabilities)
    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        table = self._checked(X)
        return self.best_estimator_.predict_proba(table)

    def _checked(self, X: ArrayLike) -> np.ndarray:
        check_is_fitted(self)
        return validate_data(self, X, dtype=np.float64, ensure_all_finite="allow-nan", reset=False)

    def _candidates(self) -> Mapping[str, BaseEstimator]:
        if self.candidates is None:
            classifiers = {"svm": SVC(), "naive_bayes": GaussianNB(), "discriminant": LinearDiscriminantAnalysis()}
            return {name: make_pipeline(StandardScaler(), classifier) for name, classifier in classifiers.items()}
        if not (isinstance(self.candidates, Mapping) and self.candidates):
            raise ValueError(f"candidates must be a dict of names to classifiers, not {self.candidates!r}.")
        return self.candidates

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = all(map(takes_nan, self._candidates().values()))
        return tags


def _cross_validate(models: dict[str, BaseEstimator], task: Task) -> dict[str, np.ndarray]:
    every_column, n_folds = np.ones(task.X.shape[1], dtype=bool), len(task.splits)
    scores, failures = {}, {}
    for name, model in models.items():
        scorer = Scorer(replace(task, estimator=model))
        try:
            scores[name] = np.array([scorer.score(every_column, fold)[0] for fold in range(n_folds)])
        except Exception as failure:
            scores[name], failures[name] = np.full(n_folds, np.nan), failure
    if all(np.isnan(fold_scores).any() for fold_scores in scores.values()):
        raise nothing_scored(failures.values())
    for name, reason in failures.items():
        warnings.warn(f"Left out {name}, which could not be fitted: {reason}", FitFailedWarning, stacklevel=3)
    return scores
