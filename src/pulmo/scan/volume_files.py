"""Reads NIfTI and NRRD volumes."""

from contextlib import nullcontext
from pathlib import Path
from typing import IO, Any

import numpy as np
from isal import igzip
from numpy.typing import NDArray

from pulmo.errors import InputError, refusing_damage
from pulmo.scan.files import File
from pulmo.scan.hounsfield import as_hu
from pulmo.scan.limits import require_within_limits
from pulmo.scan.types import Scan, Source

_MM_PER_UNIT = {"meter": 1000, "m": 1000, "cm": 10, "micron": 0.001, "um": 0.001}
_NRRD_SPACES = {  # the signs that turn each into RAS
    **dict.fromkeys(("right-anterior-superior", "ras"), (1, 1, 1)),
    **dict.fromkeys(("left-anterior-superior", "las"), (-1, 1, 1)),
    **dict.fromkeys(("left-posterior-superior", "lps"), (-1, -1, 1)),
}
_PLACEHOLDER_GEOMETRY_NOTE = (
    "The file gives 1 mm voxels at the origin, which is what a program writes when it has lost the geometry. "
    "If it did, millilitres and sides are wrong."
)


def read_volume(file: File) -> Scan:
    is_nifti = ".nii" in file.name.lower()[-7:]
    with refusing_damage(file, "NIfTI" if is_nifti else "NRRD"), file.open("rb") as stream:
        hu, affine = _read_nifti(stream, file) if is_nifti else _read_nrrd(stream, file)
    warnings = (_PLACEHOLDER_GEOMETRY_NOTE,) if np.array_equal(np.abs(affine), np.eye(4)) else ()
    return Scan(hu, affine, Source(kind="nifti" if is_nifti else "nrrd"), str(file), warnings)


def _read_nifti(stream: IO[bytes], file: File) -> tuple[NDArray, NDArray]:
    import nibabel

    unpacked: Any
    with igzip.open(stream) if file.name.lower().endswith(".gz") else nullcontext(stream) as unpacked:
        is_version_2 = nibabel.Nifti2Header.may_contain_header(unpacked.read(540))
        unpacked.seek(0)
        image: Any = (nibabel.Nifti2Image if is_version_2 else nibabel.Nifti1Image).from_stream(unpacked)
        shape = _volume_shape(image.shape, image.get_data_dtype().kind in "iuf", file)
        if not (image.header["sform_code"] or image.header["qform_code"]):
            raise _no_orientation(file)
        hu = as_hu(image.dataobj.get_unscaled().reshape(shape), image.dataobj.slope, image.dataobj.inter)
        unpacked.read(1)  # at its end, gzip verifies the checksum
    scale = _MM_PER_UNIT.get(image.header.get_xyzt_units()[0], 1)
    return hu, np.diag([scale, scale, scale, 1]) @ image.affine


def _read_nrrd(stream: IO[bytes], file: File) -> tuple[NDArray, NDArray]:
    import nrrd

    header = nrrd.read_header(stream)
    shape = _volume_shape(tuple(header["sizes"].tolist()), True, file)
    signs = _NRRD_SPACES.get(header.get("space", "").lower())
    if signs is None or "space directions" not in header:
        raise _no_orientation(file)
    affine = np.eye(4)
    affine[:3] = np.column_stack([*header["space directions"][:3], header.get("space origin", np.zeros(3))])
    affine[:3] *= np.array(signs)[:, None] * _MM_PER_UNIT.get(header.get("space units", ["mm"])[0], 1)
    if not isinstance(file, Path) and (header["encoding"] == "raw" or {"data file", "datafile"} & header.keys()):
        raise InputError(file, "a raw or detached NRRD can't be read inside an archive", "Unpack it first")
    return as_hu(nrrd.read_data(header, stream, str(file)).reshape(shape)), affine


def _volume_shape(shape: tuple[int, ...], is_scalar: bool, file: File) -> tuple[int, ...]:
    if len(shape) < 3 or max(shape[3:], default=1) > 1 or not is_scalar:
        cause = f"it is not one three-dimensional volume of numbers (its shape is {shape})"
        raise InputError(file, cause, "Export one CT volume")
    require_within_limits(shape[:3], file)
    return shape[:3]


def _no_orientation(file: File) -> InputError:
    cause = "its header gives no orientation, so left and right are unknown"
    return InputError(file, cause, "Convert the DICOM series again with a tool that keeps it, or give the DICOM")
