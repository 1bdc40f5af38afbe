"""Chooses the series to analyse, by its pixels and geometry and never by its description."""

from collections.abc import Callable
from contextlib import suppress

import cv2
import numpy as np

from pulmo.errors import InputError
from pulmo.scan.dicom.frames import decode
from pulmo.scan.dicom.stacks import Stack, patient_of
from pulmo.threads import threaded

_SAMPLED_SLICES = 12
_IDEAL_STEP_MM = 2.0


def choose(stacks: list[Stack], wanted: str | None, name: str) -> tuple[Stack, str]:
    """The stack, and in words why it was chosen."""
    if wanted is not None:
        matches = [stack for stack in stacks if wanted in _accepted_names(stack)]
        if len({stack.series.uid for stack in matches}) != 1:
            cause = f"{'several series are' if matches else 'no CT series is'} called {wanted}"
            raise InputError(name, cause, f"Give --series one of: {_listing(stacks)}")
        stacks = matches
    patients = {patient_of(stack.frames[0]) for stack in stacks}
    if len(patients) > 1:
        ids = ", ".join(sorted(patient_id or "no id" for patient_id, _ in patients)[:10])
        cause = f"it holds the scans of {len(patients)} patients ({ids})"
        raise InputError(name, cause, f"Give one patient's folder, or --series with one of: {_listing(stacks)}")
    if len(stacks) == 1:
        return stacks[0], "it is the only CT series" if wanted is None else "it was asked for"

    lung_ml = dict(zip(stacks, threaded(_enclosed_air_ml, stacks), strict=True))
    max_ml = max(lung_ml.values())
    rules: dict[str, Callable[[Stack], float]] = {
        "shows the lungs": lambda stack: lung_ml[stack] >= 0.4 * max_ml,
        "is axial": lambda stack: stack.is_axial,
        "is from the latest study": lambda stack: float((stack.series.date or "0").replace("-", "")),
        "shows the most lung": lambda stack: lung_ml[stack] >= 0.8 * max(lung_ml[each] for each in stacks),
        "is original, not derived": lambda stack: "ORIGINAL" in stack.frames[0].text("ImageType"),
        "has no gaps": lambda stack: stack.is_even,
        "has the slice spacing nearest 2 mm": lambda stack: -round(abs(np.log(stack.step_mm / _IDEAL_STEP_MM)), 1),
        "has the most slices": lambda stack: len(stack.frames),
        "comes first among equals": lambda stack: stack is min(stacks, key=lambda each: each.series.id.zfill(12)),
    }
    reasons = []
    for reason, score in rules.items():
        scores = [score(stack) for stack in stacks]
        if min(scores) < max(scores):
            stacks = [stack for stack, own in zip(stacks, scores, strict=True) if own == max(scores)]
            reasons.append(reason)
    return stacks[0], "it " + " and ".join(reasons)


def _accepted_names(stack: Stack) -> set[str]:
    series = stack.series
    return {series.id, series.id.partition("-")[0], series.uid, f"{series.uid}-{stack.part}"}


def _listing(stacks: list[Stack]) -> str:
    """Series numbers where they tell the series apart, else UIDs."""
    by_number = len({stack.series.id for stack in stacks}) == len(stacks)
    entries = [
        f"{stack.series.id if by_number else stack.series.uid} "
        f"(patient {stack.frames[0].text('PatientID') or 'without id'}, {len(stack.frames)} slices)"
        for stack in stacks
    ]
    return "; ".join(entries[:12]) + ("; ..." if len(entries) > 12 else "")


def _enclosed_air_ml(stack: Stack) -> float:
    """A rough lung volume from a few slices: air that doesn't reach a corner of the image."""
    count = len(stack.frames)
    sampled = np.unique(((np.arange(_SAMPLED_SLICES) + 0.5) * count / _SAMPLED_SLICES).astype(int))
    areas_mm2 = []
    for frame in (stack.frames[index] for index in sampled):
        with suppress(InputError):
            hu = next(decode([frame]))
            small = cv2.resize(hu, (128, 128), interpolation=cv2.INTER_AREA)
            air = cv2.morphologyEx((small < -400).view(np.uint8), cv2.MORPH_OPEN, np.ones((3, 3), np.uint8))
            _, regions = cv2.connectedComponents(air)
            enclosed = (air > 0) & ~np.isin(regions, regions[::127, ::127])
            areas_mm2.append(enclosed.mean() * hu.size * np.prod(frame.pixel_mm))
    return float(np.mean(areas_mm2 or 0) * (stack.steps_mm.sum() + stack.step_mm) / 1000)
