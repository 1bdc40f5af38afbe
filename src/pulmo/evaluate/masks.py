"""Scores masks against reference masks, whichever program made either."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Literal

import numpy as np
from PIL import Image

from pulmo.datasets.dataset import Remark
from pulmo.errors import InputError, refusing_damage
from pulmo.evaluate.metrics import N_RESAMPLES, Estimate, estimate
from pulmo.evaluate.overlap import dice, hausdorff_95
from pulmo.labels import MAPS
from pulmo.record import Record, Rounded
from pulmo.scan.limits import require_within_limits
from pulmo.scan.reading import VOLUME_SUFFIXES
from pulmo.scan.volume_files import read_volume
from pulmo.stats import bootstrap_counts

WHOLE = "whole mask"
MAX_LABELS = 128
_SUFFIXES = (*VOLUME_SUFFIXES, ".png", ".tif", ".tiff")


class Overlap(Record):
    case: str
    structure: str
    dice: Rounded | None  # None where both are empty
    hausdorff_95: Rounded | None  # None where either is
    unit: Literal["mm", "px"]
    found: int  # voxels
    reference: int


class StructureScores(Record):
    structure: str
    unit: str
    cases: int
    mean_dice: Estimate | None
    pooled_dice: Rounded | None
    median_hausdorff_95: Rounded | None
    missed: int  # cases where only the reference has it
    invented: int  # and where only the scored mask has it


class MaskEvaluation(Record):
    schema_version: int = 1
    task: Literal["masks"] = "masks"
    source: str
    structures: list[StructureScores]
    overlaps: list[Overlap]
    left_out: list[Remark]


@dataclass(frozen=True, eq=False)
class _Mask:
    values: np.ndarray
    spacing_mm: tuple[float, ...] | None = None
    corners_mm: np.ndarray | float = 0.0


def score_masks(
    found: Path,
    reference: Path,
    labels: Sequence[int] = (),
    reference_labels: Sequence[int] = (),
    progress: Callable[[str], object] = str,
) -> MaskEvaluation:
    """Two files, or two folders whose files pair up by name. Given labels, those values alone make up the mask."""
    pairs, left_out = _pairs(found, reference)
    overlaps = []
    for number, (name, paths) in enumerate(pairs.items(), 1):
        progress(f"Comparing {number} of {len(pairs)} masks")
        try:
            overlaps += _compare(name, *paths, labels, reference_labels)
        except InputError as error:
            if len(pairs) == 1:
                raise
            left_out.append(Remark(name=name, text=f"{error.cause}. {error.remedy}."))
    if not overlaps:
        example = f" ({left_out[-1].name}: {left_out[-1].text})" if left_out else ""
        remedy = "Give NIfTI, NRRD or PNG masks with the same names, on the same grids, in both folders"
        raise InputError(found, f"no mask in it could be compared with one in {reference}{example}", remedy)
    # Labels are scored one by one only if both sides use more than one label.
    parts = [each for each in overlaps if not each.structure.endswith(WHOLE)]
    ours, theirs = ({each.structure for each in parts if getattr(each, side)} for side in ("found", "reference"))
    if min(len(ours), len(theirs)) < 2:
        overlaps = [each for each in overlaps if each.structure.endswith(WHOLE)]
    kinds = dict.fromkeys((each.structure, each.unit) for each in overlaps)
    structures = [_summary([each for each in overlaps if (each.structure, each.unit) == kind]) for kind in kinds]
    return MaskEvaluation(source=found.resolve().name, structures=structures, overlaps=overlaps, left_out=left_out)


def _pairs(found: Path, reference: Path) -> tuple[dict[str, tuple[Path, Path]], list[Remark]]:
    if absent := next((path for path in (found, reference) if not path.exists()), None):
        raise InputError(absent, "there is no such file or folder", "Check the path")
    if found.is_dir() != reference.is_dir():
        raise InputError(found, f"of it and {reference}, only one is a folder", "Give two files or two folders")
    if not found.is_dir():
        return {_stem(found.name): (found, reference)}, []
    ours, theirs = _masks_in(found), _masks_in(reference)
    alone = [Remark(name=name, text="It has no reference.") for name in ours if name not in theirs]
    alone += [Remark(name=name, text="This reference has no mask to score.") for name in theirs if name not in ours]
    return {name: (ours[name], theirs[name]) for name in ours if name in theirs}, alone


def _masks_in(folder: Path) -> dict[str, Path]:
    masks: dict[str, Path] = {}
    for file in sorted(folder.rglob("[!.]*")):
        if file.name.lower().endswith(_SUFFIXES):
            name = _stem(os.fsencode(file.relative_to(folder).as_posix()).decode(errors="replace"))
            if masks.setdefault(name, file) != file:
                raise InputError(folder, f"{masks[name].name} and {file.name} have one name", "Keep one of them")
    return masks


def _stem(name: str) -> str:
    return name.lower().removesuffix(".gz").rpartition(".")[0]


def _read(file: Path) -> _Mask:
    if file.name.lower().endswith(VOLUME_SUFFIXES):
        scan = read_volume(file)
        assert scan.spacing is not None and scan.affine is not None  # noqa: PT018
        corners = np.array([(*corner, 1) for corner in product(*((0, size - 1) for size in scan.hu.shape))])
        spacing = scan.spacing.slice_mm, scan.spacing.row_mm, scan.spacing.column_mm
        return _Mask(scan.axial, spacing, np.sort(corners @ scan.affine[:3].T, axis=0))
    with refusing_damage(file, "a PNG or TIFF mask"), Image.open(file, formats=("PNG", "TIFF")) as image:
        require_within_limits((getattr(image, "n_frames", 1), *image.size), file)
        if getattr(image, "n_frames", 1) > 1:
            raise InputError(file, "it has several pages", "Save it as NIfTI, or as a file for each slice")
        values = np.asarray(image.convert("RGB") if len(image.getbands()) > 1 else image)
    if values.ndim == 3 and np.ptp(values, axis=2).any():
        raise InputError(file, "it holds colours, not label values", "Save it as a grey or palette image")
    return _Mask(values[..., 0] if values.ndim == 3 else values)


def _compare(name: str, found: Path, reference: Path, labels: Sequence[int], theirs: Sequence[int]) -> list[Overlap]:
    one, other = _read(found), _read(reference)
    remedy = "Give both masks on the scan's own grid"
    if one.values.shape != other.values.shape:
        raise InputError(found, f"its shape is {one.values.shape} and the reference's {other.values.shape}", remedy)
    if one.spacing_mm and (shift := np.max(np.abs(one.corners_mm - other.corners_mm))) > min(one.spacing_mm) / 2:
        raise InputError(found, f"its grid lies up to {shift:.1f} mm from the reference's", remedy)
    used = [set(np.unique(mask.values[mask.values != 0]).tolist()) for mask in (one, other)]
    for file, values in zip((found, reference), used, strict=True):
        if len(values) > MAX_LABELS or min(values, default=0) < 0:
            raise InputError(file, "its values are those of an image, not of a mask", "Give a mask of label values")

    def overlap(structure: str, ours: np.ndarray, true: np.ndarray) -> Overlap:
        agreement, distance = dice(ours, true), hausdorff_95(ours, true, one.spacing_mm or 1)
        return Overlap(
            case=name,
            structure=": ".join([*(part for part in name.split("/") if part in MAPS), structure]),
            dice=None if np.isnan(agreement) else agreement,
            hausdorff_95=None if np.isnan(distance) else distance,
            unit="mm" if one.spacing_mm else "px",
            found=int(np.count_nonzero(ours)),
            reference=int(np.count_nonzero(true)),
        )

    wholes = [np.isin(mask.values, own) if own else mask.values != 0 for mask, own in ((one, labels), (other, theirs))]
    parts = [] if labels or theirs else sorted(int(value) for value in used[0] | used[1] if value != 255)
    return [
        overlap(WHOLE, *wholes),
        *(overlap(f"label {value}", one.values == value, other.values == value) for value in parts),
    ]


def _summary(overlaps: list[Overlap]) -> StructureScores:
    scored = [each for each in overlaps if each.dice is not None]
    dices, sizes = np.array([each.dice for each in scored]), [each.found + each.reference for each in scored]
    distances = [each.hausdorff_95 for each in scored if each.hausdorff_95 is not None]
    draws = bootstrap_counts(np.zeros(len(scored)), N_RESAMPLES)
    return StructureScores(
        structure=overlaps[0].structure,
        unit=overlaps[0].unit,
        cases=len(scored),
        mean_dice=estimate(draws @ dices / len(dices), len(dices)) if scored else None,
        pooled_dice=np.average(dices, weights=sizes) if scored else None,
        median_hausdorff_95=np.median(distances) if distances else None,
        missed=sum(not each.found for each in scored),
        invented=sum(not each.reference for each in scored),
    )
