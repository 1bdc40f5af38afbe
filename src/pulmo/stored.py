"""Opens a saved result again."""

import os
from pathlib import Path

import numpy as np
from pydantic import ValidationError

from pulmo.analysis import Analysis
from pulmo.errors import InputError, refusing_damage
from pulmo.labels import MAPS, Lesion, Role
from pulmo.result import RESULT, Result
from pulmo.scan.reading import read_scan
from pulmo.scan.segmentation import Segmentation
from pulmo.scan.types import Picture, Scan

_SKETCH_HU = {Role.LUNG: -850, Role.OPACITY: -400, Role.PLEURAL: 10}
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
        maps, pictures = _picture_masks(folder, result)
    else:
        files = {name: read_scan(folder / f"{name}.nii.gz") for name in MAPS}
        maps = {name: file.axial.astype(np.uint8) for name, file in files.items()}
    lungs, lesions = maps["lungs"], maps["lesions"]
    if not (lungs.shape == lesions.shape and lungs.any() and lesions.max() <= max(Lesion)):
        raise InputError(folder, "its masks are not those of the result", "Analyse the study again")
    shades = np.array([_SKETCH_HU[Role.LUNG], *(_SKETCH_HU[label.role] for label in Lesion)], np.int16)
    sketch = np.where(lungs | lesions, shades[lesions], np.int16(_TISSUE_HU))
    if result.approximate:
        scan = Scan(sketch, None, result.source, str(path), pictures=pictures)
    else:
        scan = Scan(files["lungs"].orientation.from_axial(sketch), files["lungs"].affine, result.source, str(path))
    return Analysis(result, scan, Segmentation(lungs, lesions, result.versions.engine, coverage=result.coverage))


def _picture_masks(folder: Path, result: Result) -> tuple[dict[str, np.ndarray], tuple[Picture, ...]]:
    from PIL import Image

    names = [Path(name).name for name in result.files if name.startswith("lungs/")]
    pictures = []
    with refusing_damage(folder, "a whole result"):
        maps = {kind: np.zeros(result.grid.shape, np.uint8) for kind in MAPS}
        for index, name in enumerate(names):
            for kind, stack in maps.items():
                with Image.open(folder / kind / name) as image:
                    stack[index, : image.height, : image.width] = np.asarray(image)
            pictures.append(Picture(Path(name).stem, image.height, image.width, continues=False))
    return maps, tuple(pictures)
