"""A whole batch: find the studies, run those that are due, and write the cohort's table and page."""

import errno
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from datetime import timedelta
from pathlib import Path
from queue import SimpleQueue
from typing import NamedTuple

from pulmo.batch.archive import Study, find_studies
from pulmo.batch.cohort import Cohort
from pulmo.batch.job import Job, JobResult, Method, run_job
from pulmo.batch.joining import Join, Match
from pulmo.batch.output import RETIRED, TABLE, Output
from pulmo.batch.rows import Row, failed_row
from pulmo.clinical.patients import read_for_lookup
from pulmo.errors import InputError
from pulmo.executors import Executor, JobLost, JobTooSlow

_JOBS_A_WORKER = 2  # in flight, so that none waits for its next
# These would fail every study. Pulmo's own, such as a lost cluster, have no number.
_FAULTS_OF_THE_MACHINE = (None, errno.ENOSPC, errno.EDQUOT, errno.EROFS, errno.EIO, errno.ESTALE)


class Batch(NamedTuple):
    cohort: Cohort
    done_before: int  # studies that an earlier run had finished
    remarks: list[str]  # on the output folder


def run_batch(
    archive: Path,
    out: Path,
    executor: Executor,
    method: Method = Method(),  # noqa: B008 (it can't change)
    clinical: Path | None = None,
    progress: Callable[[str], object] = lambda stage: None,
) -> Batch:
    """Safe to interrupt or kill at any moment: the same call carries on."""
    if not (archive.is_dir() or (archive.is_file() and archive.suffix.lower() == ".zip")):
        cause = "it is neither a folder nor a zip" if archive.exists() else "there is no such folder"
        raise InputError(archive, cause, "Give the folder that holds the studies")
    archive, output = archive.resolve(), Output(out.resolve())
    if clinical and clinical.resolve() == output.folder / TABLE:
        raise InputError(clinical, "the cohort's table would be written over it", "Give another output folder")
    root, start = (archive, "") if archive.is_dir() else (archive.parent, archive.name)
    recipe, table = method.recipe(), read_for_lookup(clinical) if clinical else None

    with output.claimed(archive):
        progress("Looking for studies")
        studies = find_studies(root, start, output, executor, progress)
        if not studies:
            cause = "it holds no DICOM, NIfTI, NRRD, PNG, JPEG or TIFF"
            raise InputError(archive, cause, "Give the folder that holds the studies")
        join = Join(table, studies) if table else None

        def match(study: Study) -> Match:
            return join.match(study) if join else Match()

        def submit(study: Study) -> Future[JobResult]:
            return executor.submit(run_job, Job(root, study, output, method, recipe, match(study).patient))

        tally, rows = _Tally(len(studies)), {}
        progress(str(tally))
        for study, outcome in _outcomes(studies, submit, executor):
            rows[study.id] = _named(outcome.row, study, match(study).note)
            tally.add(outcome)
            progress(str(tally))

        progress("Writing the table")
        ranked = sorted((rows[study.id] for study in studies), key=lambda row: row.order)
        cohort = Cohort(ranked, bool(join), _notes(join, ranked) if join else [])
        retired = output.retire_all_but({row.study_id for row in cohort.analysed})
        kept = output.publish(cohort.files())
    remarks = [f"A file that Pulmo didn't write, or that was edited since, is kept as {out / name}" for name in kept]
    if retired:
        remarks.append(f"Results of studies that are gone or now fail were moved to {out / RETIRED}: {retired:,}.")
    return Batch(cohort, tally.done_before, remarks)


def _outcomes(
    studies: list[Study], submit: Callable[[Study], Future[JobResult]], executor: Executor
) -> Iterator[tuple[Study, JobResult]]:
    """A study whose process died gets a second try at the end, with the machine's memory to itself."""
    crashed = []
    for study in studies:
        if refusal := study.parts[0].refusal:
            yield study, JobResult(failed_row(refusal), False)
    readable = (study for study in studies if not study.parts[0].refusal)
    for study, future in _as_finished(readable, submit, lambda: _JOBS_A_WORKER * executor.capacity):
        if isinstance(loss := future.exception(), JobLost | MemoryError) and not isinstance(loss, JobTooSlow):
            crashed.append(study)
        else:
            yield study, _outcome(future)
    for study in crashed:
        yield study, _outcome(submit(study))


def _as_finished(
    studies: Iterable[Study], submit: Callable[[Study], Future[JobResult]], most: Callable[[], int]
) -> Iterator[tuple[Study, Future[JobResult]]]:
    finished: SimpleQueue[Future[JobResult]] = SimpleQueue()
    running = {}
    for study in studies:
        running[future := submit(study)] = study
        future.add_done_callback(finished.put)
        while len(running) >= most():
            yield running.pop(future := finished.get()), future
    while running:
        yield running.pop(future := finished.get()), future


def _outcome(future: Future[JobResult]) -> JobResult:
    try:
        return future.result()
    except JobLost as loss:
        reason = f"{loss}. The next run tries it again."
    except InputError as refusal:
        reason = str(refusal)
    except Exception as error:
        if isinstance(error, OSError) and error.errno in _FAULTS_OF_THE_MACHINE:
            raise
        reason = f"Pulmo failed on it ({error!r:.200}). Please report this."
    return JobResult(failed_row(reason), False)


def _named(row: Row, study: Study, clinical_note: str) -> Row:
    patient_id = row.patient_id or study.parts[0].patient_id or None
    clinical_note = clinical_note if row.is_analysed else ""
    return row._replace(study=study.place, study_id=study.id, patient_id=patient_id, clinical_note=clinical_note)


def _notes(join: Join, rows: list[Row]) -> list[str]:
    joined, analysed = sum(bool(row.clinical_conclusion) for row in rows), sum(row.is_analysed for row in rows)
    why = " The column clinical_note says why the others were not." if joined < analysed else ""
    spare = f" Rows of the table without a study: {count:,}." if (count := join.rows_without_study) else ""
    return [f"Studies joined to the patient table: {joined:,} of {analysed:,}.{why}{spare}", *join.table.notes]


class _Tally:
    def __init__(self, total: int) -> None:
        self.total, self.done, self.done_before, self.failed = total, 0, 0, 0
        self._started = time.monotonic()

    def add(self, outcome: JobResult) -> None:
        self.done += 1
        self.done_before += outcome.was_done_before
        self.failed += not outcome.row.is_analysed

    def __str__(self) -> str:
        text = f"{self.done:,} of {self.total:,} studies" + (f", {self.failed:,} failed" if self.failed else "")
        if (new := self.done - self.done_before) < 3:
            return text
        left_s = (self.total - self.done) * (time.monotonic() - self._started) / new
        return f"{text}, about {timedelta(seconds=round(left_s))} left"
