"""Reads the best chest series among DICOM files."""

import warnings
from collections import defaultdict

import numpy as np
from numpy.typing import NDArray

from pulmo.errors import InputError
from pulmo.scan.dicom.choice import choose
from pulmo.scan.dicom.frames import Frame, decode, read_frames
from pulmo.scan.dicom.origin import Origin
from pulmo.scan.dicom.stacks import Stack, group_into_stacks, patient_of
from pulmo.scan.files import File
from pulmo.scan.limits import require_within_limits
from pulmo.scan.types import Scan, Source
from pulmo.threads import threaded

_MAX_DAMAGED_SHARE = 0.05  # of a series' slices, which are then left out
_MAX_GAP_MM = 40


def read_dicom(files: list[File], name: str, wanted: str | None) -> Scan:
    # pydicom's warnings about odd tags quote their values, which may be a patient's name.
    with warnings.catch_warnings(action="ignore"):
        frames, unreadable = _ct_frames(files)
        stacks = group_into_stacks(frames)
        chosen, reason = choose(stacks, wanted, name)
        require_within_limits(chosen.shape, name)
        stack, hu, damaged = _decoded(chosen)
        first = stack.frames[0]
        others = [each for each in stacks if each is not chosen and patient_of(each.frames[0]) == patient_of(first)]
        source = Source(
            kind="dicom",
            patient_id=first.text("PatientID") or None,
            series=stack.series,
            chosen_because=reason,
            other_series=tuple(each.series for each in others),
        )
        origin = Origin.of(stack.frames)
        notes = [f"{file.name} is truncated or damaged and was left out." for file in (*unreadable, *damaged)]
        notes += stack.spacing_warnings()
        if first.text("LossyImageCompression") == "01":
            notes.append("The images were compressed with loss, which blurs faint ground glass.")
        if any(each.frames[0].text("StudyInstanceUID") != first.text("StudyInstanceUID") for each in others):
            notes.append("The input holds more than one study of this patient; --series picks another.")

    if not stack.is_even and (not stack.is_axial or stack.steps_mm.max() > _MAX_GAP_MM):
        widest = int(stack.steps_mm.argmax())
        around = " and ".join(frame.name for frame in stack.frames[widest : widest + 2])
        cause = f"{stack.steps_mm[widest]:.3g} mm of the series are missing between {around}"
        raise InputError(name, cause, "Export the whole axial series again")
    steps_mm = None if stack.is_even else stack.steps_mm
    return Scan(hu.T, stack.affine, source, name, tuple(notes), steps_mm, origin=origin)


def _ct_frames(files: list[File]) -> tuple[list[Frame], list[File]]:
    """Every CT slice, and the files whose headers are broken. Other objects are passed over."""
    frames, refusals = [], {}
    for file in files:
        try:
            frames += read_frames(file)
        except InputError as refusal:
            refusals[file] = refusal
    if not frames:
        # A report or index says least about what is wrong, so any other refusal comes first.
        raise min(refusals.values(), key=lambda refusal: "not a CT image" in refusal.cause)
    return frames, [file for file, refusal in refusals.items() if refusal.__cause__]


def _decoded(stack: Stack) -> tuple[Stack, NDArray[np.int16], list[File]]:
    """The stack without its damaged files, its (slice, row, column) HU, and those files."""
    hu = np.empty(stack.shape, np.int16)
    indices = defaultdict(list)
    for index, frame in enumerate(stack.frames):
        indices[id(frame.file)].append(index)

    def fill(own_indices: list[int]) -> dict[int, InputError]:
        try:
            for index, pixels in zip(own_indices, decode([stack.frames[each] for each in own_indices]), strict=True):
                hu[index] = pixels
        except InputError as refusal:
            return dict.fromkeys(own_indices, refusal)
        return {}

    lost = {index: refusal for failures in threaded(fill, indices.values()) for index, refusal in failures.items()}
    if len(lost) > _MAX_DAMAGED_SHARE * len(hu):
        raise lost[min(lost)]
    if not lost:
        return stack, hu, []
    kept = [index for index in range(len(hu)) if index not in lost]
    return Stack([stack.frames[index] for index in kept], stack.part), hu[kept], [stack.frames[p].file for p in lost]
