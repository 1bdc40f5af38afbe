"""The ways of fitting one classifier: the AIMDP and PSO-SVM pipelines, and plain classifiers to compare them with."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.feature_selection import SelectFromModel
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, MinMaxScaler
from sklearn.svm import SVC, LinearSVC

from pulmo.learn.boosting import Boosting
from pulmo.learn.folds import Split, group_folds, groups_per_class
from pulmo.learn.predictors import Predictor, imputed
from pulmo.swarm import ClassifierSelector, SwarmSVC, WhaleFeatureSelector
from pulmo.swarm.fitting import fit_with_groups, numeric_gamma, seeded_classifier

TUNING_ROWS = 400  # an SVM's time grows with the square of its rows, so swarms tune it on a sample
SVM_ROWS = 3000  # and the final one is fitted to at most this many
MIN_PATIENTS = 5  # a model stores no mean over fewer patients, since it would reveal their values


@dataclass(frozen=True, eq=False)
class TrainingSet:
    """Standardised rows, NaN where missing, with labels and groups that count from 0."""

    rows: np.ndarray
    labels: np.ndarray
    groups: np.ndarray
    seed: int
    # Whether every class has `MIN_PATIENTS`. A subset inherits this, so that all folds use the same classifiers.
    can_store_means: bool = True

    def subset(self, rows: np.ndarray) -> Self:
        return replace(self, rows=self.rows[rows], labels=self.labels[rows], groups=self.groups[rows])

    def sample(self, n_rows: int) -> Self:
        """At most this many rows, with the common classes thinned first."""
        counts = np.bincount(self.labels)
        if counts.sum() <= n_rows:
            return self
        cap = max(cap for cap in range(n_rows + 1) if np.minimum(counts, cap).sum() <= n_rows)
        order = np.random.default_rng(self.seed).permutation(len(self.labels))
        kept = [order[self.labels[order] == label][:cap] for label in range(len(counts))]
        return self.subset(np.sort(np.concatenate(kept)))

    @property
    def smallest_class(self) -> int:
        """Its number of patients."""
        return int(groups_per_class(self.labels, self.groups).min())

    @property
    def max_components(self) -> int:
        """A third of the patients: from nearly as many principal components, their rows could be rebuilt."""
        return max(1, int(groups_per_class(self.labels, self.groups).sum()) // 3)

    @property
    def equal_priors(self) -> np.ndarray:
        return np.full(self.labels.max() + 1, 1 / (self.labels.max() + 1))

    def folds(self, n_folds: int = 5) -> list[Split]:
        return group_folds(self.labels, self.groups, min(n_folds, max(2, self.smallest_class)), self.seed)


Learner = Callable[[TrainingSet], BaseEstimator | Predictor]


def fit_estimator(estimator: BaseEstimator, data: TrainingSet) -> BaseEstimator:
    estimator = seeded_classifier(estimator, np.random.default_rng(data.seed))
    if isinstance(estimator, SVC):
        data = data.sample(SVM_ROWS)  # `convert` won't see this sample, so its gamma is fixed here
        estimator.set_params(gamma=numeric_gamma(estimator.gamma, np.ascontiguousarray(imputed(data.rows))))
    return fit_with_groups(estimator, imputed(data.rows), data.labels, data.groups)


def on_columns(columns: np.ndarray, learner: Learner, data: TrainingSet) -> BaseEstimator:
    selector = FunctionTransformer(lambda rows: rows[:, columns])
    return make_pipeline(selector, learner(replace(data, rows=data.rows[:, columns])))


def classifiers(data: TrainingSet) -> dict[str, BaseEstimator]:
    """AIMDP's three. Naive Bayes and discriminant analysis store class means, so a tiny class rules them out."""
    svm = {"svm": SVC(class_weight="balanced")}
    if not data.can_store_means:
        return svm
    discriminant = LinearDiscriminantAnalysis(solver="lsqr", shrinkage="auto", priors=data.equal_priors)
    max_components = min(data.max_components, TUNING_ROWS // 2)
    if data.rows.shape[1] > max(2 * max_components, 50):  # where a full covariance would be slow, and mostly noise
        discriminant = make_pipeline(PCA(max_components, iterated_power=2), discriminant.set_params(shrinkage=0.3))
    bayes = GaussianNB(priors=data.equal_priors, var_smoothing=1e-2)
    return svm | {"naive-bayes": bayes, "discriminant": discriminant}


def fit_named(name: str, data: TrainingSet) -> BaseEstimator:
    """One of `classifiers`; the SVM stands in for one that is ruled out."""
    offered = classifiers(data)
    return fit_estimator(offered.get(name, offered["svm"]), data)


def best_classifier(data: TrainingSet) -> BaseEstimator:
    """AIMDP's classifier selector."""
    offered = classifiers(data)
    if len(offered) == 1:
        return fit_named("svm", data)
    sample = data.sample(2 * TUNING_ROWS)
    selector = ClassifierSelector(offered, cv=sample.folds(), scoring="balanced_accuracy", random_state=data.seed)
    return fit_named(selector.fit(imputed(sample.rows), sample.labels).best_name_, data)


def aimdp(data: TrainingSet) -> BaseEstimator:
    """Whale selection, then the classifier selector."""
    if data.smallest_class < 2 or data.rows.shape[1] < 2:
        return best_classifier(data)
    sample = data.sample(len(data.equal_priors) * int(np.clip(np.bincount(data.labels).min(), 50, SVM_ROWS)))
    # Discriminant analysis notices redundant features, but needs several rows for each feature.
    tall = len(sample.rows) >= 4 * sample.rows.shape[1] and sample.rows.shape[1] <= 64
    evaluator = LinearDiscriminantAnalysis() if tall else GaussianNB(var_smoothing=1e-2)
    whales = WhaleFeatureSelector(
        evaluator, cv=sample.folds(), scoring="balanced_accuracy", n_jobs=1, random_state=data.seed
    ).fit(imputed(sample.rows), sample.labels)
    return on_columns(whales.support_, best_classifier, data)


def pso_svm(data: TrainingSet, *, select: bool = True) -> BaseEstimator:
    """Min-max scaling, the half of the features that a linear SVM weighs most, PCA, and a swarm-tuned RBF SVM."""
    data = data.sample(SVM_ROWS)
    rows, labels = imputed(data.rows), data.labels
    linear_svm = LinearSVC(C=0.1, class_weight="balanced", random_state=data.seed)
    steps = [MinMaxScaler(), *([SelectFromModel(linear_svm, threshold="median")] if select else [])]
    rows = make_pipeline(*steps).fit_transform(rows, labels)
    shares = PCA(svd_solver="full").fit(rows).explained_variance_ratio_.cumsum()
    pca = PCA(min(int(np.searchsorted(shares, 0.95)) + 1, data.max_components, len(shares)), svd_solver="full")
    reduced = replace(data, rows=pca.fit_transform(rows))

    svm = _tuned_svm(reduced) if data.smallest_class >= 2 else SVC(class_weight="balanced")
    return make_pipeline(*steps, pca, fit_estimator(svm, reduced))


def _tuned_svm(data: TrainingSet) -> SVC:
    sample = data.sample(TUNING_ROWS)
    # Where rows far outnumber features the classes overlap, and a huge C costs a hundred times more and gains nothing.
    # Class weights multiply C, so small ones lower the range that the swarm searches.
    c_factor = 2**-7 if len(data.rows) > max(200, 10 * data.rows.shape[1]) else 1
    weights = dict(enumerate(c_factor * len(sample.rows) * sample.equal_priors / np.bincount(sample.labels)))
    swarm = SwarmSVC(n_particles=8, n_iterations=8, scale=False, class_weight=weights)
    swarm.set_params(cv=sample.folds(3), n_jobs=1, random_state=data.seed).fit(sample.rows, sample.labels)
    C = swarm.best_params_["C"] * c_factor * len(sample.rows) / len(data.rows)  # the same penalty on more rows
    return SVC(C=C, gamma=swarm.best_params_["gamma"], class_weight="balanced")


def boosting(data: TrainingSet) -> Predictor:
    return Boosting().fit(data.rows, np.eye(len(data.equal_priors))[data.labels])


# These choose their classifier or its settings anew in each fit, so the scale of their scores varies between fits.
SELF_TUNING = ("aimdp", "aimdp-unselected", "pso-svm", "pso-svm-unselected")
# Of a method's several settings, the one with the least out-of-fold log loss is kept.
METHODS: dict[str, list[Learner]] = {
    "logistic": [partial(fit_estimator, LogisticRegression(C=C, max_iter=500)) for C in (0.003, 0.03, 0.3, 3)],
    "aimdp": [aimdp],
    "aimdp-unselected": [best_classifier],
    "pso-svm": [pso_svm],
    "pso-svm-unselected": [partial(pso_svm, select=False)],
    "boosting": [boosting],
    **{name: [partial(fit_named, name)] for name in ("svm", "naive-bayes", "discriminant")},
}
