"""What the clinical models share: odds, bundled files, and the reasons why a row gets no number."""

from collections.abc import Mapping, Sequence
from typing import Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pulmo.tables.cells import Values

ADULT_YEARS = 18
Z_95 = 1.96

Texts = NDArray[np.object_]  # a string for each row


class Columns(Protocol):
    """A patient table, or a data frame with the same names and units."""

    def __getitem__(self, name: str, /) -> ArrayLike: ...


def chance(log_odds: ArrayLike) -> Values:
    """The logistic function. SciPy has it, but takes too long to import."""
    return 0.5 + 0.5 * np.tanh(np.asarray(log_odds) / 2)


def log_odds(probability: ArrayLike) -> Values:
    return np.log(probability) - np.log1p(np.negative(probability))


def count_present(columns: Columns, names: Sequence[str]) -> NDArray[np.int_]:
    return np.sum([~np.isnan(columns[name]) for name in names], axis=0)


def reasons(problems: Mapping[int, str], *rules: tuple[NDArray[np.bool_], str]) -> Texts:
    """Why each row gets no number: its bad cell, or else the first rule that it meets. Empty where it gets one."""
    texts = np.array([*(text for _, text in rules), ""], dtype=object)
    found = texts[np.argmax([*(met for met, _ in rules), np.ones(len(rules[0][0]), bool)], axis=0)]
    found[list(problems)] = list(problems.values())
    return found


def nan_if_reason(reason: Texts, values: Values) -> Values:
    return np.where(reason == "", values, np.nan)


def fit_logistic(
    rows: Values, labels: Values, precision: Values, weights: Values | float = 1.0, offset: Values | float = 0.0
) -> tuple[Values, Values]:
    """Coefficients and their covariance, by Newton's method. `precision` is that of each one's prior around zero."""
    coefficients, ridge = np.zeros(rows.shape[1]), np.diag(precision)
    for _ in range(100):
        fitted = chance(rows @ coefficients + offset)
        information = (rows.T * (weights * fitted * (1 - fitted))) @ rows + ridge
        step = np.linalg.solve(information, rows.T @ (weights * (labels - fitted)) - ridge @ coefficients)
        coefficients += step / max(1, np.abs(step).max())  # a full step from far away would overshoot
        if np.abs(step).max() < 1e-4:
            break
    return coefficients, np.linalg.inv(information).astype(float)
