"""The pipeline: a scan in, an `Analysis` out. Every interface calls it."""

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass

import pulmo
from pulmo.clinical.patients import Patient, read_patient
from pulmo.diagnose.assessment import assess
from pulmo.diagnose.likelihoods import full_prior
from pulmo.engines import OptionalPath, make_engine
from pulmo.labels import MAPS
from pulmo.measure.signs import inspect, signs
from pulmo.measure.volumes import measure
from pulmo.result import Grid, Result, Versions
from pulmo.scan.reading import read_scan
from pulmo.scan.segmentation import LabelMap, Segmentation
from pulmo.scan.types import Scan
from pulmo.segment.plausibility import segment_chest


@dataclass(frozen=True, eq=False)
class Analysis:
    """The figures, and the scan and segmentation that they were taken from."""

    result: Result
    scan: Scan
    segmentation: Segmentation

    @property
    def masks(self) -> dict[str, LabelMap]:
        return {name: LabelMap(values, MAPS[name], self.scan) for name, values in self.segmentation.maps.items()}

    @property
    def lungs(self) -> LabelMap:
        return self.masks["lungs"]

    @property
    def lesions(self) -> LabelMap:
        return self.masks["lesions"]

    def __repr__(self) -> str:
        return f"Analysis({self.result.involvement.percent:.1f}% involved, {self.result.diagnosis.label}, {self.scan})"


def analyze(
    study: Scan | str | os.PathLike[str],
    *,
    engine: str = "cnn",
    series: str | int | None = None,
    patient_id: str | None = None,
    clinical: OptionalPath | Patient = None,
    model: OptionalPath = None,
    patterns: OptionalPath = None,
    prior: Mapping[str, float] | None = None,
    progress: Callable[[str], object] = lambda stage: None,
) -> Analysis:
    """Segment, measure and classify a chest CT: a `Scan`, or any path that `read_scan` takes.

    The options are those of `pulmo analyze`. `progress` is called with the name of each stage.
    Raises `InputError` if the input is not a readable chest CT.
    """
    progress("Reading")
    chosen = make_engine(engine, model, patterns)
    prior = full_prior(prior, chosen.classes)
    scan = study if isinstance(study, Scan) else read_scan(study, series)
    patient_id = patient_id or scan.source.patient_id
    patient = clinical if isinstance(clinical, Patient) else read_patient(clinical, patient_id) if clinical else None

    progress("Segmenting and measuring")
    findings = inspect(scan, segment_chest(scan, chosen.segment))
    segmentation = findings.segmentation
    measurements = measure(scan, segmentation)
    answers = signs(findings, measurements)

    progress("Classifying")
    likelihoods = chosen.classify(scan, segmentation, measurements, answers)
    assessment = assess(measurements, answers, segmentation.coverage, likelihoods, prior, patient)
    result = Result(
        **dict(measurements),
        **dict(assessment),
        versions=Versions(pulmo=pulmo.__version__, engine=engine, models=chosen.versions),
        patient_id=patient_id,
        source=scan.source,
        grid=Grid.of(scan),
        approximate=bool(scan.pictures),
        coverage=segmentation.coverage,
        warnings=(*segmentation.warnings, *scan.warnings, *(patient.table.notes if patient else ())),
    )
    return Analysis(result, scan, segmentation)


def with_patient(result: Result, patient: Patient) -> Result:
    """Adds a patient's labs and a reader's signs to a result of the images alone."""
    assessment = assess(result, result.signs, result.coverage, result.likelihoods, result.diagnosis.prior, patient)
    return result.model_copy(update=dict(assessment) | {"warnings": (*result.warnings, *patient.table.notes)})
