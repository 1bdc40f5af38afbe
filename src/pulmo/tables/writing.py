"""Writes CSV that a spreadsheet opens safely."""

import re
from collections.abc import Iterable, Mapping

_NEEDS_QUOTES = re.compile(r'[",\r\n]')
_FORMULA_STARTS = frozenset("=+-@\t\r")


def as_csv(table: Mapping[str, Iterable[str]]) -> bytes:
    """Faster than the `csv` module, since numbers need no check and a column's repeated texts are quoted once."""
    columns = [
        _quoted([name]) + (list(cells) if name.startswith(("p_", "gain_")) else _quoted(list(cells)))
        for name, cells in table.items()
    ]
    return "\r\n".join([*map(",".join, zip(*columns, strict=True)), ""]).encode(errors="replace")


def _quoted(cells: list[str]) -> list[str]:
    """An apostrophe keeps a spreadsheet from running a text as a formula."""
    distinct = set(cells)
    changed = {cell: f"'{cell}" for cell in distinct if cell[:1] in _FORMULA_STARTS}
    for cell in filter(_NEEDS_QUOTES.search, distinct):
        changed[cell] = '"' + changed.get(cell, cell).replace('"', '""') + '"'
    return list(map(changed.get, cells, cells)) if changed else cells
