"""A fitted classifier that predicts with NumPy alone, and that a file can hold."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import Any, Self

import numpy as np

from pulmo import models
from pulmo.learn.archive import pack, unpack
from pulmo.learn.member import Member
from pulmo.writing import write_file

ROWS_AT_ONCE = 8192
LARGEST_VALUE = 1e100  # a larger one is a code for "missing", and its square would overflow

# A row or rows by name, columns by name (a dict or a data frame), or an array in the order of `Model.features`.
Rows = Mapping[str, Any] | Sequence[Mapping[str, Any]] | np.ndarray
Prior = Mapping[str, float] | Sequence[float] | np.ndarray | None


@dataclass(frozen=True, eq=False)
class Model:
    """An ensemble: the mean of its members' calibrated log-likelihoods. It holds no training row."""

    kind: str  # names the recipe of the features, so that a caller can refuse a model made for other ones
    features: tuple[str, ...]  # only those that it reads
    classes: tuple[str, ...]
    prevalence: tuple[float, ...]  # the training class mix, which predictions leave out unless given it as their prior
    members: tuple[Member, ...]
    notes: Mapping[str, Any] = field(default_factory=dict)  # provenance: anything that JSON holds

    def __repr__(self) -> str:
        methods = " + ".join(dict.fromkeys(member.name for member in self.members))
        return f"Model({self.kind!r}, {methods}, {len(self.features)} features, classes {', '.join(self.classes)})"

    def probabilities(self, rows: Rows, prior: Prior = None) -> np.ndarray:
        """Shape (rows, classes). The prior is equal by default; `self.prevalence` puts the training mix back."""
        return softmax(self.evidence(rows) + self._log_prior(prior))

    def predict_one(self, row: Mapping[str, float | None], prior: Prior = None) -> dict[str, float]:
        return dict(zip(self.classes, self.probabilities(row, prior)[0].tolist(), strict=True))

    def evidence(self, rows: Rows) -> np.ndarray:
        """Each class's log-likelihood, up to a constant for each row: differences are log likelihood ratios."""
        return self.member_evidence(rows).mean(axis=0)

    def member_evidence(self, rows: Rows) -> np.ndarray:
        """Shape (members, rows, classes)."""
        values = self.table(rows)
        blocks = np.split(values, range(ROWS_AT_ONCE, len(values), ROWS_AT_ONCE))
        return np.array([np.concatenate([member.evidence(block) for block in blocks]) for member in self.members])

    def contributions(self, row: Mapping[str, float | None], label: str) -> dict[str, float]:
        """How far each given feature moves the log-odds of `label`, against its typical value; the largest first."""
        values = self.table(row)
        effects = self.effects(values, label)[0]
        order = np.argsort(-np.abs(effects), kind="stable")
        return {self.features[index]: float(effects[index]) for index in order if not np.isnan(values[0, index])}

    def effects(self, rows: Rows, label: str) -> np.ndarray:
        """`contributions` for many rows, of shape (rows, features); zero for a missing value."""
        values, own, typical = self.table(rows), self.classes.index(label), self.typical()
        n_features = len(self.features)
        step, effects = max(1, 8 * ROWS_AT_ONCE // (n_features + 1) ** 2), []
        for block in np.split(values[:, None], range(step, len(values), step)):
            altered = np.where(np.eye(n_features + 1, n_features, dtype=bool) & ~np.isnan(block), typical, block)
            evidence = self.evidence(altered.reshape(-1, n_features))
            odds = evidence[:, own] - np.logaddexp.reduce(np.delete(evidence, own, axis=1), axis=1)
            odds = odds.reshape(-1, n_features + 1)
            effects.append(odds[:, -1:] - odds[:, :-1])
        return np.concatenate(effects)

    def typical(self) -> np.ndarray:
        """Each feature's rounded median in training."""
        typical = np.zeros(len(self.features))
        for member in self.members:
            typical[member.columns] = member.centres
        return typical

    def table(self, rows: Rows) -> np.ndarray:
        """Shape (rows, features). An absent name, None, NaN and infinity all mean missing."""
        if isinstance(rows, Sequence):
            rows = np.array([[row.get(name) for name in self.features] for row in rows], float, ndmin=2)
        elif not isinstance(rows, np.ndarray):
            columns = [np.asarray(rows.get(name), dtype=float) for name in self.features]
            n_rows = next((np.size(rows[name]) for name in rows), 1)
            rows = np.column_stack([np.broadcast_to(column, n_rows) for column in columns])
        if rows.ndim != 2 or rows.shape[1] != len(self.features):
            raise ValueError(f"Expected rows of {len(self.features)} features, not an array of shape {rows.shape}.")
        return np.where(np.abs(rows) < LARGEST_VALUE, rows, np.nan)

    def recalibrated(self, slope: float, bias: np.ndarray | float = 0.0) -> Self:
        """The model whose evidence is `slope * evidence + bias`."""
        return replace(self, members=tuple(member.recalibrated(slope, bias) for member in self.members))

    def to_bytes(self) -> bytes:
        return pack(self)

    def save(self, path: str | os.PathLike[str]) -> None:
        write_file(Path(path), self.to_bytes())

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Raises `InputError` for anything but a sound model file of a known format."""
        return cls(**unpack(Path(path)))

    def _log_prior(self, prior: Prior) -> np.ndarray:
        if prior is None:
            return np.zeros(len(self.classes))
        shares = np.array([prior.get(name) for name in self.classes] if isinstance(prior, Mapping) else prior, float)
        if shares.shape[-1:] != (len(self.classes),) or not ((shares >= 0).all() and 0 < shares.sum() < np.inf):
            raise ValueError(f"A prior needs a share of zero or more for each of {', '.join(self.classes)}.")
        with np.errstate(divide="ignore"):
            return np.log(shares)


@cache
def bundled(file_name: str) -> Model:
    return Model.load(models.FOLDER / file_name)


def softmax(scores: np.ndarray) -> np.ndarray:
    odds = np.exp(scores - scores.max(axis=-1, keepdims=True))
    return odds / odds.sum(axis=-1, keepdims=True)
