"""A patient table's outcome column, as classes."""

import re
from collections import Counter
from dataclasses import dataclass
from difflib import get_close_matches

import numpy as np

from pulmo.errors import InputError
from pulmo.tables import cells
from pulmo.tables.grid import Grid

MAX_OUTCOMES = 20


@dataclass(frozen=True, eq=False)
class OutcomeColumn:
    index: int  # in the grid
    labels: np.ndarray  # empty where the outcome is unknown
    event: str | None


def read_outcome(grid: Grid, name: str, event: str | None = None) -> OutcomeColumn:
    """Every spelling of yes and no is "yes" and "no". Given an `event`, all other values are one class."""
    column = _find_column(grid, name)
    words = {cell: _tidy(cell) for cell in set(grid.columns[column])}
    is_yes_no = set(words.values()) <= set(cells.YES_NO)

    def label(word: str) -> str:
        return ("yes" if cells.YES_NO[word] else "no") if is_yes_no and word and word in cells.YES_NO else word

    labels = np.array([label(words[cell]) for cell in grid.columns[column]], dtype=object)
    counts = Counter(labels[labels != ""])
    if len(counts) > MAX_OUTCOMES:
        cause = f"column '{grid.header[column]}' has {len(counts)} different values, so it holds no classes"
        raise InputError(grid.source, cause, "Give a column such as yes/no for the outcome")
    if event is None:
        event = None if len(counts) != 2 else "yes" if is_yes_no else min(sorted(counts), key=counts.__getitem__)
    elif (event := label(_tidy(event))) not in counts:
        cause = f"column '{grid.header[column]}' never says '{event}'"
        raise InputError(grid.source, cause, f"Give --event one of: {', '.join(sorted(counts))}")
    elif len(counts) > 2:
        labels[(labels != "") & (labels != event)] = f"not {event}"
    return OutcomeColumn(column, labels.astype(str), event)


def _find_column(grid: Grid, name: str) -> int:
    found = grid.find(name)
    if not found:
        likely = get_close_matches(name, grid.header, 5, 0.4) or grid.header[:12]
        raise InputError(grid.source, f"it has no column '{name}'", f"Give --outcome one such as {', '.join(likely)}")
    if any(grid.texts(index) != grid.texts(found[0]) for index in found):
        raise InputError(grid.source, f"two columns named '{name}' differ", "Keep one of them")
    return found[0]


def _tidy(cell: str) -> str:
    return re.sub(r"^(\d+)[.,]0+$", r"\1", cells.word_or_empty(cell))
