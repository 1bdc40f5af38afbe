"""The DICOM series that a scan was read from, as far as DICOM results must refer to it."""

from dataclasses import dataclass
from typing import NamedTuple

from pydicom.dataset import Dataset

from pulmo.scan.dicom.frames import Frame


class Slice(NamedTuple):
    sop_class: str
    sop_instance: str  # empty where an anonymiser removed it
    frame_number: int | None  # from 1, in a multi-frame file
    position: tuple[float, ...]


@dataclass(frozen=True, eq=False, repr=False)
class Origin:
    """`header` holds the patient's name, which may go into DICOM objects and nowhere else."""

    header: Dataset
    slices: tuple[Slice, ...]  # along the last axis of `Scan.hu`
    directions: tuple[float, ...]
    pixel_mm: tuple[float, ...]
    thickness_mm: float | None

    @classmethod
    def of(cls, frames: list[Frame]) -> "Origin":
        first = frames[0]
        directions = tuple(first.directions.ravel().tolist())
        return cls(first.header, tuple(map(_slice, frames)), directions, first.pixel_mm, first.thickness_mm)


def _slice(frame: Frame) -> Slice:
    sop_class, sop_instance = (
        frame.text(keyword) or str(frame.header.file_meta.get(f"MediaStorage{keyword}") or "")
        for keyword in ("SOPClassUID", "SOPInstanceUID")
    )
    number = frame.index + 1 if "PerFrameFunctionalGroupsSequence" in frame.header else None
    return Slice(sop_class, sop_instance, number, tuple(frame.position.tolist()))
