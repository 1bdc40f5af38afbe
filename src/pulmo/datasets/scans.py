"""Labelled scans as a dataset. Each case's features are cached, under the content of its files."""

import base64
import hashlib
import time
from collections import Counter
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from pydantic import BaseModel, ValidationError

from pulmo.datasets.cases import Case, Listing
from pulmo.datasets.dataset import Columns, Dataset, Remark
from pulmo.datasets.description import examine, features_version, shortcuts
from pulmo.datasets.duplicates import SKETCH_PX, group_cases, linked, sharing, sketch, telling_id
from pulmo.diagnose.classifier import encoder_of, require_features
from pulmo.diagnose.encoder import ENCODER
from pulmo.diagnose.features import features, recipe
from pulmo.errors import InputError, refusing_damage
from pulmo.learn.model import Model
from pulmo.learn.pipelines import as_table
from pulmo.scan.files import listed
from pulmo.scan.reading import read_scan
from pulmo.threads import thread_count
from pulmo.writing import write_file

CASES_AT_ONCE = 2  # each spreads its slices over all cores; a second fills the gaps, and more would only cost memory


class Described(BaseModel):
    """One case, as the cache keeps it."""

    features: Mapping[str, float | None]
    shortcuts: Mapping[str, Mapping[str, float | None]]
    patient: str | None  # a hash of the scan's own patient id
    sketch: str

    def sketches(self) -> np.ndarray:
        return np.frombuffer(base64.b64decode(self.sketch), np.uint8).reshape(-1, SKETCH_PX, SKETCH_PX)


def scan_dataset(
    source: Path, listing: Listing, cache: Path, progress: Callable[[str], object] = str, model: Model | None = None
) -> Dataset:
    """For a new model, or to score this one. A case that can't be read or holds no chest is listed in `left_out`."""
    started, encoder = time.perf_counter(), encoder_of(model) if model else ENCODER
    cases, described, left_out = [], [], list(listing.left_out)
    pool = ThreadPoolExecutor(min(CASES_AT_ONCE, thread_count()))
    try:
        answers = pool.map(lambda case: _attempt(case, encoder, cache), listing.cases)
        for number, (case, answer) in enumerate(zip(listing.cases, answers, strict=True), 1):
            progress(f"Described {number} of {len(listing.cases)} cases")
            if isinstance(answer, Remark):
                left_out.append(answer)
            else:
                cases.append(case)
                described.append(answer)
    finally:
        pool.shutdown(cancel_futures=True)  # so that an interrupt need not wait for the rest
    if not cases:
        cause = f"none of its {len(listing.cases)} cases could be used ({left_out[-1].name}: {left_out[-1].text})"
        raise InputError(source, cause, "Give each case as `pulmo analyze` reads it")
    if model:
        require_features(model, described[0].features)

    patients, duplicates = group_cases(
        cases, [each.sketches() for each in described], [each.patient for each in described]
    )
    checks = dict.fromkeys(name for each in described for name in each.shortcuts)
    return Dataset(
        source=source.resolve().name,
        kind=recipe(encoder),
        names=[case.name for case in cases],
        labels=np.array([case.label for case in cases]),
        patients=patients,
        groups=linked(len(cases), [*sharing((patients + 1).tolist()), *sharing([case.patient for case in cases])]),
        features=_columns([each.features for each in described]),
        shortcuts={name: _columns([each.shortcuts.get(name, {}) for each in described]) for name in checks},
        left_out=tuple(left_out),
        duplicates=tuple(duplicates),
        cautions=(*listing.cautions, *_shared_names(cases)),
        reading_s=time.perf_counter() - started,
    )


def _attempt(case: Case, encoder: str, cache: Path) -> Described | Remark:
    try:
        entry = cache / f"{_content_key(case.path, encoder)}.json"
        if cached := _cached(entry):
            return cached
        described = _describe(case.path, encoder)
    except InputError as error:
        inner = "" if error.source == str(case.path) else f"{Path(error.source).name}: "
        return Remark(name=case.name, text=f"{inner}{error.cause}. {error.remedy}.".encode(errors="replace").decode())
    except Exception as error:  # one odd scan must not cost the hours spent on the others
        return Remark(name=case.name, text=f"Pulmo failed on it ({error!a:.200}).")
    write_file(entry, described.model_dump_json().encode())
    return described


def _describe(path: Path, encoder: str) -> Described:
    scan = read_scan(path)
    segmentation, measurements, signs = examine(scan)
    patient_id = telling_id(scan.source.patient_id)
    return Described(
        features=features(scan, segmentation, measurements, signs, encoder=encoder, with_grain=True),
        shortcuts=shortcuts(scan, segmentation),
        patient=patient_id and hashlib.sha256(patient_id.encode(errors="replace")).hexdigest()[:16],
        sketch=base64.b64encode(sketch(scan).tobytes()).decode(),
    )


def _cached(entry: Path) -> Described | None:
    try:
        return Described.model_validate_json(entry.read_bytes())
    except (OSError, ValidationError):
        return None


def _content_key(path: Path, encoder: str) -> str:
    digest = hashlib.sha256(features_version(encoder).encode())
    with listed(path) as files, refusing_damage(path, "readable"):
        for file in files:
            digest.update(ascii(file.suffix.lower()).encode())  # which chooses the reader
            with file.open("rb") as stream:
                digest.update(hashlib.file_digest(stream, "sha256").digest())  # type: ignore[call-overload]
            if file.name.lower().endswith(".nhdr"):  # whose voxels lie in a file that it names
                digest.update(read_scan(path).hu.tobytes())
    return digest.hexdigest()[:32]


def _columns(rows: list[Mapping[str, float | None]]) -> Columns:
    names, values = as_table(rows)
    return dict(zip(names, values.T, strict=True))


def _shared_names(cases: list[Case]) -> list[str]:
    counts = Counter(patient for patient, _ in {(case.patient, case.label) for case in cases})
    shared = sorted(patient for patient, count in counts.items() if count > 1)
    examples = ", ".join(shared[:3]) + (f" and {len(shared) - 3} more" if len(shared) > 3 else "")
    return [f"Patient names that recur in several classes were kept in one fold each: {examples}."] if shared else []
