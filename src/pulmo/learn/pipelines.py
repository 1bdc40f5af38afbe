"""From a table of features to a calibrated `Model`."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator

from pulmo.learn.calibration import Calibration, calibrate
from pulmo.learn.convert import convert, without_training_rows
from pulmo.learn.member import Member, standardise
from pulmo.learn.methods import METHODS, MIN_PATIENTS, SELF_TUNING, Learner, TrainingSet, fit_estimator, on_columns
from pulmo.learn.model import LARGEST_VALUE, Model
from pulmo.learn.predictors import Predictor

MIN_FAMILY_SIZE, MAX_FAMILIES = 8, 10

# Rows by name, or columns by name (a dict or a data frame).
Features = Sequence[Mapping[str, float | None]] | Mapping[str, ArrayLike]
Method: TypeAlias = str | BaseEstimator


class NoVaryingFeatureError(ValueError):
    """No feature varies between enough patients."""


def auto_methods(n_rows: int, n_features: int) -> list[str]:
    """The methods that "auto" chooses among. Boosting is worth its time only with many more rows than features."""
    return ["logistic", "aimdp", "pso-svm", *(["boosting"] if n_rows >= max(300, 3 * n_features) else [])]


def fit(
    features: Features,
    labels: ArrayLike,
    groups: ArrayLike | None = None,
    method: Method | Sequence[Method] = "auto",
    *,
    kind: str = "",
    notes: Mapping[str, Any] | None = None,
    folds: int = 5,
    seed: int = 0,
) -> Model:
    """Fit on all rows, and calibrate on folds in which everything, selection and tuning too, is fitted afresh.

    `groups` names each row's patient. `method` is a name in `METHODS`; or a scikit-learn classifier or pipeline that
    `convert` takes; or several to average, in a list or as "logistic+aimdp"; or "auto", for whichever average of
    the `auto_methods`, and of a regression on each family of features, does best out of fold.
    Classes are the labels as text, sorted.
    """
    trainer = Trainer(features, labels, groups, folds=folds, seed=seed)
    return replace(trainer.fit(method), kind=kind, notes=dict(notes or {}))


def as_table(features: Features) -> tuple[list[str], np.ndarray]:
    """Names, and values of shape (rows, names) with NaN where missing."""
    if isinstance(features, Sequence):
        names = list(dict.fromkeys(name for row in features for name in row))
        values = np.array([[row.get(name) for name in names] for row in features], dtype=float)
    else:
        names = list(features)
        values = np.array([np.asarray(features[name], dtype=float) for name in names]).T
    return names, np.where(np.abs(values) < LARGEST_VALUE, values, np.nan)


def scaling(values: np.ndarray, groups: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The columns that vary and that enough patients have, with their centres and spreads.

    Those are rounded, since a median is one patient's own value and the model file stores it.
    """
    seen = np.zeros((groups.max() + 1, values.shape[1]), dtype=bool)
    np.logical_or.at(seen, groups, ~np.isnan(values))
    columns = np.flatnonzero(seen.sum(axis=0) >= min(MIN_PATIENTS, len(np.unique(groups))))
    ordered = np.sort(values[:, columns], axis=0)  # NaN comes last
    last = (~np.isnan(ordered)).sum(axis=0) - 1
    least, low, median, high, most = (
        ordered[np.rint(share * last).astype(int), np.arange(len(columns))] for share in (0, 0.1, 0.5, 0.9, 1)
    )
    varies = most - least > 1e-12 * np.maximum(np.abs(most), np.abs(least))
    # In a normal distribution, the 10th and 90th percentiles lie 2.56 standard deviations apart.
    spreads = np.maximum((high - low) / 2.56, 0.8 * np.nanstd(ordered, axis=0))[varies]
    steps = 10.0 ** np.floor(np.log10(spreads) - 1)
    return columns[varies], np.rint(median[varies] / steps) * steps, np.rint(spreads / steps) * steps


def _family_methods(names: list[str]) -> dict[str, list[Learner]]:
    """A regression for each family of features, named "family: item", so that a large one can't outweigh the rest."""
    families = np.array([name.partition(": ")[0] if ": " in name else "the other features" for name in names])
    large = [family for family, size in Counter(families.tolist()).most_common(MAX_FAMILIES) if size >= MIN_FAMILY_SIZE]
    return {
        f"logistic on {family}": [partial(on_columns, families == family, each) for each in METHODS["logistic"]]
        for family in (large if len(large) > 1 else [])
    }


@dataclass(frozen=True, eq=False)
class _CrossValidated:
    """A method's best setting, and its evidence for rows that it had not seen."""

    learner: Learner
    calibration: Calibration
    evidence: np.ndarray


