"""Runs the detectors over a scan."""

from collections.abc import Container
from typing import NamedTuple

import cv2
import numpy as np

from pulmo.measure.signs.catalogue import not_assessed
from pulmo.measure.signs.chest import Chest
from pulmo.measure.signs.enclosed_air import find_air_bronchograms, find_cavities
from pulmo.measure.signs.findings import finding, lung_levels, overlap, sites
from pulmo.measure.signs.from_masks import find_emphysema, find_views
from pulmo.measure.signs.lines import find_stripes, find_thick_vessels
from pulmo.measure.signs.nets import find_nets
from pulmo.measure.signs.nodules import find_nodules
from pulmo.measure.signs.planes import Plane
from pulmo.measure.signs.pneumothorax import remove_pneumothorax
from pulmo.measure.signs.types import Inspection, Spot
from pulmo.morphology import Mask, pieces
from pulmo.scan.types import OPACITIES, Lesion, Masks, Scan
from pulmo.threads import threaded

_DETECTORS = {
    "nodule_or_mass": find_nodules,
    "cavity": find_cavities,
    "air_bronchogram": find_air_bronchograms,
    "fibrous_stripes": find_stripes,
    "vessel_thickening": find_thick_vessels,
    "emphysema": find_emphysema,
}
_LEAST_NET_MM2 = 200
# Sheets and nets continue into the next slice. A chance arrangement of vessels does not.
_IN_TWO_SLICES = ("fibrous_stripes", "crazy_paving", "septal_thickening", "honeycombing")
# What one detector takes for its own sign may be part of another.
_EXPLAINED_BY = {
    "cavity": ("honeycombing",),
    "crazy_paving": ("honeycombing",),
    "fibrous_stripes": ("honeycombing", "septal_thickening", "crazy_paving", "cavity"),
    "nodule_or_mass": ("honeycombing", "cavity", "air_bronchogram"),
}
_ORDER = {key: place for place, key in enumerate(_EXPLAINED_BY, 1)}


class Search(NamedTuple):
    """What one slice showed."""

    spots: dict[str, list[Spot]]
    box: tuple[slice, ...]
    nets: dict[str, Mask]  # within the box


def inspect(scan: Scan, masks: Masks) -> Inspection:
    """Search the scan for signs, and correct `masks` in place.

    Crazy paving gets its label, and the air of a pneumothorax leaves the lungs. Call it once, before `measure`.
    """
    chest = Chest.of(scan, masks)
    skipped = not_assessed(chest)
    air = [] if "pneumothorax" in skipped else remove_pneumothorax(chest)
    levels = lung_levels(chest)
    findings = {"pneumothorax": finding(chest, sites(chest, air), levels, 1)} if air else {}

    searches = dict(
        zip(chest.searched, threaded(lambda index: _search(chest, index, skipped), chest.searched), strict=True)
    )
    keys = {key for search in searches.values() for key in search.spots} - set(skipped)
    for key in sorted(keys, key=lambda key: _ORDER.get(key, 0)):
        spots = [spot for search in searches.values() for spot in search.spots.get(key, ())]
        better = [spot for other in _EXPLAINED_BY.get(key, ()) if other in findings for spot in findings[other].spots]
        groups = sites(chest, [spot for spot in spots if not any(overlap(chest, spot, other) for other in better)])
        if key in _IN_TWO_SLICES and chest.is_volume:
            groups = [group for group in groups if group[0].slice != group[-1].slice]
        if groups:
            findings[key] = finding(chest, groups, levels, chest.stride)
    if "crazy_paving" in findings:
        for index in {spot.slice for spot in findings["crazy_paving"].spots}:
            _label_paving(chest, index, searches[index])
    return Inspection(findings, skipped)


def _search(chest: Chest, index: int, skipped: Container[str]) -> Search:
    if not (plane := Plane.of(chest, index)):
        return Search({}, (), {})
    spots = find_views(plane) | {key: find(plane) for key, find in _DETECTORS.items() if key not in skipped}
    nets = {} if "crazy_paving" in skipped else find_nets(plane)  # the other nets need finer slices still
    for key, net in nets.items():
        parts = pieces(net, _LEAST_NET_MM2)
        spots[key] = [plane.spot(part.row, part.column, max(part.mask.shape), part.area) for part in parts]
    return Search(spots, plane.box, nets)


def _label_paving(chest: Chest, index: int, search: Search) -> None:
    """The lines themselves may have been marked as consolidation."""
    paving = search.nets["crazy_paving"]
    for each in chest.stood_for(index):
        lesions = chest.masks.lesions[each][search.box]
        inside = cv2.resize(paving.view(np.uint8), lesions.shape[::-1], interpolation=cv2.INTER_NEAREST_EXACT)
        lesions[inside.view(bool) & np.isin(lesions, OPACITIES)] = Lesion.CRAZY_PAVING
