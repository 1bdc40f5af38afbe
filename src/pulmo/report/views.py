"""Chooses and draws the images of a report: a grey picture with the masks as outlines over it."""

import base64
from collections import defaultdict
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from pulmo.analysis import Analysis
from pulmo.labels import Lesion
from pulmo.scan.geometry import bounds

LUNG_WINDOW_HU = (-1250, 250)
_SIZE_PX = (520, 416)  # width and height of every view
_MARGIN = 1.22


class View(NamedTuple):
    caption: str
    jpeg: str  # base64
    outlines: dict[str, str]  # SVG paths, by "lung" or the lesion's key
    ring: tuple[float, float, float] | None = None  # x, y, radius
    size_px: tuple[int, int] = _SIZE_PX


class Viewer:
    """Draws views of one analysis, in radiological orientation and true proportions."""

    def __init__(self, analysis: Analysis) -> None:
        self.scan = scan = analysis.scan
        self.arrays = scan.axial, analysis.lungs.axial, analysis.lesions.axial
        self.pixel_mm = (scan.spacing.row_mm, scan.spacing.column_mm) if scan.spacing else (1.0, 1.0)
        self.signs = analysis.result.signs
        self.lung_px = analysis.segmentation.lung_px.sum(axis=1)
        self.lesion_px = np.array([cv2.countNonZero(plane) for plane in analysis.lesions.axial])
        self.footprints = {
            stack[0].start: self.arrays[1][stack].max(axis=0) | self.arrays[2][stack].max(axis=0)
            for stack in scan.stacks
        }

    def key_slices(self, count: int) -> list[int]:
        """From the head down: the most affected slices that lie apart, filled up with the largest clear ones."""
        with_lung = np.flatnonzero(self.lung_px)
        merit = self.lesion_px + self.lung_px / 1000
        apart = len(with_lung) // (2 * count) if len(self.scan.stacks) == 1 else 0
        chosen: list[int] = []
        for index in with_lung[np.argsort(-merit[with_lung], kind="stable")].tolist():
            if len(chosen) < count and all(abs(index - other) > apart for other in chosen):
                chosen.append(index)
        return sorted(chosen, reverse=not self.scan.pictures)

    def sign_views(self) -> list[tuple[list[str], View]]:
        """The present signs' names with their key images. Signs that share a place share a picture."""
        names = defaultdict(list)
        for sign in self.signs.values():
            if sign.status == "present" and sign.key_image:
                names[sign.key_image].append(sign.name.lower())
        return [(each, self.axial(at.slice, (at.row, at.column, at.radius_px))) for at, each in names.items()]

    def axial(self, index: int, ring: tuple[float, float, float] | None = None) -> View:
        """`ring` marks a place: row, column and radius in the slice's pixels."""
        footprint = self.footprints[max(start for start in self.footprints if start <= index)]
        rows, columns = footprint.shape
        planes = [array[index, :rows, :columns] for array in self.arrays]
        axes_mm = np.arange(rows) * self.pixel_mm[0], np.arange(columns) * self.pixel_mm[1]
        return _view(self.scan.slice_name(index), planes, axes_mm, footprint, ring)

    def coronal(self, row: int | None = None) -> View | None:
        """By default through the most lesion, where there is enough lung around it. Pictures have no such view."""
        spacing = self.scan.spacing
        if spacing is None or len(self.lung_px) < 8:
            return None
        if row is None:
            lung, lesion = (np.count_nonzero(mask[::2, :, ::4], axis=(0, 2)) for mask in self.arrays[1:])
            row = int(np.argmax((lesion + lung / 100) * (lung > 0.7 * lung.max())))
        planes = [np.ascontiguousarray(array[::-1, row]) for array in self.arrays]
        heights_mm = spacing.positions_mm[-1] - spacing.positions_mm[::-1]
        footprint = np.outer(self.lung_px[::-1] > 0, self.footprints[0].any(axis=0))
        return _view("coronal", planes, (heights_mm, np.arange(planes[0].shape[1]) * spacing.column_mm), footprint)


def _view(
    caption: str,
    planes: list[NDArray],
    axes_mm: tuple[NDArray, NDArray],
    footprint: NDArray,
    ring: tuple[float, float, float] | None = None,
) -> View:
    """Frames `footprint`. `axes_mm` are the positions of the planes' rows and columns."""
    ends_mm = np.array([axis[span][[0, -1]] for axis, span in zip(axes_mm, bounds(footprint), strict=True)])
    shape = np.array(_SIZE_PX[::-1])
    step_mm = max(_MARGIN * (np.ptp(ends_mm, axis=1) / shape).max(), 1e-3)
    corner_mm = ends_mm.mean(axis=1) - step_mm * shape / 2
    rows, columns = (
        np.interp(start + step_mm * np.arange(length), axis, np.arange(len(axis)), -2, -2).astype(np.float32)
        for start, length, axis in zip(corner_mm, shape, axes_mm, strict=True)
    )
    x, y = np.meshgrid(columns, rows)

    def outline(mask: NDArray[np.bool_]) -> str:
        shown = cv2.remap(mask * np.uint8(255), x, y, cv2.INTER_LINEAR) >> 7
        contours, _ = cv2.findContours(shown, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
        corners = (cv2.approxPolyDP(each, 0.7, True).ravel().tolist() for each in contours)
        return "".join(f"M{' '.join(map(str, each))}Z" for each in corners)

    hu, lungs, lesions = planes
    low, high = LUNG_WINDOW_HU
    grey = cv2.remap(cv2.convertScaleAbs(hu.clip(low, high) - low, alpha=255 / (high - low)), x, y, cv2.INTER_CUBIC)
    jpeg = cv2.imencode(".jpg", grey, [cv2.IMWRITE_JPEG_QUALITY, 88])[1]
    masks = {"lung": lungs > 0} | {kind.key: lesions == kind.value for kind in Lesion}
    if ring:
        row_px, column_px = (np.array(ring[:2]) * (axes_mm[0][1], axes_mm[1][1]) - corner_mm) / step_mm
        ring = round(column_px), round(row_px), round(ring[2] * axes_mm[1][1] / step_mm + 10)
    outlines = {name: outline(mask) for name, mask in masks.items() if mask.any()}
    return View(caption, base64.b64encode(jpeg.data).decode(), outlines, ring)
