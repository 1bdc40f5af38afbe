"""Feature selection by whale optimisation."""

from dataclasses import KW_ONLY, dataclass
from numbers import Real
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import issparse
from sklearn.base import BaseEstimator, MetaEstimatorMixin
from sklearn.feature_selection import SelectorMixin
from sklearn.utils import Tags, check_scalar, get_tags
from sklearn.utils.validation import check_is_fitted, validate_data

from pulmo.swarm.fitting import refuse_nan, seeded_classifier, takes_nan
from pulmo.swarm.scoring import Race, Task, subset_scorer
from pulmo.swarm.search import Seed, make_rng
from pulmo.swarm.whale import SubsetVariant, whale_subset_search


@dataclass(eq=False, repr=False)
class WhaleFeatureSelector(SelectorMixin, MetaEstimatorMixin, BaseEstimator):
    """Selects the features that minimise `alpha * (1 - score) + (1 - alpha) * selected / total`.

    Parameters
    ----------
    estimator : classifier
        Any scikit-learn classifier. Put scalers and imputers in a pipeline with it, so that each fold fits its own.
    n_whales, n_iterations : int
        The search tries at most `n_whales * (n_iterations + 1)` subsets.
    variant : "crossover", "aimdp" or "original"
        See `whale_subset_search`.
    alpha : float in (0, 1]
        The weight of the score against the number of features.
    cv : int, splitter or iterable of splits
        A number means stratified folds, which keep each group whole if `fit` is given groups.
    scoring : str, callable or None
        As in `cross_val_score`.
    n_jobs : int or None
        Cores to use where they help; -1 means all. The result does not depend on it.
    random_state : int, generator or None
        Seeds the search, and the estimator if that has no seed of its own.

    Attributes
    ----------
    support_ : boolean array of shape (n_features_in_,)
    best_score_, best_fitness_ : float
        Of the selected subset. The search has seen these folds, so the score is optimistic.
    history_ : array of shape (n_iterations + 1,)
        The best fitness of the first population and after each iteration.
    selection_frequencies_ : array of shape (n_features_in_,)
        The share of all whales and iterations that held each feature.
    n_subsets_ : int
        Distinct subsets tried.
    """

    __metadata_request__fit: ClassVar = {"groups": True}
    estimator: BaseEstimator
    _: KW_ONLY
    n_whales: int = 20
    n_iterations: int = 50
    variant: SubsetVariant = "crossover"
    alpha: float = 0.99
    cv: Any = 5
    scoring: Any = None
    n_jobs: int | None = -1
    random_state: Seed = None

    def fit(self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """Search for the best subset. `groups` names each row's patient."""
        check_scalar(self.alpha, "alpha", Real, min_val=0, max_val=1, include_boundaries="right")
        rng = make_rng(self.random_state)
        estimator = seeded_classifier(self.estimator, rng)
        sparse = "csr" if get_tags(estimator).input_tags.sparse else False
        table, labels = validate_data(self, X, y, accept_sparse=sparse, dtype=np.float64, ensure_all_finite="allow-nan")
        refuse_nan(estimator, table)
        searched = _varying_columns(table)
        table = table if searched.all() else table[:, searched]
        task = Task.of(estimator, table, labels, groups, self.cv, self.scoring)

        with Race(subset_scorer(task), self.n_jobs) as race:
            result = whale_subset_search(
                lambda masks, to_beat: self._fitness(race, masks, to_beat),
                table.shape[1],
                n_whales=self.n_whales,
                n_iterations=self.n_iterations,
                variant=self.variant,
                random_state=rng,
            )
        self.support_, self.selection_frequencies_ = np.zeros_like(searched), np.zeros(len(searched))
        self.support_[searched], self.selection_frequencies_[searched] = result.position, result.frequencies
        self.best_score_ = float(race.fold_scores(result.position).mean())
        self.best_fitness_, self.history_, self.n_subsets_ = result.value, result.history, len(race.cards)
        return self

    def _fitness(self, race: Race, masks: np.ndarray, to_beat: np.ndarray) -> np.ndarray:
        sizes = masks.sum(axis=1)
        penalties = (1 - self.alpha) * sizes / self.n_features_in_
        needed = 1 - (to_beat - penalties) / self.alpha
        scores = np.full(len(masks), -np.inf)
        scores[sizes > 0] = race.scores(masks[sizes > 0], needed[sizes > 0])
        return (self.alpha * (1 - scores) + penalties).round(12)  # equal subsets tie, whichever path scored them

    def _get_support_mask(self) -> np.ndarray:  # the method that SelectorMixin documents for subclasses to write
        check_is_fitted(self)
        return self.support_

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        tags.input_tags.allow_nan = takes_nan(self.estimator)
        tags.input_tags.sparse = get_tags(self.estimator).input_tags.sparse
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


def _varying_columns(X: Any) -> np.ndarray:
    """Constant columns tell nothing, so the search leaves them out. Being missing in some rows counts as varying."""
    if issparse(X):
        varying = (X.max(axis=0).toarray() != X.min(axis=0).toarray()).ravel()
    else:
        varying = (X[0] != X).any(axis=0) & ~np.isnan(X).all(axis=0)
    if not varying.any() and X.shape[0] > 1:
        raise ValueError("Every column of X is constant, so there is nothing to select.")
    return varying
