"""Trains a model on a dataset, or scores a finished one, and gathers the evaluation."""

import re
import time
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

import pulmo
from pulmo.clinical.headers import key
from pulmo.datasets.dataset import Dataset, Remark, patient_numbers
from pulmo.errors import InputError
from pulmo.evaluate.metrics import Scores, Summary, Truth, score, summarise
from pulmo.evaluate.permutation import Permutation, shuffle_and_refit, shuffle_predictions
from pulmo.evaluate.shortcuts import Shortcut, check_shortcut
from pulmo.evaluate.validation import Validation, validate
from pulmo.learn.archive import MAX_CLASSES
from pulmo.learn.folds import Split, group_folds, groups_per_class
from pulmo.learn.methods import CROWD, METHODS
from pulmo.learn.model import Model, softmax
from pulmo.learn.pipelines import NothingToLearn, as_table, contenders
from pulmo.record import Record, Rounded

FEWEST_PATIENTS = 3  # in a class: one to test, one to calibrate on and one to learn from
FEW_PATIENTS = 20
MAX_FEATURES = 2000
COMPARED = ("aimdp", "aimdp-unselected", "pso-svm", "pso-svm-unselected", "svm", "naive-bayes", "discriminant")
EXPLAINED_ROWS, EXPLAINED_FEATURES = 60, 12


class MethodScores(Summary):
    name: str
    features: int
    seconds: Rounded


class Influence(Record):
    name: str
    log_odds: Rounded  # how far it moves a prediction, on average
    folds: int  # how many folds' models read it


class Evaluation(Record):
    schema_version: int = 1
    task: Literal["train", "score"]
    source: str
    method: str
    members: list[str]
    features_used: int
    features_offered: int
    folds: int | None
    event: str | None
    is_risk: bool
    observed_over_expected: Rounded | None
    scores: Scores
    permutation: Permutation | None
    methods: tuple[MethodScores, ...] = ()
    influences: list[Influence]
    shortcuts: list[Shortcut]
    left_out: tuple[Remark, ...]
    duplicates: tuple[Remark, ...]
    flagged: tuple[Remark, ...]
    cautions: list[str]
    seconds: dict[str, Rounded]


@dataclass(frozen=True, eq=False)
class Run:
    """A model, its evaluation, and the predictions behind that: for a trained model, those made out of fold."""

    model: Model
    evaluation: Evaluation
    data: Dataset
    probabilities: np.ndarray
    called: np.ndarray
    splits: list[Split]


def require_method(method: str) -> None:
    if method != "auto" and not set(method.split("+")) <= set(METHODS):
        remedy = f"Give auto, or any of {', '.join(METHODS)}, joined by + to average them"
        raise InputError("--method", f"there is no method {method!r}", remedy)


def require_classes(source: object, labels: Sequence[str], why: str = "") -> None:
    """`labels` has one class for each patient."""
    counts = Counter(labels)
    if not 2 <= len(counts) <= MAX_CLASSES:
        found = f"only the class '{labels[0]}'" if len(counts) == 1 else f"{len(counts)} classes"
        raise InputError(source, f"it has {found}{why}", f"Give 2 to {MAX_CLASSES} classes")
    rarest, count = counts.most_common()[-1]
    if count < FEWEST_PATIENTS:
        cause = f"the class '{rarest}' has too few different patients ({count}){why}"
        raise InputError(source, cause, f"Give each class at least {FEWEST_PATIENTS}, or leave that class out")


def model_classes(model: Model, source: object, labels: Sequence[str]) -> np.ndarray:
    """The labels as the model spells them."""
    spellings = {key(name): name for name in model.classes}
    known = {label: label if label in model.classes else spellings.get(key(label)) for label in set(labels)}
    if unknown := sorted(label for label in known if known[label] is None):
        cause = f"the model has no class '{unknown[0]}'"
        raise InputError(source, cause, f"Name the classes as it does: {', '.join(model.classes)}")
    return np.array([known[label] for label in labels])


def train(
    data: Dataset,
    method: str = "auto",
    folds: int = 10,
    seed: int = 0,
    compare: bool = True,
    progress: Callable[[str], object] = str,
) -> Run:
    """Fit on every row, and estimate by nested cross-validation how that recipe does on new patients.

    With `compare`, the other methods are scored on the same folds.
    """
    require_method(method)
    firsts = np.unique(patient_numbers(data.labels, data.groups), return_index=True)[1]
    require_classes(data.source, data.labels[firsts].tolist(), _losses(data))
    if len(data.features) > MAX_FEATURES:
        raise InputError(data.source, f"it has {len(data.features):,} features", f"Give at most {MAX_FEATURES:,}")
    started, splits = time.perf_counter(), _splits(data, folds, seed)
    others = [*COMPARED, *contenders(len(data.labels), len(data.features))] if compare else []
    codes = np.unique(data.labels, return_inverse=True)[1]
    if min(groups_per_class(codes[rows], data.groups[rows]).min() for rows, _ in splits) < CROWD:
        others = [name for name in others if name not in ("naive-bayes", "discriminant")]  # an SVM would stand in
    methods = list(dict.fromkeys([*others, method]))
    try:
        validation = validate(data, methods, splits, seed, progress)
    except NothingToLearn as error:
        raise InputError(data.source, "no feature varies between enough patients", "Give more cases") from error

    progress("Scoring")
    model, truth = validation.models[method], _truth(data, validation.models[method])
    seconds = {"fitting": time.perf_counter() - started}
    permutation = shuffle_and_refit(truth, as_table(data.features)[1], splits)
    compared = [_method_scores(name, validation, truth, data) for name in methods]
    details = {"task": "train", "method": method, "folds": len(splits), "permutation": permutation, "methods": compared}
    run = _run(data, model, validation.evidence[method], splits, validation.fold_models[method], seconds, details)
    scores = run.evaluation.scores
    notes = data.notes | {
        "pulmo": pulmo.__version__,
        "method": method,
        "seed": seed,
        "patients": {each.name: each.patients for each in scores.classes},
        "cross_validation": {"folds": len(splits), **Summary(**dict(scores)).model_dump()},
        "shortcuts": [str(each) for each in run.evaluation.shortcuts if each.predicts],
        "training_digest": data.digest(model.features),
    }
    return replace(run, model=replace(model, kind=data.kind, notes=notes))


