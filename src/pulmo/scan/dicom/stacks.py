"""Sorts frames into stacks of parallel slices, one slice a position, and works out each stack's geometry."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from pulmo.scan.dicom import iso_date, name_key
from pulmo.scan.dicom.frames import Frame
from pulmo.scan.geometry import LPS_TO_RAS, MIN_GAP_STEPS
from pulmo.scan.types import Series

_COSINE_TOLERANCE = 0.005
_PIXEL_TOLERANCE = 0.005  # relative
_DRIFT_TOLERANCE = 0.25  # how far a slice may lie from an even grid, in steps: positions are often rounded
_MIN_AXIAL_COSINE = 0.8  # allows a gantry tilt of 35 degrees


@dataclass(eq=False)
class Stack:
    frames: list[Frame]  # ordered along the normal
    part: int = 0  # from 1, where a series holds several stacks

    @cached_property
    def normal(self) -> NDArray[np.float64]:
        return _normal(self.frames[0])

    @property
    def is_axial(self) -> bool:
        return abs(self.normal[2]) > _MIN_AXIAL_COSINE

    @property
    def shape(self) -> tuple[int, int, int]:
        return len(self.frames), self.frames[0].header.Rows, self.frames[0].header.Columns

    @cached_property
    def steps_mm(self) -> NDArray[np.float64]:
        return np.diff([frame.position @ self.normal for frame in self.frames])

    @property
    def step_mm(self) -> float:
        return float(np.median(self.steps_mm)) if len(self.frames) > 1 else self.frames[0].thickness_mm or 1.0

    @property
    def is_even(self) -> bool:
        if len(self.frames) < 3:
            return True
        drift = np.cumsum(self.steps_mm - self.steps_mm.mean())
        return bool(np.abs(drift).max() <= _DRIFT_TOLERANCE * self.steps_mm.mean())

    @property
    def affine(self) -> NDArray[np.float64]:
        """From (column, row, slice). The slice axis joins the first and last position, so it carries any tilt."""
        first, last = self.frames[0], self.frames[-1]
        count = len(self.frames)
        across = (last.position - first.position) / (count - 1) if count > 1 else self.normal * self.step_mm
        affine = np.eye(4)
        affine[:3] = np.column_stack([*first.directions * np.flip(first.pixel_mm)[:, None], across, first.position])
        return LPS_TO_RAS @ affine

    @property
    def series(self) -> Series:
        first = self.frames[0]
        return Series(
            id=(first.text("SeriesNumber") or "0") + (f"-{self.part}" if self.part else ""),
            uid=first.text("SeriesInstanceUID"),
            description=first.text("SeriesDescription"),
            slices=len(self.frames),
            date=iso_date(first.text("StudyDate")),
        )

    def spacing_warnings(self) -> list[str]:
        if self.is_even:
            return []
        gaps = [
            f"Slices are missing: a gap of {step:.3g} mm lies between {before.name} and {after.name}."
            for (before, after), step in zip(pairwise(self.frames), self.steps_mm, strict=True)
            if step > MIN_GAP_STEPS * self.step_mm
        ]
        uneven = (
            f"The slices are unevenly spaced, from {self.steps_mm.min():.3g} to {self.steps_mm.max():.3g} mm. "
            "Volumes use their true positions; the mask files, with a plane for each slice, can only state the mean."
        )
        return [*gaps[:5], *([f"There are {len(gaps) - 5} more such gaps."] if len(gaps) > 5 else []), uneven]


def group_into_stacks(frames: list[Frame]) -> list[Stack]:
    by_series = defaultdict(list)
    for frame in frames:
        by_series[frame.text("SeriesInstanceUID") or frame.text("SeriesNumber"), patient_of(frame)].append(frame)
    stacks = []
    for series in by_series.values():
        parts = [
            layer for plane in _by_grid(series) for pass_ in _by_acquisition(plane) for layer in _without_repeats(pass_)
        ]
        stacks += [Stack(part, number if len(parts) > 1 else 0) for number, part in enumerate(parts, 1)]
    return stacks


def patient_of(frame: Frame) -> tuple[str, str]:
    """Id and name, since anonymisers often give everyone one id. Without an id, each study may be someone else."""
    name = name_key(frame.text("PatientName"))
    return frame.text("PatientID"), name if frame.text("PatientID") else name + frame.text("StudyInstanceUID")


def _normal(frame: Frame) -> NDArray[np.float64]:
    normal = np.cross(*frame.directions)
    return normal / (np.linalg.norm(normal) or 1)


def _by_grid(frames: list[Frame]) -> list[list[Frame]]:
    groups: list[list[Frame]] = []
    for frame in frames:
        group = next((group for group in reversed(groups) if _same_grid(frame, group[0])), None)
        if group is None:
            groups.append(group := [])
        group.append(frame)
    return groups


def _same_grid(one: Frame, other: Frame) -> bool:
    return (
        np.abs(one.directions - other.directions).max() < _COSINE_TOLERANCE
        and all(abs(a - b) <= _PIXEL_TOLERANCE * b for a, b in zip(one.pixel_mm, other.pixel_mm, strict=True))
        and (one.header.Rows, one.header.Columns) == (other.header.Rows, other.header.Columns)
    )


def _by_acquisition(frames: list[Frame]) -> list[list[Frame]]:
    """Splits acquisitions only if they overlap: a step-and-shoot scan numbers each step as one, and stays whole."""
    normal = _normal(frames[0])
    passes = defaultdict(list)
    for frame in frames:
        passes[frame.acquisition].append(frame)
    lengths = [np.ptp([frame.position @ normal for frame in each]) for each in (frames, *passes.values())]
    return list(passes.values()) if sum(lengths[1:]) > 1.2 * lengths[0] else [frames]


def _without_repeats(frames: list[Frame]) -> list[list[Frame]]:
    """Drop copies of a file. Of different images at one position, the second goes into a second stack."""
    normal = _normal(frames[0])
    distinct = {
        (round(float(frame.position @ normal), 2), frame.text("SOPInstanceUID"), frame.index): frame for frame in frames
    }
    layers = defaultdict(list)
    seen: Counter[float] = Counter()
    for (position, *_), frame in sorted(distinct.items(), key=lambda item: (item[0][0], _instance_order(item[1]))):
        layers[seen[position]].append(frame)
        seen[position] += 1
    return list(layers.values())


def _instance_order(frame: Frame) -> tuple[str, int]:
    return frame.text("InstanceNumber").zfill(12), frame.index
