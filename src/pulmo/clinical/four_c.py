"""The 4C mortality score (Knight et al., BMJ 2020;370:m3339)."""

from typing import NamedTuple

import numpy as np

from pulmo.clinical.estimates import ADULT_YEARS, Columns, Texts, nan_if_reason, reasons
from pulmo.clinical.patients import Patients
from pulmo.tables.cells import Values

# For each item: the values from which a higher band starts, and each band's points.
ITEMS = {
    "age": ((50, 60, 70, 80), (0, 2, 4, 6, 7)),
    "male": ((1,), (0, 1)),
    "comorbidities": ((1, 2), (0, 1, 2)),
    "respiratory_rate": ((20, 30), (0, 1, 2)),
    "spo2": ((92,), (2, 0)),
    "gcs": ((15,), (2, 0)),
    "urea": ((7, 14.0001), (0, 1, 3)),  # 14 itself is in the middle band
    "crp": ((50, 100), (0, 1, 2)),
}
# Deaths by score in the paper's validation cohort. It lists none for a score of 0.
MORTALITY_PERCENT = (
    0, 0.3, 0.8, 2.3, 4.8, 7.5, 7.8, 11.7, 14.4, 19.2, 22.9,
    26.9, 32.9, 40.1, 44.6, 51.6, 59.1, 66.1, 75.8, 77.4, 82.9, 87.5,
)  # fmt: skip


class Scores(NamedTuple):
    score: Values  # NaN where there is a reason
    mortality: Values
    reason: Texts


def points(columns: Columns, item: str) -> Values:
    values, (starts, worth) = np.asarray(columns[item]), ITEMS[item]
    return np.where(np.isnan(values), np.nan, np.take(worth, np.digitize(values.round(6), starts)))


def scores(table: Patients) -> Scores:
    """Only where all eight items are given."""
    each = np.column_stack([points(table, item) for item in ITEMS])
    reason = reasons(
        table.problems_in(ITEMS),
        (table["age"] < ADULT_YEARS, "a child: the score is for adults"),
        ((table["on_oxygen"] == 1) & (points(table, "spo2") == 0), "needs spo2 on room air"),
    )
    names = ["sex" if item == "male" else item for item in ITEMS]
    lacks = [", ".join(name for bit, name in enumerate(names) if code >> bit & 1) for code in range(2 ** len(names))]
    missing = np.array([each and f"needs {each}" for each in lacks], dtype=object)
    reason = np.where(reason == "", missing[np.isnan(each) @ (1 << np.arange(len(names)))], reason)
    total = np.nansum(each, axis=1)
    mortality = np.take(MORTALITY_PERCENT, total.astype(int)) / 100
    return Scores(nan_if_reason(reason, total), nan_if_reason(reason, mortality), reason)
