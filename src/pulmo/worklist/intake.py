"""Stores received files in their study. They are on disk before the answer, and a second copy changes nothing."""

import hashlib
import io
import tempfile
import time
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import BinaryIO, NamedTuple

import pydicom
from sqlalchemy import bindparam, select

from pulmo.errors import InputError, refusing_damage
from pulmo.record import Record
from pulmo.scan.dicom import iso_date, name_key
from pulmo.threads import threaded
from pulmo.worklist.ranking import place
from pulmo.worklist.schema import State, files, studies
from pulmo.worklist.store import Store, digest, note, refusing_when_full
from pulmo.writing import sync

_DISPLAYED_TAGS = ("PatientID", "PatientName", "StudyDescription", "AccessionNumber", "StudyDate", "StudyTime")
_LONGEST_TEXT = 200

# pydicom's warnings about odd tags quote their values, which may be a patient's name.
warnings.filterwarnings("ignore", module="pydicom")


class Identity(NamedTuple):
    key: str  # the same for every copy of a study; empty for DICOM without a study UID
    patient_key: str | None
    patient_id: str | None
    description: str | None
    patient_name: str | None = None
    accession: str | None = None
    taken: str | None = None


class Receipt(Record):
    id: int
    is_new: bool


def receive_instance(store: Store, content: bytes, sender: str) -> int:
    """Returns the study's id once this DICOM file is on disk. Raises `InputError` or `NoRoomError`."""
    identity, name = identify(io.BytesIO(content), f"an image from {sender}")
    if not identity.key:
        raise InputError(f"an image from {sender}", "it has no study UID", "Upload the study instead")
    store.require_room(len(content))
    with refusing_when_full(), tempfile.TemporaryDirectory(dir=store.scratch) as staging:
        (staged := Path(staging, name)).write_bytes(content)
        return admit(store, identity, {name: staged}, sender, is_sender=True).id


def identify(stream: BinaryIO, source: str) -> tuple[Identity, str]:
    """The study of a DICOM file, and the name under which the file is kept. Without a study UID there is no key."""
    keywords = [*_DISPLAYED_TAGS, "StudyInstanceUID", "SeriesInstanceUID", "SOPInstanceUID", "ImagePositionPatient"]
    with refusing_damage(source, "DICOM"):
        header = pydicom.dcmread(stream, stop_before_pixels=True, force=True, specific_tags=keywords)
        patient_id, name, description, accession, date, clock, *uids = (
            printable(header.get(each)) for each in keywords
        )
    # Anonymisers blank or repeat identifiers, so each key combines several, and the content stands in for a blank.
    if not all(uids):
        stream.seek(0)
        uids.append(hashlib.sha256(stream.read()).hexdigest())
    person = digest(patient_id, name_key(name))
    family, *others = name.partition("=")[0].split("^")
    day = iso_date(date)
    identity = Identity(
        key=uids[0] and digest(uids[0], person),
        patient_key=person if patient_id else None,
        patient_id=patient_id or None,
        description=description or None,
        patient_name=", ".join(filter(None, (family, printable(" ".join(others))))) or name or None,
        accession=accession or None,
        taken=f"{day} {clock[:2]}:{clock[2:4]}" if day and len(clock) > 3 and clock[:4].isdigit() else day,
    )
    return identity, digest(*uids)[:24] + ".dcm"


def printable(value: object) -> str:
    """One printable line of bounded length."""
    text = "".join(each if each.isprintable() else " " for each in str(value or "")[:_LONGEST_TEXT])
    return " ".join(text.split())


def checksum(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def admit(
    store: Store, identity: Identity, staged: Mapping[str, Path], actor: str, *, is_sender: bool = False
) -> Receipt:
    """Moves files from the scratch folder into their study, under the given names, and queues it if it changed.

    A study from a DICOM sender waits for the quiet period, since more images may come. An upload is queued at once.
    """
    digests = dict(zip(staged, threaded(_synced_checksum, staged.values()), strict=True))
    study_id = _find_or_create_study(store, identity)
    with store.writing() as db:
        study = db.execute(studies.select().where(studies.c.id == study_id, studies.c.key == identity.key)).first()
        if study is not None:
            known = select(files.c.digest).where(files.c.study_id == study_id, files.c.name == bindparam("name"))
            if changed := [name for name in staged if db.scalar(known, {"name": name}) != digests[name]]:
                _move(staged, changed, store.input_folder(study_id))
                rows = [{"study_id": study_id, "name": name, "digest": digests[name]} for name in changed]
                db.execute(files.insert().prefix_with("OR REPLACE"), rows)
            sender = actor if is_sender else study.sender
            is_arriving = is_sender and study.state == State.WAITING
            if changed or is_arriving or study.state == State.FAILED or bool(sender) != bool(study.sender):
                due_at = time.time() + store.quiet_s * is_sender
                place(db, study_id, state=State.WAITING, due_at=due_at, revision=study.revision + 1, sender=sender)
            if study.state == State.VOID:
                note(db, actor, "sent" if is_sender else "uploaded", study_id)
    if study is None:  # it was deleted just now
        return admit(store, identity, staged, actor, is_sender=is_sender)
    store.changed.set()
    return Receipt(id=study_id, is_new=study.state == State.VOID)


def _synced_checksum(path: Path) -> str:
    sync(path)
    return checksum(path)


def _find_or_create_study(store: Store, identity: Identity) -> int:
    """The row comes before any file, so that a crash leaves no file that the next start doesn't know of."""
    with store.writing() as db:
        if known := db.scalar(select(studies.c.id).where(studies.c.key == identity.key)):
            return known
        texts = identity.patient_id, identity.patient_name, identity.description, identity.accession, identity.taken
        search = " ".join(filter(None, texts)).casefold()
        row = identity._asdict() | {"search": search, "received_at": time.time(), "revision": 0, "analysis": 0}
        return db.execute(studies.insert().values(state=State.VOID, **row).returning(studies.c.id)).scalar_one()


def _move(staged: Mapping[str, Path], names: list[str], folder: Path) -> None:
    is_new = not folder.exists()
    folder.mkdir(parents=True, exist_ok=True)
    for name in names:
        staged[name].replace(folder / name)
    for each in (folder, folder.parent, folder.parent.parent) if is_new else (folder,):
        sync(each)
