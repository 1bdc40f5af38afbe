"""Synthetic studies for `pulmo serve --demo`. They arrive as DICOM, and are analysed like any other."""

import io
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime, timedelta
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray
from pydicom.uid import generate_uid
from sqlalchemy import select

from pulmo.labels import Lesion, Side
from pulmo.scan.dicom.synthetic import ct_series
from pulmo.scan.phantom import PNEUMONIA, Patch, make_phantom
from pulmo.scan.types import Scan
from pulmo.worklist.intake import admit, identify
from pulmo.worklist.ranking import place
from pulmo.worklist.schema import State, studies
from pulmo.worklist.store import NotFoundError, Store, get_study


class Case(NamedTuple):
    patient: str
    patches: Sequence[Patch]
    minutes_ago: int
    abnormality: str = ""


def _grown(factor: float) -> list[Patch]:
    return [patch._replace(radius_mm=patch.radius_mm * factor) for patch in (*PNEUMONIA, _POSTERIOR)]


_POSTERIOR = Patch(Lesion.GROUND_GLASS, (-5, 72, 88), 30)
_DAY = 24 * 60
CASES = (
    Case("Alpha", _grown(1.6), 11),
    Case("Bravo", PNEUMONIA[2:3], 2, "pneumothorax"),
    Case("Charlie", (), 47),
    Case("Delta", (Patch(Lesion.CONSOLIDATION, (-25, 60, -80), 48),), 21),
    Case("Echo", _grown(0.6), 12),
    Case("Foxtrot", (), 9, "no lungs"),
    Case("Alpha", _grown(1.1), 3 * _DAY),
    Case("Alpha", _grown(0.7), 7 * _DAY),
)


def fill(store: Store, cases: Sequence[Case] = CASES, slices: int = 60, size_px: int = 320) -> Iterator[None]:
    """Adds the studies unless the store has any, and marks those of earlier days read. Yields where it may stop."""
    with store.reading() as db:
        if db.scalar(select(studies.c.id).limit(1)):
            return
    for seed, case in enumerate(cases):
        scan, masks = make_phantom(case.patches, slices=slices, size_px=size_px, seed=seed)
        if case.abnormality == "pneumothorax":
            scan = _with_axial(scan, _with_pneumothorax(scan, masks.lungs))
        elif case.abnormality == "no lungs":
            scan = _with_axial(scan, np.where(masks.lungs > 0, 40, scan.axial))
        when = datetime.now() - timedelta(minutes=case.minutes_ago + 3)
        tags = {"PatientName": f"Synthetic^{case.patient}", "PatientID": f"DEMO-{case.patient[0]}"}
        tags |= {"StudyDate": f"{when:%Y%m%d}", "StudyTime": f"{when:%H%M%S}", "AccessionNumber": f"SYN{seed + 1:04}"}
        with tempfile.TemporaryDirectory(dir=store.scratch) as staging:
            staged = {}
            for content in as_dicom(scan, **tags):
                identity, name = identify(io.BytesIO(content), "the phantom")
                staged[name] = Path(staging, name)
                staged[name].write_bytes(content)
            study_id = admit(store, identity, staged, "demo").id
        with store.writing() as db:
            place(db, study_id, received_at=time.time() - 60 * case.minutes_ago)
        yield
        if case.minutes_ago > _DAY:
            while _is_pending(store, study_id):
                time.sleep(0.1)
                yield
            with suppress(NotFoundError), store.writing() as db:
                place(db, study_id, reviewer="demo", reviewed_at=get_study(db, study_id).received_at + 9 * 60)


def _is_pending(store: Store, study_id: int) -> bool:
    own = studies.c.id == study_id, studies.c.state.in_((State.WAITING, State.ANALYSING))
    with store.reading() as db:
        return bool(db.scalar(select(studies.c.id).where(*own)))


def as_dicom(scan: Scan, **tags: str) -> Iterator[bytes]:
    """A phantom as the files of one new study."""
    study = {keyword: generate_uid() for keyword in ("StudyInstanceUID", "SeriesInstanceUID", "FrameOfReferenceUID")}
    series = {"StudyDescription": "Synthetic chest CT", "SeriesNumber": 1, "ImageType": ["DERIVED", "PRIMARY", "AXIAL"]}
    for image in ct_series(scan, **study | series | tags):
        image.save_as(packed := io.BytesIO(), enforce_file_format=True)
        yield packed.getvalue()


def _with_axial(scan: Scan, axial: NDArray) -> Scan:
    return replace(scan, hu=scan.orientation.from_axial(axial))


def _with_pneumothorax(scan: Scan, sides: NDArray) -> NDArray:
    """The axial slices with air between the right lung and the front of the chest, behind a thin pleural line."""
    assert scan.spacing
    pixel_mm, heights_mm = scan.spacing.row_mm, scan.spacing.positions_mm
    axial, rng = scan.axial.copy(), np.random.default_rng(0)
    for plane, lungs, height_mm in zip(axial, sides, heights_mm - heights_mm.mean(), strict=True):
        y, x = (np.indices(plane.shape) - len(plane) / 2) * pixel_mm
        outside_mm = np.hypot(np.hypot(y - 45, x + 40), 0.5 * (height_mm + 10)) - 92
        right: NDArray[np.bool_] = cv2.erode((lungs == Side.RIGHT).view(np.uint8), np.ones((2, 2), np.uint8)) > 0
        plane[right & (np.abs(outside_mm) < 0.6 * pixel_mm)] = -600
        air = right & (outside_mm > 0.6 * pixel_mm)
        plane[air] = rng.normal(-1000, 10, air.sum())
    return axial
