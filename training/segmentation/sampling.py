"""Random training views: which slice, what is painted into it, how it is framed and windowed."""

from collections import Counter

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from pulmo.segment.framing import FRAME, WINDOW_HU, network_input
from training.segmentation import synthetic
from training.segmentation.dataset import EFFUSION, LEFT, LESION, LUNG, Channel, Slice

SOURCE_SHARES = {"coronacases": 0.34, "radiopaedia": 0.28, "sirm": 0.17, "finding-lungs": 0.12, "emphysema": 0.09}


class Sampler:
    def __init__(self, slices: list[Slice], rng: Generator) -> None:
        self.slices, self.rng = slices, rng
        self.donors = [each for each in slices if each.has(LESION).sum() > 400 and each.lung_labelled]
        # Within a source, slices with findings come up more often, and a long scan doesn't drown the short ones.
        per_patient = Counter(each.patient for each in slices)
        weights = np.array([1.0 + 2 * each.has(LESION).any() + 5 * each.has(EFFUSION).any() for each in slices])
        weights /= np.sqrt([per_patient[each.patient] for each in slices])
        sources = np.array([each.source for each in slices])
        for source, share in SOURCE_SHARES.items():
            weights[sources == source] *= share / weights[sources == source].sum()
        self.weights = weights / weights.sum()

    def batch(self, size: int, shape: tuple[int, int]) -> tuple[NDArray, NDArray, NDArray]:
        """Inputs, targets and where the targets are known; the last two at the network's half resolution."""
        chosen = self.rng.choice(len(self.slices), size, p=self.weights)
        images, bits = zip(*(self._view(self._painted(self.slices[i]), shape) for i in chosen), strict=True)
        planes = np.stack(bits)[:, :, None] >> np.arange(len(Channel), dtype=np.uint8)[:, None, None] & 1
        planes[:, 0] &= planes[:, 1]
        counts = planes[..., ::2, ::2] + planes[..., 1::2, ::2] + planes[..., ::2, 1::2] + planes[..., 1::2, 1::2]
        target, known = counts.astype(np.float32).swapaxes(0, 1)
        return np.stack(images)[:, None], target / np.maximum(known, 1), known / 4

    def _painted(self, each: Slice) -> Slice:
        rng = self.rng
        if rng.random() < 0.3:
            each = synthetic.thicker(each, rng)
        if rng.random() < 0.15:
            each = synthetic.with_shallow_breath(each, rng)
        if (each.known & LUNG).mean() > 0.8:
            if each.source in ("finding-lungs", "emphysema") and rng.random() < 0.3:
                each = synthetic.with_lesions_of(self.donors[rng.integers(len(self.donors))], each, rng)
            if rng.random() < 0.09:
                each = synthetic.with_dense_lobe(each, rng)
            if rng.random() < 0.09:
                each = synthetic.with_effusion(each, rng)
        return synthetic.with_streaks(each, rng) if rng.random() < 0.12 else each

    def _view(self, each: Slice, shape: tuple[int, int]) -> tuple[NDArray, NDArray]:
        rng = self.rng
        # The wide views are those of the first pass, which looks for the lungs in the whole slice.
        zoom = rng.uniform(0.45, 0.85) if rng.random() < 0.1 else np.exp(rng.uniform(-0.2, 0.22))
        extent = np.array([span.stop - span.start for span in each.box])
        step = extent / FRAME / zoom * np.exp(rng.uniform(-0.1, 0.1, 2))
        centre = np.array([span.start for span in each.box]) + extent / 2
        slack = np.maximum(extent - step * shape, 0) / 2 + 0.07 * extent
        finding = np.argwhere(each.has(LESION | EFFUSION)[::4, ::4]) * 4
        aim = rng.choice(finding) + rng.normal(0, 30, 2) if len(finding) and rng.random() < 0.5 else None
        centre += rng.uniform(-slack, slack) if aim is None else (aim - centre).clip(-slack, slack)

        angle = rng.normal(0, 0.5 if rng.random() < 0.08 else 0.15)
        mirrored, prone = rng.random(2) < (0.5, 0.02)
        turn = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
        linear = turn * step * (-1 if prone else 1, -1 if mirrored else 1)
        rows, columns = np.indices(shape, np.float32, sparse=True)
        rows = rows - shape[0] / 2 + 3 * synthetic.smooth_noise(rng, shape, 50)
        columns = columns - shape[1] / 2 + 3 * synthetic.smooth_noise(rng, shape, 50)
        y, x = (float(at) + float(a) * rows + float(b) * columns for at, (a, b) in zip(centre, linear, strict=True))

        hu = each.hu if step.max() < 1.5 else cv2.GaussianBlur(each.hu, (0, 0), 0.35 * step.max())
        image = self._rescanned(cv2.remap(hu.astype(np.float32), x, y, cv2.INTER_LINEAR, borderValue=WINDOW_HU[0]))
        target, known = (cv2.remap(bits, x, y, cv2.INTER_NEAREST) for bits in (each.target, each.known))
        return network_input(image), np.stack([target ^ LEFT * mirrored, known])

    def _rescanned(self, hu: NDArray[np.float32]) -> NDArray[np.float32]:
        """The same anatomy through another kernel, dose, resolution and window."""
        rng, shape = self.rng, hu.shape
        kernel = rng.random()
        if kernel < 0.18:
            hu = cv2.GaussianBlur(hu, (0, 0), rng.uniform(0.4, 1.1))
        elif kernel < 0.4:
            hu = hu + rng.uniform(0.3, 1.6) * (hu - cv2.GaussianBlur(hu, (0, 0), rng.uniform(0.8, 1.6)))
        elif kernel < 0.46:
            coarse = rng.uniform(0.22, 0.6)
            hu = cv2.resize(hu, None, fx=coarse, fy=coarse, interpolation=cv2.INTER_AREA)
            hu = cv2.resize(hu, shape[::-1], interpolation=cv2.INTER_CUBIC)
        if rng.random() < 0.35:
            hu = hu + rng.uniform(5, 65) * synthetic.smooth_noise(rng, shape, rng.uniform(1, 2))

        density = (hu + 1000) / 1040  # 0 air, 1 soft tissue
        if rng.random() < 0.6:
            density = np.copysign(np.abs(density) ** np.float32(np.exp(rng.normal(0, 0.13))), density)
        if rng.random() < 0.1:
            density = np.minimum(density / rng.uniform(0.75, 1), 1)  # a narrow window saturates the tissue
        if rng.random() < 0.1:
            density = np.maximum(density - rng.uniform(0, 0.08), 0)
        air, tissue = rng.normal((-1000, 40), (28, 45))
        return (air + density * (tissue - air)).astype(np.float32)
