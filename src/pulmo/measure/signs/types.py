"""What the detectors find, and the record that goes into `result.json`."""

from typing import Literal, NamedTuple

from pulmo.record import Record, Rounded


class KeyImage(Record):
    """A circle around the finding, on the grid of `Scan.axial`."""

    slice: int
    row: int
    column: int
    radius_px: int


class Sign(Record):
    name: str
    status: Literal["present", "not detected", "not assessed"]
    basis: Literal["validated on labelled patients", "rule-based", "entered by the reader"] | None = None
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


class Spot(NamedTuple):
    """A finding as one slice shows it. Slice, row and column are on the grid of `Scan.axial`."""

    slice: int
    row: float
    column: float
    side: int
    size_mm: float  # diameter or length; for air in the pleural space, thickness
    area_mm2: float


class Finding(NamedTuple):
    """All that was seen of one sign."""

    spots: list[Spot]
    key_image: KeyImage
    sides: tuple[str, ...]
    zones: tuple[str, ...]
    sites: int  # on pictures, the pictures that show it
    size_mm: float | None
    volume_ml: float | None


class Inspection(NamedTuple):
    findings: dict[str, Finding]
    not_assessed: dict[str, str]  # with the reason
