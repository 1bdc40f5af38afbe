"""The risk of death in hospital of an adult admitted with COVID-19, from whichever admission values are present."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from pulmo.clinical import gaps
from pulmo.clinical.estimates import (
    ADULT_YEARS,
    Z_95,
    Columns,
    Texts,
    chance,
    count_present,
    log_odds,
    nan_if_reason,
    reasons,
)
from pulmo.clinical.patients import Patients
from pulmo.clinical.quantities import QUANTITIES
from pulmo.learn.member import standardise
from pulmo.learn.model import Model, bundled
from pulmo.tables.cells import Values

KIND = "death/1"
MODEL = "death.pulmo"
MIN_VALUES = 3  # age among them
NORMAL_SATURATION = 94
NOTABLE_LOG_ODDS = 0.1  # a smaller effect is no main factor


class Scale(NamedTuple):
    """Risk changes with a value between `low` and `high` only, and in one direction."""

    low: float
    high: float
    direction: int = 1
    shape: Callable[[Values], Values] = np.log


SCALES = {
    "age": Scale(18, 100, shape=np.positive),
    "spo2": Scale(70, 96, -1, np.positive),
    "mean_arterial_pressure": Scale(50, 85, -1, np.positive),
    "urea": Scale(2, 50),
    "creatinine": Scale(0.5, 8),
    "crp": Scale(0, 400, shape=lambda mg_per_l: np.log(mg_per_l + 20)),
    "d_dimer": Scale(0.2, 20),
    "platelets": Scale(50, 500, -1),
    "inr": Scale(0.9, 2),
    "sodium": Scale(138, 160, shape=np.positive),
    "glucose": Scale(80, 500),
    "ast": Scale(15, 300),
    "alt": Scale(10, 300),
    "wbc": Scale(4, 30),
    "lymphocytes": Scale(0.2, 2.5, -1),
    "neutrophils": Scale(2, 25),
    "procalcitonin": Scale(0.1, 10),
}


class Score(NamedTuple):
    """Log-odds before the hospital's own calibration."""

    log_odds: Values
    variance: Values  # from the missing values and the fitted weights
    effects: Values  # (rows, features): log-odds against the typical patient; zero where missing


class Risks(NamedTuple):
    risk: Values  # NaN where there is a reason
    low: Values
    high: Values
    effects: Values
    reason: Texts


def scaled(columns: Columns, names: Sequence[str]) -> Values:
    return np.column_stack([SCALES[name].shape(np.clip(columns[name], *SCALES[name][:2])) for name in names])


def score(model: Model, columns: Columns) -> Score:
    """The model is linear in the scaled values. Its notes hold their means and covariance, to impute missing ones."""
    member, notes = model.members[0], model.notes
    given = standardise(scaled(columns, model.features), member.centres, member.spreads)
    means, covariance = np.array(notes["means"]), np.array(notes["covariance"])
    rows, patterns, conditional_covariance = gaps.complete(given, means, covariance)
    unit_rows = np.eye(len(model.features) + 1, len(model.features), -1)
    at_typical, *at_units = np.diff(member.slope * member.predictor.scores(unit_rows) + member.bias)[:, 0]
    weights = np.array(at_units) - at_typical
    missing_variance = (conditional_covariance @ weights @ weights)[patterns]
    extended = np.column_stack([np.ones(len(rows)), rows])
    weight_variance = np.sum(extended @ np.array(notes["weight_covariance"]) * extended, axis=1)
    # Averaged over what the missing values could be, the risk lies nearer to a half than the risk at their expected
    # values. The divisor is the usual probit approximation of that.
    expected = (at_typical + log_odds(model.prevalence[1]) + rows @ weights) / np.sqrt(1 + np.pi / 8 * missing_variance)
    return Score(expected, np.maximum(missing_variance, 0) + weight_variance, np.nan_to_num(given) * weights)


def admission_values(table: Patients, names: Sequence[str]) -> dict[str, Values]:
    """A normal saturation under extra oxygen doesn't show healthy lungs, so it counts as missing."""
    supported = (table["on_oxygen"] == 1) & (table["spo2"] >= NORMAL_SATURATION)
    return {name: np.where(supported, np.nan, table[name]) if name == "spo2" else table[name] for name in names}


def risks(table: Patients, model: Model | None = None) -> Risks:
    """The interval covers the missing values, the fitted weights and the differences between hospitals."""
    model = model or bundled(MODEL)
    values = admission_values(table, model.features)
    others = ", ".join(name for name in model.features if name != "age")
    reason = reasons(
        table.problems_in(model.features),
        (table["age"] < ADULT_YEARS, "a child: the model knows adults only"),
        (np.isnan(table["age"]), "age is missing"),
        (count_present(values, model.features) < MIN_VALUES, f"too few values: needs {MIN_VALUES - 1} of {others}"),
    )
    raw, calibration = score(model, values), model.notes["calibration"]
    terms = np.column_stack([np.ones(len(table)), raw.log_odds])
    centre = terms @ calibration["line"]
    hospital_variance = np.sum(terms @ np.array(calibration["covariance"]) * terms, axis=1)
    margin = Z_95 * np.sqrt(calibration["line"][1] ** 2 * raw.variance + hospital_variance)
    risk, low, high = (nan_if_reason(reason, chance(centre + side * margin)) for side in (0, -1, 1))
    return Risks(risk, low, high, raw.effects * calibration["line"][1], reason)


def factor(name: str, raises: bool) -> str:
    """As in "lower platelets", said of the value against the typical admitted patient's."""
    return f"{'higher' if raises == (SCALES[name].direction > 0) else 'lower'} {QUANTITIES[name].label}"
