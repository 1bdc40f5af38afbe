"""Which columns move a model's predictions most."""

import re
from collections.abc import Sequence

import numpy as np

from pulmo.datasets.dataset import Dataset
from pulmo.diagnose.features import feature_words
from pulmo.learn.model import Model
from pulmo.record import Record, Rounded

SAMPLED_ROWS = 60
MAX_LISTED = 12


class Influence(Record):
    name: str
    log_odds: Rounded  # how far it moves a prediction, on average
    folds: int  # how many folds' models read it


def influences(model: Model, fold_models: Sequence[Model], data: Dataset) -> list[Influence]:
    """A column's words (`column=word`) count together, and so do a family's features (`family: item`)."""
    rows = np.random.default_rng(0).permutation(len(data.labels))[:SAMPLED_ROWS]
    labels = data.labels[rows]
    effects = np.concatenate([model.effects(data.rows(rows[labels == name]), name) for name in np.unique(labels)])
    column = feature_words if data.kind.startswith("ct/") else _column
    totals: dict[str, np.ndarray] = {}
    for feature, effect in zip(model.features, effects.T, strict=True):
        if feature not in data.unexplained:
            totals[column(feature)] = totals.get(column(feature), 0) + effect
    sizes = {name: float(np.abs(total).mean()) for name, total in totals.items() if total.any()}
    read = [set(map(column, each.features)) for each in fold_models]
    return [
        Influence(name=name, log_odds=sizes[name], folds=sum(name in each for each in read))
        for name in sorted(sizes, key=lambda name: -sizes[name])[:MAX_LISTED]
    ]


def _column(feature: str) -> str:
    return re.split("=|: ", feature)[0]
