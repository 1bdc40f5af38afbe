"""One calibrated classifier of a model, with the scaling that it expects."""

from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np

from pulmo.learn.forms import Form

KNEE = 2.0  # standardised values grow linearly to about here, and logarithmically beyond


def standardise(values: np.ndarray, centres: np.ndarray, spreads: np.ndarray) -> np.ndarray:
    """Centre and scale each column, then tame its tails, so that one wild value can't outvote the rest."""
    return KNEE * np.arcsinh((values - centres) / (KNEE * spreads))


@dataclass(frozen=True, eq=False)
class Member:
    shapes: ClassVar = {"columns": "d", "centres": "d", "spreads": "d", "bias": "k"}
    name: str
    form: Form
    columns: np.ndarray  # which of the model's features it reads
    centres: np.ndarray
    spreads: np.ndarray
    slope: float
    bias: np.ndarray

    def evidence(self, values: np.ndarray) -> np.ndarray:
        """Each class's log-likelihood, up to a constant a row."""
        return (
            self.slope * self.form.scores(standardise(values[:, self.columns], self.centres, self.spreads)) + self.bias
        )

    def recalibrated(self, slope: float, bias: np.ndarray | float) -> Self:
        return replace(self, slope=slope * self.slope, bias=slope * self.bias + bias)
