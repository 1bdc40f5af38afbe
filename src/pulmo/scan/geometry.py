"""How an array lies in the patient. Affines map array indices to RAS+ millimetres, as in NIfTI."""

from dataclasses import dataclass
from itertools import permutations

import numpy as np
from numpy.typing import NDArray

LPS_TO_RAS = np.diag([-1.0, -1.0, 1.0, 1.0])
MIN_GAP_STEPS = 1.6  # a longer step than this many usual ones means that slices are missing

# Where the axes of an axial stack point: slices to the head, rows to the back, columns to the patient's left.
_AXIAL_DIRECTIONS = np.array([[0, 0, 1], [0, -1, 0], [-1, 0, 0]])


@dataclass(frozen=True)
class Orientation:
    """The transposition and flips between an input's own axes and an axial stack. Both ways are views."""

    axes: tuple[int, ...]
    flipped: tuple[int, ...]

    @classmethod
    def of(cls, affine: NDArray) -> "Orientation":
        cosines = _AXIAL_DIRECTIONS @ (affine[:3, :3] / spacing_mm(affine))
        axes = max(permutations(range(3)), key=lambda order: np.abs(cosines[range(3), order]).sum())
        return cls(axes, tuple(axis for axis in range(3) if cosines[axis, axes[axis]] < 0))

    def to_axial(self, array: NDArray) -> NDArray:
        return np.flip(array.transpose(self.axes), self.flipped)

    def from_axial(self, array: NDArray) -> NDArray:
        return np.flip(array, self.flipped).transpose(np.argsort(self.axes))


@dataclass(frozen=True, eq=False)
class Spacing:
    """The size of an axial stack's voxels. Slices may be unevenly spaced."""

    row_mm: float
    column_mm: float
    positions_mm: NDArray[np.float64]  # of each slice, rising toward the head
    slabs_mm: NDArray[np.float64]  # the thickness that each slice represents: halfway to both neighbours

    @classmethod
    def of(cls, affine: NDArray, shape: tuple[int, ...], steps_mm: NDArray | None = None) -> "Spacing":
        """`steps_mm` are the true distances between slices, in the array's order, where they are uneven."""
        orientation = Orientation.of(affine)
        across, row, column = (affine[:3, axis] for axis in orientation.axes)
        row_mm, column_mm = float(np.linalg.norm(row)), float(np.linalg.norm(column))
        # Through the determinant, so that the shear of a tilted gantry doesn't add volume.
        step_mm = abs(np.linalg.det([across, row, column])) / (row_mm * column_mm)
        if steps_mm is None:
            steps_mm = np.full(shape[orientation.axes[0]] - 1, step_mm)
        elif 0 in orientation.flipped:
            steps_mm = steps_mm[::-1]
        end_mm = steps_mm[[0, -1]] if len(steps_mm) else (step_mm, step_mm)
        padded = np.concatenate([end_mm[:1], steps_mm, end_mm[1:]])
        return cls(row_mm, column_mm, np.concatenate([[0], np.cumsum(steps_mm)]), (padded[:-1] + padded[1:]) / 2)

    @property
    def slice_mm(self) -> float:
        return float(np.median(self.slabs_mm))

    @property
    def pixel_mm2(self) -> float:
        return self.row_mm * self.column_mm

    @property
    def voxel_ml(self) -> NDArray[np.float64]:
        """For each slice."""
        return self.slabs_mm * self.pixel_mm2 / 1000


def spacing_mm(affine: NDArray) -> NDArray[np.float64]:
    return np.linalg.norm(affine[:3, :3], axis=0)


def bounds(mask: NDArray, margin: int = 0) -> tuple[slice, ...]:
    """The smallest box around the non-zero part of a mask, which must not be empty."""
    box = []
    for _ in range(mask.ndim):
        occupied = np.flatnonzero(mask.max(axis=tuple(range(1, mask.ndim))))
        box.append(slice(max(int(occupied[0]) - margin, 0), min(int(occupied[-1]) + 1 + margin, len(mask))))
        mask = mask.max(axis=0)
    return tuple(box)
