"""What a worker process does with a study, and how its files are opened again."""

from dataclasses import replace
from pathlib import Path
from typing import TypedDict

import numpy as np
from isal import igzip, isal_zlib

from pulmo.analysis import Analysis, analyze
from pulmo.errors import InputError
from pulmo.executors import JobLost
from pulmo.report.files import save
from pulmo.report.views import Viewer
from pulmo.scan.reading import read_scan
from pulmo.stored import load_analysis
from pulmo.threads import threaded
from pulmo.worklist.store import digest
from pulmo.writing import sync, write_files

SLAB_SLICES = 8
_HU_RANGE = (-1024, 3071)


class Published(TypedDict):
    """What the server needs of an analysis beside its result."""

    fingerprint: str  # of the images that were read, and the models
    key_slice: int


def warm_up() -> None:
    """Loads the libraries and models, so that the first study doesn't wait for them."""
    import pulmo.scan.dicom.reader  # noqa: F401
    from pulmo.report.masks import mask_files
    from pulmo.report.pages import report_page
    from pulmo.scan.phantom import make_phantom

    analysis = analyze(make_phantom(slices=8, size_px=96)[0])
    report_page(analysis)
    mask_files("lungs", analysis.lungs)


def analyse_into(input_folder: Path, out: Path, patient_id: str | None) -> Published:
    if not input_folder.is_dir():
        raise JobLost("the worker can't see the server's data folder")
    analysis = analyze(input_folder, patient_id=patient_id)
    scan, result = analysis.scan, analysis.result
    save(analysis, out)
    starts = range(0, len(scan.axial), SLAB_SLICES)
    slabs = threaded(lambda start: _slab(analysis, slice(start, start + SLAB_SLICES)), starts)
    write_files(out, {slab_name(number): content for number, content in enumerate(slabs)})
    sync(out / "view")
    sync(out)
    series = result.source.series.uid if result.source.series else ""
    checks = [isal_zlib.crc32(each) for each in slabs]
    return Published(
        fingerprint=digest(series, str(scan.affine), str(checks), result.versions.model_dump_json()),
        key_slice=Viewer(analysis).key_slices(1)[0],
    )


def slab_name(number: int) -> str:
    return f"view/{number}.gz"


def _slab(analysis: Analysis, slices: slice) -> bytes:
    """Little-endian 16-bit voxels: HU + 1024 in the low 12 bits, then 3 bits of lesion class, then 1 for lung."""
    voxels = (analysis.scan.axial[slices].clip(*_HU_RANGE) - _HU_RANGE[0]).astype("<u2", order="C")
    labels = analysis.lesions.axial[slices] | (analysis.lungs.axial[slices] > 0) * np.uint8(8)
    voxels |= labels.astype("<u2") << 12
    return igzip.compress(voxels.tobytes(), 1, mtime=0)


def reopen(input_folder: Path, result_folder: Path) -> Analysis:
    """The scan as it was received, with its saved masks and result."""
    saved = load_analysis(result_folder)
    series = saved.result.source.series
    scan = read_scan(input_folder)
    if scan.axial.shape != saved.lungs.axial.shape or scan.source.series != series:
        raise InputError("the study", "its images changed after the analysis", "Wait for the next result")
    return replace(saved, scan=scan)


def as_viewed(result_folder: Path) -> Analysis:
    """The same from the viewer's copy of the images, which later slices don't change."""
    saved = load_analysis(result_folder)
    shape = saved.lungs.axial.shape
    slabs = [(result_folder / slab_name(number)).read_bytes() for number in range(-(-shape[0] // SLAB_SLICES))]
    voxels = np.frombuffer(b"".join(threaded(igzip.decompress, slabs)), "<u2").reshape(shape)
    hu = (voxels & 0xFFF).view(np.int16) + np.int16(_HU_RANGE[0])
    return replace(saved, scan=replace(saved.scan, hu=saved.scan.orientation.from_axial(hu)))
