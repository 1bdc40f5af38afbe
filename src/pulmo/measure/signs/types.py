"""What the detectors find, and the record that goes into `result.json`."""

from collections.abc import Mapping
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pulmo.record import Record, Rounded
from pulmo.scan.segmentation import Segmentation
from pulmo.signs import Basis, Evidence

Details = dict[str, Any]  # the fields of a `Sign` that is present


class KeyImage(Record):
    """A circle around the finding, on the grid of `Scan.axial`."""

    slice: int
    row: int
    column: int
    radius_px: int


class Sign(Record):
    name: str
    status: Literal["present", "not detected", "not assessed"]
    basis: Basis | None = None
    urgent: bool = False  # present, and needs a clinician's attention now
    extent: str | None = None
    place: str | None = None
    reason: str | None = None  # why it was not assessed
    overruled: Literal["present", "not detected"] | None = None  # the program's answer, where the reader's differs
    key_image: KeyImage | None = None
    sides: tuple[str, ...] = ()
    zones: tuple[str, ...] = ()
    count: int | None = None
    size_mm: Rounded | None = None  # of the largest
    volume_ml: Rounded | None = None
    percent: Rounded | None = None


class Outline(NamedTuple):
    """What a finding covers, where that should change the masks."""

    slices: range
    box: tuple[slice, ...]  # rows and columns
    mask: NDArray[np.bool_]  # fills the box, at any resolution


class Spot(NamedTuple):
    """A finding as one slice shows it. Slice, row and column are on the grid of `Scan.axial`."""

    slice: int
    row: float
    column: float
    side: int
    size_mm: float  # diameter or length; for air in the pleural space, thickness
    area_mm2: float
    outline: Outline | None = None


class Finding(NamedTuple):
    """All that was seen of one sign."""

    spots: tuple[Spot, ...]
    key_image: KeyImage
    sides: tuple[str, ...]
    zones: tuple[str, ...]
    sites: int  # on pictures, the pictures that show it
    size_mm: float | None
    volume_ml: float | None


class Findings(NamedTuple):
    found: Mapping[str, Finding]  # by sign
    evidence: Mapping[str, Evidence]  # for every sign
    segmentation: Segmentation  # as the findings' outlines correct it
