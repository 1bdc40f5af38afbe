"""What `pulmo train` and `pulmo evaluate` write."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from pulmo.errors import InputError
from pulmo.learn.archive import FILE_NAME as MODEL
from pulmo.report.pages import render
from pulmo.tables.writing import as_csv
from pulmo.writing import require_writable, write_files

if TYPE_CHECKING:
    from pulmo.evaluate.masks import MaskEvaluation
    from pulmo.evaluate.training import Run

PAGE, FIGURES, ROWS = "evaluation.html", "evaluation.json", "cases.csv"
LATER = "after-cycle"  # the folder of a table's second model
_NAMES = (MODEL, ROWS, PAGE, FIGURES)


def require_free(out: Path, task: str, inputs: Iterable[Path]) -> None:
    """Only what an earlier run of the same task wrote is ever replaced."""
    require_writable(out)
    names = [*_NAMES, *(f"{LATER}/{name}" for name in _NAMES)] if task == "train" else _NAMES[1:]
    present = [out / name for name in names if (out / name).exists()]
    if taken := next((path for path in inputs for each in present if path.exists() and path.samefile(each)), None):
        raise InputError(taken, "it is an input, and would be overwritten", "Give --out another folder")
    if present and _task_of(out / FIGURES) != task:
        raise InputError(present[0], "it is in the way, and this command didn't write it", "Give --out another folder")


def save_training(out: Path, first: "Run", later: "Run | None" = None) -> None:
    stages = [("", first), (f"{LATER}/", later)] if later else []
    files: dict[str, bytes | None] = {f"{LATER}/{name}": None for name in _NAMES}
    for folder, run in stages or [("", first)]:
        links = [(("../" if folder else "") + other + PAGE, each) for other, each in stages]
        files |= {folder + name: content for name, content in _run_files(run, links).items()}
        files[folder + MODEL] = run.model.to_bytes()
    write_files(out, files)


def save_scoring(out: Path, run: "Run") -> None:
    write_files(out, _run_files(run, []))


def save_masks(out: Path, evaluation: "MaskEvaluation") -> None:
    rows = [each.model_dump() for each in evaluation.overlaps]
    files = {
        ROWS: as_csv({name: ["" if row[name] is None else str(row[name]) for row in rows] for name in rows[0]}),
        PAGE: render("evaluation_masks.html", e=evaluation),
        FIGURES: evaluation.model_dump_json(indent=1).encode(),
    }
    write_files(out, files)


def _run_files(run: "Run", stages: "list[tuple[str, Run]]") -> dict[str, bytes]:
    classes, folds = np.array(run.model.classes), np.full(len(run.called), "", dtype=object)
    for number, (_, test) in enumerate(run.splits if run.evaluation.folds else [], 1):
        folds[test] = str(number)
    rows = {"case": run.data.names, "class": run.data.labels.tolist(), "predicted": classes[run.called].tolist()}
    rows |= {f"p_{name}": [f"{p:.4f}" for p in each] for name, each in zip(classes, run.probabilities.T, strict=True)}
    return {
        ROWS: as_csv(rows | {"fold": folds.tolist()}),
        PAGE: render("evaluation.html", e=run.evaluation, model=run.model, stages=stages),
        FIGURES: run.evaluation.model_dump_json(indent=1).encode(),
    }


def _task_of(figures: Path) -> object:
    try:
        return json.loads(figures.read_bytes())["task"]
    except (OSError, ValueError, KeyError, TypeError):
        return None
