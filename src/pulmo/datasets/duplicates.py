"""Finds cases that are one patient under two names, so that no fold is tested on what it learnt from."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence

import cv2
import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from pulmo.datasets.cases import Case
from pulmo.datasets.dataset import Remark
from pulmo.scan.types import Scan

SKETCH_PX = 32
MAX_SKETCHES = {"pictures": 24, "volume": 6}
# Limits on the root-mean-square and the largest difference between two sketches, each scaled to unit variance.
# A recompressed or resized copy stays within them, and another patient's slice doesn't.
SAME_RMS, SAME_PEAK = 0.06, 0.3
_AERATED = 120  # the grey of -500 HU in a sketch
_COARSE = 4  # sketches are first compared this many times smaller
_PLACEHOLDER_ID = re.compile(r"anon\D*|unknown|none|n/?a|patient|0*", re.IGNORECASE)

Link = tuple[int, int]


def sketch(scan: Scan) -> np.ndarray:
    """Thumbnails of a few slices, for recognising copies: (slices, SKETCH_PX, SKETCH_PX) of 0 to 255."""
    count = min(len(scan.axial), MAX_SKETCHES["pictures" if scan.pictures else "volume"])
    sketches = []
    for index in ((np.arange(count) + 0.5) * len(scan.axial) / count).astype(int):
        plane = scan.axial[index]
        plane = plane[: scan.pictures[index].rows, : scan.pictures[index].columns] if scan.pictures else plane
        small = cv2.resize(np.clip(plane, -1100, 175), (SKETCH_PX, SKETCH_PX), interpolation=cv2.INTER_AREA)
        sketches.append((small + 1100) // 5)
    # Slices above and below the lungs have too little detail to tell patients apart.
    middles = np.array(sketches)[:, SKETCH_PX // 4 : -SKETCH_PX // 4, SKETCH_PX // 4 : -SKETCH_PX // 4]
    aerated = (middles < _AERATED).mean(axis=(1, 2))
    return np.array(sketches, dtype=np.uint8)[aerated >= aerated.max() / 2]


def group_cases(
    cases: Sequence[Case], sketches: Sequence[np.ndarray], patient_ids: Sequence[str | None]
) -> tuple[np.ndarray, list[Remark]]:
    """A number for each case, shared by those of one patient, and the duplicates by name."""
    reasons = dict.fromkeys(sharing(_without_common_ids(patient_ids)), "have the same DICOM patient id")
    reasons |= dict.fromkeys(_look_alikes(sketches), "hold the same image")
    remarks: dict[tuple[str, ...], Remark] = {}
    for (first, second), reason in sorted(reasons.items()):
        one, other = cases[first], cases[second]
        if (one.patient, one.label) != (other.patient, other.label):
            conflict = ", in different classes: check their labels" if one.label != other.label else ""
            remark = Remark(name=f"{one.name} and {other.name}", text=f"They {reason}{conflict}.")
            remarks.setdefault((one.patient, one.label, other.patient, other.label), remark)
    same_name = sharing([(case.label, case.patient) for case in cases])
    return linked(len(cases), [*reasons, *same_name]), list(remarks.values())


def linked(count: int, links: Sequence[Link]) -> np.ndarray:
    """A number for each of `count` items, shared by those that a chain of links joins."""
    ends = np.array(links, dtype=int).reshape(-1, 2).T
    return connected_components(coo_array((np.ones(len(links)), tuple(ends)), shape=(count, count)), directed=False)[1]


def sharing(keys: Sequence[object]) -> list[Link]:
    """Links each item to the first with its key. An empty key links nothing."""
    firsts: dict[object, int] = {}
    links = [(firsts.setdefault(key, index), index) for index, key in enumerate(keys) if key]
    return [(first, index) for first, index in links if first != index]


def telling_id(patient_id: str | None) -> str | None:
    """None for the ids that anonymisers give to everyone."""
    return None if _PLACEHOLDER_ID.fullmatch(patient_id or "") else patient_id


def _without_common_ids(patient_ids: Sequence[str | None]) -> list[str | None]:
    """An id that over a third of all cases share is a placeholder too."""
    counts, most = Counter(patient_ids), max(2, len(patient_ids) // 3)
    return [each if counts[each] <= most else None for each in patient_ids]


def _look_alikes(sketches: Sequence[np.ndarray]) -> Iterator[Link]:
    """Each slice is linked to the first earlier case that has it, which is enough to join all its copies."""
    owners = np.repeat(np.arange(len(sketches)), [len(each) for each in sketches])
    planes = np.concatenate(sketches).astype(np.float32)
    planes -= planes.mean(axis=(1, 2), keepdims=True)
    spreads = planes.std(axis=(1, 2))
    planes, owners = planes[spreads > 5] / spreads[spreads > 5, None, None], owners[spreads > 5]  # blanks are all alike
    side = SKETCH_PX // _COARSE
    coarse = planes.reshape(-1, side, _COARSE, side, _COARSE).mean(axis=(2, 4)).reshape(-1, side**2) / side
    norms = (coarse**2).sum(axis=1)
    for start in range(0, len(planes), 256):
        # Coarse sketches are never further apart than the full ones, so this filter loses no true pair.
        some, earlier = slice(start, start + 256), slice(start + 256)
        near = norms[some, None] + norms[earlier] - 2 * coarse[some] @ coarse[earlier].T <= SAME_RMS**2 + 1e-5
        near &= owners[earlier] < owners[some, None]
        for row in np.flatnonzero(near.any(axis=1)):
            candidates = np.flatnonzero(near[row])
            gaps = np.abs(planes[candidates] - planes[start + row])
            same = ((gaps**2).mean(axis=(1, 2)) <= SAME_RMS**2) & (gaps.max(axis=(1, 2)) <= SAME_PEAK)
            if same.any():
                yield int(owners[candidates[same.argmax()]]), int(owners[start + row])
