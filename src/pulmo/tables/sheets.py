"""Turns a CSV, TSV, xlsx or JSON file into rows of cells, within stated limits."""

import csv
import io
import json
import re
import zipfile
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

from pulmo.errors import InputError, refusing_damage

MAX_BYTES = 256 * 2**20
MAX_UNPACKED_BYTES = 2**30
MAX_ROWS = 2_000_000
MAX_COLUMNS = 5_000
MAX_CELLS = 50_000_000
HEAD_ROWS = 50  # the header is looked for among these

Rows = Sequence[Sequence[Any]]


def load(path: Path) -> bytes:
    if not path.is_file():
        cause = "it is a folder, not a table" if path.is_dir() else "there is no such file"
        raise InputError(path, cause, "Give a CSV, TSV, xlsx or JSON file")
    if path.stat().st_size > MAX_BYTES:
        raise InputError(path, f"it passes the limit of {MAX_BYTES // 2**20} MiB for a table", "Split it")
    with refusing_damage(path, "a readable file"):
        return path.read_bytes()


def decode(content: bytes, path: Path) -> str:
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise InputError(path, f"line {line} is not UTF-8 text", "Save it as CSV UTF-8 or as xlsx") from error


def require_within_limits(rows: int, columns: int, path: Path) -> None:
    if rows > MAX_ROWS or columns > MAX_COLUMNS or rows * columns > MAX_CELLS:
        limits = f"{MAX_ROWS:,} rows, {MAX_COLUMNS:,} columns and {MAX_CELLS:,} cells"
        raise InputError(path, f"its {rows:,} rows of {columns:,} columns pass the limits of {limits}", "Split it")


def separator_of(text: str, path: Path) -> str:
    """The one that splits the most of the first lines alike. Commas come last, since they also mark decimals."""
    lines = [line for line in islice(io.StringIO(text[: 2**20], newline=""), 2 * HEAD_ROWS) if len(line) < 2**17]

    def evenness(separator: str) -> int:
        widths = Counter(map(len, csv.reader(lines, delimiter=separator, skipinitialspace=True)))
        return max((count for width, count in widths.items() if width > 1), default=0)

    with refusing_damage(path, "a CSV table"):
        best = max("\t;|,", key=evenness)
    return best if evenness(best) else ","


def separated_rows(text: str, separator: str, path: Path) -> Iterator[list[str]]:
    """No cell holds a NUL, which fixed-width exports pad with."""
    lines = max(text.count("\n"), text.count("\r"), 1)
    require_within_limits(lines, text.count(separator) // lines + 1, path)
    stream, number = io.StringIO(text.replace("\0", ""), newline=""), 0
    try:
        for row in csv.reader(stream, delimiter=separator, skipinitialspace=True, strict=True):
            number += 1
            yield row
    except csv.Error as error:
        cause = f"row {number + 1} has a stray or unclosed quotation mark, or an overlong cell ({error})"
        raise InputError(path, cause, "Correct it, or export the table again") from error


def workbook_sheets(content: bytes, path: Path) -> dict[str, Rows]:
    """The visible sheets, each from its cell A1."""
    from python_calamine import SheetTypeEnum, SheetVisibleEnum, load_workbook

    with refusing_damage(path, "an xlsx workbook"):
        _require_small_workbook(content, path)
        workbook = load_workbook(io.BytesIO(content))
        return {
            sheet.name: workbook.get_sheet_by_name(sheet.name, load_merged_cells=False).to_python(skip_empty_area=False)
            for sheet in workbook.sheets_metadata
            if sheet.typ == SheetTypeEnum.WorkSheet and sheet.visible == SheetVisibleEnum.Visible
        }


def _require_small_workbook(content: bytes, path: Path) -> None:
    """A sheet is read into a full rectangle, so one stray cell far away would take all memory."""
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        if sum(part.file_size for part in archive.infolist()) > MAX_UNPACKED_BYTES:
            cause = f"it unpacks to more than the limit of {MAX_UNPACKED_BYTES // 2**20:,} MiB"
            raise InputError(path, cause, "Split it, or save it as CSV")
        for name in archive.namelist():
            with archive.open(name) as part:
                corner = re.search(rb'dimension ref="(?:\w+:)?([A-Z]+)(\d+)"', part.read(4096))
            if corner:
                columns = sum((letter - 64) * 26**place for place, letter in enumerate(reversed(corner[1])))
                require_within_limits(int(corner[2]), columns, path)


def json_rows(text: str, path: Path) -> Iterator[list[Any]]:
    """A header, then a row for each object. Takes a list of flat objects, bare or under one key, or one object."""
    with refusing_damage(path, "JSON"):
        records = json.loads(text)
    if isinstance(records, dict):
        lists = [value for value in records.values() if isinstance(value, list) and value]
        records = lists[0] if len(lists) == 1 and isinstance(lists[0][0], dict) else [records]
    remedy = 'Give a list of flat objects, as in [{"patient_id": "A1", "age": 61}]'
    if not isinstance(records, list) or set(map(type, records)) - {dict}:
        raise InputError(path, "it is not a list of objects", remedy)
    header = list(dict.fromkeys(key for keys in dict.fromkeys(map(tuple, records)) for key in keys))
    require_within_limits(len(records), len(header), path)
    yield header
    for number, record in enumerate(records, start=1):
        row = list(map(record.get, header))
        if not {dict, list}.isdisjoint(map(type, row)):
            key = next(key for key, cell in zip(header, row, strict=True) if isinstance(cell, dict | list))
            raise InputError(path, f"'{key}' of object {number} holds a list or an object, not one value", remedy)
        yield row
