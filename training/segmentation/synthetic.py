"""Findings and artefacts that the labelled data is short of, painted into real slices."""

from dataclasses import replace

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from training.segmentation.dataset import DENSE, EFFUSION, LEFT, LESION, LUNG, Slice, disc


def smooth_noise(rng: Generator, shape: tuple[int, ...], cell_px: float) -> NDArray[np.float32]:
    """Noise of about unit variance whose blobs are about `cell_px` wide."""
    coarse = rng.standard_normal([max(2, round(length / cell_px)) for length in shape], np.float32)
    return cv2.resize(coarse, shape[::-1], interpolation=cv2.INTER_CUBIC)


def thicker(thin: Slice, rng: Generator) -> Slice:
    """Average three slices, so that the diaphragm and vessels fade into the lung as they do in thick ones."""
    if not (thin.following and thin.following.following):
        return thin
    middle, outer = thin.following, rng.uniform(0.15, 0.33)
    hu = outer * (thin.hu + middle.following.hu) + (1 - 2 * outer) * middle.hu
    return replace(middle, hu=hu.astype(np.int16))


def with_dense_lobe(host: Slice, rng: Generator) -> Slice:
    """Consolidate a wedge or a rounded part of one lung to the density of the chest wall."""
    lung = _one_lung(host, rng)
    if lung is None:
        return host
    rows, columns = np.indices(lung.shape, np.float32, sparse=True)
    if rng.random() < 0.6:
        angle = rng.uniform(0, 2 * np.pi)
        depth = np.sin(angle) * rows + np.cos(angle) * columns
        share = rng.uniform(0.12, 0.8)
    else:
        row, column = rng.choice(np.argwhere(lung))
        depth = np.hypot((rows - row) * rng.uniform(0.7, 1.4), columns - column)
        share = rng.uniform(0.03, 0.35)
    depth = depth + rng.uniform(2, 10) * smooth_noise(rng, lung.shape, 45)
    depth += rng.uniform(0, 4) * smooth_noise(rng, lung.shape, 8)
    depth -= np.quantile(depth[lung], share)

    # Some vessels turn into air bronchograms, and some lobules stay partly aerated.
    vessels = (host.hu - cv2.blur(host.hu, (9, 9)) > 130) & (cv2.erode(lung.view(np.uint8), disc(5)) > 0)
    airways = vessels & (smooth_noise(rng, lung.shape, 25) > rng.uniform(-0.3, 1.8))
    aerated = (smooth_noise(rng, lung.shape, 5) - rng.uniform(0.8, 3)).clip(0, 1)
    tissue = rng.uniform(0, 60) - 500 * aerated - rng.uniform(400, 1000) * _soft(airways, 0.7)
    opacity = (0.5 - depth / rng.uniform(2, 14)).clip(0, 1)
    hu = _fill(host, lung, opacity, tissue, rng)
    return _with_lesion(replace(host, hu=hu), lung & (opacity > 0.25), lung & (opacity > 0.7))


def with_effusion(host: Slice, rng: Generator) -> Slice:
    """Replace a posterior crescent of one lung with fluid, often under a band of collapsed lung."""
    lung = _one_lung(host, rng)
    if lung is None or host.has(EFFUSION).any():
        return host
    rows, columns = np.indices(lung.shape, np.float32, sparse=True)
    top, bottom = np.flatnonzero(lung.any(axis=1))[[0, -1]]
    height = bottom - top
    thickness = height * np.exp(rng.uniform(np.log(0.018), np.log(0.3)))
    hull = cv2.fillConvexPoly(np.zeros(lung.shape, np.uint8), cv2.convexHull(cv2.findNonZero(lung.view(np.uint8))), 1)
    from_wall = cv2.distanceTransform(hull, cv2.DIST_L2, 3)
    from_floor = bottom - rows + rng.uniform(-0.25, 0.25) * (columns - np.nonzero(lung[bottom])[0].mean())
    meniscus = thickness * rng.uniform(1.5, 3.5) + 0.08 * height
    depth = from_wall - thickness * (1 + (thickness - from_floor) / meniscus)
    depth += 0.08 * thickness * smooth_noise(rng, lung.shape, 35)
    fluid = lung & (depth < 0)

    if rng.random() < 0.6:
        band = thickness * rng.uniform(0.2, 1) * (0.6 + 0.6 * smooth_noise(rng, lung.shape, 30))
        band = (band + 2 * smooth_noise(rng, lung.shape, 6)) * (1.3 - from_floor / (thickness + meniscus)).clip(0, 1)
        opacity = (0.5 - (depth - band.clip(0)) / 4).clip(0, 1)
        tissue = rng.uniform(30, 90) - 400 * (smooth_noise(rng, lung.shape, 4) - rng.uniform(0, 1.2)).clip(0, 1)
        collapsed = lung & (opacity > 0.5)
        host = _with_lesion(replace(host, hu=_fill(host, lung, opacity, tissue, rng)), collapsed, collapsed)
    hu = _fill(host, lung, (0.5 - depth / rng.uniform(1.5, 3)).clip(0, 1), rng.uniform(-10, 45), rng)
    target = np.where(fluid, EFFUSION | host.target & LEFT, host.target)
    known = np.where(fluid, LUNG | LESION | EFFUSION | host.known & LEFT, host.known)
    return replace(host, hu=hu, target=target, known=known)


