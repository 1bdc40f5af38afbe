"""Lists the files of a folder tree or zip archive, without unpacking anything."""

import os
import re
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path

from pulmo.errors import InputError, refusing_damage
from pulmo.labels import MAPS
from pulmo.scan.limits import MAX_ARCHIVE_BYTES, MAX_FILES

File = Path | zipfile.Path

OWN_MASKS = {*MAPS, *(f"{name}.nii.gz" for name in MAPS)}  # what Pulmo writes that looks like a scan


@contextmanager
def listed(path: Path) -> Iterator[list[File]]:
    """The files that `path` stands for, in natural order. They can be opened while the context lasts."""
    if not path.exists():
        raise InputError(path, "there is no such file or folder", "Check the path")
    if path.is_dir() or path.name.upper() == "DICOMDIR":
        yield _sorted_within_limit(_walk(path if path.is_dir() else path.parent), path)
    elif not path.is_file() or not path.stat().st_size:
        raise InputError(path, "the file is empty", "Copy or export it again")
    elif path.suffix.lower() == ".zip":
        with refusing_damage(path, "a zip archive"):
            archive = zipfile.ZipFile(path)
        with archive:
            yield _sorted_within_limit(_members(archive, path), path)
    else:
        yield [path]


def _sorted_within_limit(files: Iterator[File], path: Path) -> list[File]:
    found = list(islice(files, MAX_FILES + 1))
    if len(found) > MAX_FILES:
        raise InputError(path, f"it holds more than {MAX_FILES:,} files", "Give the folder of one study")
    if not found:
        raise InputError(path, "it holds no files", "Give the folder that has the CT images")
    return sorted(found, key=natural_key)


def natural_key(file: File) -> list[str | int]:
    """Puts 2.png before 10.png."""
    return [int(part) if index % 2 else part for index, part in enumerate(re.split(r"(\d+)", str(file).lower()))]


def is_hidden(name: str) -> bool:
    return name.startswith((".", "__MACOSX")) and name not in (".", "..")


def _walk(folder: Path) -> Iterator[File]:
    visited = set()
    for parent, folders, names in os.walk(folder, followlinks=True):
        visited.add(os.path.realpath(parent))
        # An earlier result written into the study's folder is not part of the study.
        skipped = OWN_MASKS if {"result.json", "report.html"} <= set(names) else set()
        folders[:] = [
            name
            for name in folders
            if not (is_hidden(name) or name in skipped or os.path.realpath(Path(parent, name)) in visited)
        ]
        paths = (Path(parent, name) for name in names if not (is_hidden(name) or name in skipped))
        yield from filter(Path.is_file, paths)


def _members(archive: zipfile.ZipFile, path: Path) -> Iterator[File]:
    entries = [entry for entry in archive.infolist() if not entry.is_dir()]
    if sum(entry.file_size for entry in entries) > MAX_ARCHIVE_BYTES:
        raise InputError(path, f"it unpacks to more than {MAX_ARCHIVE_BYTES >> 30} GiB", "Pack one study alone")
    if any(entry.flag_bits & 1 for entry in entries):
        raise InputError(path, "the archive is encrypted", "Unpack it and give the folder")
    root = zipfile.Path(archive)
    return (root / entry.filename for entry in entries if not any(map(is_hidden, entry.filename.split("/"))))
