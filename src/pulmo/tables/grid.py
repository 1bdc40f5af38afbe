"""A table as text: finds the header among titles and empty rows, and knows nothing of medicine."""

import gc
import os
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from itertools import chain, islice
from pathlib import Path
from typing import Any

from pulmo.errors import InputError
from pulmo.tables import cells, sheets
from pulmo.tables.cells import Numbers

IsKnown = Callable[[str], object]

_ROWS_AT_ONCE = 512  # so that they are turned into columns while still in the processor's cache
_TOTAL = re.compile(r"(grand )?(totals?|sum|mean|average):?", re.IGNORECASE)


@dataclass(frozen=True, eq=False)
class Grid:
    """Named columns of equal length. Cells are text, and may have spaces around them; `texts` strips those."""

    source: str
    header: tuple[str, ...]  # a column without a name is "column N"; names may repeat
    columns: tuple[Sequence[str], ...]
    row_numbers: Sequence[int]  # as a spreadsheet shows them; in JSON, the object's place from 1
    separator: str = ""  # none in xlsx and JSON
    notes: tuple[str, ...] = ()  # what was left out

    def __len__(self) -> int:
        return len(self.row_numbers)

    def texts(self, column: int) -> list[str]:
        return list(map(str.strip, self.columns[column]))

    def find(self, name: str) -> list[int]:
        """The columns of this name, in any case, spacing and punctuation."""
        return [index for index, header in enumerate(self.header) if cells.key(header) == cells.key(name)]

    def numbers(self, column: int) -> Numbers:
        """Reads decimal commas, thousands marks and `<0.1`. Refuses a column where `1,250` could mean either."""
        try:
            return cells.numbers(self.columns[column], lambda: self._decimal_mark)
        except cells.AmbiguousNumberError as error:
            place = self.place(list(self.columns[column]).index(error.cell), column)
            cause = f"{place}: the mark in '{error.cell.strip()}' could stand for decimals or for thousands"
            raise InputError(self.source, cause, "Write numbers without thousands marks, as 1250 or 1.25") from error

    def place(self, row: int, column: int) -> str:
        return f"row {self.row_numbers[row]}, column '{self.header[column]}'"

    def rows(self, which: slice) -> "Grid":
        return replace(self, columns=tuple(each[which] for each in self.columns), row_numbers=self.row_numbers[which])

    @cached_property
    def _decimal_mark(self) -> str | None:
        """The one that the table's other numbers use."""
        marks = {cells.decimal_mark(cell) for column in self.columns for cell in set(column[:1000])} - {None}
        if not marks and self.separator != ";":
            return cells.POINT_ONLY
        return marks.pop() if len(marks) == 1 else None


def read_grid(path: str | os.PathLike[str], is_known: IsKnown = lambda name: None) -> Grid:
    """Read a CSV, TSV, xlsx or JSON table. Raises `InputError` if it is none, or has no rows.

    `is_known` is true of a column name that the caller expects, and helps to find the header and the sheet.
    """
    path = Path(path)
    content = sheets.load(path)
    with _without_garbage_collection():
        if content.startswith(b"PK\x03\x04"):
            return _best_sheet(sheets.workbook_sheets(content, path), path, is_known)
        text = sheets.decode(content, path)
        if path.suffix.lower() == ".json" or re.match(r"\s*(\[\s*)?\{", text):
            return _grid(sheets.json_rows(text, path), 0, path, first_number=0)
        separator = sheets.separator_of(text, path)
        rows = sheets.separated_rows(text, separator, path)
        head = list(islice(rows, sheets.HEAD_ROWS))
        return _grid(chain(head, rows), _find_header(head, is_known)[0], path, separator)


