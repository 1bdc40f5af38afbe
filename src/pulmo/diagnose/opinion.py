"""A classifier's answer for one patient, and the prior that it is read under."""

import math
import os
from collections import defaultdict
from collections.abc import Mapping
from functools import cache
from typing import NamedTuple

from pulmo import models
from pulmo.diagnose.features import recipe
from pulmo.errors import InputError
from pulmo.learn.model import Model

DIAGNOSIS = "diagnosis.pulmo"
COVID, OTHER, NORMAL = CLASSES = "covid19", "other", "normal"


class Opinion(NamedTuple):
    likelihoods: dict[str, float]  # the probabilities under an equal prior
    factors: dict[str, dict[str, float]]  # by class, how far each kind of feature moves its log-odds


def load_classifier(path: str | os.PathLike[str] | None) -> Model:
    """A model from `pulmo train`, or the bundled one."""
    model = _bundled() if path is None else Model.load(path)
    if model.kind != recipe():
        cause = f"it reads features of the kind {model.kind!r}, and this Pulmo takes {recipe()!r} from a CT"
        raise InputError(path or DIAGNOSIS, cause, "Give a model that this version's `pulmo train` fitted to scans")
    return model


@cache
def _bundled() -> Model:
    return Model.load(models.FOLDER / DIAGNOSIS)


def opinion_of(model: Model, features: Mapping[str, float]) -> Opinion:
    # An encoder's channels mean nothing one by one, so those of a kind are set to their typical values together.
    kinds = defaultdict(list)
    for column, name in enumerate(model.features):
        kinds[name.partition(":")[0]].append(column)
    rows, typical = model.table(features).repeat(len(kinds) + 1, axis=0), model.typical()
    for row, columns in zip(rows, kinds.values(), strict=False):
        row[columns] = typical[columns]
    *without, own = model.probabilities(rows).clip(1e-12, 1 - 1e-12).tolist()
    factors = {
        name: {kind: _log_odds(own[at]) - _log_odds(each[at]) for kind, each in zip(kinds, without, strict=True)}
        for at, name in enumerate(model.classes)
    }
    return Opinion(dict(zip(model.classes, own, strict=True)), factors)


def full_prior(given: Mapping[str, float] | None, classes: tuple[str, ...]) -> dict[str, float]:
    """Classes that are not given share equally what is left."""
    given = dict(given or {})
    ordered = [name for name in CLASSES if name in classes] + [name for name in classes if name not in CLASSES]
    if unknown := given.keys() - set(classes):
        raise InputError("the prior", f"there is no class {min(unknown)!r}", f"Use {', '.join(ordered)}")
    rest = (1 - sum(given.values())) / max(len(classes) - len(given), 1)
    prior = {name: given.get(name, rest) for name in ordered}
    total = sum(prior.values())
    if not (all(0 < share < 1 for share in prior.values()) and abs(total - 1) <= 0.02):
        cause = "its shares must each lie between 0 and 1, and add up to 1"
        raise InputError("the prior", cause, f"Give shares such as {ordered[0]}=0.1")
    return {name: share / total for name, share in prior.items()}


def _log_odds(probability: float) -> float:
    return math.log(probability / (1 - probability))
