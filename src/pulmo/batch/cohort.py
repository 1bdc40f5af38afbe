"""The ranked table, and the page that sums the cohort up."""

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from pulmo.batch.output import PAGE, STUDIES, TABLE
from pulmo.batch.rows import Row
from pulmo.diagnose.likelihoods import COVID
from pulmo.report.pages import render
from pulmo.report.wording import class_name
from pulmo.tables.writing import as_csv

MOST_ROWS_SHOWN = 500  # on the page; the table has all
_MOST_DOTS = 2000
_CURVE_POINTS = 100
_BIN_EDGES = (0, 1, 5, 10, 25, 50, 75, 100)  # percent of the lung

_ROW_COLUMNS = Row._fields[Row._fields.index("rsna_category") : Row._fields.index("clinical_conclusion")]
_CLINICAL_COLUMNS = Row._fields[Row._fields.index("clinical_conclusion") :]

Line = tuple[str, list[tuple[float, float]]]


class Cohort(NamedTuple):
    rows: list[Row]  # ranked
    has_clinical: bool
    notes: list[str]

    @property
    def analysed(self) -> list[Row]:
        return [row for row in self.rows if row.is_analysed]

    def files(self) -> dict[str, bytes]:
        return {TABLE: self._table(), PAGE: self._page()}

    def _table(self) -> bytes:
        rows = self.rows

        def plain(names: Iterable[str]) -> dict[str, list[object]]:
            return {name: [_cell(getattr(row, name)) for row in rows] for name in names}

        classes = next((dict(row.probabilities) for row in self.analysed), {})
        columns: dict[str, Iterable[object]] = {
            "rank": range(1, len(rows) + 1),
            **plain(["study"]),
            "status": ["analysed" if row.is_analysed else "failed" for row in rows],
            **plain(("reason", "patient_id", "date", "urgent", "label")),
            **{f"p_{name}": [_four_places(dict(row.probabilities).get(name)) for row in rows] for name in classes},
            **plain(_ROW_COLUMNS + _CLINICAL_COLUMNS * self.has_clinical),
            "folder": [f"{STUDIES}/{row.study_id}" if row.is_analysed else None for row in rows],
        }
        return as_csv(columns)

    def _page(self) -> bytes:
        analysed = self.analysed
        by_label = {label: [row for row in analysed if row.label == label] for label, _ in _counts(analysed, "label")}
        stride = len(analysed) // _MOST_DOTS + 1
        shares = [row.involvement_percent or 0 for row in analysed]
        ranked = list(enumerate(self.rows, 1))
        return render(
            "cohort.html",
            cohort=self,
            analysed=analysed,
            urgent=sum(bool(row.urgent) for row in analysed),
            quartiles=np.percentile(shares, [25, 50, 75]).tolist() if shares else None,
            labels=[(class_name(label), len(rows)) for label, rows in by_label.items()],
            grades=sorted(_counts(analysed, "grade")),
            histogram=_histogram(shares),
            signs=Counter(sign for row in analysed for sign in row.signs).most_common(),
            conclusions=_counts(analysed, "clinical_conclusion"),
            curves=[_curve(class_name(label), rows) for label, rows in by_label.items()],
            dots=[_dots(class_name(label), rows[::stride]) for label, rows in by_label.items()],
            stride=stride,
            shown=[(rank, row) for rank, row in ranked if row.is_analysed][:MOST_ROWS_SHOWN],
            failed=[row for row in self.rows if not row.is_analysed][:MOST_ROWS_SHOWN],
            covid=COVID,
            class_name=class_name,
            studies=STUDIES,
            table=TABLE,
        )


def _cell(value: object) -> object:
    return "; ".join(value).lower() if isinstance(value, tuple) else value


def _four_places(probability: float | None) -> str | None:
    return None if probability is None else f"{min(max(probability, 0.0001), 0.9999):.4f}"


def _counts(rows: Sequence[Row], field: str) -> list[tuple[str, int]]:
    return Counter(filter(None, (getattr(row, field) for row in rows))).most_common()


def _histogram(percents: list[float]) -> list[tuple[str, int]]:
    counts = np.histogram(np.clip(percents, 0, 100), _BIN_EDGES)[0].tolist()
    return [(f"{low} to {high}%", count) for (low, high), count in zip(pairwise(_BIN_EDGES), counts, strict=True)]


def _curve(name: str, rows: list[Row]) -> Line:
    """The share of studies with more of the lung involved than each amount, as steps."""
    shares = np.sort([(row.involvement_percent or 0) / 100 for row in rows])
    points = [(0.0, 1.0)]
    for at in np.unique(np.linspace(0, len(shares) - 1, _CURVE_POINTS).astype(int)).tolist():
        points += [(shares[at], points[-1][1]), (shares[at], 1 - (at + 1) / len(shares))]
    return name, points


def _dots(name: str, rows: list[Row]) -> Line:
    chances = ((row, dict(row.probabilities).get(COVID)) for row in rows)
    return name, [((row.involvement_percent or 0) / 100, chance) for row, chance in chances if chance is not None]
