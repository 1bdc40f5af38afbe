"""What a reader adds to a study: labs, signs and a review."""

import json
import tempfile
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from sqlalchemy import Connection, Row

from pulmo.analysis import with_patient
from pulmo.clinical.headers import meaning
from pulmo.clinical.patients import read_patient
from pulmo.errors import InputError
from pulmo.result import Result
from pulmo.signs import SIGNS
from pulmo.stored import load_result
from pulmo.worklist.ranking import place
from pulmo.worklist.schema import State, readings
from pulmo.worklist.store import ConflictError, Store, get_study, note

Values = Mapping[str, str | float | bool | None]  # one row of a clinical table, by header
UNREAD = dict.fromkeys(("reviewed_at", "reviewer", "reviewed_label"))  # the reader's note is kept


def get_reading(db: Connection, study_id: int) -> Row[Any] | None:
    return db.execute(readings.select().where(readings.c.study_id == study_id)).first()


def combined(store: Store, folder: Path, clinical: Values, signs: Values) -> Result:
    """The result in `folder` as `pulmo analyze --clinical` would give it for these values."""
    result = load_result(folder)
    if clinical or signs:
        with tempfile.TemporaryDirectory(dir=store.scratch) as staging:
            (table := Path(staging, "row.json")).write_text(json.dumps([{"patient_id": "A", **clinical, **signs}]))
            try:
                patient = read_patient(table, "A")
                if patient.table.notes:
                    raise InputError(table, patient.table.notes[0].rstrip("."), "Nothing was changed")
            except InputError as refusal:
                cause = refusal.cause.replace("row 1, ", "").replace("column ", "")
                raise InputError("Not saved", cause, refusal.remedy.replace("the cell", "it")) from None
        result = with_patient(result, patient)
    return result if clinical else result.model_copy(update={"clinical": None})


def enter(
    store: Store, study_id: int, actor: str, *, clinical: Values | None = None, signs: Values | None = None
) -> None:
    """Replaces the labs or the signs, and works out diagnosis, risk and rank again without touching the images."""
    for header in clinical or ():
        found = meaning(header)
        if not found or found.name in ("patient_id", *SIGNS):
            raise InputError(header[:60], "it is no clinical value that Pulmo knows", "Use a name such as crp [mg/L]")
    if unknown := set(signs or ()) - set(SIGNS):
        raise InputError(min(unknown)[:60], "there is no such sign", f"Use {', '.join(SIGNS)}")
    with store.writing() as db:
        study, reading = get_study(db, study_id), get_reading(db, study_id)
        if reading is None:
            raise ConflictError("The study has no result yet.")
        labs = reading.clinical if clinical is None else _given(clinical)
        seen = reading.signs if signs is None else _given(signs)
        folder = store.result_folder(study_id, study.analysis)
        result = combined(store, folder, labs, seen).model_dump_json()
        own = readings.c.study_id == study_id
        db.execute(readings.update().where(own).values(result=result, clinical=labs, signs=seen))
        place(db, study_id)
        note(db, actor, "entered labs" if signs is None else "entered signs", study_id)


def _given(values: Values) -> Values:
    return {name: value for name, value in values.items() if value is not None and str(value).strip()}


def review(store: Store, study_id: int, actor: str, label: str | None, text: str, analysis: int | None) -> None:
    """Takes a study off the unread list. `analysis` is the result that the reader saw."""
    with store.writing() as db:
        study = get_study(db, study_id)
        if analysis not in (None, study.analysis):
            raise ConflictError("More images came and the study was analysed again. Look at the new result first.")
        if not (study.analysis or study.problem):
            raise ConflictError("The study has no result yet.")
        place(db, study_id, reviewed_at=time.time(), reviewer=actor, reviewed_label=label, note=text or None)
        verb = "confirmed" if label == study.label else "corrected"
        note(db, actor, "reviewed", study_id, f"{verb} the call" if label and study.label else None)


def mark_unread(store: Store, study_id: int, actor: str) -> None:
    with store.writing() as db:
        get_study(db, study_id)
        place(db, study_id, **UNREAD)
        note(db, actor, "marked unread", study_id)


def analyse_again(store: Store, study_id: int, actor: str) -> None:
    with store.writing() as db:
        revision = get_study(db, study_id).revision + 1
        place(db, study_id, state=State.WAITING, due_at=time.time(), revision=revision)
        note(db, actor, "asked for another analysis", study_id)
    store.changed.set()
