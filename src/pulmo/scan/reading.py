"""Finds out what a path holds and hands it to the right reader."""

import os
from pathlib import Path

from pulmo.errors import InputError, refusing_damage
from pulmo.scan.files import File, listed
from pulmo.scan.types import Scan

VOLUME_SUFFIXES = (".nii", ".nii.gz", ".nrrd", ".nhdr")
PICTURE_SUFFIXES = (".png", ".jpg", ".jpeg", ".tif", ".tiff")


def read_scan(path: str | os.PathLike[str], series: str | int | None = None) -> Scan:
    """Read DICOM (file, folder, zip or DICOMDIR), NIfTI, NRRD, or one patient's PNG, JPEG or TIFF slices.

    `series` is a DICOM series number or UID; by default the best chest series is chosen.
    Raises `InputError` for anything that can't be read as one patient's scan.
    """
    with listed(Path(path)) as files:
        return read_files(files, Path(path), series)


def read_files(files: list[File], path: Path, series: str | int | None = None) -> Scan:
    """The scan among these files, which are in natural order. `path` stands for them in messages."""
    # Each reader is imported when needed: their libraries take longer to load than a small scan takes to read.
    if dicom_files := [file for file in files if is_dicom(file)]:
        from pulmo.scan.dicom.reader import read_dicom

        return read_dicom(dicom_files, str(path), None if series is None else str(series))
    if series is not None:
        raise InputError(path, "it holds no DICOM series to choose from", "Leave out --series")
    if volumes := _ending_in(VOLUME_SUFFIXES, files):
        if len(volumes) > 1:
            cause = f"it holds {len(volumes)} volume files, such as {volumes[0].name} and {volumes[1].name}"
            raise InputError(path, cause, "Give the path of one of them")
        from pulmo.scan.volume_files import read_volume

        return read_volume(volumes[0])
    if pictures := _ending_in(PICTURE_SUFFIXES, files):
        from pulmo.scan.pictures import read_pictures

        return read_pictures(pictures, str(path))
    if archives := _ending_in((".zip",), files):
        raise InputError(path, f"it holds no scan but the archive {archives[0].name}", "Give that archive itself")
    cause = "it is not, and does not hold, DICOM, NIfTI, NRRD, PNG, JPEG or TIFF"
    raise InputError(path, cause, "Give a chest CT in one of these formats")


def is_dicom(file: File) -> bool:
    """By content, since DICOM files often have no extension. Old ones lack the preamble and start at group 0008."""
    with refusing_damage(file, "a readable file"), file.open("rb") as stream:
        start = stream.read(132)
    return start[128:] == b"DICM" or (start[:2] == b"\x08\x00" and start[2] <= 0x16 and start[3:4] == b"\x00")


def _ending_in(suffixes: tuple[str, ...], files: list[File]) -> list[File]:
    return [file for file in files if file.name.lower().endswith(suffixes)]
