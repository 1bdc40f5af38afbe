"""How good predictions are, with 95% intervals from resampling patients."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pulmo.record import Record, Rounded
from pulmo.stats import Statistic, auc_statistic, bootstrap_counts, interval, ratio

N_RESAMPLES = 1000
N_BINS = 10
CELLS_AT_ONCE = 2**21
THRESHOLDS = (0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95)


class Estimate(Record):
    value: Rounded
    low: Rounded
    high: Rounded

    def __str__(self) -> str:
        return f"{self.value:.2f} ({self.low:.2f} to {self.high:.2f})"


class Threshold(Record):
    """What follows from calling the class whenever its probability is at least this."""

    threshold: float
    called: int  # how many cases reach it
    sensitivity: Rounded | None
    specificity: Rounded | None
    ppv: Rounded | None
    npv: Rounded | None
    accuracy: Rounded | None


class ClassScores(Record):
    """One class against all others. A figure is None where its denominator is empty."""

    name: str
    cases: int
    patients: int
    auc: Estimate | None
    sensitivity: Estimate | None
    specificity: Estimate | None
    precision: Estimate | None
    f_score: Estimate | None
    g_mean: Estimate | None
    roc: list[tuple[Rounded, Rounded]]  # false and true positive rates
    calibration: list[tuple[Rounded, Rounded]]  # predicted and observed
    thresholds: list[Threshold]


class Summary(Record):
    auc: Estimate | None  # the mean over classes
    balanced_accuracy: Estimate | None
    accuracy: Estimate | None
    brier: Rounded
    calibration_error: Rounded


class Scores(Summary):
    confusion: list[list[int]]  # a row for each true class
    classes: list[ClassScores]


@dataclass(frozen=True, eq=False)
class Truth:
    """Each row's class and patient, counted from 0. A patient has one class."""

    classes: tuple[str, ...]
    labels: np.ndarray
    patients: np.ndarray

    @cached_property
    def patient_labels(self) -> np.ndarray:
        return self.labels[np.unique(self.patients, return_index=True)[1]]

    @cached_property
    def patient_counts(self) -> np.ndarray:
        return np.bincount(self.patient_labels, minlength=len(self.classes))

    @cached_property
    def present(self) -> np.ndarray:
        """The classes that have a patient."""
        return np.flatnonzero(self.patient_counts)

    @cached_property
    def draws(self) -> np.ndarray:
        """How often each patient is drawn in each resample. The first resample is the data itself."""
        return bootstrap_counts(self.patient_labels, N_RESAMPLES // 5 if self.is_large else N_RESAMPLES)

    @property
    def is_large(self) -> bool:
        """Whether to save time with fewer resamples and shuffles."""
        return len(self.labels) > 20_000

    def resampled(self, statistic: Statistic) -> np.ndarray:
        step = max(1, CELLS_AT_ONCE // len(self.labels))
        blocks = np.split(self.draws, range(step, len(self.draws), step))
        return np.concatenate([statistic(block[:, self.patients].astype(float)) for block in blocks])

    def aucs(self, probabilities: np.ndarray) -> np.ndarray:
        """Shape (resamples, classes)."""
        if len(self.classes) == 2:
            return np.tile(self.resampled(auc_statistic(probabilities[:, 1], self.labels == 1))[:, None], 2)
        statistics = (auc_statistic(scores, self.labels == label) for label, scores in enumerate(probabilities.T))
        return np.column_stack([self.resampled(statistic) for statistic in statistics])

    def confusions(self, predicted: np.ndarray) -> np.ndarray:
        """Shape (resamples, true class, predicted class)."""
        n_classes = len(self.classes)
        cells = self.labels * n_classes + predicted
        counts = self.resampled(lambda weights: np.array([np.bincount(cells, row, n_classes**2) for row in weights]))
        return counts.reshape(-1, n_classes, n_classes)


def estimate(resampled: np.ndarray, n_patients: int) -> Estimate | None:
    """The figure of the data itself, which comes first in `resampled`, with its interval.

    A share that is 0 or 1 in every resample gets the exact binomial bound, since percentiles would claim certainty.
    """
    value = float(resampled[0])
    if np.isnan(value):
        return None
    low, high = interval(resampled)
    if low == high and value in (0, 1):
        bound = 0.025 ** (1 / max(1, n_patients))
        low, high = (bound, 1) if value else (0, 1 - bound)
    return Estimate(value=value, low=low, high=high)


def summarise(truth: Truth, probabilities: np.ndarray, predicted: np.ndarray, *, is_risk: bool) -> Summary:
    return _summary(truth, probabilities, truth.aucs(probabilities), truth.confusions(predicted), is_risk)


def score(truth: Truth, probabilities: np.ndarray, predicted: np.ndarray, *, is_risk: bool) -> Scores:
    """`predicted` is each row's predicted class. Unless `is_risk`, calibration is judged with equal class weights."""
    aucs, confusions = truth.aucs(probabilities), truth.confusions(predicted)
    hits, actual, n_predicted = confusions.diagonal(axis1=1, axis2=2), confusions.sum(axis=2), confusions.sum(axis=1)
    others = actual.sum(axis=1, keepdims=True) - actual
    sensitivity, specificity = ratio(hits, actual), ratio(others - n_predicted + hits, others)
    precision, f_score = ratio(hits, n_predicted), ratio(2 * hits, actual + n_predicted)
    classes = []
    for label, name in enumerate(truth.classes):
        positive, own = truth.labels == label, probabilities[:, label]
        n_own = int(truth.patient_counts[label])
        n_others = len(truth.patient_labels) - n_own
        scores = ClassScores(
            name=name,
            cases=int(positive.sum()),
            patients=n_own,
            auc=estimate(aucs[:, label], min(n_own, n_others)),
            sensitivity=estimate(sensitivity[:, label], n_own),
            specificity=estimate(specificity[:, label], n_others),
            precision=estimate(precision[:, label], len(set(truth.patients[predicted == label]))),
            f_score=estimate(f_score[:, label], n_own),
            g_mean=estimate(np.sqrt(sensitivity * specificity)[:, label], min(n_own, n_others)),
            roc=_roc(own, positive),
            calibration=_calibration_curve(own, positive, _weights(truth, is_risk)),
            thresholds=[_at_threshold(threshold, own, positive) for threshold in THRESHOLDS],
        )
        classes.append(scores)
    summary = _summary(truth, probabilities, aucs, confusions, is_risk)
    return Scores(**dict(summary), confusion=confusions[0].astype(int).tolist(), classes=classes)


def _summary(truth: Truth, chances: np.ndarray, aucs: np.ndarray, confusions: np.ndarray, is_risk: bool) -> Summary:
    present, weights = truth.present, _weights(truth, is_risk)
    hits, actual = confusions.diagonal(axis1=1, axis2=2), confusions.sum(axis=2)
    errors = chances - np.eye(len(truth.classes))[truth.labels]
    top = chances.argmax(axis=1) if len(truth.classes) > 2 else np.ones(len(chances), dtype=int)
    rows = np.arange(len(top))
    bins = np.minimum((chances[rows, top] * N_BINS).astype(int), N_BINS - 1)
    return Summary(
        auc=estimate(aucs[:, present].mean(axis=1), truth.patient_counts[present].min()),
        balanced_accuracy=estimate((hits[:, present] / actual[:, present]).mean(axis=1), len(truth.patient_labels)),
        accuracy=estimate(hits.sum(axis=1) / actual.sum(axis=1), len(truth.patient_labels)),
        brier=weights @ (errors**2).sum(axis=1) / 2,  # halved, so that with two classes it is the usual one
        calibration_error=np.abs(np.bincount(bins, weights * errors[rows, top])).sum(),
    )


def _weights(truth: Truth, is_risk: bool) -> np.ndarray:
    weights = np.ones(len(truth.labels)) if is_risk else 1 / np.bincount(truth.labels)[truth.labels]
    return weights / weights.sum()


def _roc(scores: np.ndarray, positive: np.ndarray) -> list[tuple[float, float]]:
    if positive.all() or not positive.any():
        return []
    levels = np.unique(-scores, return_inverse=True)[1]
    rates = np.array([np.append(0, np.bincount(levels, side).cumsum()) / side.sum() for side in (~positive, positive)])
    return list(dict.fromkeys(zip(*(np.rint(rates * 250) / 250).tolist(), strict=True)))


def _calibration_curve(chances: np.ndarray, positive: np.ndarray, weights: np.ndarray) -> list[tuple[float, float]]:
    """Bins of about equal count, and few enough that each holds some twenty rows."""
    edges = np.quantile(chances, np.linspace(0, 1, np.clip(len(chances) // 20, 3, N_BINS) + 1)[1:-1])
    bins = np.unique(np.searchsorted(edges, chances), return_inverse=True)[1]
    predicted, observed = (
        np.bincount(bins, weights * each) / np.bincount(bins, weights) for each in (chances, positive)
    )
    return list(zip(predicted.tolist(), observed.tolist(), strict=True))


def _at_threshold(threshold: float, chances: np.ndarray, positive: np.ndarray) -> Threshold:
    predicted = chances >= threshold

    def right_among(rows: np.ndarray) -> float | None:
        return float((predicted == positive)[rows].mean()) if rows.any() else None

    return Threshold(
        threshold=threshold,
        called=int(predicted.sum()),
        sensitivity=right_among(positive),
        specificity=right_among(~positive),
        ppv=right_among(predicted),
        npv=right_among(~predicted),
        accuracy=right_among(np.ones_like(predicted)),
    )
