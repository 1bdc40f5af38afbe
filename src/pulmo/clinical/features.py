"""Any patient table as named numbers, for the models that users train on their own columns."""

from collections import Counter
from collections.abc import Iterable

import numpy as np

from pulmo.clinical.patients import Patients
from pulmo.clinical.quantities import CODED, QUANTITIES
from pulmo.tables import cells
from pulmo.tables.cells import Values

KIND = "table/1"
MAX_LEVELS = 30  # a column of more different words is free text
MIN_PER_LEVEL = 5  # a rarer word could name a patient, and would be stored in the model
_AS_GIVEN = " (as given)"


def feature_name(header: str) -> str:
    return cells.word(header.replace("=", " "))


def features(table: Patients) -> dict[str, Values]:
    """Known columns by Pulmo's names and units; others by `feature_name`, and a category's words as `name=word`."""
    found = dict(table.values)
    for name, index in _other_columns(table).items():
        if (values := _numeric(table, index)) is not None:
            found[name] = values
            continue
        words = cells.words(table.grid.columns[index])
        counts = Counter(words[words != ""].tolist())
        if len(counts) <= MAX_LEVELS:
            found |= {f"{name}={word}": _is(words, word) for word in sorted(counts) if counts[word] >= MIN_PER_LEVEL}
    return found


def named_features(table: Patients, names: Iterable[str]) -> tuple[dict[str, Values], dict[int, str]]:
    """Those of a model's features that the table has, and by row the first unreadable value among them."""
    found, others, names = {}, _other_columns(table), list(names)
    problems = table.problems_in(names)
    for name in names:
        column, is_category, word = name.partition("=")
        if name in table.values:
            found[name] = table.values[name]
        elif column in others and is_category:
            found[name] = _is(cells.words(table.grid.columns[others[column]]), word)
        elif column in others:
            found[name], unreadable = _numbers(table, others[column])
            for row in np.flatnonzero(unreadable).tolist():
                problems.setdefault(row, f"{table.grid.place(row, others[column])}: it is not a number")
    return found, problems


def _other_columns(table: Patients) -> dict[str, int]:
    """A known column whose unit is unclear gets a name of its own, so that it never stands in for a converted one."""
    names = {feature_name(header): index for header, index in table.other.items()}
    return {name + _AS_GIVEN if name in QUANTITIES or name in CODED else name: index for name, index in names.items()}


def _numbers(table: Patients, index: int) -> cells.Numbers:
    answers = cells.coded(table.grid.columns[index], cells.YES_NO)
    if not answers.unreadable.any():
        return answers
    numbers = table.grid.numbers(index)
    return min(numbers, answers, key=lambda each: int(each.unreadable.sum()))


def _numeric(table: Patients, index: int) -> Values | None:
    """None for a column of categories, including one that has "no" in most rows and a diagnosis in the others."""
    values, unreadable = _numbers(table, index)
    if not unreadable.any():
        return values
    words = cells.words(table.grid.columns[index])
    readable = set(words[~np.isnan(values)].tolist())
    shared = max(Counter(words[unreadable].tolist()).values()) >= MIN_PER_LEVEL and readable <= set(cells.YES_NO)
    return None if shared or unreadable.sum() > 0.1 * np.count_nonzero(~np.isnan(values)) else values


def _is(words: np.ndarray, word: str) -> Values:
    return np.where(words == "", np.nan, words == word)