@contextmanager
def _without_garbage_collection() -> Iterator[None]:
    """The collector would walk every row again and again, which doubles the time."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


def _best_sheet(book: dict[str, sheets.Rows], path: Path, is_known: IsKnown) -> Grid:
    headers = {name: _find_header(rows, is_known) for name, rows in book.items() if rows}
    if not headers:
        raise InputError(path, "it is empty", "Export it again")
    best = max(headers, key=lambda name: headers[name][1:])
    grid = _grid(book[best], headers[best][0], path)
    if others := [name for name in headers if name != best]:
        return replace(grid, notes=(f"Sheet '{best}' was read, and not {', '.join(map(repr, others))}.", *grid.notes))
    return grid


def _find_header(rows: sheets.Rows, is_known: IsKnown) -> tuple[int, int, int]:
    """The header's index, how many known names it has, and its width.

    It is the row of words with the most known names, or failing that the first one that is about as wide as any.
    """
    head = [[text for cell in row if (text := _text(cell).strip())] for row in rows[: sheets.HEAD_ROWS]]
    if not any(head):
        return 0, 0, 0
    known = [
        0 if any(map(cells.is_number, row)) else sum(bool(is_known(name)) for name in set(row) if name != "NA")
        for row in head
    ]
    widths = [len(row) if 2 * sum(map(cells.is_number, row)) <= len(row) else 0 for row in head]
    widths = widths if any(widths) else list(map(len, head))
    by_shape = next(index for index, width in enumerate(widths) if width > 0.7 * max(widths))
    index = known.index(max(known)) if max(known) >= 2 or any(known[: by_shape + 1]) else by_shape
    if known[by_shape] == known[index]:
        index = by_shape
    return index, known[index], len(head[index])


def _grid(
    rows: Iterable[Sequence[Any]], header_at: int, path: Path, separator: str = "", first_number: int = 1
) -> Grid:
    numbered = islice(enumerate(rows, first_number), header_at, None)
    names = [" ".join(unicodedata.normalize("NFC", _text(cell)).split()) for cell in next(numbered, (0, ()))[1]]
    if not any(names):
        raise InputError(path, "it is empty", "Export it again")
    columns: list[list[str]] = [[] for _ in names]  # each in blocks of packed cells
    numbers: list[int] = []
    as_text = lru_cache(maxsize=2**16)(_text)
    remarks: set[int] = set()  # rows of a single cell
    while block := list(islice(numbered, _ROWS_AT_ONCE)):
        sheets.require_within_limits(block[-1][0], len(names), path)
        block = [(number, row) for number, row in block if _has_content(row)]
        numbers += [number for number, _ in block]
        remarks.update(number for number, row in block if len(row) == 1 < len(names))
        body = [row if len(row) == len(names) else _padded_or_cut(row, names, number, path) for number, row in block]
        for column, part in zip(columns, zip(*body, strict=True), strict=False):
            column.append("\0".join(part if separator else map(as_text, part)))
    if not numbers:
        raise InputError(path, "it has a header and no rows", "Give a table with a row for each patient")
    packed = ["\0".join(column) for column in columns]

    notes: tuple[str, ...] = ()
    while len(numbers) > 1 and (numbers[-1] in remarks or _is_total([text[text.rfind("\0") + 1 :] for text in packed])):
        notes = (f"The totals or remarks from row {numbers.pop()} on were left out.",)
        packed = [text.rpartition("\0")[0] for text in packed]
    used = [index for index, name in enumerate(names) if name or packed[index].replace("\0", "").strip()]
    header = tuple(names[index] or f"column {index + 1}" for index in used)
    return Grid(str(path), header, tuple(cells.Packed(packed[index]) for index in used), numbers, separator, notes)


def _has_content(row: Sequence[Any]) -> bool:
    for cell in row:  # noqa: SIM110 (three times as fast as `any`)
        if cell is not None and (not isinstance(cell, str) or cell.strip()):
            return True
    return False


def _is_total(row: list[str]) -> bool:
    return bool(_TOTAL.fullmatch(next(filter(None, map(str.strip, row)), "")))


def _padded_or_cut(row: Sequence[str], names: list[str], number: int, path: Path) -> list[str]:
    """A row may differ from the header by empty cells alone: otherwise its values may lie in the wrong columns."""
    if _has_content(row[len(names) :]) or (len(row) > 1 and any(names[len(row) :])):
        cause = f"row {number} has {len(row)} cells where the header has {len(names)}"
        raise InputError(path, cause, "Give every row a cell for each column, and quote cells that hold the separator")
    return [*row, *[""] * len(names)][: len(names)]


def _text(cell: Any) -> str:
    """A float with three decimals gets a fourth, so that its point can't be taken for a thousands mark."""
    if not isinstance(cell, float):
        return "" if cell is None else str(cell).replace("\0", "")
    text = str(int(cell)) if cell.is_integer() else repr(cell)
    return text + "0" if text[-4:-3] == "." and "e" not in text else text
