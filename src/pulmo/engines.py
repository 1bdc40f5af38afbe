"""The two ways of reading a scan, behind one interface. An engine keeps nothing between calls."""

import hashlib
import os
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from pulmo import models
from pulmo.diagnose.classifier import DIAGNOSIS, classify, encoder_of, load_classifier
from pulmo.diagnose.features import features
from pulmo.diagnose.grain import GRAIN_FAMILIES
from pulmo.diagnose.likelihoods import CLASSES, Likelihoods
from pulmo.errors import InputError
from pulmo.measure.figures import Measurements
from pulmo.measure.signs import Sign
from pulmo.scan.segmentation import Segmentation
from pulmo.scan.types import Scan
from pulmo.segment import cnn
from pulmo.segment.network import BUNDLED

OptionalPath = str | os.PathLike[str] | None


class Engine(NamedTuple):
    classes: tuple[str, ...]
    versions: dict[str, str]
    segment: Callable[[Scan], Segmentation]
    classify: Callable[[Scan, Any, Measurements, Mapping[str, Sign]], Likelihoods]  # given its own segmentation


def make_engine(name: str, model: OptionalPath = None, patterns: OptionalPath = None) -> Engine:
    if name not in ("cnn", "hopfield"):
        raise InputError(name, "there is no such engine", "Choose cnn or hopfield")
    if name == "cnn" and patterns:
        raise InputError(patterns, "only the Hopfield engine learns from patterns", "Add --engine hopfield")
    if name == "hopfield" and model:
        raise InputError(model, "a trained model reads the CNN engine's features", "Leave out --engine hopfield")
    return _cnn(model) if name == "cnn" else _hopfield(patterns)


def _cnn(path: OptionalPath) -> Engine:
    model = load_classifier(path)
    with_grain = any(name.startswith(GRAIN_FAMILIES) for name in model.features)
    describe = partial(features, encoder=encoder_of(model), with_grain=with_grain)
    version = "user's " + hashlib.sha256(model.to_bytes()).hexdigest()[:12] if path else models.version(DIAGNOSIS)
    versions = {"segmentation": models.version(BUNDLED.file), "diagnosis": version}
    return Engine(model.classes, versions, cnn.segment, lambda *stages: classify(model, describe(*stages)))


def _hopfield(patterns: OptionalPath) -> Engine:
    from pulmo.diagnose.hopfield_call import call
    from pulmo.segment.hopfield import MODEL, detect

    versions = {"hopfield": models.version(MODEL) + (" with a user's patterns" if patterns else "")}
    segment = partial(detect, patterns=Path(patterns) if patterns else None)
    return Engine(CLASSES, versions, segment, lambda scan, detection, *_: Likelihoods(by_class=call(detection)))
