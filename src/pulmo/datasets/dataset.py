"""Labelled rows of features, from scans or from a table: what training and scoring both start from."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from pulmo.record import Record

Columns = dict[str, np.ndarray]


class Remark(Record):
    """What was noticed about a case or a column."""

    name: str
    text: str


@dataclass(frozen=True, eq=False)
class Dataset:
    source: str
    kind: str  # the recipe of the features, as `Model.kind` names it
    names: list[str]
    labels: np.ndarray
    patients: np.ndarray  # rows of one patient share a number
    groups: np.ndarray  # also joins rows that only may be of one patient; folds keep each group whole
    features: Columns
    shortcuts: dict[str, Columns] = field(default_factory=dict)  # what should not predict the class, such as image size
    event: str | None = None  # the class of interest, of two
    is_risk: bool = False  # whether probabilities keep the training class mix, as a risk must
    unexplained: frozenset[str] = frozenset()  # features whose effect is never shown
    left_out: tuple[Remark, ...] = ()  # cases that could not be used
    duplicates: tuple[Remark, ...] = ()
    flagged: tuple[Remark, ...] = ()  # columns left out as possible leaks
    cautions: tuple[str, ...] = ()
    notes: dict[str, Any] = field(default_factory=dict)  # these go into the model file, so none names a patient
    reading_s: float = 0.0

    def rows(self, chosen: np.ndarray) -> Columns:
        return {name: values[chosen] for name, values in self.features.items()}

    def digest(self, names: Iterable[str]) -> str:
        """A hash by which a model recognises its training set, in any order of rows."""
        content = np.column_stack([self.features[name] for name in names if name in self.features])
        content = np.nan_to_num(content).astype(np.float32)
        return hashlib.sha256(b"".join(sorted(map(bytes, content)))).hexdigest()[:16]


def patient_numbers(labels: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """A number for each group and class. Statistics count, resample and shuffle these as patients."""
    codes = np.unique(labels, return_inverse=True)[1]
    return np.unique(groups * (codes.max() + 1) + codes, return_inverse=True)[1]
