"""The segmentation network, and what each of its outputs means."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from pulmo import models
from pulmo.labels import Lesion, Role


@dataclass(frozen=True)
class Network:
    """Each channel is a probability: "lung"; "left" and "opacity" within the lung; and any key of `Lesion`.

    An opacity is ground glass unless another class's channel claims it. Pleural classes lie outside the lung.
    """

    file: str
    channels: tuple[str, ...]

    @cached_property
    def classes(self) -> tuple[Lesion, ...]:
        return tuple(label for label in Lesion if label.key in self.channels)

    @cached_property
    def pleural(self) -> tuple[str, ...]:
        return tuple(label.key for label in self.classes if label.role is Role.PLEURAL)

    def named(self, probabilities: NDArray) -> dict[str, NDArray]:
        """Views of (channel, row, column) or (slice, channel, row, column), by channel."""
        return {name: probabilities[..., at, :, :] for at, name in enumerate(self.channels)}

    def run(self, image: NDArray[np.float32]) -> NDArray[np.float32]:
        """As (channel, row, column), at half the image's resolution."""
        return models.onnx_session(self.file).run(["probabilities"], {"slices": image[None, None]})[0][0]


BUNDLED = Network("segmentation.onnx", ("lung", "left", "opacity", "consolidation", "pleural_effusion"))
