"""What training keeps of one scan: its features, and the shortcuts that must not predict its class."""

import hashlib
from functools import cache
from importlib.metadata import version
from pathlib import Path

import cv2
import numpy as np

import pulmo
from pulmo import models
from pulmo.diagnose.canonical import chosen_slices
from pulmo.measure.figures import Measurements
from pulmo.measure.signs import Sign, inspect, signs
from pulmo.measure.volumes import measure
from pulmo.scan.segmentation import Segmentation
from pulmo.scan.types import Scan
from pulmo.segment import cnn
from pulmo.segment.network import BUNDLED
from pulmo.segment.plausibility import segment_chest

_LIBRARIES = ("imagecodecs", "numpy", "onnxruntime", "opencv-python-headless", "pillow")


def examine(scan: Scan) -> tuple[Segmentation, Measurements, dict[str, Sign]]:
    """The stages that the features are taken from."""
    findings = inspect(scan, segment_chest(scan, cnn.segment))
    measurements = measure(scan, findings.segmentation)
    return findings.segmentation, measurements, signs(findings, measurements)


@cache
def features_version(encoder: str) -> str:
    """A key for caches. It changes with all that features depend on: the code, the networks and the libraries."""
    digest = hashlib.sha256(str([encoder, models.version(BUNDLED.file), *map(version, _LIBRARIES)]).encode())
    for file in sorted(Path(pulmo.__file__).parent.rglob("*.py")):
        digest.update(file.read_bytes())
    return digest.hexdigest()[:16]


def shortcuts(scan: Scan, segmentation: Segmentation) -> dict[str, dict[str, float]]:
    sizes = [(picture.rows, picture.columns) for picture in scan.pictures] or [scan.axial.shape[1:]] * len(scan.axial)
    rows, columns = np.mean(sizes, axis=0)
    surroundings = []
    for index in chosen_slices(segmentation):
        picture = np.s_[index, : sizes[index][0], : sizes[index][1]]
        hu = scan.axial[picture].astype(np.float32)
        marked = segmentation.lungs[picture] | segmentation.lesions[picture]
        outside = cv2.dilate(marked, np.ones((9, 9), np.uint8)) == 0
        outside[0, 0] = True
        grain = np.abs(hu - cv2.blur(hu, (3, 3)))[outside]
        surroundings.append([*np.percentile(hu[outside], (1, 10, 50, 90, 99)), *np.percentile(grain, (25, 50, 90))])
    return {
        "image size": {"rows": rows, "columns": columns, "aspect": columns / rows},
        "slice count": {"slices": len(sizes)},
        "pixels outside the lungs": {f"outside {at}": value for at, value in enumerate(np.mean(surroundings, axis=0))},
    }
