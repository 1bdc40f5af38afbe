"""What `pulmo train` and `pulmo evaluate` write."""

import csv
import io
import json
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from pulmo.errors import InputError
from pulmo.learn.archive import FILE_NAME as MODEL
from pulmo.report.pages import render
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
        ROWS: _csv([list(rows[0]), *(list(row.values()) for row in rows)]),
        PAGE: render("evaluation_masks.html", e=evaluation),
        FIGURES: evaluation.model_dump_json(indent=1).encode(),
    }
    write_files(out, files)


def _run_files(run: "Run", stages: "list[tuple[str, Run]]") -> dict[str, bytes]:
    classes, folds = run.model.classes, [""] * len(run.called)
    for number, (_, test) in enumerate(run.splits if run.evaluation.folds else [], 1):
        for row in test:
            folds[row] = str(number)
    header = ["case", "class", "predicted", *(f"p_{name}" for name in classes), "fold"]
    columns = run.data.names, run.data.labels.tolist(), run.called, run.probabilities.round(4).tolist(), folds
    rows = [[name, true, classes[called], *p, fold] for name, true, called, p, fold in zip(*columns, strict=True)]
    return {
        ROWS: _csv([header, *rows]),
        PAGE: render("evaluation.html", e=run.evaluation, model=run.model, stages=stages),
        FIGURES: run.evaluation.model_dump_json(indent=1).encode(),
    }


def _csv(rows: Iterable[Sequence[object]]) -> bytes:
    """An apostrophe keeps a spreadsheet from running a name as a formula."""
    text = io.StringIO()
    csv.writer(text).writerows(
        [f"'{cell}" if isinstance(cell, str) and cell.startswith(tuple("=+-@\t\r")) else cell for cell in row]
        for row in rows
    )
    return text.getvalue().encode(errors="replace")


def _task_of(figures: Path) -> object:
    try:
        return json.loads(figures.read_bytes())["task"]
    except (OSError, ValueError, KeyError, TypeError):
        return None
