"""Writes CSV that a spreadsheet opens safely."""

import re
from collections.abc import Iterable, Mapping
from functools import cache
from typing import Any

import numpy as np

STEPS = 10_000  # `Decimals` have four places
_NEEDS_QUOTES = re.compile(r'[",\r\n]')
_FORMULA_STARTS = frozenset("=+-@\t\r")


class Decimals(list[str]):
    """A column of numbers from -1 to 1 as text, empty where NaN. Its minus signs are not mistaken for formulas."""

    def __init__(self, values: np.ndarray) -> None:
        super().__init__(_spellings()[np.nan_to_num(np.rint((values + 1) * STEPS), nan=-1).astype(int)].tolist())


def as_csv(table: Mapping[str, Iterable[object]]) -> bytes:
    """None is an empty cell. Faster than the `csv` module, since a column's repeated texts are quoted once."""
    columns = [
        _quoted([name]) + (cells if isinstance(cells, Decimals) else _quoted(list(cells)))
        for name, cells in table.items()
    ]
    return "\r\n".join([*map(",".join, zip(*columns, strict=True)), ""]).encode(errors="replace")


def _quoted(cells: list[Any]) -> list[str]:
    """An apostrophe keeps a spreadsheet from running a text as a formula."""
    distinct = set(cells)
    if set(map(type, distinct)) - {str}:
        return _quoted(["" if cell is None else str(cell) for cell in cells])
    changed = {cell: f"'{cell}" for cell in distinct if cell[:1] in _FORMULA_STARTS}
    for cell in filter(_NEEDS_QUOTES.search, distinct):
        changed[cell] = '"' + changed.get(cell, cell).replace('"', '""') + '"'
    return list(map(changed.get, cells, cells)) if changed else cells


@cache
def _spellings() -> np.ndarray:
    """Looking a number up here is much faster than formatting it."""
    return np.array([*(f"{step / STEPS:.4f}" for step in range(-STEPS, STEPS + 1)), ""], object)
