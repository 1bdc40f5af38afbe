"""The features of every diagnosis patient, as captured and altered. They are cached under runs/."""

import tempfile
import zlib
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
from pydantic import TypeAdapter

from harness.paths import DATA, ROOT
from pulmo import read_scan
from pulmo.datasets.description import examine, features_version
from pulmo.diagnose.encoder import ENCODER
from pulmo.diagnose.features import features
from pulmo.measure.figures import Involvement
from pulmo.measure.signs import Sign
from pulmo.record import Record
from pulmo.threads import threaded
from pulmo.writing import write_file
from training.diagnosis.alterations import ALTERATIONS

CAPTURED = "as captured"


class Version(Record):
    """One patient's pictures in one version, with all that a diagnosis reads of them."""

    patient: str
    label: str
    capture: str
    alteration: str
    features: dict[str, float | None]
    involvement: Involvement
    signs: dict[str, Sign]
    shows_enough: bool


def cohort() -> list[Version]:
    patients = list(pd.read_csv(DATA / "diagnosis" / "index.csv").itertuples())
    versions, listing = [], TypeAdapter(list[Version])
    for alteration in (CAPTURED, *ALTERATIONS):
        cache = ROOT / "runs" / "diagnosis" / features_version(ENCODER) / f"{alteration}.json"
        if not cache.exists():
            write_file(cache, listing.dump_json(threaded(lambda row, how=alteration: _version(row, how), patients)))
        versions += listing.validate_json(cache.read_bytes())
    return versions


def _version(row: tuple, alteration: str) -> Version:
    rng = np.random.default_rng(zlib.crc32(f"{row.patient} {alteration}".encode()))
    alter = ALTERATIONS[alteration](rng) if alteration != CAPTURED else np.asarray
    with tempfile.TemporaryDirectory() as folder:
        for path in (DATA / "diagnosis" / row.label / row.patient).iterdir():
            cv2.imwrite(Path(folder, f"{path.stem}.png"), alter(cv2.imread(path, cv2.IMREAD_GRAYSCALE)))
        scan = read_scan(folder)
    segmentation, measurements, signs = examine(scan)
    values = features(scan, segmentation, measurements, signs)
    return Version(
        patient=row.patient,
        label=row.label,
        capture=row.capture,
        alteration=alteration,
        features={name: None if np.isnan(x) else x for name, x in values.items()},
        involvement=measurements.involvement,
        signs=signs,
        shows_enough=segmentation.coverage.sufficient,
    )
