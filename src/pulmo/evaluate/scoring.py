"""Scores a model's predictions on labelled cases, and gathers the evaluation."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from pulmo.datasets.dataset import Dataset, patient_numbers
from pulmo.errors import InputError
from pulmo.evaluate.influences import influences
from pulmo.evaluate.metrics import Truth, score
from pulmo.evaluate.permutation import shuffle_predictions
from pulmo.evaluate.records import Evaluation
from pulmo.evaluate.shortcuts import check_shortcut
from pulmo.learn.folds import Split, group_folds
from pulmo.learn.model import Model, softmax
from pulmo.tables.cells import key

FEW_PATIENTS = 20  # a smaller class gets a caution


@dataclass(frozen=True, eq=False)
class ScoredModel:
    """A model, its evaluation, and the predictions behind that: for a trained model, those made out of fold."""

    model: Model
    evaluation: Evaluation
    data: Dataset
    probabilities: np.ndarray
    predicted: np.ndarray  # each row's class, as an index into the model's
    splits: list[Split]


def score_model(data: Dataset, model: Model) -> ScoredModel:
    """Score a finished model. Raises `InputError` for a label that is none of its classes."""
    data = replace(data, labels=model_classes(model, data.source, data.labels.tolist()))
    truth, evidence = truth_of(data, model), model.evidence(data.features)
    if model.notes.get("training_digest") == data.digest(model.features):
        caution = "These are the very cases that the model was trained on, so every score here is too high."
        data = replace(data, cautions=(caution, *data.cautions))
    several_classes = len(truth.present) > 1
    permutation = shuffle_predictions(truth, probabilities_of(evidence, model, data)) if several_classes else None
    splits = group_folds(data.labels, data.groups, 10, keep=2) if several_classes else []
    details = {"task": "score", "method": str(model.notes.get("method", "")), "folds": None, "permutation": permutation}
    return score_evidence(data, model, evidence, splits, [], {}, details)


def score_evidence(
    data: Dataset,
    model: Model,
    evidence: np.ndarray,
    splits: list[Split],
    fold_models: Sequence[Model],
    seconds: Mapping[str, float],
    details: Mapping[str, Any],
) -> ScoredModel:
    """`splits` are the folds of the shortcut checks, and `details` the fields of `Evaluation` that the caller knows."""
    started, truth = time.perf_counter(), truth_of(data, model)
    probabilities, predicted = probabilities_of(evidence, model, data), evidence.argmax(axis=1)
    offered = data.shortcuts if splits else {}
    event = model.classes.index(data.event) if data.event and data.is_risk else None
    ratio = None if event is None else np.sum(truth.labels == event) / max(probabilities[:, event].sum(), 1e-9)
    copied = ("source", "event", "is_risk", "left_out", "duplicates", "flagged")
    evaluation = Evaluation(
        **details,
        **{name: getattr(data, name) for name in copied},
        members=list(dict.fromkeys(member.name for member in model.members)),
        features_used=len(model.features),
        features_offered=len(data.features),
        observed_over_expected=ratio,
        scores=score(truth, probabilities, predicted, is_risk=data.is_risk),
        influences=influences(model, fold_models, data),
        shortcuts=[check_shortcut(name, each, truth, splits, probabilities) for name, each in offered.items()],
        cautions=[*data.cautions, *_small_class_cautions(truth)],
        seconds={"reading": data.reading_s, **seconds, "scoring": time.perf_counter() - started},
    )
    return ScoredModel(model, evaluation, data, probabilities, predicted, splits)


def model_classes(model: Model, source: object, labels: Sequence[str]) -> np.ndarray:
    """The labels as the model spells them."""
    spellings = {key(name): name for name in model.classes}
    known = {label: label if label in model.classes else spellings.get(key(label)) for label in set(labels)}
    if unknown := sorted(label for label in known if known[label] is None):
        cause = f"the model has no class '{unknown[0]}'"
        raise InputError(source, cause, f"Name the classes as it does: {', '.join(model.classes)}")
    return np.array([known[label] for label in labels])


def truth_of(data: Dataset, model: Model) -> Truth:
    """The labels, numbered in the model's order of classes."""
    names, codes = np.unique(data.labels, return_inverse=True)
    labels = np.array([model.classes.index(name) for name in names])[codes]
    return Truth(model.classes, labels, patient_numbers(data.labels, data.patients))


def probabilities_of(evidence: np.ndarray, model: Model, data: Dataset) -> np.ndarray:
    """The probabilities that a user of the model sees."""
    return softmax(evidence + np.log(model.prevalence) if data.is_risk else evidence)


def _small_class_cautions(truth: Truth) -> list[str]:
    counts = zip(truth.classes, truth.patient_counts, strict=True)
    few = ", ".join(f"{name} {count}" for name, count in counts if count < FEW_PATIENTS)
    return [f"Few patients ({few}): read the intervals, not the single figures."] if few else []
