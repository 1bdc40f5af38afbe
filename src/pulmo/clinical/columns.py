"""Reads one known column of a grid: its numbers in Pulmo's unit, and what is wrong with any of them."""

import re
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from pulmo.clinical import units
from pulmo.clinical.headers import Meaning
from pulmo.clinical.quantities import CODED, QUANTITIES, WHITE_CELLS
from pulmo.errors import InputError
from pulmo.tables import cells
from pulmo.tables.cells import Numbers, Values, key
from pulmo.tables.grid import Grid

_AGE = re.compile(r"(\d+(?:\.\d+)?) ?(?:(y|yo|yrs?|years?|\+)|(m|mo|months?)|(w|weeks?)|(d|days?))(?: old)?")
_AGE_BAND = re.compile(r"[(\[]?(\d\d) ?(?:-|–|to|,) ?(\d{2,3})[)\]]?")  # noqa: RUF001


@dataclass(frozen=True, eq=False)
class Column:
    """A column as read. `problems` has a sentence for each row whose value was taken out."""

    name: str
    values: Values
    problems: dict[int, str] = field(default_factory=dict)


class ColumnReader:
    """Its methods raise `InputError` where a whole column can't be understood."""

    def __init__(self, grid: Grid, meanings: dict[int, Meaning]) -> None:
        self.grid, self.meanings = grid, meanings
        self._numbers: dict[int, Numbers] = {}

    def read(self, index: int) -> Column:
        return self._coded(index) if self.meanings[index].name in CODED else self._measured(index)

    def _coded(self, index: int) -> Column:
        name, header = self.meanings[index].name, self.grid.header[index]
        codes = CODED[name][1]
        words = {cells.word(cell) for cell in set(self.grid.columns[index])} - set(cells.MISSING)
        numerals = sorted(filter(cells.is_number, words))
        if name == "pcr" and numerals and not self._is_swab(index, words):
            cause = f"column '{header}' holds numbers, such as {numerals[-1]}, so it is no swab result"
            remedy = "If it is C-reactive protein, name it as in 'crp [mg/L]'; for a swab write positive or negative"
            raise InputError(self.grid.source, cause, remedy)
        expected = {"sex": "male or female", "pcr": "positive or negative"}.get(name, "yes or no")
        reversed_key = re.search(r"0 ?[=:] ?(yes|pos)|1 ?[=:] ?(no|neg)", header.lower())
        unclear = [each for each in numerals if reversed_key or each not in codes]
        if unclear := unclear or sorted(words & {"h"} if name == "sex" else ()):  # then M may be mujer (female)
            cause = f"column '{header}' holds codes, such as {unclear[-1]}, whose meaning differs between hospitals"
            raise InputError(self.grid.source, cause, f"Write {expected}")
        values, unreadable = cells.coded(self.grid.columns[index], codes)
        problems = self._problems(index, unreadable, f"is not {expected}")
        return self._unless_mostly_wrong(Column(name, values, problems), f"Write {expected}")

    def _is_swab(self, index: int, words: set[str]) -> bool:
        """Whether a column of numbers holds swab results: ones and zeros do, but a single "PCR" value may be a CRP."""
        has_crp = any(each.name == "crp" for each in self.meanings.values())
        coded = all(word in CODED["pcr"][1] for word in words if cells.is_number(word))
        return coded and (has_crp or len(self.grid) > 1 or key(self.grid.header[index]) != "pcr")

    def _measured(self, index: int) -> Column:
        values, unreadable = self._read_numbers(index)
        name, unit = self._unit(index, values)
        quantity = QUANTITIES[name]
        values = units.converted(values, quantity, unit)
        low, high = quantity.possible
        impossible = (values < low) | (values > high)
        values[impossible] = np.nan
        span = f"{low:g} to {high:,g} {quantity.unit}".strip()
        stated = f" in {units.spelled(unit)}" if units.spelled(unit) else ""
        problems = self._problems(index, unreadable, "is not a number")
        problems |= self._problems(index, impossible, f"is impossible{stated} (possible: {span})")
        return self._unless_mostly_wrong(Column(name, values, problems), "Correct the values, or the header's unit")

    def _read_numbers(self, index: int) -> Numbers:
        if index not in self._numbers:
            grid, name = self.grid, self.meanings[index].name
            if name in ("age", "comorbidities"):
                plain = {cell: _as_number_text(cell, name) for cell in set(grid.columns[index])}
                column = list(map(plain.__getitem__, grid.columns[index]))
                grid = replace(grid, columns=(*grid.columns[:index], column, *grid.columns[index + 1 :]))
            self._numbers[index] = grid.numbers(index)
        return self._numbers[index]

    def _unit(self, index: int, values: Values) -> tuple[str, str]:
        """The quantity's name, which for white cells depends on the unit, and that unit."""
        name, unit, unknown_unit, counted, _ = self.meanings[index]
        quantity, header = QUANTITIES[name], self.grid.header[index]
        choices = list(quantity.units)
        if np.isnan(values).all() or (name in WHITE_CELLS and not np.nanmax(values)):
            return name, unit or choices[0]
        if unknown_unit is not None:
            lacks_kind = name == "d_dimer" and not re.search("feu|ddu", key(header))
            cause = "doesn't say whether it is FEU or DDU" if lacks_kind else f"has the unknown unit '{unknown_unit}'"
        elif unit:
            return name, choices[1] if units.spelled(unit) == "%" and self._holds_fractions(index) else unit
        elif name in WHITE_CELLS and "%" in "".join(self.grid.columns[index]):
            return f"{name}_percent", next(iter(QUANTITIES[f"{name}_percent"].units))
        elif name in WHITE_CELLS and not counted:
            if self._white_cell_unit:
                return name + self._white_cell_unit[0], self._white_cell_unit[1]
            cause, choices = "could hold counts or percentages", [*choices, "%"]
        elif len(choices := units.plausible_units(values, quantity)) == 1:
            return name, choices[0]
        else:
            cause = "has no unit, and more than one is plausible"
        examples = " or ".join(f"'{name} [{units.spelled(each)}]'".replace(" []", "") for each in choices)
        also = "; urea nitrogen is 'bun [mg/dL]'" if name == "urea" else ""
        raise InputError(self.grid.source, f"column '{header}' {cause}", f"Name it {examples}{also}")

    def _holds_fractions(self, index: int) -> bool:
        """A spreadsheet stores the cell that it shows as 95% as 0.95. For white cells, the neutrophils decide."""
        name = self.meanings[index].name
        if name == "mchc" or np.nanmax(self._read_numbers(index).values) > 1:
            return False
        if not name.endswith("_percent"):
            return True
        for anchor in ("neutrophils_percent", "lymphocytes_percent"):
            values = self._numbers_of(anchor)
            if (values > 1).any():
                return False
            if anchor == "neutrophils_percent" and (values > 0).any():
                return True
        if name == "lymphocytes_percent":
            cause = f"column '{self.grid.header[index]}' never passes 1, so it could hold percentages or fractions"
            raise InputError(self.grid.source, cause, "Name it 'lymphocytes [fraction]', or give the count")
        return False

    def _numbers_of(self, name: str) -> Values:
        found = [index for index, each in self.meanings.items() if each.name == name]
        return self._read_numbers(found[0]).values if found else np.full(len(self.grid), np.nan)

    @cached_property
    def _white_cell_unit(self) -> tuple[str, str] | None:
        """`units.white_cell_unit` of the white-cell columns whose headers give no unit."""
        unlabelled = {
            each.name: self._read_numbers(index).values
            for index, each in self.meanings.items()
            if each.name in WHITE_CELLS and not (each.unit or each.counted or each.unknown_unit)
        }
        given = {name: each for name, each in unlabelled.items() if (each > 0).any()}
        most = (self._numbers_of("neutrophils") + self._numbers_of("lymphocytes"))[self._numbers_of("wbc") > 2]
        if (most <= 1).any() and not (most > 1).any():  # fractions, which would pass for counts
            return None
        return units.white_cell_unit(given)

    def _problems(self, index: int, wrong: np.ndarray, verdict: str) -> dict[int, str]:
        column = self.grid.columns[index]
        return {
            row: f"{self.grid.place(row, index)}: '{column[row].strip()[:40]}' {verdict}"
            for row in np.flatnonzero(wrong).tolist()
        }

    def _unless_mostly_wrong(self, column: Column, remedy: str) -> Column:
        """Refuse a column with more bad values than good ones, since the good ones can't be trusted either."""
        if len(column.problems) > np.count_nonzero(~np.isnan(column.values)):
            more = f", as are {len(column.problems) - 1:,} more in that column" if len(column.problems) > 1 else ""
            raise InputError(self.grid.source, column.problems[min(column.problems)] + more, remedy)
        return column


def _as_number_text(cell: str, name: str) -> str:
    """`039Y`, `6 months` and the middle of the adult band `60-70` as years; `none` and `2+` as comorbidities."""
    text = cells.word(cell)
    if name == "comorbidities":
        return "0" if text in ("none", "no") else text.removesuffix("+")
    if age := _AGE.fullmatch(text):
        return f"{float(age[1]) / (1, 12, 52, 365)[(age.lastindex or 2) - 2]:.2f}"
    band = _AGE_BAND.fullmatch(text)
    if band and not cells.is_number(text) and 18 <= int(band[1]) < int(band[2]):
        return f"{(int(band[1]) + int(band[2])) / 2:.1f}"
    return cell
