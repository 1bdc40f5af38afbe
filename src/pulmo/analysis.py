"""The pipeline: a scan in, an `Analysis` out. Every interface calls it."""

import os
from collections.abc import Callable
from dataclasses import dataclass

import pulmo
from pulmo import models
from pulmo.diagnose.features import Description, features, shortcuts
from pulmo.measure.volumes import measure
from pulmo.result import Grid, Result, Versions
from pulmo.scan.hounsfield import require_hu
from pulmo.scan.reading import read_scan
from pulmo.scan.types import LabelMap, Lesion, Masks, Scan, Side
from pulmo.segment import cnn
from pulmo.segment.plausibility import assess


@dataclass(frozen=True, eq=False)
class Analysis:
    """The figures, and the scan and masks that they were taken from."""

    result: Result
    scan: Scan
    lungs: LabelMap
    lesions: LabelMap

    def __repr__(self) -> str:
        return f"Analysis({self.result.involvement.percent:.1f}% involved, {self.scan})"


def describe_study(study: Scan | str | os.PathLike[str]) -> Description:
    """What `pulmo train` learns from."""
    analysis = analyze(study)
    masks = Masks(analysis.lungs.axial, analysis.lesions.axial)
    return Description(features(analysis.scan, masks, analysis.result), shortcuts(analysis.scan, masks))


def analyze(
    study: Scan | str | os.PathLike[str],
    *,
    series: str | int | None = None,
    patient_id: str | None = None,
    progress: Callable[[str], object] = lambda stage: None,
) -> Analysis:
    """Segment and measure a chest CT: a `Scan`, or any path that `read_scan` takes.

    `patient_id` replaces the scan's own. `progress` is called with the name of each stage.
    Raises `InputError` if the input is not a readable chest CT.
    """
    progress("Reading")
    scan = study if isinstance(study, Scan) else read_scan(study, series)
    if not scan.pictures:
        require_hu(scan.hu, scan.name)

    progress("Segmenting")
    masks = cnn.segment(scan)
    coverage, warnings = assess(scan, masks)

    progress("Measuring")
    result = Result(
        **dict(measure(scan, masks)),
        versions=Versions(pulmo=pulmo.__version__, models={"segmentation": models.version(cnn.MODEL)}),
        patient_id=patient_id or scan.source.patient_id,
        source=scan.source,
        grid=Grid.of(scan),
        approximate=bool(scan.pictures),
        coverage=coverage,
        warnings=(*warnings, *scan.warnings),
    )
    return Analysis(result, scan, LabelMap(masks.lungs, Side, scan), LabelMap(masks.lesions, Lesion, scan))
