"""An RBF SVM that a particle swarm tunes."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import MinMaxScaler
from sklearn.svm import SVC
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.validation import check_is_fitted, validate_data

from pulmo.swarm.fitting import fit_calibrated, refuse_nan, seeded_classifier
from pulmo.swarm.scoring import Race, Task, WeightedAccuracy, tuning_scorer
from pulmo.swarm.search import Seed, make_rng
from pulmo.swarm.tuning import tune


@dataclass(eq=False, repr=False, kw_only=True)
class SwarmSVC(ClassifierMixin, BaseEstimator):
    """An RBF SVM with calibrated probabilities, whose C and gamma are tuned by cross-validation.

    Parameters
    ----------
    n_particles, n_iterations : int
        The search tries at most `n_particles * (n_iterations + 1)` settings.
    switching : bool
        Whether the swarm is the switching delayed one or the plain one.
    scale : bool
        Whether to scale features to [0, 1], within each training fold. The range searched assumes about that scale.
    class_weight : dict, "balanced" or None
        As in `SVC`. Probabilities stay calibrated to the data; `predict` multiplies them by the weights.
    cv : int, splitter or iterable of splits
        A number means stratified folds, which keep each group whole if `fit` is given groups.
    scoring : str, callable or None
        What to tune for. By default accuracy, with rows weighted by `class_weight`.
    n_jobs : int or None
        Cores to use where they help; -1 means all. The result does not depend on it.
    random_state : int, generator or None

    Attributes
    ----------
    best_params_ : dict with "C" and "gamma"
    best_score_ : float
        The search has seen these folds, so the score is optimistic.
    history_ : array of shape (n_iterations + 1,)
        One less the best score, of the first population and after each iteration; the last includes the refinement.
    n_settings_ : int
        Distinct settings tried.
    estimator_ : CalibratedClassifierCV
    """

    __metadata_request__fit: ClassVar = {"groups": True}
    n_particles: int = 10
    n_iterations: int = 20
    switching: bool = True
    scale: bool = True
    class_weight: dict[Any, float] | str | None = None
    cv: Any = 5
    scoring: Any = None
    n_jobs: int | None = -1
    random_state: Seed = None

    def fit(self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """Tune, then fit and calibrate on all rows. `groups` names each row's patient."""
        rng = make_rng(self.random_state)
        steps = [
            ("scale", MinMaxScaler() if self.scale else "passthrough"),
            ("svc", SVC(class_weight=self.class_weight)),
        ]
        svm = seeded_classifier(Pipeline(steps), rng)
        table, labels = validate_data(self, X, y, dtype=np.float64, ensure_all_finite="allow-nan")
        refuse_nan(svm, table)
        task = replace(Task.of(svm, table, labels, groups, self.cv, self.scoring), may_calibrate=True)
        self.classes_ = np.unique(labels)
        self.class_weight_ = compute_class_weight(self.class_weight, classes=self.classes_, y=labels)
        if self.scoring is None and self.class_weight is not None:
            task = replace(task, scoring=WeightedAccuracy(self.classes_, self.class_weight_))

        with Race(tuning_scorer(task), self.n_jobs) as race:
            result = tune(race, self.n_particles, self.n_iterations, self.switching, rng)
        best = result.position
        C, gamma = (2.0**best).tolist()
        self.best_params_, self.best_score_ = {"C": C, "gamma": gamma}, float(race.fold_scores(best).mean())
        self.history_, self.n_settings_ = result.history, len(race.cards)
        self.estimator_ = fit_calibrated(svm.set_params(svc__C=C, svc__gamma=gamma), table, labels, task.splits)
        return self

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        check_is_fitted(self)
        return self.estimator_.predict_proba(validate_data(self, X, dtype=np.float64, reset=False))

    def predict(self, X: ArrayLike) -> np.ndarray:
        """The class of highest probability times class weight."""
        best = (self.predict_proba(X) * self.class_weight_).argmax(axis=1)
        return self.classes_[best]
