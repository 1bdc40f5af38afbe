"""The content of a model's `evaluation.json`."""

from typing import Literal

from pulmo.datasets.dataset import Remark
from pulmo.evaluate.influences import Influence
from pulmo.evaluate.metrics import Scores, Summary
from pulmo.evaluate.permutation import Permutation
from pulmo.evaluate.shortcuts import Shortcut
from pulmo.record import Record, Rounded


class MethodScores(Summary):
    name: str
    features: int
    seconds: Rounded


class Evaluation(Record):
    schema_version: int = 1
    task: Literal["train", "score"]
    source: str
    method: str
    members: list[str]
    features_used: int
    features_offered: int
    folds: int | None
    event: str | None
    is_risk: bool
    observed_over_expected: Rounded | None
    scores: Scores
    permutation: Permutation | None
    methods: tuple[MethodScores, ...] = ()
    influences: list[Influence]
    shortcuts: list[Shortcut]
    left_out: tuple[Remark, ...]
    duplicates: tuple[Remark, ...]
    flagged: tuple[Remark, ...]
    cautions: list[str]
    seconds: dict[str, Rounded]
