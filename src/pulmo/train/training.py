"""Fits a model to a dataset, and estimates how well that recipe does on new patients."""

import time
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

import pulmo
from pulmo.datasets.dataset import Dataset, patient_numbers
from pulmo.errors import InputError
from pulmo.evaluate.metrics import Summary, Truth, summarise
from pulmo.evaluate.permutation import shuffle_and_refit
from pulmo.evaluate.records import MethodScores
from pulmo.evaluate.scoring import ScoredModel, probabilities_of, score_evidence, truth_of
from pulmo.learn.archive import MAX_CLASSES
from pulmo.learn.folds import group_folds, groups_per_class
from pulmo.learn.methods import METHODS, MIN_PATIENTS
from pulmo.learn.pipelines import NoVaryingFeatureError, as_table, auto_methods
from pulmo.train.validation import Validation, validate

MIN_PER_CLASS = 3  # patients: one to test, one to calibrate on and one to learn from
MAX_FEATURES = 2000
COMPARED = ("aimdp", "aimdp-unselected", "pso-svm", "pso-svm-unselected", "svm", "naive-bayes", "discriminant")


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
    if count < MIN_PER_CLASS:
        cause = f"the class '{rarest}' has too few different patients ({count}){why}"
        raise InputError(source, cause, f"Give each class at least {MIN_PER_CLASS}, or leave that class out")


def train(
    data: Dataset,
    method: str = "auto",
    folds: int = 10,
    seed: int = 0,
    compare: bool = True,
    progress: Callable[[str], object] = str,
) -> ScoredModel:
    """Fit on every row, and estimate by nested cross-validation how that recipe does on new patients.

    With `compare`, the other methods are scored on the same folds.
    """
    require_method(method)
    firsts = np.unique(patient_numbers(data.labels, data.groups), return_index=True)[1]
    require_classes(data.source, data.labels[firsts].tolist(), _why_fewer(data))
    if len(data.features) > MAX_FEATURES:
        raise InputError(data.source, f"it has {len(data.features):,} features", f"Give at most {MAX_FEATURES:,}")
    started, splits = time.perf_counter(), group_folds(data.labels, data.groups, folds, seed, keep=MIN_PER_CLASS - 1)
    others = [*COMPARED, *auto_methods(len(data.labels), len(data.features))] if compare else []
    codes = np.unique(data.labels, return_inverse=True)[1]
    if min(groups_per_class(codes[rows], data.groups[rows]).min() for rows, _ in splits) < MIN_PATIENTS:
        others = [name for name in others if name not in ("naive-bayes", "discriminant")]  # an SVM would stand in
    methods = list(dict.fromkeys([*others, method]))
    try:
        validations = validate(data, methods, splits, seed, progress)
    except NoVaryingFeatureError as error:
        raise InputError(data.source, "no feature varies between enough patients", "Give more cases") from error

    progress("Scoring")
    chosen = validations[method]
    model, truth = chosen.model, truth_of(data, chosen.model)
    seconds = {"fitting": time.perf_counter() - started}
    permutation = shuffle_and_refit(truth, as_table(data.features)[1], splits)
    compared = [_method_scores(name, each, truth, data) for name, each in validations.items()]
    details = {"task": "train", "method": method, "folds": len(splits), "permutation": permutation, "methods": compared}
    scored = score_evidence(data, model, chosen.evidence, splits, chosen.fold_models, seconds, details)
    scores = scored.evaluation.scores
    notes = data.notes | {
        "pulmo": pulmo.__version__,
        "method": method,
        "seed": seed,
        "patients": {each.name: each.patients for each in scores.classes},
        "cross_validation": {"folds": len(splits), **Summary(**dict(scores)).model_dump()},
        "shortcuts": [str(each) for each in scored.evaluation.shortcuts if each.predicts],
        "training_digest": data.digest(model.features),
    }
    return replace(scored, model=replace(model, kind=data.kind, notes=notes))


def _method_scores(name: str, validation: Validation, truth: Truth, data: Dataset) -> MethodScores:
    model, evidence = validation.model, validation.evidence
    summary = summarise(truth, probabilities_of(evidence, model, data), evidence.argmax(axis=1), is_risk=data.is_risk)
    return MethodScores(**dict(summary), name=name, features=len(model.features), seconds=validation.seconds)


def _why_fewer(data: Dataset) -> str:
    """Why a class may be smaller than its owner thinks."""
    causes = [(data.left_out, "left out"), (data.duplicates, "counted as duplicates")]
    return "".join(
        f", with {len(remarks)} {fate} ({remarks[0].name}: {remarks[0].text.rstrip('.')})"
        for remarks, fate in causes
        if remarks
    )
