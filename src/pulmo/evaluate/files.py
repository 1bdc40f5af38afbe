"""The files of an evaluation: its page, its figures, and a row for each case."""

import json
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from pulmo.errors import InputError
from pulmo.report.pages import render
from pulmo.tables.writing import as_csv
from pulmo.writing import require_writable

if TYPE_CHECKING:
    from pulmo.evaluate.masks import MaskEvaluation
    from pulmo.evaluate.scoring import ScoredModel

NAMES = ROWS, PAGE, FIGURES = "cases.csv", "evaluation.html", "evaluation.json"


def require_free(out: Path, task: str, source: Path, names: Iterable[str] = NAMES) -> None:
    """Only what an earlier run of the same task wrote is ever replaced."""
    require_writable(out)
    present = [out / name for name in names if (out / name).exists()]
    if source.exists() and any(map(source.samefile, present)):
        raise InputError(source, "it is an input, and would be overwritten", "Give --out another folder")
    if present and _task_of(out / FIGURES) != task:
        raise InputError(present[0], "it is in the way, and this command didn't write it", "Give --out another folder")


def model_files(scored: "ScoredModel", stages: "Sequence[tuple[str, ScoredModel]]" = ()) -> dict[str, bytes]:
    """`stages` lists the models that the page sets side by side, each with the link to its own page."""
    data, classes = scored.data, np.array(scored.model.classes)
    folds = np.full(len(data.names), "", dtype=object)
    for number, (_, test) in enumerate(scored.splits if scored.evaluation.folds else [], 1):
        folds[test] = number
    rows = {"case": data.names, "class": data.labels.tolist(), "predicted": classes[scored.predicted].tolist()}
    for name, probabilities in zip(classes, scored.probabilities.T, strict=True):
        rows[f"p_{name}"] = [f"{each:.4f}" for each in probabilities]
    return {
        ROWS: as_csv({**rows, "fold": folds}),
        PAGE: render("evaluation.html", e=scored.evaluation, model=scored.model, stages=stages),
        FIGURES: scored.evaluation.model_dump_json(indent=1).encode(),
    }


def mask_files(evaluation: "MaskEvaluation") -> dict[str, bytes]:
    rows = [each.model_dump() for each in evaluation.overlaps]
    return {
        ROWS: as_csv({name: [row[name] for row in rows] for name in rows[0]}),
        PAGE: render("evaluation_masks.html", e=evaluation),
        FIGURES: evaluation.model_dump_json(indent=1).encode(),
    }


def _task_of(figures: Path) -> object:
    try:
        return json.loads(figures.read_bytes())["task"]
    except (OSError, ValueError, KeyError, TypeError):
        return None
