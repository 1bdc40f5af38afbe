"""What the Hopfield engine has learned, and the file that holds it."""

from functools import cache, cached_property
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from pulmo import models
from pulmo.record import Record
from pulmo.segment.hopfield.network import Network

MODEL = "hopfield.json"

Kind = Literal["healthy", "ground glass", "crazy paving", "consolidation"]
Diagnosis = Literal["covid19", "other"]


class Pattern(Record):
    """One window of lung."""

    kind: Kind
    diagnosis: Diagnosis | None = None
    origin: str  # the patient or the user's file that it was cut from
    rows: tuple[str, ...]  # each pixel's grey level, as a digit

    @property
    def levels(self) -> NDArray[np.uint8]:
        return from_digits(self.rows)


class Rule(Record):
    """The weights of two logistic regressions, each ending in its intercept."""

    ill: tuple[float, ...]
    covid19: tuple[float, ...] | None  # given that the patient is ill; valid only for the patterns it was fitted to


class Model(Record):
    format: Literal[1] = 1
    shapes: tuple[tuple[str, ...], ...]  # 1 for lung
    degree: int | None  # of the edge fit's polynomials
    thresholds_hu: tuple[float, float, float]  # between the grey levels; the first is relative to clear lung
    patterns: tuple[Pattern, ...]
    rule: Rule

    @cached_property
    def shape_network(self) -> Network:
        return Network(np.stack([2.0 * from_digits(shape).ravel() - 1 for shape in self.shapes]))


@cache
def bundled() -> Model:
    return Model.model_validate_json((models.FOLDER / MODEL).read_bytes())


def as_digits(image: NDArray) -> tuple[str, ...]:
    return tuple("".join(map(str, row)) for row in image.astype(int))


def from_digits(rows: tuple[str, ...]) -> NDArray[np.uint8]:
    return np.frombuffer("".join(rows).encode(), np.uint8).reshape(len(rows), -1) - np.uint8(ord("0"))