def assess(data: Dataset, model: Model) -> Run:
    """Score a finished model. Raises `InputError` for a label that is none of its classes."""
    data = replace(data, labels=model_classes(model, data.source, data.labels.tolist()))
    truth, evidence = _truth(data, model), model.evidence(data.features)
    if model.notes.get("training_digest") == data.digest(model.features):
        caution = "These are the very cases that the model was trained on, so every score here is too high."
        data = replace(data, cautions=(caution, *data.cautions))
    contrasted = np.count_nonzero(truth.patient_counts) > 1
    permutation = shuffle_predictions(truth, _shown(evidence, model, data)) if contrasted else None
    details = {"task": "score", "method": str(model.notes.get("method", "")), "folds": None, "permutation": permutation}
    return _run(data, model, evidence, _splits(data, 10, 0) if contrasted else [], [], {}, details)


def _run(
    data: Dataset,
    model: Model,
    evidence: np.ndarray,
    splits: list[Split],
    fold_models: list[Model],
    seconds: dict[str, float],
    details: Mapping[str, object],
) -> Run:
    started, truth = time.perf_counter(), _truth(data, model)
    probabilities, called = _shown(evidence, model, data), evidence.argmax(axis=1)
    offered = data.shortcuts if splits else {}
    event = model.classes.index(data.event) if data.event and data.is_risk else None
    ratio = None if event is None else np.sum(truth.labels == event) / max(probabilities[:, event].sum(), 1e-9)
    evaluation = Evaluation.model_validate(
        {
            **details,
            **{
                name: getattr(data, name)
                for name in ("source", "event", "is_risk", "left_out", "duplicates", "flagged")
            },
            "members": list(dict.fromkeys(member.name for member in model.members)),
            "features_used": len(model.features),
            "features_offered": len(data.features),
            "observed_over_expected": ratio,
            "scores": score(truth, probabilities, called, is_risk=data.is_risk),
            "influences": _influences(model, fold_models, data),
            "shortcuts": [check_shortcut(name, each, truth, splits, probabilities) for name, each in offered.items()],
            "cautions": [*data.cautions, *_scarcity(truth)],
            "seconds": {"reading": data.reading_s, **seconds, "scoring": time.perf_counter() - started},
        }
    )
    return Run(model, evaluation, data, probabilities, called, splits)


def _splits(data: Dataset, folds: int, seed: int) -> list[Split]:
    return group_folds(data.labels, data.groups, folds, seed, keep=FEWEST_PATIENTS - 1)


def _truth(data: Dataset, model: Model) -> Truth:
    names, codes = np.unique(data.labels, return_inverse=True)
    labels = np.array([model.classes.index(name) for name in names])[codes]
    return Truth(model.classes, labels, patient_numbers(data.labels, data.patients))


def _shown(evidence: np.ndarray, model: Model, data: Dataset) -> np.ndarray:
    """The probabilities that a user of the model sees."""
    return softmax(evidence + np.log(model.prevalence) if data.is_risk else evidence)


def _method_scores(name: str, validation: Validation, truth: Truth, data: Dataset) -> MethodScores:
    model, evidence = validation.models[name], validation.evidence[name]
    summary = summarise(truth, _shown(evidence, model, data), evidence.argmax(axis=1), is_risk=data.is_risk)
    return MethodScores(**dict(summary), name=name, features=len(model.features), seconds=validation.seconds[name])


def _influences(model: Model, fold_models: list[Model], data: Dataset) -> list[Influence]:
    """A column's words (`column=word`) count together, and so do a family's features (`family: item`)."""
    rows = np.random.default_rng(0).permutation(len(data.labels))[:EXPLAINED_ROWS]
    labels = data.labels[rows]
    effects = np.concatenate([model.effects(data.rows(rows[labels == name]), name) for name in np.unique(labels)])
    totals: dict[str, np.ndarray] = {}
    for feature, effect in zip(model.features, effects.T, strict=True):
        if feature not in data.unexplained:
            totals[_column(feature)] = totals.get(_column(feature), 0) + effect
    sizes = {name: float(np.abs(total).mean()) for name, total in totals.items() if total.any()}
    read = [set(map(_column, each.features)) for each in fold_models]
    return [
        Influence(name=name, log_odds=sizes[name], folds=sum(name in each for each in read))
        for name in sorted(sizes, key=lambda name: -sizes[name])[:EXPLAINED_FEATURES]
    ]


def _column(feature: str) -> str:
    return re.split("=|: ", feature)[0]


def _scarcity(truth: Truth) -> list[str]:
    counts = zip(truth.classes, truth.patient_counts, strict=True)
    few = ", ".join(f"{name} {count}" for name, count in counts if count < FEW_PATIENTS)
    return [f"Few patients ({few}): read the intervals, not the single figures."] if few else []


def _losses(data: Dataset) -> str:
    """Why a class may be smaller than its owner thinks."""
    causes = [(data.left_out, "left out"), (data.duplicates, "counted as duplicates")]
    return "".join(
        f", with {len(remarks)} {fate} ({remarks[0].name}: {remarks[0].text.rstrip('.')})"
        for remarks, fate in causes
        if remarks
    )
