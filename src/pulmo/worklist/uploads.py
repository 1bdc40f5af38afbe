"""Sorts the files of one upload into studies. No name from an upload or an archive ever becomes a path as it is."""

import shutil
import zipfile
from collections import defaultdict
from collections.abc import Iterator
from itertools import count
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from pulmo.errors import InputError, refusing_damage
from pulmo.record import Record
from pulmo.scan.files import OWN_MASKS, listed, natural_key
from pulmo.scan.limits import MAX_FILES
from pulmo.scan.reading import PICTURE_SUFFIXES, is_dicom
from pulmo.worklist.intake import Identity, Receipt, admit, checksum, identify, printable
from pulmo.worklist.store import Store, digest, is_full

_VOLUME_SUFFIXES = (".nii", ".nii.gz", ".nrrd")


class Part(NamedTuple):
    name: PurePosixPath  # as the client gave it
    path: Path  # in the scratch folder


class Skipped(Record):
    name: str
    reason: str


class TooLargeError(ValueError):
    def __init__(self, limit_bytes: int) -> None:
        limits = f"{limit_bytes / 2**20:,g} MB, packed or unpacked, and {MAX_FILES:,} files"
        super().__init__(f"The upload passes the limits of {limits}. Nothing was stored; send fewer studies at once.")


def take_upload(
    store: Store, parts: list[Part], actor: str, limit_bytes: int, patient_id: str | None = None
) -> tuple[list[Receipt], list[Skipped]]:
    """Each DICOM study, volume file and folder of pictures becomes a study. `patient_id` is for the last two."""
    parts = list(_unpacked(store, parts, limit_bytes))
    results = {part.name.parent for part in parts if part.name.name == "result.json"}
    dicom_studies: dict[object, tuple[Identity, dict[str, Path]]] = {}
    non_dicom: dict[PurePosixPath, list[Part]] = defaultdict(list)
    skipped = []
    for name, path in parts:
        is_mask = any(each.name in OWN_MASKS and each.parent in results for each in (name, name.parent))
        if is_mask or name.name.startswith(".") or name.name.upper() == "DICOMDIR":
            continue
        try:
            if is_dicom(path):
                with path.open("rb") as stream:
                    identity, own_name = identify(stream, str(name))
                dicom_studies.setdefault(identity.key or (name.parent, identity), (identity, {}))[1][own_name] = path
            elif name.name.lower().endswith(PICTURE_SUFFIXES):
                non_dicom[name.parent].append(Part(name, path))
            else:
                _require_volume(name, path)
                non_dicom[name].append(Part(name, path))
        except InputError as refusal:
            skipped.append(Skipped(name=printable(name), reason=refusal.cause))
    if dicom_studies:  # a disc from an archive also holds its viewer's icons and previews
        for folder in [name for name, own in non_dicom.items() if own[0].name != name]:
            icons = (printable(part.name) for part in non_dicom.pop(folder))
            skipped += [Skipped(name=icon, reason="it is a picture beside DICOM") for icon in icons]
    if patient_id and (dicom_studies or len(non_dicom) > 1):
        remedy = "Leave it out: DICOM has its own, and other scans go one at a time"
        raise InputError("The patient id", "it can only name one volume file or folder of pictures", remedy)
    found = [(own._replace(key=own.key or digest(*sorted(staged))), staged) for own, staged in dicom_studies.values()]
    found += [_non_dicom_study(name, own, printable(patient_id)) for name, own in non_dicom.items()]
    if not found:
        only = skipped[0] if len(skipped) == 1 else Skipped(name="The upload", reason="it holds no scan")
        remedy = "Send a chest CT as DICOM, NIfTI, NRRD or pictures, loose or in a zip"
        raise InputError(only.name, only.reason, remedy)
    return [admit(store, identity, staged, actor) for identity, staged in found], skipped


def _unpacked(store: Store, parts: list[Part], limit_bytes: int) -> Iterator[Part]:
    size_bytes, numbers = 0, count(1)
    for name, path in parts:
        with path.open("rb") as stream:
            is_zip = stream.read(4) == b"PK\x03\x04" or name.suffix.lower() == ".zip"
        if not is_zip:
            yield Part(name, path)
            continue
        try:
            with listed(path.rename(path.with_suffix(".zip"))) as members:
                for member, number in zip(members, numbers, strict=False):
                    assert isinstance(member, zipfile.Path)
                    with refusing_damage(name, "a zip archive"):
                        own_bytes = member.root.getinfo(member.at).file_size  # zipfile never reads beyond this
                    if (size_bytes := size_bytes + own_bytes) > limit_bytes or number > MAX_FILES:
                        raise TooLargeError(limit_bytes)
                    store.require_room(own_bytes)
                    target = path.with_name(f"member-{number}")
                    with refusing_damage(name, "a zip archive"), member.open("rb") as source, target.open("wb") as sink:
                        shutil.copyfileobj(source, sink)
                    yield Part(name / member.at.replace("\\", "/").lstrip("/"), target)
        except InputError as refusal:
            if refusal.__cause__ and is_full(refusal.__cause__):
                raise refusal.__cause__ from None
            raise InputError(printable(name), refusal.cause, refusal.remedy) from None


def _require_volume(name: PurePosixPath, path: Path) -> None:
    if not name.name.lower().endswith((*_VOLUME_SUFFIXES, ".nhdr")):
        raise InputError(name, "it is not DICOM, NIfTI, NRRD, PNG, JPEG or TIFF", "")
    if name.suffix.lower() in (".nrrd", ".nhdr"):
        import nrrd

        with refusing_damage(name, "NRRD"), path.open("rb") as stream:
            header = nrrd.read_header(stream)
        if {"data file", "datafile"} & header.keys():  # it could name any file of the server
            raise InputError(name, "it is a header without its data, where a single .nrrd file is needed", "")


def _non_dicom_study(name: PurePosixPath, parts: list[Part], patient_id: str) -> tuple[Identity, dict[str, Path]]:
    staged: dict[str, Path] = {}
    if parts[0].name == name:
        suffix = next((each for each in _VOLUME_SUFFIXES if name.name.lower().endswith(each)), ".nrrd")
        staged[f"volume{suffix}"] = parts[0].path
    else:  # pictures are stored by number, so that a copy under other names is not added beside them
        for number, part in enumerate(sorted(parts, key=lambda part: natural_key(Path(part.name.name))), 1):
            staged[f"picture-{number}.png"] = part.path  # the reader goes by content
    key = digest(patient_id, *sorted(map(checksum, staged.values())))
    title = printable(name.name) or printable(parts[0].name.name)
    return Identity(key, digest(patient_id, "") if patient_id else None, patient_id or None, title), staged
