"""The patient table: a row for each patient, known columns as numbers in Pulmo's units, the others as they are."""

import os
import unicodedata
from collections.abc import Container, Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from pulmo.clinical.columns import Column, ColumnReader
from pulmo.clinical.headers import Meaning, meaning
from pulmo.clinical.quantities import CODED, QUANTITIES, TEXTS, WHITE_CELLS
from pulmo.errors import InputError
from pulmo.signs import SIGNS
from pulmo.tables import cells
from pulmo.tables.cells import Values
from pulmo.tables.grid import Grid, read_grid

_OPTIONAL = ("sex", "comorbidities")  # often in a hospital's own codes: if unreadable, noted and left out

Problems = dict[str, dict[int, str]]  # by name, then by row


@dataclass(frozen=True, eq=False)
class Patients:
    grid: Grid
    ids: list[str]  # empty strings where there is none
    values: dict[str, Values]  # by Pulmo's names; NaN where missing; `male`, `pcr`, `on_oxygen` and signs are 1 or 0
    regimens: list[str]
    other: dict[str, int] = field(default_factory=dict)  # the grid's remaining columns, by header
    problems: Problems = field(default_factory=dict)  # values that were impossible or unreadable, and are NaN
    notes: tuple[str, ...] = ()

    def __len__(self) -> int:
        return len(self.ids)

    def __getitem__(self, name: str) -> Values:
        """A known column; all NaN if the table lacks it."""
        return self.values[name] if name in self.values else np.full(len(self), np.nan)

    @property
    def unknown_columns(self) -> list[str]:
        return [header for header in self.other if not meaning(header)]

    def problems_by_row(self) -> dict[int, list[str]]:
        rows: dict[int, list[str]] = {}
        for row, text in sorted({pair for column in self.problems.values() for pair in column.items()}):
            rows.setdefault(row, []).append(text)
        return rows

    def problems_in(self, names: Iterable[str]) -> dict[int, str]:
        """By row, the first problem among these columns."""
        return {row: text for name in reversed(list(names)) for row, text in self.problems.get(name, {}).items()}

    def rows_of(self, patient_id: str) -> list[int]:
        return self._rows_by_id.get(unicodedata.normalize("NFC", patient_id.strip()), [])

    def patient(self, patient_id: str | None) -> "Patient":
        """The one row with this id. Raises `InputError` if there is none or several, or it has an impossible value."""
        path, wanted = self.grid.source, (patient_id or "").strip()
        if not wanted:
            raise InputError(path, "the scan has no patient id to find its row by", "Give it with --patient-id")
        if not (rows := self.rows_of(wanted)):
            remedy = "Give this patient's table; if it knows them by another id, give that with --patient-id"
            raise InputError(path, f"no row has the scan's patient id '{wanted}'", remedy)
        if len(rows) > 1:
            first, second = (self.grid.row_numbers[row] for row in rows[:2])
            raise InputError(path, f"rows {first} and {second} both have the patient id '{wanted}'", "Keep one of them")
        if problem := next((column[rows[0]] for column in self.problems.values() if rows[0] in column), None):
            raise InputError(path, problem, "Correct it, or leave the cell empty")
        one = slice(rows[0], rows[0] + 1)
        values = {name: column[one] for name, column in self.values.items()}
        return Patient(
            Patients(self.grid.rows(one), self.ids[one], values, self.regimens[one], self.other, {}, self.notes)
        )

    @cached_property
    def _rows_by_id(self) -> dict[str, list[int]]:
        rows: dict[str, list[int]] = {}
        for row, each in enumerate(self.ids):
            rows.setdefault(unicodedata.normalize("NFC", each), []).append(row)
        return rows


@dataclass(frozen=True, eq=False)
class Patient:
    """One row of a table."""

    table: Patients  # of this row alone

    @property
    def patient_id(self) -> str:
        return self.table.ids[0]

    @property
    def signs(self) -> dict[str, bool]:
        """The CT signs that a reader entered."""
        return {sign: bool(self.table[sign][0]) for sign in SIGNS if not np.isnan(self.table[sign][0])}


def read_patients(path: str | os.PathLike[str], *, lenient: bool = False) -> Patients:
    """Read a CSV, TSV, xlsx or JSON table with a row for each patient.

    A known column that can't be understood, as when its unit is unclear, raises `InputError`. With `lenient` it is
    noted and joins the `other` columns instead, which suits a model that is trained on the table as it stands.
    """
    return _read(path, (*QUANTITIES, *CODED) if lenient else (*_OPTIONAL, *SIGNS))


def read_patient(path: str | os.PathLike[str], patient_id: str | None) -> Patient:
    return read_for_lookup(path).patient(patient_id)


def read_for_lookup(path: str | os.PathLike[str]) -> Patients:
    """A table whose rows will be matched to scans."""
    table = _read(path, _OPTIONAL)
    if not any(table.ids):
        raise InputError(path, "it has no patient ids, and a row is never matched by position", "Add 'patient_id'")
    return table


