"""Reads one patient's PNG, JPEG or TIFF slices, which have no HU, spacing or certain order."""

import warnings
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import pairwise
from pathlib import PurePath

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps, ImageSequence

from pulmo.errors import InputError, refusing_damage
from pulmo.scan.files import File
from pulmo.scan.greys import approximate_hu
from pulmo.scan.hounsfield import LOWEST_HU
from pulmo.scan.limits import require_within_limits
from pulmo.scan.types import Picture, Scan, Source
from pulmo.threads import threaded

_MIN_SIDE_PX = 64
_MAX_COLOURED_SHARE = 0.25  # of the pixels; arrows and captions stay far below it
_MIN_NEIGHBOUR_CORRELATION = 0.85
_MIN_RUN_SLICES = 16  # fewer similar pictures are a selection, not a volume

_APPROXIMATE_NOTE = (
    "Pictures have no HU or spacing, so the figures are approximate and cover only the slices shown. "
    "Sides assume the usual view, with the patient's right on the left."
)


def read_pictures(files: list[File], name: str) -> Scan:
    folders = sorted({str(file.parent) for file in files})
    if len(folders) > 1:
        cause = f"its pictures lie in {len(folders)} folders, which may be different patients"
        raise InputError(name, cause, f"Give one patient's folder, such as {folders[0]}")
    counts, heights, widths = zip(*map(_size, files), strict=True)
    require_within_limits((sum(counts), max(heights), max(widths)), name)

    stems = Counter(PurePath(file.name).stem.lower() for file in files)
    greys: dict[str, NDArray] = {}
    notes = [_APPROXIMATE_NOTE]
    for file, pages in zip(files, threaded(_grey_pages, files), strict=True):
        stem = PurePath(file.name).stem
        stem = stem if stems[stem.lower()] == 1 else file.name
        greys |= {stem if len(pages) == 1 else f"{stem}-{number:04}": page for number, page in enumerate(pages, 1)}
        if not pages:
            notes.append(f"{file.name} was left out: it is a colour picture or too small for a CT slice.")
    if not greys:
        cause = f"it is a colour picture or under {_MIN_SIDE_PX} pixels, not a CT slice"
        raise InputError(files[0], cause, "Give grey axial chest CT slices in a lung window")

    slices = list(greys.values())
    layout = zip(greys.items(), _continuations(slices), strict=True)
    pictures = tuple(Picture(stem, len(grey), len(grey.T), continues) for (stem, grey), continues in layout)
    hu = np.full((len(slices), *np.max([grey.shape for grey in slices], axis=0)), LOWEST_HU, np.int16)
    scan = Scan(hu, None, Source(kind="pictures"), name, tuple(notes), pictures=pictures)
    for stack in scan.stacks:
        hu[stack] = approximate_hu(np.stack(slices[stack[0]]))
    return scan


@contextmanager
def open_picture(file: File) -> Iterator[Image.Image]:
    with (
        refusing_damage(file, "a PNG, JPEG or TIFF picture"),
        file.open("rb") as stream,
        Image.open(stream, formats=("PNG", "JPEG", "TIFF")) as image,
    ):
        yield image


def _pages(image: Image.Image) -> Iterator[Image.Image]:
    """Only in a TIFF are further frames slices; in a JPEG they are previews."""
    return ImageSequence.Iterator(image) if image.format == "TIFF" else iter([image])


def _size(file: File) -> tuple[int, int, int]:
    with warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning), open_picture(file) as image:
        widths, heights = zip(*(page.size for page in _pages(image)), strict=True)
    return len(widths), max(heights), max(widths)


def _grey_pages(file: File) -> list[NDArray]:
    with open_picture(file) as image:
        greys = [_grey(ImageOps.exif_transpose(page)) for page in _pages(image)]
    return [grey for grey in greys if grey is not None and min(grey.shape) >= _MIN_SIDE_PX]


def _grey(page: Image.Image) -> NDArray | None:
    if page.mode.startswith(("I", "F")):
        return np.nan_to_num(np.asarray(page, np.float32))
    if page.mode != "L":
        thumbnail = np.asarray(page.convert("RGB").resize((64, 64)))
        if np.mean(np.ptp(thumbnail, axis=2) > 30) > _MAX_COLOURED_SHARE:
            return None
    return np.asarray(page.convert("L"))


def _continuations(slices: list[NDArray]) -> list[bool]:
    """For each picture, whether it is the next slice after the one before: it looks alike, in a long run of such."""

    def thumbnail(grey: NDArray) -> NDArray:
        small = cv2.resize(grey, (32, 32), interpolation=cv2.INTER_AREA).astype(np.float32).ravel()
        return (small - small.mean()) / (small.std() or 1)

    alike = [False] + [
        one.shape == other.shape and np.mean(a * b) > _MIN_NEIGHBOUR_CORRELATION
        for (one, a), (other, b) in pairwise(zip(slices, map(thumbnail, slices), strict=True))
    ]
    run = np.cumsum(np.logical_not(alike))
    return (np.array(alike) & (np.bincount(run)[run] >= _MIN_RUN_SLICES)).tolist()
