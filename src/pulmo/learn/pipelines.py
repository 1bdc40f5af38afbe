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
from pulmo.learn.convert import convert, portable
from pulmo.learn.forms import Form
from pulmo.learn.member import Member, standardise
from pulmo.learn.methods import CROWD, METHODS, SELF_TUNING, Learner, Lesson, on_columns, plain
from pulmo.learn.model import LARGEST_VALUE, Model

SMALLEST_FAMILY, MAX_FAMILIES = 8, 10

# Rows by name, or columns by name (a dict or a data frame).
Features = Sequence[Mapping[str, float | None]] | Mapping[str, ArrayLike]
Method: TypeAlias = str | BaseEstimator


class NothingToLearn(ValueError):
    """No feature varies between enough patients."""


def contenders(n_rows: int, n_features: int) -> list[str]:
    """The methods that "auto" chooses among. Trees earn their time only on long, narrow tables."""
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
    the `contenders`, and of a regression on each family of features, does best out of fold.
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
    """The columns that vary and that enough patients have, with centres and spreads too coarse to be anyone's own."""
    seen = np.zeros((groups.max() + 1, values.shape[1]), dtype=bool)
    np.logical_or.at(seen, groups, ~np.isnan(values))
    columns = np.flatnonzero(seen.sum(axis=0) >= min(CROWD, len(np.unique(groups))))
    ordered = np.sort(values[:, columns], axis=0)  # NaN comes last
    last = (~np.isnan(ordered)).sum(axis=0) - 1
    least, low, median, high, most = (
        ordered[np.rint(share * last).astype(int), np.arange(len(columns))] for share in (0, 0.1, 0.5, 0.9, 1)
    )
    varies = most - least > 1e-12 * np.maximum(np.abs(most), np.abs(least))
    spreads = np.maximum((high - low) / 2.56, 0.8 * np.nanstd(ordered, axis=0))[varies]
    steps = 10.0 ** np.floor(np.log10(spreads) - 1)
    return columns[varies], np.rint(median[varies] / steps) * steps, np.rint(spreads / steps) * steps


def _specialists(names: list[str]) -> dict[str, list[Learner]]:
    """A regression for each family of features, named "family: item", so that one large family can't drown the rest."""
    families = np.array([name.partition(": ")[0] if ": " in name else "the other features" for name in names])
    large = [family for family, size in Counter(families.tolist()).most_common(MAX_FAMILIES) if size >= SMALLEST_FAMILY]
    return {
        f"logistic on {family}": [partial(on_columns, families == family, each) for each in METHODS["logistic"]]
        for family in (large if len(large) > 1 else [])
    }


@dataclass(frozen=True, eq=False)
class _Trial:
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
        members = np.arange(len(codes)) if groups is None else np.unique(np.asarray(groups), return_inverse=True)[1]
        if not len(values) == len(codes) == len(members):
            raise ValueError(f"There are {len(values)} rows, {len(codes)} labels and {len(members)} groups.")
        self.classes = tuple(classes.tolist())
        self.columns, self.centres, self.spreads = scaling(values, members)
        lesson = Lesson(standardise(values[:, self.columns], self.centres, self.spreads), codes, members, seed)
        self.lesson = replace(lesson, may_keep_means=lesson.smallest_class >= CROWD)
        if len(classes) < 2 or self.lesson.smallest_class < 2:
            raise ValueError("Fitting needs two classes or more, each with two patients or more.")
        if not len(self.columns):
            raise NothingToLearn("No feature varies between patients, so there is nothing to learn from.")
        self.splits = self.lesson.folds(folds)
        self.specialists = _specialists([self.names[column] for column in self.columns])
        self.methods = METHODS | self.specialists
        self._trials: dict[Method, _Trial] = {}
        self._members: dict[Method, Member] = {}

    def fit(self, method: Method | Sequence[Method] = "auto") -> Model:
        if isinstance(method, str):
            offered = [*contenders(*self.lesson.rows.shape), *self.specialists]
            chosen = self.best_of(offered) if method == "auto" else method.split("+")
        else:
            chosen = list(method) if isinstance(method, list | tuple) else [method]
        members = [self._member(each) for each in chosen]
        used = np.unique(np.concatenate([member.columns for member in members]))
        model = Model(
            kind="",
            features=tuple(self.names[index] for index in used),
            classes=self.classes,
            prevalence=tuple((np.bincount(self.lesson.labels) / len(self.lesson.labels)).tolist()),
            members=tuple(replace(member, columns=np.searchsorted(used, member.columns)) for member in members),
        )
        together = calibrate(self._evidence(chosen), self.lesson.labels)
        return model.recalibrated(together.slope, together.bias)

    def best_of(self, methods: Sequence[Method]) -> Sequence[Method]:
        """The best method out of fold, joined by one after another for as long as that lowers the log loss."""
        team: list[Method] = []
        least = np.inf
        while rest := [method for method in methods if method not in team]:
            losses = [calibrate(self._evidence([*team, method]), self.lesson.labels).loss for method in rest]
            if min(losses) >= least:
                break
            team, least = [*team, rest[np.argmin(losses)]], min(losses)
        return team

    def _evidence(self, methods: Sequence[Method]) -> np.ndarray:
        return np.mean([self._trial(method).evidence for method in methods], axis=0)

    def _trial(self, method: Method) -> _Trial:
        if method not in self._trials:
            if isinstance(method, str) and method not in self.methods:
                raise ValueError(f"There is no method {method!r}; there are auto, {', '.join(self.methods)}.")
            trials = []
            for learner in self.methods[method] if isinstance(method, str) else [partial(plain, method)]:
                scores = self._out_of_fold(method, learner)
                calibration = calibrate(scores, self.lesson.labels)
                trials.append(_Trial(learner, calibration, calibration.slope * scores + calibration.bias))
            self._trials[method] = min(trials, key=lambda trial: trial.calibration.loss)
        return self._trials[method]

    def _out_of_fold(self, method: Method, learner: Learner) -> np.ndarray:
        scores = np.zeros((len(self.lesson.rows), len(self.classes)))
        for train, test in self.splits:
            part = self.lesson.part(train)
            columns, form = convert(learner(part), part.rows)
            rows = self.lesson.rows[:, columns]
            slope, bias = _common_scale(method, form, rows[train])
            scores[test] = slope * form.scores(rows[test]) + bias
        return scores

    def _member(self, method: Method) -> Member:
        if method not in self._members:
            trial = self._trial(method)
            columns, form = convert(trial.learner(self.lesson), self.lesson.rows)
            rows = self.lesson.rows[:, columns]
            slope, bias = _common_scale(method, form, rows)
            self._members[method] = Member(
                name=method if isinstance(method, str) else type(method).__name__,
                form=portable(form, rows, np.random.default_rng(self.lesson.seed)),
                columns=self.columns[columns],
                centres=self.centres[columns],
                spreads=self.spreads[columns],
                slope=slope,
                bias=bias,
            ).recalibrated(trial.calibration.slope, trial.calibration.bias)
        return self._members[method]


def _common_scale(method: Method, form: Form, rows: np.ndarray) -> tuple[float, np.ndarray]:
    """The slope and bias that give a fit's training scores unit spread, so that one calibration suits every fit."""
    scores = form.scores(rows[:: len(rows) // 2000 + 1])
    if method not in SELF_TUNING:
        return 1.0, np.zeros(scores.shape[1])
    scores -= scores.mean(axis=1, keepdims=True)
    slope = 1 / max(float((scores - scores.mean(axis=0)).std()), 1e-9)
    return slope, -slope * scores.mean(axis=0)
