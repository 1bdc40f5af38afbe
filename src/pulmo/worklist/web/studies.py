"""The API of the worklist and of each study."""

import tempfile
from collections.abc import Iterable
from dataclasses import replace
from enum import StrEnum
from pathlib import Path
from typing import Annotated

from fastapi import APIRouter, Body, Query, Request
from fastapi import Path as InPath
from fastapi.responses import FileResponse, HTMLResponse, Response, StreamingResponse
from pydantic import ConfigDict, Field, FiniteFloat, StrictBool
from starlette.concurrency import run_in_threadpool

from pulmo.labels import MAPS
from pulmo.record import Record
from pulmo.report.pages import report_page
from pulmo.worklist import listing, outbox, readings
from pulmo.worklist.details import Details, details
from pulmo.worklist.intake import Receipt
from pulmo.worklist.store import NotFoundError, Store, get_study, refusing_when_full
from pulmo.worklist.uploads import Skipped, take_upload
from pulmo.worklist.web.guard import Admin, Reader, TheStore
from pulmo.worklist.web.receiving import receive
from pulmo.worklist.work import as_viewed, slab_name

router = APIRouter(prefix="/api", tags=["studies"])

Number = Annotated[int, InPath(ge=0, lt=2**63)]
MapName = StrEnum("MapName", list(MAPS))  # type: ignore[misc]
_FILE = {"type": "string", "format": "binary"}
_FORM = {"type": "object", "properties": {"files": {"type": "array", "items": _FILE}}}
_UPLOAD = {"multipart/form-data": {"schema": _FORM}, "application/octet-stream": {"schema": _FILE}}
_REPORT_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'; frame-ancestors 'none'"


class PageFilter(listing.Filter):
    limit: int = Field(50, ge=1, le=500)
    offset: int = Field(0, ge=0, lt=2**31)


class Uploaded(Record):
    studies: list[Receipt]
    skipped: list[Skipped]


class Review(listing.Given):
    model_config = ConfigDict(extra="forbid")

    label: listing.Label | None = Field(None, description="The reader's call; null marks it read without one")
    note: str = Field("", max_length=2000)
    analysis: int | None = Field(None, description="The result that was read; refused if there is a newer one")


@router.get("/studies")
def list_studies(store: TheStore, wanted: Annotated[PageFilter, Query()]) -> listing.Page:
    """The worklist, most urgent first."""
    return listing.page(store, wanted, wanted.limit, wanted.offset)


@router.post("/studies", status_code=202, openapi_extra={"requestBody": {"required": True, "content": _UPLOAD}})
async def upload(
    request: Request,
    store: TheStore,
    user: Reader,
    name: Annotated[str, Query(max_length=255, description="The file's name, where the body is one file")] = "upload",
    patient_id: Annotated[str | None, Query(max_length=64, description="For a scan that is not DICOM")] = None,
) -> Uploaded:
    """Adds studies from loose files or zips. They are on disk when this answers."""
    limit_bytes = request.app.state.upload_limit_bytes
    with refusing_when_full(), tempfile.TemporaryDirectory(dir=store.scratch) as staging:
        parts = await receive(request, store, Path(staging), name, limit_bytes)
        receipts, skipped = await run_in_threadpool(take_upload, store, parts, user.name, limit_bytes, patient_id)
    return Uploaded(studies=receipts, skipped=skipped)


@router.get("/studies.csv", response_class=StreamingResponse)
def export_worklist(store: TheStore, user: Reader, wanted: Annotated[listing.Filter, Query()]) -> Response:
    """Every study that matches, in worklist order and without names."""
    store.note(user.name, "exported the worklist")
    return _table("worklist.csv", listing.exported(store, wanted))


@router.get("/manifest.csv", response_class=StreamingResponse)
def export_manifest(store: TheStore, user: Reader) -> Response:
    """The reviewed studies, for `pulmo train` on the server's machine."""
    store.note(user.name, "exported the manifest")
    return _table("manifest.csv", listing.manifest(store))


@router.get("/studies/{study_id}")
def show_study(store: TheStore, user: Reader, study_id: Number) -> Details:
    """The result, what readers entered, and the patient's trend."""
    return viewed(store, user.name, study_id)


