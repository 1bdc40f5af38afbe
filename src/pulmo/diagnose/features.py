"""One patient as the numbers that a classifier reads."""

from collections.abc import Mapping
from typing import NamedTuple

import cv2
import numpy as np

from pulmo import models
from pulmo.diagnose.canonical import canonical, chosen_slices
from pulmo.diagnose.encoder import encoder_features
from pulmo.diagnose.grain import grain_features
from pulmo.diagnose.patterns import load_features, pattern_features
from pulmo.measure.figures import Measurements
from pulmo.measure.signs import Sign
from pulmo.scan.types import Masks, Scan
from pulmo.segment.cnn import MODEL

_SIGNS = (
    *("crazy_paving", "septal_thickening", "fibrous_stripes", "honeycombing", "air_bronchogram"),
    *("vessel_thickening", "cavity", "nodule_or_mass", "emphysema", "pneumothorax"),
)
_STATUSES = {"present": 1.0, "not detected": 0.0, "not assessed": np.nan}


class Description(NamedTuple):
    features: dict[str, float]
    shortcuts: dict[str, dict[str, float]]  # what must not predict a class, by kind


def recipe() -> str:
    """Names the features and the weights behind them. A model is valid only for the recipe that it was fitted to."""
    return f"ct/1/{models.version(MODEL)}"


def features(
    scan: Scan, masks: Masks, figures: Measurements, signs: Mapping[str, Sign], *, with_grain: bool = False
) -> dict[str, float]:
    slices = canonical(scan, masks)
    found = {signs[key].name.lower(): _STATUSES[signs[key].status] for key in _SIGNS}
    grain = grain_features(slices) if with_grain else {}
    return load_features(figures) | pattern_features(slices) | found | encoder_features(slices) | grain


def shortcuts(scan: Scan, masks: Masks) -> dict[str, dict[str, float]]:
    sizes = [(picture.rows, picture.columns) for picture in scan.pictures] or [scan.axial.shape[1:]] * len(scan.axial)
    rows, columns = np.mean(sizes, axis=0)
    surroundings = []
    for index in chosen_slices(masks.lungs):
        picture = np.s_[index, : sizes[index][0], : sizes[index][1]]
        hu = scan.axial[picture].astype(np.float32)
        outside = cv2.dilate(masks.lungs[picture] | masks.lesions[picture], np.ones((9, 9), np.uint8)) == 0
        outside[0, 0] = True
        grain = np.abs(hu - cv2.blur(hu, (3, 3)))[outside]
        surroundings.append([*np.percentile(hu[outside], (1, 10, 50, 90, 99)), *np.percentile(grain, (25, 50, 90))])
    return {
        "image size": {"rows": rows, "columns": columns, "aspect": columns / rows},
        "slice count": {"slices": len(sizes)},
        "pixels outside the lungs": {f"outside {at}": value for at, value in enumerate(np.mean(surroundings, axis=0))},
    }
