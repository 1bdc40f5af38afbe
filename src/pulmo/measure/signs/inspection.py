"""The stage that runs the detectors over a scan."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from graphlib import TopologicalSorter
from types import MappingProxyType

import cv2
import numpy as np

from pulmo.labels import OPACITIES
from pulmo.measure.signs.chest import Chest
from pulmo.measure.signs.detectors import IN_SCAN, IN_SLICE
from pulmo.measure.signs.findings import finding, overlap, sites
from pulmo.measure.signs.planes import Plane
from pulmo.measure.signs.types import Finding, Findings, Spot
from pulmo.scan.segmentation import Segmentation, is_any
from pulmo.scan.types import Scan
from pulmo.signs import SIGNS, Definition, Evidence
from pulmo.threads import threaded

_ROUNDING = 1.02  # so that slices of 5.05 mm count as 5 mm


def inspect(scan: Scan, segmentation: Segmentation) -> Findings:
    """The detectors of the whole scan go first, so that those of single slices see the masks that they corrected."""
    chest = Chest.of(scan, segmentation)
    evidence = {key: _evidence(sign, chest) for key, sign in SIGNS.items()}
    assessed = [key for key in SIGNS if evidence[key].basis]

    found = _gathered(chest, {key: IN_SCAN[key](chest) for key in assessed if key in IN_SCAN}, {}, 1)
    chest = replace(chest, segmentation=_corrected(segmentation, found))
    spots = _search_slices(chest, [key for key in assessed if key not in IN_SCAN])
    in_slices = _gathered(chest, spots, found, chest.stride)
    corrected = _corrected(chest.segmentation, in_slices)
    return Findings(MappingProxyType(found | in_slices), MappingProxyType(evidence), corrected)


def _evidence(sign: Definition, chest: Chest) -> Evidence:
    """The engine's evidence for a sign, unless this scan can't show it."""
    spacing, pixel_mm = chest.scan.spacing, float(chest.pixel_mm.max(axis=1).min())
    thickest_mm, widest_mm = sign.coarsest_mm or (np.inf, np.inf)
    if sign.needs_hu and not spacing:
        return Evidence(reason="It is defined by density in HU, which pictures do not have.")
    if spacing and spacing.slice_mm > thickest_mm * _ROUNDING:
        return Evidence(reason=f"The slices are {spacing.slice_mm:.2g} mm apart; it needs {thickest_mm} mm or less.")
    if pixel_mm > widest_mm * _ROUNDING:
        return Evidence(reason=f"The pixels are about {pixel_mm:.2g} mm wide; it needs {widest_mm} mm or less.")
    return sign.by_engine.get(chest.segmentation.engine, sign.evidence)


def _search_slices(chest: Chest, keys: Iterable[str]) -> dict[str, list[Spot]]:
    """All detectors share each slice's filtered images, which are too large to keep for a whole scan."""

    def search(index: int) -> dict[str, list[Spot]]:
        plane = Plane.of(chest, index)
        return {key: plane.once(IN_SLICE[key]) if plane else [] for key in keys}

    by_slice = threaded(search, chest.searched)
    return {key: [spot for each in by_slice for spot in each[key]] for key in keys}


def _gathered(
    chest: Chest, spots: Mapping[str, list[Spot]], earlier: Mapping[str, Finding], slices_each: int
) -> dict[str, Finding]:
    """Each sign's spots as a finding, without those that a mimic accounts for."""
    found = dict(earlier)
    for key in TopologicalSorter({key: SIGNS[key].mimicked_by for key in spots}).static_order():
        mimics = [spot for other in SIGNS[key].mimicked_by if other in found for spot in found[other].spots]
        groups = sites(chest, [own for own in spots.get(key, ()) if not any(overlap(chest, own, m) for m in mimics)])
        if SIGNS[key].continuous and chest.is_volume:
            groups = [group for group in groups if group[0].slice != group[-1].slice]
        if groups:
            found[key] = finding(chest, groups, slices_each)
    return {key: each for key, each in found.items() if key in spots}


def _corrected(segmentation: Segmentation, found: Mapping[str, Finding]) -> Segmentation:
    """A class of opacity takes over the opacities within its outlines. Any other outline is no lung."""
    outlines = [(SIGNS[key].label, spot.outline) for key, each in found.items() for spot in each.spots if spot.outline]
    if not outlines:
        return segmentation
    lungs, lesions = segmentation.lungs.copy(), segmentation.lesions.copy()
    for label, (slices, box, mask) in outlines:
        size = lungs[0][box].shape[::-1]
        inside = cv2.resize(mask.view(np.uint8), size, interpolation=cv2.INTER_NEAREST_EXACT).view(bool)
        for lung, lesion in ((lungs[index][box], lesions[index][box]) for index in slices):
            if label in OPACITIES:
                lesion[inside & is_any(lesion, OPACITIES)] = label
            else:
                lung[inside], lesion[inside] = 0, label or 0
    return replace(segmentation, lungs=lungs, lesions=lesions)
