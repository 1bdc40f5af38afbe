"""Masks as files on the input's own grid, with the names and colours of their values."""

import io
import json

import numpy as np
from isal import igzip

from pulmo.scan.segmentation import LabelMap


def mask_files(name: str, mask: LabelMap) -> dict[str, bytes]:
    if mask.scan.pictures:
        return {f"{name}/{stem}.png": content for stem, content in _palette_images(mask).items()}
    return {f"{name}.nii.gz": _nifti(mask), f"{name}.ctbl": _slicer_colour_table(mask)}


def _nifti(mask: LabelMap) -> bytes:
    from nibabel.nifti1 import Nifti1Extension, Nifti1Image

    image = Nifti1Image(mask.values, mask.affine)
    image.set_qform(mask.affine, "scanner")
    image.set_sform(mask.affine, "scanner")  # which alone can hold a tilted gantry's shear
    header = image.header
    header.set_xyzt_units("mm")
    header.set_intent("label")
    header["descrip"], header["cal_max"] = mask.legend, max(mask.labels)
    header.extensions.append(Nifti1Extension("comment", json.dumps(mask.labels.table()).encode()))
    packed = io.BytesIO()
    with igzip.IGzipFile(fileobj=packed, mode="wb", compresslevel=1, mtime=0) as stream:
        image.to_stream(stream)
    return packed.getvalue()


def _slicer_colour_table(mask: LabelMap) -> bytes:
    rows = [(0, "background", 0, 0, 0, 0), *((label.value, label.key, *label.rgb, 255) for label in mask.labels)]
    return "".join(" ".join(map(str, row)) + "\n" for row in rows).encode()


def _palette_images(mask: LabelMap) -> dict[str, bytes]:
    from PIL import Image, PngImagePlugin

    palette = np.zeros((256, 3), np.uint8)
    palette[list(mask.labels)] = [label.rgb for label in mask.labels]
    legend = PngImagePlugin.PngInfo()
    legend.add_text("Description", mask.legend)
    images = {}
    for picture, plane in zip(mask.scan.pictures, mask.axial, strict=True):
        image = Image.fromarray(plane[: picture.rows, : picture.columns])
        image.putpalette(palette.tobytes())
        image.save(packed := io.BytesIO(), "PNG", pnginfo=legend, compress_level=3)
        images[picture.name] = packed.getvalue()
    return images