def with_lesions_of(donor: Slice, host: Slice, rng: Generator) -> Slice:
    """Transplant another patient's real lesions, placed by matching the two lung boxes."""
    lung = host.has(LUNG)
    if not lung.any():
        return host
    left, top, width, height = cv2.boundingRect(lung.view(np.uint8))
    x, y, w, h = cv2.boundingRect(donor.has(LUNG).view(np.uint8))
    if w < 0.6 * width or h < 0.6 * height:
        return host

    def moved(image: NDArray, method: int) -> NDArray:
        result = np.zeros(lung.shape, image.dtype)
        part = cv2.resize(image[y : y + h, x : x + w], (width, height), interpolation=method)
        result[top : top + height, left : left + width] = part
        return result

    target, known = (moved(bits, cv2.INTER_NEAREST_EXACT) for bits in (donor.target, donor.known))
    lesion = (target & LESION > 0) & lung
    weight = _soft(cv2.dilate(lesion.view(np.uint8), disc(2)), 1.5) * _soft(target & LUNG > 0, 0.7)
    excess = (moved(donor.hu, cv2.INTER_LINEAR) - host.hu).clip(-60) * rng.uniform(0.75, 1)
    hu = (host.hu + weight * excess * _soft(lung, 0.7)).astype(np.int16)
    return replace(
        host,
        hu=hu,
        target=np.where(lesion, host.target & ~DENSE | target & (LESION | DENSE), host.target),
        known=np.where(lesion, host.known & ~DENSE | known & (LESION | DENSE), host.known),
    )


def with_streaks(host: Slice, rng: Generator) -> Slice:
    """Rays from a point in the tissue, as around metal or contrast in a vein. They are no lesion."""
    rows, columns = np.indices(host.hu.shape, np.float32, sparse=True)
    row, column = (rng.uniform(span.start, span.stop) for span in host.box)
    if host.hu[int(row), int(column)] < -200:
        return host
    angle = cv2.phase(*np.broadcast_arrays(columns - np.float32(column), rows - np.float32(row))) / (2 * np.pi)
    rays = smooth_noise(rng, (2, 720), rng.uniform(3, 16))[0]
    fading = rng.uniform(100, 400) / (1 + np.hypot(rows - row, columns - column) / rng.uniform(8, 30))
    return replace(host, hu=(host.hu + rays[(angle * 719).astype(int)] * fading).astype(np.int16))


def with_shallow_breath(host: Slice, rng: Generator) -> Slice:
    """Denser lung, most of all at the back. It is no lesion."""
    rows = host.box[0]
    backward = ((np.arange(len(host.hu)) - rows.start) / (rows.stop - rows.start)).clip(0, 1)[:, None]
    collapse = rng.uniform(0, 0.08) + rng.uniform(0, 0.12) * backward**2
    return replace(host, hu=(host.hu - host.hu.clip(None, 0) * collapse * host.has(LUNG)).astype(np.int16))


def _one_lung(host: Slice, rng: Generator) -> NDArray[np.bool_] | None:
    lung = host.has(LUNG) & (host.known & LEFT > 0) & (host.has(LEFT) == (rng.random() < 0.5))
    box_area = np.prod([span.stop - span.start for span in host.box])
    return lung if lung.sum() > 0.04 * box_area else None


def _soft(mask: NDArray, sigma_px: float) -> NDArray[np.float32]:
    return cv2.GaussianBlur(mask.astype(np.float32), (0, 0), sigma_px)


def _fill(host: Slice, lung: NDArray[np.bool_], opacity: NDArray, tissue: NDArray | float, rng: Generator) -> NDArray:
    """Blend the lung toward `tissue`, with the slice's own noise and no dark rim left to give the outline away."""
    grain = np.abs(host.hu - cv2.blur(host.hu, (5, 5)))[host.box][host.hu[host.box] > -100]
    tissue = tissue + 1.5 * np.median(grain) * smooth_noise(rng, lung.shape, rng.uniform(1, 1.8))
    tissue = np.minimum(tissue, np.percentile(host.hu[host.box][::4, ::4], 99))
    rim = _soft(cv2.dilate(lung.view(np.uint8), disc(3)), 0.8)
    filled = np.where(lung, tissue, np.maximum(tissue, host.hu))
    return (host.hu + opacity * rim * (filled - host.hu)).astype(np.int16)


def _with_lesion(host: Slice, lesion: NDArray[np.bool_], dense: NDArray[np.bool_]) -> Slice:
    target = host.target | lesion * LESION | dense * DENSE
    return replace(host, target=target, known=host.known | lesion * (LESION | EFFUSION) | dense * DENSE)
