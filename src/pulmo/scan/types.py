"""The one scan type."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pulmo.errors import InputError
from pulmo.record import Record
from pulmo.scan.geometry import Orientation, Spacing, spacing_mm
from pulmo.scan.hounsfield import as_hu

if TYPE_CHECKING:
    from pulmo.scan.dicom.origin import Origin

_PLAUSIBLE_SPACING_MM = (0.05, 50)


class Series(Record):
    """One DICOM series, or one acquisition within it."""

    id: str
    uid: str
    description: str
    slices: int
    date: str | None = None


class Source(Record):
    """Where a scan came from. It holds no name, birth date or folder name."""

    kind: Literal["dicom", "nifti", "nrrd", "pictures", "array", "phantom"] = "array"
    patient_id: str | None = None
    series: Series | None = None
    chosen_because: str | None = None
    other_series: tuple[Series, ...] = ()

    @property
    def date(self) -> str | None:
        return self.series.date if self.series else None


class Picture(NamedTuple):
    name: str
    rows: int
    columns: int
    continues: bool  # is the slice next to the picture before it


@dataclass(frozen=True, eq=False, repr=False)
class Scan:
    """A CT as read-only int16 HU on the input's own grid, with the affine from its indices to RAS+ millimetres.

    Pictures have no affine and only approximate HU. They lie as (picture, row, column), padded to one size.
    """

    hu: NDArray[np.int16]
    affine: NDArray[np.float64] | None
    source: Source = field(default_factory=Source)
    name: str = "the scan"  # for error messages only
    warnings: tuple[str, ...] = ()
    steps_mm: NDArray[np.float64] | None = None  # between axial slices, where they are uneven
    pictures: tuple[Picture, ...] = ()
    origin: "Origin | None" = None  # of a DICOM series

    def __post_init__(self) -> None:
        if self.hu.ndim != 3 or not self.hu.size:
            raise InputError(self.name, f"it has the shape {self.hu.shape}", "Give one three-dimensional CT volume")
        object.__setattr__(self, "hu", read_only(self.hu if self.hu.dtype == np.int16 else as_hu(self.hu)))
        if not self.pictures and not _is_plausible(self.affine):
            cause = "its voxel size or orientation is missing or impossible"
            raise InputError(self.name, cause, "Export it again from the DICOM series, with its geometry")

    @cached_property
    def orientation(self) -> Orientation:
        return Orientation((0, 1, 2), ()) if self.affine is None else Orientation.of(self.affine)

    @cached_property
    def spacing(self) -> Spacing | None:
        return None if self.affine is None else Spacing.of(self.affine, self.hu.shape, self.steps_mm)

    @cached_property
    def axial(self) -> NDArray[np.int16]:
        """(slice, row, column) as a radiologist sees it: foot to head, front at the top, the right on the left."""
        stack = self.orientation.to_axial(self.hu)
        return stack if abs(stack.strides[2]) == stack.itemsize else read_only(np.ascontiguousarray(stack))

    @cached_property
    def stacks(self) -> list[tuple[slice, slice, slice]]:
        """The parts of `axial` that are continuous: a whole volume, a run of pictures, or a lone picture."""
        if not self.pictures:
            slices, rows, columns = self.axial.shape
            return [np.s_[0:slices, 0:rows, 0:columns]]
        starts = [index for index, picture in enumerate(self.pictures) if not picture.continues]
        return [
            np.s_[start:stop, 0 : self.pictures[start].rows, 0 : self.pictures[start].columns]
            for start, stop in zip(starts, [*starts[1:], len(self.pictures)], strict=True)
        ]

    def slice_name(self, index: int) -> str:
        """What to call a slice of `axial`: its picture's name, or its number counted from the head."""
        return self.pictures[index].name if self.pictures else f"slice {len(self.axial) - index}"

    def __repr__(self) -> str:
        size = (
            "no spacing" if self.affine is None else " x ".join(f"{mm:.3g}" for mm in spacing_mm(self.affine)) + " mm"
        )
        return f"Scan({self.source.kind}, shape {self.hu.shape}, {size})"


def read_only(array: NDArray) -> NDArray:
    """A view that refuses edits. The array itself stays as it was."""
    view = array.view()
    view.flags.writeable = False
    return view


def _is_plausible(affine: NDArray | None) -> bool:
    if affine is None or affine.shape != (4, 4) or not np.isfinite(affine).all():
        return False
    sizes = spacing_mm(affine)
    smallest, largest = _PLAUSIBLE_SPACING_MM
    return smallest <= sizes.min() and sizes.max() <= largest and abs(np.linalg.det(affine[:3, :3] / sizes)) > 0.5
