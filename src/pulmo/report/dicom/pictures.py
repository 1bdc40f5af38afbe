"""The report's views with their outlines drawn in, for the captures and the PDF."""

import base64
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw

from pulmo.analysis import Analysis
from pulmo.labels import Lesion, Side
from pulmo.report.dicom.text import font
from pulmo.report.views import View, Viewer

LEGEND = {"lung": Side.RIGHT.rgb} | {kind.key: kind.rgb for kind in Lesion}
_KEY_SLICES = 5
_ZOOM = 1.5
_RING_RGB = (0, 229, 255)
_FILL = 0.16
_SHIFT = 4  # OpenCV takes fractions of a pixel as this many binary places


class Picture(NamedTuple):
    caption: str
    image: Image.Image
    down: str  # where the bottom lies in the patient, as DICOM spells it


def key_pictures(analysis: Analysis) -> list[Picture]:
    """The most affected slices from the head down, the coronal view, and then each sign in a ring."""
    viewer = Viewer(analysis)
    pictures = [_picture(viewer.axial(index), "P") for index in viewer.key_slices(_KEY_SLICES)]
    if coronal := viewer.coronal():
        pictures.append(_picture(coronal, "F"))
    for names, view in viewer.sign_views():
        pictures.append(_picture(view._replace(caption=", ".join([*names, view.caption])), "P"))
    return pictures


def _picture(view: View, down: str) -> Picture:
    grey = cv2.imdecode(np.frombuffer(base64.b64decode(view.jpeg), np.uint8), cv2.IMREAD_COLOR)
    pixels = cv2.resize(grey, None, fx=_ZOOM, fy=_ZOOM, interpolation=cv2.INTER_CUBIC)
    for name, path in view.outlines.items():
        polygons = [_fine(np.array(each.split(), float).reshape(-1, 2)) for each in path[1:-1].split("ZM") if each]
        if name != "lung":
            filled = cv2.fillPoly(pixels.copy(), polygons, LEGEND[name], shift=_SHIFT)
            pixels = cv2.addWeighted(filled, _FILL, pixels, 1 - _FILL, 0)
        cv2.polylines(pixels, polygons, True, LEGEND[name], 1 if name == "lung" else 2, cv2.LINE_AA, _SHIFT)
    if view.ring:
        x, y, radius = _fine(np.array(view.ring)).tolist()
        cv2.circle(pixels, (x, y), radius, _RING_RGB, 2, cv2.LINE_AA, _SHIFT)
    image = Image.fromarray(pixels)
    for side, x, anchor in (("R", 14, "la"), ("L", image.width - 14, "ra")):
        ImageDraw.Draw(image).text((x, 8), side, "white", font(36), anchor, stroke_width=2, stroke_fill="black")
    return Picture(view.caption[0].upper() + view.caption[1:], image, down)


def _fine(points_px: NDArray) -> NDArray[np.int32]:
    """From the view's pixels to fractions of the enlarged picture's."""
    return np.rint(((points_px + 0.5) * _ZOOM - 0.5) * 2**_SHIFT).astype(np.int32)
