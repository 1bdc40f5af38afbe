"""Writes an analysis into a folder, in place of an earlier one and at the cost of nothing else."""

import hashlib
import json
import os
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from itertools import count
from pathlib import Path

from pulmo.analysis import Analysis
from pulmo.report.masks import mask_files
from pulmo.report.pages import report_page
from pulmo.result import RESULT
from pulmo.threads import threaded
from pulmo.writing import write_files

REPORT = "report.html"
DICOM_FOLDER = "dicom-results"  # since the source is often in a folder called dicom


def save(analysis: Analysis, folder: str | os.PathLike[str], *, dicom: bool = False) -> list[str]:
    """Write result.json, report.html, the masks and, if asked, DICOM objects: all of them or, if that fails, none.

    An earlier result's files are replaced. A file in the way that Pulmo didn't write, or that was edited since,
    is kept as `kept-N-NAME`; those names are returned.
    """
    folder = Path(folder)
    masks = (partial(mask_files, name, mask) for name, mask in analysis.masks.items())
    parts: list[Callable[[], dict[str, bytes]]] = [lambda: {REPORT: report_page(analysis)}, *masks]
    files = {name: content for part in threaded(lambda make: make(), parts) for name, content in part.items()}
    if dicom:
        from pulmo.report.dicom.objects import dicom_files

        files |= {f"{DICOM_FOLDER}/{name}": content for name, content in dicom_files(analysis).items()}
    result = analysis.result.model_copy(
        update={"files": {name: checksum_of(content) for name, content in files.items()}}
    )
    files[RESULT] = result.model_dump_json(indent=2).encode() + b"\n"  # last, so that it marks a whole result

    replaceable = _untouched_earlier_files(folder)
    in_the_way = [name for name in files if name not in replaceable and (folder / name).is_file()]
    kept = {spare_name(folder, name): (folder / name).read_bytes() for name in in_the_way}
    write_files(folder, {**kept, **dict.fromkeys(replaceable - files.keys()), **files})
    return list(kept)


def checksum_of(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]


def _untouched_earlier_files(folder: Path) -> set[str]:
    try:
        earlier = json.loads((folder / RESULT).read_bytes())
        checksums = dict(earlier["files"]) if earlier["versions"]["pulmo"] else {}
    except (OSError, ValueError, KeyError, TypeError):
        return set()
    untouched = {RESULT}
    for name, checksum in checksums.items():
        with suppress(OSError, ValueError):
            path = (folder / name).resolve()
            if path.is_relative_to(folder.resolve()) and checksum_of(path.read_bytes()) == checksum:
                untouched.add(name)
    return untouched


def spare_name(folder: Path, name: str) -> str:
    names = (Path(name).with_name(f"kept-{number}-{Path(name).name}") for number in count(1))
    return next(each.as_posix() for each in names if not os.path.lexists(folder / each))
