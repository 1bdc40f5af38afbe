"""The ways of fitting one classifier: both papers' pipelines, and plain ones to hold them against."""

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
from pulmo.learn.forms import Form, filled
from pulmo.swarm import ClassifierSelector, SwarmSVC, WhaleFeatureSelector
from pulmo.swarm.fitting import fit_with_groups, numeric_gamma, seeded_classifier

SEARCH_ROWS = 400  # an SVM costs the square of its rows, so swarms tune it on a sample
SVM_ROWS = 3000
CROWD = 5  # a mean over fewer patients says too much about each of them


@dataclass(frozen=True, eq=False)
class Lesson:
    """Standardised rows, NaN where missing, with labels and groups that count from 0."""

    rows: np.ndarray
    labels: np.ndarray
    groups: np.ndarray
    seed: int
    may_keep_means: bool = True  # settled once for the whole table, so that folds and final fit use one classifier

    def part(self, rows: np.ndarray) -> Self:
        return replace(self, rows=self.rows[rows], labels=self.labels[rows], groups=self.groups[rows])

    def sample(self, n_rows: int) -> Self:
        """At most this many rows, with the common classes thinned first."""
        counts = np.bincount(self.labels)
        if counts.sum() <= n_rows:
            return self
        cap = max(cap for cap in range(n_rows + 1) if np.minimum(counts, cap).sum() <= n_rows)
        order = np.random.default_rng(self.seed).permutation(len(self.labels))
        kept = [order[self.labels[order] == label][:cap] for label in range(len(counts))]
        return self.part(np.sort(np.concatenate(kept)))

    @property
    def smallest_class(self) -> int:
        return int(groups_per_class(self.labels, self.groups).min())

    @property
    def n_axes(self) -> int:
        """The most principal components to keep. Nearly as many as patients would spell out their rows."""
        return max(1, int(groups_per_class(self.labels, self.groups).sum()) // 3)

    @property
    def equal_priors(self) -> np.ndarray:
        return np.full(self.labels.max() + 1, 1 / (self.labels.max() + 1))

    def folds(self, n_folds: int = 5) -> list[Split]:
        return group_folds(self.labels, self.groups, min(n_folds, max(2, self.smallest_class)), self.seed)


Learner = Callable[[Lesson], BaseEstimator | Form]


def plain(estimator: BaseEstimator, lesson: Lesson) -> BaseEstimator:
    estimator = seeded_classifier(estimator, np.random.default_rng(lesson.seed))
    if isinstance(estimator, SVC):
        lesson = lesson.sample(SVM_ROWS)  # `convert` won't see this sample, so its gamma is fixed here
        estimator.set_params(gamma=numeric_gamma(estimator.gamma, np.ascontiguousarray(filled(lesson.rows))))
    return fit_with_groups(estimator, filled(lesson.rows), lesson.labels, lesson.groups)


def on_columns(columns: np.ndarray, learner: Learner, lesson: Lesson) -> BaseEstimator:
    selector = FunctionTransformer(lambda rows: rows[:, columns])
    return make_pipeline(selector, learner(replace(lesson, rows=lesson.rows[:, columns])))


def classifiers(lesson: Lesson) -> dict[str, BaseEstimator]:
    """AIMDP's three. The last two keep class means, so a tiny class rules them out."""
    svm = {"svm": SVC(class_weight="balanced")}
    if not lesson.may_keep_means:
        return svm
    discriminant = LinearDiscriminantAnalysis(solver="lsqr", shrinkage="auto", priors=lesson.equal_priors)
    n_axes = min(lesson.n_axes, SEARCH_ROWS // 2)
    if lesson.rows.shape[1] > max(2 * n_axes, 50):  # where a full covariance would be slow, and mostly noise
        discriminant = make_pipeline(PCA(n_axes, iterated_power=2), discriminant.set_params(shrinkage=0.3))
    bayes = GaussianNB(priors=lesson.equal_priors, var_smoothing=1e-2)
    return svm | {"naive-bayes": bayes, "discriminant": discriminant}


def named(name: str, lesson: Lesson) -> BaseEstimator:
    offered = classifiers(lesson)
    return plain(offered.get(name, offered["svm"]), lesson)


def best_classifier(lesson: Lesson) -> BaseEstimator:
    """AIMDP's classifier selector."""
    offered = classifiers(lesson)
    if len(offered) == 1:
        return named("svm", lesson)
    sample = lesson.sample(2 * SEARCH_ROWS)
    selector = ClassifierSelector(offered, cv=sample.folds(), scoring="balanced_accuracy", random_state=lesson.seed)
    return named(selector.fit(filled(sample.rows), sample.labels).best_name_, lesson)


def aimdp(lesson: Lesson) -> BaseEstimator:
    """Whale selection, then the classifier selector."""
    if lesson.smallest_class < 2 or lesson.rows.shape[1] < 2:
        return best_classifier(lesson)
    sample = lesson.sample(len(lesson.equal_priors) * int(np.clip(np.bincount(lesson.labels).min(), 50, SVM_ROWS)))
    # Discriminant analysis sees redundancy, but needs several rows a feature.
    tall = len(sample.rows) >= 4 * sample.rows.shape[1] and sample.rows.shape[1] <= 64
    judge = LinearDiscriminantAnalysis() if tall else GaussianNB(var_smoothing=1e-2)
    whales = WhaleFeatureSelector(
        judge, cv=sample.folds(), scoring="balanced_accuracy", n_jobs=1, random_state=lesson.seed
    ).fit(filled(sample.rows), sample.labels)
    return on_columns(whales.support_, best_classifier, lesson)


def pso_svm(lesson: Lesson, *, select: bool = True) -> BaseEstimator:
    """Min-max scaling, the half of the features that a linear SVM weighs most, PCA, and a swarm-tuned RBF SVM."""
    lesson = lesson.sample(SVM_ROWS)
    rows, labels = filled(lesson.rows), lesson.labels
    weigher = LinearSVC(C=0.1, class_weight="balanced", random_state=lesson.seed)
    steps = [MinMaxScaler(), *([SelectFromModel(weigher, threshold="median")] if select else [])]
    rows = make_pipeline(*steps).fit_transform(rows, labels)
    shares = PCA(svd_solver="full").fit(rows).explained_variance_ratio_.cumsum()
    pca = PCA(min(int(np.searchsorted(shares, 0.95)) + 1, lesson.n_axes, len(shares)), svd_solver="full")
    reduced = replace(lesson, rows=pca.fit_transform(rows))

    svm = _tuned_svm(reduced) if lesson.smallest_class >= 2 else SVC(class_weight="balanced")
    return make_pipeline(*steps, pca, plain(svm, reduced))


def _tuned_svm(lesson: Lesson) -> SVC:
    sample = lesson.sample(SEARCH_ROWS)
    # Where rows far outnumber features the classes overlap, and a huge C costs a hundred times more and gains nothing.
    # Class weights multiply C, so small ones lower the range that the swarm searches.
    softening = 2**-7 if len(lesson.rows) > max(200, 10 * lesson.rows.shape[1]) else 1
    weights = dict(enumerate(softening * len(sample.rows) * sample.equal_priors / np.bincount(sample.labels)))
    swarm = SwarmSVC(n_particles=8, n_iterations=8, scale=False, class_weight=weights)
    swarm.set_params(cv=sample.folds(3), n_jobs=1, random_state=lesson.seed).fit(sample.rows, sample.labels)
    C = swarm.best_params_["C"] * softening * len(sample.rows) / len(lesson.rows)  # the same penalty on more rows
    return SVC(C=C, gamma=swarm.best_params_["gamma"], class_weight="balanced")


def boosting(lesson: Lesson) -> Form:
    return Boosting().fit(lesson.rows, np.eye(len(lesson.equal_priors))[lesson.labels])


# These choose their classifier or its settings anew in each fit, so the scale of their scores varies between fits.
SELF_TUNING = ("aimdp", "aimdp-unselected", "pso-svm", "pso-svm-unselected")
# Of a method's several settings, the one with the least out-of-fold log loss is kept.
METHODS: dict[str, list[Learner]] = {
    "logistic": [partial(plain, LogisticRegression(C=C, max_iter=500)) for C in (0.003, 0.03, 0.3, 3)],
    "aimdp": [aimdp],
    "aimdp-unselected": [best_classifier],
    "pso-svm": [pso_svm],
    "pso-svm-unselected": [partial(pso_svm, select=False)],
    "boosting": [boosting],
    **{name: [partial(named, name)] for name in ("svm", "naive-bayes", "discriminant")},
}
