"""Finds labelled scans: in CLASS/PATIENT folders, or through a manifest table."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

from pulmo.datasets.dataset import Remark
from pulmo.errors import InputError
from pulmo.scan.files import is_hidden
from pulmo.scan.reading import PICTURE_SUFFIXES, VOLUME_SUFFIXES, is_dicom
from pulmo.tables import cells
from pulmo.tables.cells import key
from pulmo.tables.grid import Grid, read_grid

MAX_CASES = 20_000

# Where a manifest has several columns for one purpose, the earliest name here wins.
_COLUMNS = {
    "path": ("path", "filepath", "imagepath", "file", "filename", "folder", "directory", "image", "scan", "study"),
    "class": ("class", "label", "diagnosis", "category", "condition", "finding", "target", "outcome"),
    "patient": ("patientid", "patient", "subjectid", "subject", "group", "caseid", "case", "id"),
}
_SLICE_NUMBER = re.compile(r"(.*\d.*?)[ _.(-]+(?:slice|img|image|s|z)?[ _-]?\d+\)?")


@dataclass(frozen=True)
class Case:
    name: str
    path: Path
    label: str
    patient: str


@dataclass(frozen=True)
class Listing:
    cases: list[Case]
    left_out: list[Remark] = field(default_factory=list)
    cautions: list[str] = field(default_factory=list)


def find_cases(
    source: Path, *, label_column: str | None = None, each_file: bool = False, avoid: Collection[Path] = ()
) -> Listing:
    """With `each_file`, every picture or volume in a patient's folder is a case. Folders in `avoid` are no classes."""
    if not source.exists():
        raise InputError(source, "there is no such file or folder", "Check the path")
    listing = _from_folders(source, avoid) if source.is_dir() else _from_manifest(source, label_column)
    cases = [part for case in listing.cases for part in _files_of(case)] if each_file else listing.cases
    if len(cases) > MAX_CASES:
        raise InputError(source, f"it has {len(cases):,} cases", f"Give at most {MAX_CASES:,}")
    # "COVID" and "covid" are one class, under its commonest spelling.
    spellings = {cells.word(label): label for label, _ in reversed(Counter(case.label for case in cases).most_common())}
    return replace(listing, cases=[replace(case, label=spellings[cells.word(case.label)]) for case in cases])


def is_manifest(table: Path) -> bool:
    """Whether a table has a column of paths that lead somewhere."""
    grid = read_grid(table, _is_known)
    column = _column(grid, _COLUMNS["path"])
    return column is not None and any(_located(cell, table).exists() for cell in grid.texts(column)[:20] if cell)


def _from_folders(root: Path, avoid: Collection[Path]) -> Listing:
    avoided, listing = {path.resolve() for path in avoid}, Listing([])
    for folder in _entries(root):
        if not folder.is_dir() or folder.resolve() in avoided or (folder / "evaluation.json").exists():
            continue
        entries = [entry for entry in _entries(folder) if entry.is_dir() or _may_be_scan(entry)]
        if not entries:
            listing.left_out.append(Remark(name=_text(folder.name), text="The folder holds no scan."))
        patients = _patients_of(entries)
        listing.cases.extend(
            Case(_text(f"{folder.name}/{entry.name}"), entry, _text(folder.name), patients[entry]) for entry in entries
        )
    if loose := [case for case in listing.cases if case.name.lower().endswith(PICTURE_SUFFIXES)]:
        listing.cautions.append(
            f"The {len(loose)} pictures without a patient folder were taken, by their names, to be of "
            f"{len({(case.label, case.patient) for case in loose})} patients. If they are of fewer, scores are too "
            "high: give each patient a folder."
        )
    if not listing.cases:
        raise InputError(root, "it has no class folders with scans in them", "Lay it out as CLASS/PATIENT/...")
    return listing


def _patients_of(entries: list[Path]) -> dict[Path, str]:
    """A folder or file is a patient; but pictures named like p01_1.png, p01_2.png, p02_1.png share theirs."""
    names = {entry: entry.name if entry.is_dir() else Path(entry.name.removesuffix(".gz")).stem for entry in entries}
    pictures = [entry for entry in entries if entry.name.lower().endswith(PICTURE_SUFFIXES)]
    prefixes = {entry: found[1] for entry in pictures if (found := _SLICE_NUMBER.fullmatch(names[entry].lower()))}
    names |= prefixes if len(set(prefixes.values())) >= 3 else {}
    return {entry: cells.word(_text(name)) for entry, name in names.items()}


def _from_manifest(table: Path, label_column: str | None) -> Listing:
    grid = read_grid(table, _is_known)
    wanted = _COLUMNS | ({"class": (label_column,)} if label_column else {})
    paths, labels, patients = (_column(grid, names) for names in wanted.values())
    if labels is None or (paths is None and patients is None):
        remedy = "Give a manifest the columns path, class and patient; for a table of patients' values, add --outcome"
        raise InputError(table, f"it has no column named {'class' if labels is None else 'path'}", remedy)
    listing = Listing([], cautions=list(grid.notes))
    if unnamed := len(grid) if patients is None else grid.texts(patients).count(""):
        listing.cautions.append(f"The manifest names no patient in {unnamed} rows, so each was taken to be a new one.")
    columns = ([""] * len(grid) if index is None else grid.texts(index) for index in (paths, labels, patients))
    for number, path, label, patient in zip(grid.row_numbers, *columns, strict=True):
        path = f"{label}/{patient}" if paths is None and patient else path
        if not path or not label:
            listing.left_out.append(Remark(name=f"row {number}", text=f"It has no {'path' if label else 'class'}."))
        else:
            listing.cases.append(Case(path, _located(path, table), _text(label), cells.word(patient) or path))
    if not any(case.path.exists() for case in listing.cases):
        example = f", such as {listing.cases[0].path}" if listing.cases else ""
        remedy = "Give paths from the manifest's own folder; for a table of patients' values, add --outcome"
        raise InputError(table, f"none of its paths exists{example}", remedy)
    return listing


def _is_known(header: str) -> bool:
    return any(key(header) in names for names in _COLUMNS.values())


def _column(grid: Grid, names: tuple[str, ...]) -> int | None:
    return next((index for name in names for index in grid.find(name)), None)


def _located(path: str, table: Path) -> Path:
    return table.parent / path.replace("\\", "/").replace("\0", "")


def _files_of(case: Case) -> Iterator[Case]:
    suffixes = PICTURE_SUFFIXES + VOLUME_SUFFIXES
    files = [file for file in sorted(case.path.rglob("[!.]*")) if file.name.lower().endswith(suffixes)]
    for file in files:
        yield replace(case, name=_text(f"{case.name}/{file.relative_to(case.path).as_posix()}"), path=file)
    if not files:
        yield case


def _entries(folder: Path) -> list[Path]:
    return sorted(entry for entry in folder.iterdir() if not is_hidden(entry.name))


def _may_be_scan(file: Path) -> bool:
    try:
        return file.name.lower().endswith((*PICTURE_SUFFIXES, *VOLUME_SUFFIXES, ".zip", ".dcm")) or (
            file.is_file() and is_dicom(file)
        )
    except InputError:
        return True  # so that it is listed as unreadable


def _text(name: str) -> str:
    """Replaces a file name's undecodable bytes, and composes its accents."""
    return unicodedata.normalize("NFC", name.encode(errors="replace").decode())
