"""Opens a saved result again."""

import os
from pathlib import Path

import numpy as np
from pydantic import ValidationError

from pulmo.analysis import Analysis
from pulmo.errors import InputError, refusing_damage
from pulmo.result import RESULT, Result
from pulmo.scan.reading import read_scan
from pulmo.scan.types import LabelMap, Lesion, Picture, Scan, Side

_SKETCH_HU = np.array([-850, -500, 0, -450, 10], np.int16)  # clear lung, then each lesion
_TISSUE_HU = -150


def is_result(path: Path) -> bool:
    return path.suffix.lower() == ".json" or (path / RESULT).is_file()


def load_result(path: str | os.PathLike[str]) -> Result:
    """`path` is result.json, or its folder."""
    file = Path(path, RESULT) if Path(path).is_dir() else Path(path)
    if not file.is_file():
        raise InputError(file, "there is no such file", "Check the path")
    try:
        return Result.model_validate_json(file.read_bytes())
    except ValidationError as error:
        is_newer = any(each["loc"] == ("schema_version",) for each in error.errors())
        cause = "it was written by a newer Pulmo" if is_newer else "it is not a whole result of `pulmo analyze`"
        raise InputError(file, cause, "Upgrade Pulmo" if is_newer else "Analyse the study again") from None


def load_analysis(path: Path) -> Analysis:
    """A result holds no CT, so the scan in this analysis is a sketch drawn from the masks."""
    result, folder = load_result(path), path if path.is_dir() else path.parent
    if result.approximate:
        lungs, lesions, pictures = _picture_masks(folder, result)
    else:
        lung_file, lesion_file = read_scan(folder / "lungs.nii.gz"), read_scan(folder / "lesions.nii.gz")
        lungs, lesions = (each.axial.astype(np.uint8) for each in (lung_file, lesion_file))
    if not (lungs.shape == lesions.shape and lungs.any() and lesions.max() <= max(Lesion)):
        raise InputError(folder, "its masks are not those of the result", "Analyse the study again")
    sketch = np.where(lungs | lesions, _SKETCH_HU[lesions], _TISSUE_HU).astype(np.int16)
    if result.approximate:
        scan = Scan(sketch, None, result.source, str(path), pictures=pictures)
    else:
        scan = Scan(lung_file.orientation.from_axial(sketch), lung_file.affine, result.source, str(path))
    return Analysis(result, scan, LabelMap(lungs, Side, scan), LabelMap(lesions, Lesion, scan))


def _picture_masks(folder: Path, result: Result) -> tuple[np.ndarray, np.ndarray, tuple[Picture, ...]]:
    from PIL import Image

    names = [Path(name).name for name in result.files if name.startswith("lungs/")]
    pictures = []
    with refusing_damage(folder, "a whole result"):
        masks = np.zeros((2, *result.grid.shape), np.uint8)
        for index, name in enumerate(names):
            for stack, kind in zip(masks, ("lungs", "lesions"), strict=True):
                with Image.open(folder / kind / name) as image:
                    stack[index, : image.height, : image.width] = np.asarray(image)
            pictures.append(Picture(Path(name).stem, image.height, image.width, continues=False))
    return masks[0], masks[1], tuple(pictures)
