"""A model of CT features: opening one, and asking it about a patient."""

import os
from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import replace

import numpy as np

from pulmo.diagnose.encoder import bundled_encoders
from pulmo.diagnose.features import feature_words, recipe
from pulmo.diagnose.likelihoods import Factor, Likelihoods
from pulmo.errors import InputError
from pulmo.learn.model import Model, bundled

DIAGNOSIS = "diagnosis.pulmo"
_FACTORS = 5


def load_classifier(path: str | os.PathLike[str] | None) -> Model:
    """A model from `pulmo train`, or the bundled one."""
    model = bundled(DIAGNOSIS) if path is None else _upgraded(Model.load(path))
    if model.kind not in (known := [recipe(encoder) for encoder in bundled_encoders()]):
        cause = f"it reads features of the kind {model.kind!r}, and this Pulmo takes {' or '.join(known)} from a CT"
        raise InputError(path or DIAGNOSIS, cause, "Give a model that `pulmo train` fitted to scans, or upgrade Pulmo")
    return model


def _upgraded(model: Model) -> Model:
    """Recipe 1 named each feature by its words, from which its id was made."""
    if not model.kind.startswith("ct/1/"):
        return model
    named = (name.replace("most striking places", "peak response").partition(": ") for name in model.features)
    ids = tuple(family.replace(" ", "_") + colon + item for family, colon, item in named)
    return replace(model, kind=recipe(encoder_of(model)), features=ids)


def encoder_of(model: Model) -> str:
    return model.kind.rpartition("/")[2]


def require_features(model: Model, available: Collection[str]) -> None:
    """A model would take a missing feature for a typical value, and answer all the same."""
    if missing := [name for name in model.features if name not in available]:
        cause = f"it reads the feature {missing[0]!r}, which this Pulmo doesn't measure"
        raise InputError("the model", cause, "Upgrade Pulmo, or train the model again with this version")


def classify(model: Model, features: Mapping[str, float]) -> Likelihoods:
    require_features(model, features)
    # An encoder's channels mean nothing one by one, so those of a family are set to their typical values together.
    families = defaultdict(list)
    for column, name in enumerate(model.features):
        families[feature_words(name)].append(column)
    rows, typical = model.table(features).repeat(len(families) + 1, axis=0), model.typical()
    for row, columns in zip(rows, families.values(), strict=False):
        row[columns] = typical[columns]
    probabilities = model.probabilities(rows).clip(1e-12, 1 - 1e-12)
    odds = np.log(probabilities / (1 - probabilities))
    factors = {}
    for name, effects in zip(model.classes, (odds[-1] - odds[:-1]).T.tolist(), strict=True):
        strongest = sorted(zip(families, effects, strict=True), key=lambda pair: -abs(pair[1]))[:_FACTORS]
        factors[name] = tuple(Factor(name=family, log_odds=effect) for family, effect in strongest)
    return Likelihoods(by_class=dict(zip(model.classes, probabilities[-1].tolist(), strict=True)), factors=factors)
