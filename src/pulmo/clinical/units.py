"""Converts a column to Pulmo's unit, and infers an unstated unit only where the values leave no choice."""

from collections.abc import Mapping

import numpy as np

from pulmo.clinical.quantities import QUANTITIES, Quantity
from pulmo.tables.cells import Values


def spelled(unit: str) -> str:
    """The first of a unit's spellings."""
    return unit.partition("|")[0]


def converted(values: Values, quantity: Quantity, unit: str) -> Values:
    conversion = quantity.units[unit]
    with np.errstate(invalid="ignore", over="ignore"):
        result = conversion(values) if callable(conversion) else values * conversion
    return np.where(np.isnan(result) & ~np.isnan(values), -np.inf, result)


def plausible_units(values: Values, quantity: Quantity) -> list[str]:
    """Those in which the column's median is usual, or failing that possible."""
    units = [unit for unit in quantity.units if spelled(unit) not in quantity.if_stated]
    if quantity.usual is None or len(units) == 1:
        return units
    usual, possible = (_units_within(values, quantity, limits) for limits in (quantity.usual, quantity.possible))
    return usual or possible or units[:1]


def white_cell_unit(columns: Mapping[str, Values]) -> tuple[str, str] | None:
    """The suffix of the quantity's name and the unit that fit all unlabelled white-cell columns, if only one does."""
    fits = [
        {
            (suffix, unit)
            for suffix in ("", "_percent")
            for quantity in [QUANTITIES[name + suffix]]
            for unit in _units_within(values, quantity, quantity.usual or quantity.possible)
        }
        for name, values in columns.items()
    ]
    shared = set.intersection(*fits) if fits else set()
    return shared.pop() if len(shared) == 1 else None


def _units_within(values: Values, quantity: Quantity, limits: tuple[float, float]) -> list[str]:
    present = values[values > 0]  # zero is the same in most units, and some exports write it for a missing value
    median = np.median(present, keepdims=True) if present.size else np.zeros(1)
    return [
        unit
        for unit in quantity.units
        if spelled(unit) not in quantity.if_stated and limits[0] <= converted(median, quantity, unit)[0] <= limits[1]
    ]
