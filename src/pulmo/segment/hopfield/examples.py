"""A user's own patterns: a folder of small images, each named after what it shows."""

import re
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from pulmo.errors import InputError, refusing_damage
from pulmo.scan.pictures import open_picture
from pulmo.scan.reading import PICTURE_SUFFIXES
from pulmo.segment.hopfield.cells import WINDOW_PX
from pulmo.segment.hopfield.filtering import as_greys, clear_hu, level_table, without_vessels
from pulmo.segment.hopfield.lungs import resized
from pulmo.segment.hopfield.model import Diagnosis, Kind, Model, Pattern, as_digits

LUNG_WINDOW_HU = (-1350, 150)  # level -600, width 1500
MAX_PATTERNS = 40  # with more, rounding the weights could make a stored pattern unstable

_SIDE_LIMITS_PX = (10, 200)
_KIND_WORDS: dict[Kind, str] = {
    "healthy": "healthy|normal",
    "ground glass": "ground ?glass|ggo",
    "crazy paving": "crazy ?paving",
    "consolidation": "consolidation",
}
_DIAGNOSIS_WORDS: dict[Diagnosis, str] = {"other": r"\b(other|cap|no[nt]? ?covid)\b", "covid19": "covid"}
_HOW_TO_NAME = (
    "Name each image after what it shows, as in healthy.png, covid-ground-glass-1.png or other-consolidation.png"
)
_HOW_TO_CUT = "Cut squares of about 14 mm (20 pixels) from slices shown at level -600 and width 1500"


def with_examples(model: Model, folder: Path) -> Model:
    """The model with the folder's patterns. It loses its COVID-19 rule, which was fitted to its own."""
    paths = _image_paths(folder)
    kinds = [_kind(path) for path in paths]
    if "healthy" not in kinds or set(kinds) == {"healthy"}:
        raise InputError(folder, "it needs an image of healthy lung and at least one of a lesion", _HOW_TO_NAME)
    greys = [_filtered_greys(path) for path in paths]
    healthy = np.stack([each for each, kind in zip(greys, kinds, strict=True) if kind == "healthy"])
    table = level_table(clear_hu(healthy), model.thresholds_hu)

    patterns: dict[tuple[str, ...], Pattern] = {}
    for path, kind, levels in zip(paths, kinds, table[np.stack(greys)], strict=True):
        if (levels.mean() < 0.5) != (kind == "healthy"):
            cause = "it is too dense for healthy lung" if kind == "healthy" else "most of it is as dark as healthy lung"
            raise InputError(path, cause, _HOW_TO_CUT)
        pattern = Pattern(kind=kind, diagnosis=_diagnosis(path), origin=path.name, rows=as_digits(levels))
        twin = patterns.setdefault(pattern.rows, pattern)
        if "consolidation" in {twin.kind, kind} and twin.kind != kind:
            cause = f"in four grey levels it is the same as {twin.origin}, which shows {twin.kind}"
            raise InputError(path, cause, "Remove or replace one of the two")
        if twin.diagnosis != pattern.diagnosis:
            patterns[pattern.rows] = twin.model_copy(update={"diagnosis": None})
    rule = model.rule.model_copy(update={"covid19": None})
    return model.model_copy(update={"patterns": tuple(patterns.values()), "rule": rule})


def _image_paths(folder: Path) -> list[Path]:
    if not folder.is_dir():
        raise InputError(folder, "there is no such folder", "Give a folder of pattern images")
    with refusing_damage(folder, "a folder"):
        paths = sorted(p for p in folder.iterdir() if p.suffix.lower() in PICTURE_SUFFIXES and p.name[0] != ".")
    if not 0 < len(paths) <= MAX_PATTERNS:
        cause = f"it holds {len(paths)} PNG, JPEG or TIFF images"
        raise InputError(folder, cause, f"Give 2 to {MAX_PATTERNS} pattern images; a dozen is usual")
    return paths


def _words(path: Path) -> str:
    return re.sub("[^a-z]+", " ", path.stem.lower())


def _kind(path: Path) -> Kind:
    kinds = [kind for kind, words in _KIND_WORDS.items() if re.search(rf"\b({words})\b", _words(path))]
    if len(kinds) != 1:
        raise InputError(path, f"its name must hold one of: {', '.join(_KIND_WORDS)}", _HOW_TO_NAME)
    return kinds[0]


def _diagnosis(path: Path) -> Diagnosis | None:
    """The first that matches, since "non-covid" also holds "covid"."""
    return next((diagnosis for diagnosis, words in _DIAGNOSIS_WORDS.items() if re.search(words, _words(path))), None)


def _filtered_greys(path: Path) -> NDArray[np.uint8]:
    with open_picture(path) as image:
        smallest, largest = _SIDE_LIMITS_PX
        if not smallest <= min(image.size) <= max(image.size) <= largest:
            cause = f"it is {image.width} x {image.height} pixels, and a pattern has {smallest} to {largest} a side"
            raise InputError(path, cause, _HOW_TO_CUT)
        if image.mode.startswith(("I", "F")):
            raise InputError(path, "it has more than 8 bits a pixel, so its window is unknown", _HOW_TO_CUT)
        shown = np.asarray(image.convert("L"))
    hu = np.interp(resized(shown, (WINDOW_PX, WINDOW_PX)), (0, 255), LUNG_WINDOW_HU)
    return without_vessels(as_greys(hu))