@router.put("/studies/{study_id}/clinical")
def enter_labs(
    store: TheStore,
    user: Reader,
    study_id: Number,
    values: Annotated[
        dict[str, StrictBool | FiniteFloat | str | None], Body(examples=[{"age": 71, "crp [mg/L]": 120}])
    ],
) -> Details:
    """Replaces the labs and clinical factors: one row of a clinical table, by header."""
    readings.enter(store, study_id, user.name, clinical=values)
    return details(store, study_id)


@router.put("/studies/{study_id}/signs")
def enter_signs(
    store: TheStore,
    user: Reader,
    study_id: Number,
    signs: Annotated[dict[str, bool | None], Body(examples=[{"pleural_effusion": False}])],
) -> Details:
    """Replaces the reader's answers on signs. One that is left out keeps Pulmo's own."""
    readings.enter(store, study_id, user.name, signs=signs)
    return details(store, study_id)


@router.put("/studies/{study_id}/review")
def review(store: TheStore, user: Reader, study_id: Number, given: Review) -> Details:
    """Confirms or corrects the call, and takes the study off the unread list."""
    readings.review(store, study_id, user.name, given.label, given.note, given.analysis)
    return details(store, study_id)


@router.delete("/studies/{study_id}/review", status_code=204)
def mark_unread(store: TheStore, user: Reader, study_id: Number) -> None:
    """Withdraws the review."""
    readings.mark_unread(store, study_id, user.name)


@router.post("/studies/{study_id}/analysis", status_code=204)
def analyse_again(store: TheStore, user: Reader, study_id: Number) -> None:
    """Queues the study again, as after a failure or an upgrade."""
    readings.analyse_again(store, study_id, user.name)


@router.post("/studies/{study_id}/deliveries", status_code=204)
def send_again(store: TheStore, user: Reader, study_id: Number) -> None:
    """Sends the result to the DICOM destinations now."""
    outbox.send_again(store, study_id, user.name)


@router.delete("/studies/{study_id}", status_code=204)
def delete_study(store: TheStore, user: Admin, study_id: Number) -> None:
    """Removes the study with all of its files. For administrators."""
    store.delete(study_id, user.name)


@router.get("/studies/{study_id}/report", response_class=HTMLResponse)
def report(store: TheStore, user: Reader, study_id: Number) -> Response:
    """The printable report, with the labs and the reader's signs."""
    study = viewed(store, user.name, study_id)
    saved = _saved(store, study_id, study.analysis, "report.html")
    if study.result and (study.clinical or study.signs):
        page = report_page(replace(as_viewed(saved.parent), result=study.result))
    else:
        page = saved.read_bytes()
    return HTMLResponse(page, headers={"Content-Security-Policy": _REPORT_POLICY})


@router.get("/studies/{study_id}/masks/{kind}.nii.gz", response_class=FileResponse)
def mask(store: TheStore, user: Reader, study_id: Number, kind: MapName) -> Response:
    """A mask on the scan's own grid."""
    with store.reading() as db:
        path = _saved(store, study_id, get_study(db, study_id).analysis, f"{kind}.nii.gz")
    store.note(user.name, "downloaded a mask", study_id)
    return FileResponse(path, media_type="application/gzip", filename=f"study-{study_id}-{path.name}")


@router.get("/studies/{study_id}/analyses/{analysis}/slabs/{number}", response_class=FileResponse)
def slab(store: TheStore, user: Reader, study_id: Number, analysis: Number, number: Number) -> Response:
    """Axial slices from the foot end, `slab_slices` at a time, as little-endian 16-bit voxels.

    The low 12 bits are HU + 1024, the next 3 the lesion class, and the top bit is set in the lung.
    """
    path = _saved(store, study_id, analysis, slab_name(number))
    store.note_view(user.name, study_id)
    return FileResponse(path, media_type="application/octet-stream", headers={"Content-Encoding": "gzip"})


def viewed(store: Store, actor: str, study_id: int) -> Details:
    study = details(store, study_id)
    store.note_view(actor, study_id)
    return study


def _saved(store: Store, study_id: int, analysis: int, name: str) -> Path:
    if not (path := store.result_folder(study_id, analysis) / name).is_file():
        raise NotFoundError("The study has no such file. It may have been analysed again or deleted.")
    return path


def _table(name: str, pieces: Iterable[bytes]) -> Response:
    headers = {"Content-Disposition": f'attachment; filename="{name}"'}
    return StreamingResponse(pieces, media_type="text/csv", headers=headers)
