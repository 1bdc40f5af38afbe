"""Finds each study's row in the patient table: by id, never by position, and not at all when in doubt."""

from collections import Counter, defaultdict
from pathlib import PurePosixPath
from typing import NamedTuple

from pulmo.batch.archive import Study
from pulmo.batch.survey import stem
from pulmo.clinical.patients import Patient, Patients
from pulmo.errors import InputError
from pulmo.scan.reading import PICTURE_SUFFIXES, VOLUME_SUFFIXES


class Match(NamedTuple):
    patient: Patient | None = None
    note: str = ""


class Join:
    def __init__(self, table: Patients, studies: list[Study]) -> None:
        self.table = table
        self._studies_in = Counter(folder for study in studies for folder in _path(study).parents)
        self._paths_named = defaultdict(set)  # the files and folders that are named after each id
        for study in studies:
            for name, path in self._ids_in_path(study).items():
                self._paths_named[name].add(path)
        self._persons: dict[str, list[str]] = defaultdict(list)  # for each id, the `Part.person` of each study
        for study in studies:
            if len(ids := self._ids(study)) == 1:
                self._persons[ids[0]].append(study.parts[0].person)

    @property
    def rows_without_study(self) -> int:
        return len(self.table) - len({row for each in self._persons for row in self.table.rows_of(each)})

    def match(self, study: Study) -> Match:
        ids, own_id = self._ids(study), study.parts[0].patient_id
        if not ids and self._ids_in_path(study):
            return Match(note="Not joined: the scan has no id, and its name recurs elsewhere in the archive.")
        if not ids:
            looked_for = "the scan's patient id" if own_id else "its file or folder name, and the scan has no id"
            return Match(note=f"Not joined: no row has {looked_for}.")
        if len(ids) > 1:
            return Match(note=f"Not joined: its path names {len(ids)} patients of the table.")
        persons = self._persons[ids[0]]
        if len(set(persons) - {""}) > 1:
            return Match(note="Not joined: scans with different patient names share this id.")
        try:
            patient = self.table.patient(ids[0])
        except InputError as refusal:
            return Match(note=f"Not joined: {refusal.cause}. {refusal.remedy}.")
        notes = [] if own_id else ["Joined by its file or folder name."]
        notes += [f"The same row serves {len(persons)} studies of this patient."] if len(persons) > 1 else []
        return Match(patient, " ".join(notes))

    def _ids(self, study: Study) -> list[str]:
        if own_id := study.parts[0].patient_id:
            return [own_id] if self.table.rows_of(own_id) else []
        # A name that recurs, like 1 in anna/1 and ben/1, or 001 at two sites, is no one patient's.
        return [name for name in self._ids_in_path(study) if len(self._paths_named[name]) == 1]

    def _ids_in_path(self, study: Study) -> dict[str, PurePosixPath]:
        """For a scan without an id. A folder of several studies whose name is a number may be a class or a year."""
        if study.parts[0].patient_id:
            return {}
        path = _path(study)
        named = {
            _without_suffix(each.name): each
            for each in (path, *path.parents)
            if not (each.name.isdigit() and self._studies_in[each] > 1)
        }
        return {name: each for name, each in named.items() if name and self.table.rows_of(name)}


def _path(study: Study) -> PurePosixPath:
    return PurePosixPath(study.parts[0].place)


def _without_suffix(name: str) -> str:
    return stem(name) if name.lower().endswith((*VOLUME_SUFFIXES, *PICTURE_SUFFIXES, ".zip")) else name