def _read(path: str | os.PathLike[str], optional: Container[str]) -> Patients:
    grid = _with_units_row(read_grid(path, meaning))
    meanings = {index: found for index, header in enumerate(grid.header) if (found := meaning(header))}
    texts = {name: _text_column(name, grid, meanings) for name in TEXTS}
    reader = ColumnReader(grid, meanings)
    columns: dict[int, Column] = {}
    faults, notes = [], list(grid.notes)
    for index in (index for index, found in meanings.items() if found.name not in TEXTS):
        try:
            column = reader.read(index)
            _require_agreement(column, index, columns, grid)
            columns[index] = column
        except InputError as fault:
            if meanings[index].name in optional:
                notes.append(f"Not read as {meanings[index].name}: {fault.cause}. {fault.remedy}.")
            else:
                faults.append(fault)
    if faults:
        earlier = "".join(f"{fault.cause}. {fault.remedy}. Also, " for fault in faults[:8][:-1])
        raise InputError(path, earlier + faults[:8][-1].cause, faults[:8][-1].remedy)

    values: dict[str, Values] = {}
    problems: Problems = {}
    for column in columns.values():
        _fill(column, values, problems)
    _derive(values, problems, grid)
    other: dict[str, int] = {}
    for index in sorted(set(range(len(grid.header))) - set(columns) - {texts["patient_id"]}):
        header = grid.header[index]
        other[f"{header} (column {index + 1})" if header in other else header] = index
    ids, regimens = ([""] * len(grid) if index is None else grid.texts(index) for index in texts.values())
    return Patients(grid, ids, values, regimens, other, problems, tuple(notes))


def _with_units_row(grid: Grid) -> Grid:
    """Moves a row of units from below the header into it."""
    first = [column[0].strip(" ()[]") for column in grid.columns]
    joined = [f"{header} [{cell}]" for header, cell in zip(grid.header, first, strict=True)]
    units = [(found := meaning(header)) and found.unit and cell for header, cell in zip(joined, first, strict=True)]
    if len(grid) < 2 or any(map(cells.is_number, first)) or not any(units):
        return grid
    header = tuple(
        old if cells.word(cell) in cells.MISSING or not (found := meaning(old)) or found.unit else new
        for old, new, cell in zip(grid.header, joined, first, strict=True)
    )
    return replace(grid.rows(slice(1, None)), header=header)


def _text_column(name: str, grid: Grid, meanings: dict[int, Meaning]) -> int | None:
    ranked = sorted((found.rank, index) for index, found in meanings.items() if found.name == name)
    if len(ranked) > 1 and ranked[0][0] == ranked[1][0] and grid.texts(ranked[0][1]) != grid.texts(ranked[1][1]):
        raise InputError(grid.source, f"two columns named '{grid.header[ranked[0][1]]}' differ", "Keep one of them")
    return ranked[0][1] if ranked else None


def _require_agreement(column: Column, index: int, earlier: dict[int, Column], grid: Grid) -> None:
    """Two columns may give one quantity, as in two units, if they differ by no more than rounding."""
    for other_index, other in earlier.items():
        if other.name == column.name:
            differs = np.abs(other.values - column.values) > 0.05 * np.abs(other.values) + 0.01
            if differs.any():
                place = grid.place(int(differs.argmax()), index)
                cause = f"{place} disagrees with column '{grid.header[other_index]}', and both are {column.name}"
                raise InputError(grid.source, cause, "Keep the admission value, and remove or rename the other")


def _fill(column: Column, values: dict[str, Values], problems: Problems) -> None:
    """Supply what is still missing under the column's name."""
    name = "male" if column.name == "sex" else column.name
    known = values.get(name, np.full_like(column.values, np.nan))
    values[name] = np.where(np.isnan(known), column.values, known)
    if gaps := {row: text for row, text in column.problems.items() if np.isnan(known[row])}:
        problems[name] = gaps | problems.get(name, {})


def _derive(values: dict[str, Values], problems: Problems, grid: Grid) -> None:
    """Add what follows from other columns: urea from its nitrogen, white-cell counts from percentages, and so on."""

    def fill(name: str, derived: Values, *sources: str) -> None:
        inherited = {row: text for source in sources for row, text in problems.get(source, {}).items()}
        _fill(Column(name, derived, inherited), values, problems)

    for name, stand_in in (("urea", "bun"), ("crp", "hs_crp")):
        if stand_in in values:
            fill(name, values.pop(stand_in), stand_in)
    if "systolic" in values and "diastolic" in values:
        fill("mean_arterial_pressure", (values["systolic"] + 2 * values["diastolic"]) / 3, "systolic", "diastolic")
    for name in WHITE_CELLS if "wbc" in values else ():
        if name in values:
            for row in np.flatnonzero(values[name] > 2 * values["wbc"] + 0.5).tolist():
                counts = f"{values[name][row]:g} is impossible with {values['wbc'][row]:g} white cells in all"
                problems.setdefault(name, {})[row] = f"row {grid.row_numbers[row]}, column '{name}': {counts}"
                values[name][row] = np.nan
        if f"{name}_percent" in values:
            fill(name, values[f"{name}_percent"] * values["wbc"] / 100, f"{name}_percent")
