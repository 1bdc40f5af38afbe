"""The small volume around a spot, for asking what it does above and below its own slice."""

import cc3d
import numpy as np

from pulmo.measure.signs.chest import Chest
from pulmo.measure.signs.types import Spot
from pulmo.morphology import Mask, hull, opened, shrunk


class Block:
    def __init__(self, chest: Chest, spot: Spot, reach_mm: float, margin_mm: float = 2) -> None:
        """It spans `reach_mm` every way, and `margin_mm` more within the slices. A larger one is coarser."""
        self.chest, self.reach_mm, self.grid_mm = chest, reach_mm, max(1, reach_mm / 16)
        step = max(1, int(2 * self.grid_mm / chest.slice_mm))
        offsets_mm = chest.offsets_mm(spot.slice)
        near = np.flatnonzero(abs(offsets_mm) <= reach_mm + 1).tolist()
        self.slices = [index for index in near if (index - spot.slice) % step == 0]
        centre, pixel_mm = np.array([spot.row, spot.column]), chest.pixel_mm[spot.slice]
        first, last = ((centre + way * (reach_mm + margin_mm) / pixel_mm).clip(0).astype(int) for way in (-1, 1))
        self.box = tuple(map(slice, first, last + 1))
        self.hu = np.stack([chest.hu(index, self.box, self.grid_mm) for index in self.slices])

        at = np.minimum((centre - first + 0.5) * pixel_mm / self.grid_mm - 0.5, np.subtract(self.hu.shape[1:], 1))
        self.centre = self.slices.index(spot.slice), round(at[0]), round(at[1])
        rows, columns = np.ogrid[: self.hu.shape[1], : self.hu.shape[2]]
        self.up_mm = offsets_mm[self.slices, None, None]
        self.across_mm = np.hypot(rows - at[0], columns - at[1]) * self.grid_mm

    def lung(self) -> Mask:
        lungs = self.chest.segmentation.lungs
        return np.stack(
            [self.chest.regridded(lungs[index][self.box], index, self.grid_mm) > 0 for index in self.slices]
        )

    def inside_chest_wall(self) -> Mask:
        lungs = self.chest.segmentation.lungs
        hulls = ((index, hull(lungs[index] > 0).view(np.uint8)[self.box]) for index in self.slices)
        return np.stack([shrunk(self.chest.regridded(own, index, self.grid_mm).view(bool), 2) for index, own in hulls])

    def encloses(self, mask: Mask, neck_mm: float) -> bool:
        """Whether the part of `mask` at the centre ends within reach, once thinner branches are cut off."""
        neck = max(1, round(neck_mm / 2 / self.grid_mm - 0.3))
        parts = cc3d.connected_components(np.stack([opened(each, neck) for each in mask]), connectivity=26)
        body = parts == parts[self.centre]
        return not (body[[0, -1]].any() or body[:, self.across_mm > self.reach_mm].any())