class Trainer:
    """Fits any number of methods to one table, on the same inner folds, and none of them twice."""

    def __init__(
        self, features: Features, labels: ArrayLike, groups: ArrayLike | None = None, *, folds: int = 5, seed: int = 0
    ) -> None:
        self.names, values = as_table(features)
        classes, codes = np.unique(np.asarray(labels).astype(str), return_inverse=True)
        patients = np.arange(len(codes)) if groups is None else np.unique(np.asarray(groups), return_inverse=True)[1]
        if not len(values) == len(codes) == len(patients):
            raise ValueError(f"There are {len(values)} rows, {len(codes)} labels and {len(patients)} groups.")
        self.classes = tuple(classes.tolist())
        self.columns, self.centres, self.spreads = scaling(values, patients)
        data = TrainingSet(standardise(values[:, self.columns], self.centres, self.spreads), codes, patients, seed)
        self.data = replace(data, can_store_means=data.smallest_class >= MIN_PATIENTS)
        if len(classes) < 2 or self.data.smallest_class < 2:
            raise ValueError("Fitting needs two classes or more, each with two patients or more.")
        if not len(self.columns):
            raise NoVaryingFeatureError("No feature varies between patients, so there is nothing to learn from.")
        self.splits = self.data.folds(folds)
        self.family_methods = _family_methods([self.names[column] for column in self.columns])
        self.methods = METHODS | self.family_methods
        self._validated: dict[Method, _CrossValidated] = {}
        self._members: dict[Method, Member] = {}

    def fit(self, method: Method | Sequence[Method] = "auto") -> Model:
        if isinstance(method, str):
            offered = [*auto_methods(*self.data.rows.shape), *self.family_methods]
            chosen = self.best_of(offered) if method == "auto" else method.split("+")
        else:
            chosen = list(method) if isinstance(method, list | tuple) else [method]
        members = [self._member(each) for each in chosen]
        used = np.unique(np.concatenate([member.columns for member in members]))
        model = Model(
            kind="",
            features=tuple(self.names[index] for index in used),
            classes=self.classes,
            prevalence=tuple((np.bincount(self.data.labels) / len(self.data.labels)).tolist()),
            members=tuple(replace(member, columns=np.searchsorted(used, member.columns)) for member in members),
        )
        together = calibrate(self._evidence(chosen), self.data.labels)
        return model.recalibrated(together.slope, together.bias)

    def best_of(self, methods: Sequence[Method]) -> Sequence[Method]:
        """The methods to average, by forward selection: add the best one for as long as the log loss falls."""
        chosen: list[Method] = []
        least = np.inf
        while rest := [method for method in methods if method not in chosen]:
            losses = [calibrate(self._evidence([*chosen, method]), self.data.labels).loss for method in rest]
            if min(losses) >= least:
                break
            chosen, least = [*chosen, rest[np.argmin(losses)]], min(losses)
        return chosen

    def _evidence(self, methods: Sequence[Method]) -> np.ndarray:
        return np.mean([self._cross_validate(method).evidence for method in methods], axis=0)

    def _cross_validate(self, method: Method) -> _CrossValidated:
        if method not in self._validated:
            if isinstance(method, str) and method not in self.methods:
                raise ValueError(f"There is no method {method!r}; there are auto, {', '.join(self.methods)}.")
            tried = []
            for learner in self.methods[method] if isinstance(method, str) else [partial(fit_estimator, method)]:
                scores = self._out_of_fold(method, learner)
                calibration = calibrate(scores, self.data.labels)
                tried.append(_CrossValidated(learner, calibration, calibration.slope * scores + calibration.bias))
            self._validated[method] = min(tried, key=lambda each: each.calibration.loss)
        return self._validated[method]

    def _out_of_fold(self, method: Method, learner: Learner) -> np.ndarray:
        scores = np.zeros((len(self.data.rows), len(self.classes)))
        for train, test in self.splits:
            part = self.data.subset(train)
            columns, predictor = convert(learner(part), part.rows)
            rows = self.data.rows[:, columns]
            slope, bias = _common_scale(method, predictor, rows[train])
            scores[test] = slope * predictor.scores(rows[test]) + bias
        return scores

    def _member(self, method: Method) -> Member:
        if method not in self._members:
            best = self._cross_validate(method)
            columns, predictor = convert(best.learner(self.data), self.data.rows)
            rows = self.data.rows[:, columns]
            slope, bias = _common_scale(method, predictor, rows)
            self._members[method] = Member(
                name=method if isinstance(method, str) else type(method).__name__,
                predictor=without_training_rows(predictor, rows, np.random.default_rng(self.data.seed)),
                columns=self.columns[columns],
                centres=self.centres[columns],
                spreads=self.spreads[columns],
                slope=slope,
                bias=bias,
            ).recalibrated(best.calibration.slope, best.calibration.bias)
        return self._members[method]


def _common_scale(method: Method, predictor: Predictor, rows: np.ndarray) -> tuple[float, np.ndarray]:
    """The slope and bias that give a fit's training scores unit spread, so that one calibration suits every fit."""
    scores = predictor.scores(rows[:: len(rows) // 2000 + 1])
    if method not in SELF_TUNING:
        return 1.0, np.zeros(scores.shape[1])
    scores -= scores.mean(axis=1, keepdims=True)
    slope = 1 / max(float((scores - scores.mean(axis=0)).std()), 1e-9)
    return slope, -slope * scores.mean(axis=0)
