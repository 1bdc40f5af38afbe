"""What a cell says: a number, a yes or no, or nothing."""

import math
import re
import unicodedata
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Values = NDArray[np.float64]


def codes(ones: str = "", zeros: str = "", unknown: str = "") -> dict[str, float]:
    """What words mean, from lists separated by `|`. An empty cell is unknown."""
    groups = ((unknown, math.nan), (ones, 1.0), (zeros, 0.0), ("", math.nan))
    return {spelling: value for spellings, value in groups for spelling in spellings.split("|")}


MISSING = codes(
    unknown="-|--|\N{EN DASH}|\N{EM DASH}|?|na|n/a|n.a|#n/a|<na>|nan|null|nd|n.d|missing|unknown|unk|pending|not done"
    "|not available|not measured|not recorded|not assessed|not tested"
)
YES_NO = codes(
    "yes|y|true|t|1|1.0|1,0|present|positive|pos|detected|+|ja|oui|si|sì|sí|sim|wahr",
    "no|n|false|f|0|0.0|0,0|absent|negative|neg|not detected|none|nein|non|não|falsch",
)
POINT_ONLY = "point, if any"  # a table that shows no decimal mark: `1.250` is a decimal, and `1,250` unclear

_INSIDE_BOUND = 1e-5  # `<18` is read as this share below 18, so that it fails a test for 18 or more
_BOUND = re.compile(r"^(?:[<>]=?|[≤≥])\s*")
_GROUPING = re.compile(r"(?<=\d)[ '’](?=\d{3}(?!\d))")  # noqa: RUF001
_NUMBER = {
    ".": re.compile(r"[+-]?(?:(?:\d+|[1-9]\d{0,2}(?:,\d{3})+)(?:\.\d*)?|\.\d+)(?:e[+-]?\d+)?"),
    ",": re.compile(r"[+-]?(?:(?:\d+|[1-9]\d{0,2}(?:\.\d{3})+)(?:,\d*)?|,\d+)(?:e[+-]?\d+)?"),
}
_PROVES_DECIMALS = re.compile(rb"\.(\d{1,2}|\d{4,})\x00|\x000\.")


class Numbers(NamedTuple):
    values: Values  # NaN where a cell is missing or unreadable
    unreadable: NDArray[np.bool_]


class Packed(Sequence[str]):
    """A column as one text with a NUL between its cells. Plain numbers are read from it without a string for each."""

    def __init__(self, text: str) -> None:
        self.text = text

    @cached_property
    def _cells(self) -> list[str]:
        return self.text.split("\0")

    def __getitem__(self, index: Any) -> Any:
        return self.text.partition("\0")[0] if index == 0 else self._cells[index]

    def __iter__(self) -> Iterator[str]:
        return iter(self._cells)

    def __len__(self) -> int:
        return self.text.count("\0") + 1


class AmbiguousNumberError(ValueError):
    def __init__(self, cell: str) -> None:
        self.cell = cell


def word(cell: str) -> str:
    """The cell without the differences of case, width, spacing and a final stop."""
    return " ".join(unicodedata.normalize("NFKC", cell).casefold().split()).rstrip(".")


def word_or_empty(cell: str) -> str:
    """Its `word`, unless that is one of the ways to write a missing value."""
    return "" if (text := word(cell)) in MISSING else text


def words(column: Sequence[str]) -> NDArray[np.object_]:
    """Each cell's `word_or_empty`."""
    distinct = {cell: word_or_empty(cell) for cell in set(column)}
    return np.array(list(map(distinct.__getitem__, column)), dtype=object)


def key(name: str) -> str:
    """Lower-case letters, digits and `%` alone, so that names match whatever their spacing and punctuation."""
    return re.sub(r"[^\w%]|_", "", unicodedata.normalize("NFKC", name[:200]).casefold())


def is_number(cell: str) -> bool:
    return any(pattern.fullmatch(_digits(cell)) for pattern in _NUMBER.values())


def decimal_mark(cell: str) -> str | None:
    """The decimal mark, if only one fits the cell: a comma for `12,5` and `1.250,5`, and None for `1,250`."""
    digits = _digits(cell)
    fitting = [mark for mark, pattern in _NUMBER.items() if pattern.fullmatch(digits)]
    return fitting[0] if len(fitting) == 1 else None


def numbers(column: Sequence[str], table_mark: Callable[[], str | None]) -> Numbers:
    """`<0.1` is read as just under 0.1. `table_mark` is asked where the column leaves the mark open."""
    if (plain := _plain_numbers(column)) is not None:
        return Numbers(plain, np.zeros(len(plain), bool))
    distinct = dict.fromkeys(column)
    marks = {cell: decimal_mark(cell) for cell in distinct if "." in cell or "," in cell}
    proven = set(marks.values()) - {None}
    mark = next(iter(proven)) if len(proven) == 1 else None
    unclear = [
        cell for cell, own in marks.items() if own is None and re.search("[.,]", _digits(cell)) and is_number(cell)
    ]
    if unclear and not proven:
        mark = table_mark()
        if mark == POINT_ONLY:
            mark = None if any("," in cell for cell in unclear) else "."
    if unclear and mark is None:
        raise AmbiguousNumberError(unclear[0])
    return _looked_up(column, {cell: _number(cell, marks.get(cell) or mark or ".") for cell in distinct})


def coded(column: Sequence[str], meanings: Mapping[str, float]) -> Numbers:
    """Words as numbers, such as `YES_NO`."""
    meanings = MISSING | dict(meanings)
    if "+" in meanings and "+" in map(word, set(column)):
        meanings["-"] = 0.0  # elsewhere a dash is a gap
    return _looked_up(column, {cell: meanings.get(word(cell), math.inf) for cell in set(column)})


def _plain_numbers(column: Sequence[str]) -> Values | None:
    """The fast path: a column of gaps and plain digits, whose mark can only be a decimal mark. Otherwise None."""
    packed = column.text if isinstance(column, Packed) else "\0".join(column)
    text = f"\0{packed}\0".encode(errors="replace")
    if b"N" in text:  # twice, since neighbours share a NUL
        text = text.replace(b"\0NA\0", b"\0\0").replace(b"\0NA\0", b"\0\0")
    text = text if b"." in text else text.replace(b",", b".")
    if text.translate(None, b"0123456789.\0") or (b"." in text and not _PROVES_DECIMALS.search(text)):
        return None
    try:
        values = np.array([float(cell) if cell else math.nan for cell in text[1:-1].split(b"\0")])
    except ValueError:
        return None
    return values if len(values) == len(column) and not np.isinf(values).any() else None


def _digits(cell: str) -> str:
    return _GROUPING.sub("", _BOUND.sub("", word(cell))).replace("\N{MINUS SIGN}", "-").removesuffix("%").strip()


def _number(cell: str, mark: str) -> float:
    """Infinite if unreadable."""
    digits = _digits(cell)
    if not _NUMBER[mark].fullmatch(digits):
        return math.nan if word(cell) in MISSING else math.inf
    value = float(digits.replace("," if mark == "." else ".", "").replace(",", "."))
    bound = _BOUND.match(word(cell))
    return value * {"<": 1 - _INSIDE_BOUND, ">": 1 + _INSIDE_BOUND}.get(bound[0].strip() if bound else "", 1)


def _looked_up(column: Sequence[str], meanings: dict[str, float]) -> Numbers:
    values = np.fromiter(map(meanings.__getitem__, column), float, len(column))
    unreadable = np.isinf(values)
    values[unreadable] = np.nan
    return Numbers(values, unreadable)
