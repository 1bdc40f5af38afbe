"""Analyses one study, unless its result is there already. A worker runs this.

A receipt, written just before the result, names the files and models that it came from. It counts only beside
that very result, so a kill at any moment leaves a study either finished or due again.
"""

import zipfile
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from isal.isal_zlib import crc32

import pulmo
from pulmo import models
from pulmo.analysis import analyze
from pulmo.batch.archive import Study
from pulmo.batch.output import FORMAT, Output, digest, remove_staging
from pulmo.batch.rows import Row, failed_row, result_row
from pulmo.batch.survey import require_mounted
from pulmo.clinical.patients import Patient
from pulmo.diagnose.likelihoods import full_prior
from pulmo.engines import make_engine
from pulmo.errors import InputError, refusing_damage
from pulmo.report.files import save
from pulmo.result import Result
from pulmo.scan.files import File
from pulmo.scan.reading import read_files
from pulmo.stored import load_result


class Method(NamedTuple):
    """The options of `pulmo.analyze` that hold for every study."""

    engine: str = "cnn"
    model: Path | None = None
    patterns: Path | None = None
    prior: Mapping[str, float] | None = None

    def recipe(self) -> str:
        """Changes with anything that could change a result. Raises `InputError` for options that can't be used."""
        engine = make_engine(self.engine, self.model, self.patterns)
        if self.patterns and not self.patterns.is_dir():
            raise InputError(self.patterns, "there is no such folder", "Check the path")
        examples = sorted(filter(Path.is_file, self.patterns.rglob("*"))) if self.patterns else []
        named = [(each.parts[-3:], _checksum(each)) for each in examples]
        return digest(FORMAT, pulmo.__version__, engine.versions, full_prior(self.prior, engine.classes), named)


class Job(NamedTuple):
    root: Path
    study: Study
    output: Output
    method: Method
    recipe: str
    patient: Patient | None


class JobResult(NamedTuple):
    row: Row
    was_done_before: bool


def run_job(job: Job) -> JobResult:
    """A fault of the study is its row. A fault of the machine, such as a full disk, is raised as `OSError`."""
    study, output = job.study, job.output
    output.require_visible()
    require_mounted(job.root)
    output.reinstate(study.id)
    receipt = output.read_state(study.id)
    recipe, stamp = digest(job.recipe, _clinical_recipe(job.patient)), digest([part.stamp for part in study.parts])
    earlier = _result_of_receipt(output.of(study.id), receipt) if receipt.get("recipe") == recipe else None
    if (receipt.get("recipe"), receipt.get("stamp")) == (recipe, stamp) and (earlier or "refusal" in receipt):
        remove_staging(output.of(study.id))
        return JobResult(result_row(earlier) if earlier else failed_row(receipt["refusal"]), True)

    path, fresh = job.root / study.parts[0].place, {"recipe": recipe, "stamp": stamp}
    try:
        with ExitStack() as archives:
            with refusing_damage(path, "readable"):
                files = _files(job, archives)
                fresh["content"] = digest([(file.name, _checksum(file)) for file in files])
            if earlier and receipt.get("content") == fresh["content"]:  # touched, copied or restored, but the same
                output.write_state(study.id, receipt | fresh)
                return JobResult(result_row(earlier), True)
            _require_same_models(job)
            scan = read_files(files, path)
        patient_id = job.patient.patient_id if job.patient else None
        analysis = analyze(scan, patient_id=patient_id, clinical=job.patient, **job.method._asdict())
    except InputError as refusal:
        name = Path(refusal.source).name
        file = "" if refusal.source == str(path) or study.place.rpartition("/")[2] == name else f"{name}: "
        reason = f"{file}{refusal.cause}. {refusal.remedy}."
        if refusal.__cause__ is None:  # what a library failed to read may be a passing fault of the disk
            output.write_state(study.id, fresh | {"refusal": reason})
        return JobResult(failed_row(reason), False)

    output.write_state(study.id, fresh | {"result": _fingerprint(analysis.result)})
    remove_staging(output.of(study.id))
    save(analysis, output.of(study.id))
    return JobResult(result_row(analysis.result), False)


def _files(job: Job, archives: ExitStack) -> list[File]:
    files: list[File] = []
    containers: dict[str, File] = {}
    for part in job.study.parts:
        if part.container not in containers:
            path = job.root / part.container
            containers[part.container] = (
                path if path.is_dir() else zipfile.Path(archives.enter_context(zipfile.ZipFile(path)))
            )
        files += [containers[part.container] / name for name in part.names.split("\0")]
    return files


def _checksum(file: File) -> int:
    if isinstance(file, zipfile.Path):
        return file.root.getinfo(file.at).CRC
    checksum = 0
    with suppress(OSError), file.open("rb") as stream:  # the reader will name the file and the fault
        while block := stream.read(1 << 20):
            checksum = crc32(block, checksum)
    return checksum


def _fingerprint(result: Result) -> str:
    return digest(result.model_dump(mode="json", exclude={"files"}))


def _result_of_receipt(folder: Path, receipt: Mapping[str, Any]) -> Result | None:
    with suppress(InputError):
        result = load_result(folder)
        if _fingerprint(result) == receipt.get("result") and all((folder / name).is_file() for name in result.files):
            return result
    return None


def _clinical_recipe(patient: Patient | None) -> object:
    if patient is None:
        return None
    row = patient.table
    values = {name: column.tolist() for name, column in row.values.items()}
    return row.ids, values, row.regimens, row.notes, _table_models()


@cache
def _table_models() -> list[str]:
    return [models.version(file.name) for file in sorted(models.FOLDER.glob("*.pulmo"))]


def _require_same_models(job: Job) -> None:
    try:
        recipe = job.method.recipe()
    except InputError as refusal:  # no fault of the study, so it must not become its reason
        raise OSError(f"{refusal.source}: a worker can't use it ({refusal.cause}). Give it to every machine.") from None
    if recipe != job.recipe:
        raise OSError("a worker has another version of Pulmo or of a model. Install the same one and restart it.")
