"""The two ways of reading a scan, behind one interface: masks first, and an opinion once they are measured."""

import hashlib
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Protocol

from pulmo import models
from pulmo.diagnose.features import features
from pulmo.diagnose.grain import GRAIN_FAMILIES
from pulmo.diagnose.opinion import CLASSES, DIAGNOSIS, Opinion, load_classifier, opinion_of
from pulmo.errors import InputError
from pulmo.measure.figures import Measurements
from pulmo.measure.signs import Sign
from pulmo.scan.types import Masks, Scan
from pulmo.segment import cnn

OptionalPath = str | os.PathLike[str] | None


class Engine(Protocol):
    """Serves one scan."""

    classes: tuple[str, ...]
    versions: dict[str, str]
    blind_to: dict[str, str]  # signs, each with the reason

    def segment(self, scan: Scan) -> Masks: ...

    def opinion(self, scan: Scan, masks: Masks, figures: Measurements, signs: Mapping[str, Sign]) -> Opinion: ...


def make_engine(name: str, model: OptionalPath = None, patterns: OptionalPath = None) -> Engine:
    if name not in ("cnn", "hopfield"):
        raise InputError(name, "there is no such engine", "Choose cnn or hopfield")
    if name == "cnn" and patterns:
        raise InputError(patterns, "only the Hopfield engine learns from patterns", "Add --engine hopfield")
    if name == "hopfield" and model:
        raise InputError(model, "a trained model reads the CNN engine's features", "Leave out --engine hopfield")
    return _Cnn(model) if name == "cnn" else _Hopfield(patterns)


class _Cnn:
    def __init__(self, model: OptionalPath) -> None:
        self.classifier = load_classifier(model)
        self.classes = self.classifier.classes
        own = model and "user's " + hashlib.sha256(self.classifier.to_bytes()).hexdigest()[:12]
        self.versions = {"segmentation": models.version(cnn.MODEL), "diagnosis": own or models.version(DIAGNOSIS)}
        self.blind_to: dict[str, str] = {}

    def segment(self, scan: Scan) -> Masks:
        return cnn.segment(scan)

    def opinion(self, scan: Scan, masks: Masks, figures: Measurements, signs: Mapping[str, Sign]) -> Opinion:
        with_grain = any(name.startswith(GRAIN_FAMILIES) for name in self.classifier.features)
        return opinion_of(self.classifier, features(scan, masks, figures, signs, with_grain=with_grain))


class _Hopfield:
    def __init__(self, patterns: OptionalPath) -> None:
        from pulmo.segment import hopfield

        self.patterns = Path(patterns) if patterns else None
        self.classes: tuple[str, ...] = CLASSES
        self.versions = {"hopfield": models.version(hopfield.MODEL) + (" with a user's patterns" if patterns else "")}
        self.blind_to = {"pleural_effusion": "The Hopfield engine looks only inside the lungs."}

    def segment(self, scan: Scan) -> Masks:
        from pulmo.segment.hopfield import detect

        self.detection = detect(scan, self.patterns)
        return self.detection.masks

    def opinion(self, scan: Scan, masks: Masks, figures: Measurements, signs: Mapping[str, Sign]) -> Opinion:
        from pulmo.diagnose.hopfield_call import call

        return Opinion(call(self.detection), {})
