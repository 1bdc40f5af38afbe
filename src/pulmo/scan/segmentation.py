"""What lies where in a scan: named label maps that nobody can edit."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property, reduce
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from pulmo.labels import MAPS, Label, Lesion, Side
from pulmo.record import Record
from pulmo.scan.types import Scan, read_only


class Coverage(Record):
    """How much of the lungs the images show."""

    complete: bool = False  # all of both lungs, which pictures never do
    sufficient: bool = False  # enough to bear out a normal chest
    cut_off: tuple[Literal["top", "base", "side"], ...] = ()


@dataclass(frozen=True, eq=False, repr=False)
class Segmentation:
    """The maps of `labels.MAPS`, laid out like `Scan.axial`. Opacities lie in the lungs, pleural classes outside."""

    lungs: NDArray[np.uint8]
    lesions: NDArray[np.uint8]
    engine: str = "cnn"
    blind_to: tuple[Lesion, ...] = ()  # classes that the engine doesn't look for
    coverage: Coverage = field(default_factory=Coverage)
    warnings: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        for name, values in self.maps.items():
            object.__setattr__(self, name, read_only(values))

    @property
    def maps(self) -> dict[str, NDArray[np.uint8]]:
        return {name: getattr(self, name) for name in MAPS}

    @cached_property
    def lung_px(self) -> NDArray[np.intp]:
        """By slice and side."""
        return read_only(np.array([[np.count_nonzero(plane == side.value) for side in Side] for plane in self.lungs]))


@dataclass(frozen=True, eq=False, repr=False)
class LabelMap:
    """One mask, with the meaning of its values and the scan that it lies on."""

    axial: NDArray[np.uint8]
    labels: type[Label]
    scan: Scan

    @property
    def values(self) -> NDArray[np.uint8]:
        """On the input's own grid, like `scan.hu`."""
        return self.scan.orientation.from_axial(self.axial)

    @property
    def affine(self) -> NDArray[np.float64] | None:
        return self.scan.affine

    @property
    def legend(self) -> str:
        return ", ".join(f"{label.value} {label.words}" for label in self.labels)

    def __repr__(self) -> str:
        return f"LabelMap(shape {self.values.shape}, {self.legend})"


def is_any(mask: NDArray[np.uint8], labels: Iterable[Label]) -> NDArray[np.bool_]:
    """Like `np.isin`, and many times faster for a few labels."""
    return reduce(np.logical_or, (mask == label.value for label in labels))
