"""One patient as the numbers that a classifier reads. Users' models name them by id, so an id never changes."""

from collections.abc import Mapping

import numpy as np

from pulmo.diagnose.canonical import canonical
from pulmo.diagnose.encoder import ENCODER, encoder_features
from pulmo.diagnose.grain import grain_features
from pulmo.diagnose.patterns import extent_features, pattern_features
from pulmo.measure.figures import Measurements
from pulmo.measure.signs import Sign
from pulmo.scan.segmentation import Segmentation
from pulmo.scan.types import Scan
from pulmo.signs import SIGNS

_STATUSES = {"present": 1.0, "not detected": 0.0, "not assessed": np.nan}
_WORDS = {"peak_response": "most abnormal areas"} | {key: sign.name.lower() for key, sign in SIGNS.items()}


def recipe(encoder: str = ENCODER) -> str:
    """The kind of a model that reads these features."""
    return f"ct/2/{encoder}"


def feature_words(feature: str) -> str:
    """What a report calls a feature, or its whole family."""
    family = feature.partition(":")[0]
    return _WORDS.get(family, family.replace("_", " "))


def features(
    scan: Scan,
    segmentation: Segmentation,
    measurements: Measurements,
    signs: Mapping[str, Sign],
    *,
    encoder: str = ENCODER,
    with_grain: bool = False,
) -> dict[str, float]:
    slices = canonical(scan, segmentation)
    detected = (key for key, sign in SIGNS.items() if sign.evidence.basis and not sign.from_masks)
    found = {key: _STATUSES[signs[key].status] for key in detected}
    grain = grain_features(slices, encoder) if with_grain else {}
    return extent_features(measurements) | pattern_features(slices) | found | encoder_features(slices, encoder) | grain
