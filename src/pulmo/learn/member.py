"""One calibrated classifier of a model, with the scaling that it expects."""

from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np

from pulmo.learn.predictors import Predictor

KNEE = 2.0  # standardised values grow linearly to about here, and logarithmically beyond


def standardise(values: np.ndarray, centres: np.ndarray, spreads: np.ndarray) -> np.ndarray:
    """Centre and scale each column, then compress its tails, so that one extreme value can't outweigh the rest."""
    return KNEE * np.arcsinh((values - centres) / (KNEE * spreads))


@dataclass(frozen=True, eq=False)
class Member:
    shapes: ClassVar = {"columns": "d", "centres": "d", "spreads": "d", "bias": "k"}
    name: str
    predictor: Predictor
    columns: np.ndarray  # which of the model's features it reads
    centres: np.ndarray
    spreads: np.ndarray
    slope: float
    bias: np.ndarray

    def evidence(self, values: np.ndarray) -> np.ndarray:
        """Each class's log-likelihood, up to a constant for each row."""
        rows = standardise(values[:, self.columns], self.centres, self.spreads)
        return self.slope * self.predictor.scores(rows) + self.bias

    def recalibrated(self, slope: float, bias: np.ndarray | float) -> Self:
        return replace(self, slope=slope * self.slope, bias=slope * self.bias + bias)
