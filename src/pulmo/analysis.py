"""The pipeline: a scan in, an `Analysis` out. Every interface calls it."""

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import pulmo
from pulmo.clinical.patients import Patient, read_patient
from pulmo.diagnose.features import Description, features, shortcuts
from pulmo.diagnose.labs import weigh
from pulmo.diagnose.opinion import Opinion, full_prior
from pulmo.diagnose.verdict import diagnose, shows_enough
from pulmo.engines import OptionalPath, make_engine
from pulmo.measure.figures import Measurements
from pulmo.measure.signs import Inspection, inspect, overrule, signs
from pulmo.measure.volumes import measure
from pulmo.result import Grid, Result, Versions
from pulmo.scan.hounsfield import require_hu
from pulmo.scan.reading import read_scan
from pulmo.scan.types import LabelMap, Lesion, Masks, Scan, Side
from pulmo.segment import cnn
from pulmo.segment.plausibility import Coverage, assess

Study = Scan | str | os.PathLike[str]


@dataclass(frozen=True, eq=False)
class Analysis:
    """The figures, and the scan and masks that they were taken from."""

    result: Result
    scan: Scan
    lungs: LabelMap
    lesions: LabelMap

    def __repr__(self) -> str:
        return f"Analysis({self.result.involvement.percent:.1f}% involved, {self.result.diagnosis.label}, {self.scan})"


class Examination(NamedTuple):
    masks: Masks
    coverage: Coverage
    warnings: list[str]
    inspection: Inspection
    figures: Measurements


def analyze(
    study: Study,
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
    reader = make_engine(engine, model, patterns)
    prior = full_prior(prior, reader.classes)
    scan = study if isinstance(study, Scan) else read_scan(study, series)
    patient_id = patient_id or scan.source.patient_id
    patient = clinical if isinstance(clinical, Patient) else read_patient(clinical, patient_id) if clinical else None

    progress("Segmenting and measuring")
    masks, coverage, warnings, inspection, figures = examine(scan, reader.segment)
    inspection.not_assessed.update(reader.blind_to)
    seen = signs(inspection, figures)

    progress("Classifying")
    is_whole = shows_enough(scan, masks, coverage)
    diagnosis = diagnose(reader.opinion(scan, masks, figures, seen), prior, figures.involvement, seen, is_whole)
    result = Result(
        lungs=figures.lungs,
        involvement=figures.involvement,
        effusion=None if "pleural_effusion" in reader.blind_to else figures.effusion,
        severity=figures.severity,
        signs=seen,
        diagnosis=diagnosis,
        clinical=None,
        versions=Versions(pulmo=pulmo.__version__, engine=engine, models=reader.versions),
        patient_id=patient_id,
        source=scan.source,
        grid=Grid.of(scan),
        approximate=bool(scan.pictures),
        coverage=coverage,
        warnings=(*warnings, *scan.warnings),
    )
    result = with_patient(result, patient, is_whole) if patient else result
    return Analysis(result, scan, LabelMap(masks.lungs, Side, scan), LabelMap(masks.lesions, Lesion, scan))


def with_patient(result: Result, patient: Patient, is_whole: bool) -> Result:
    """Adds a patient's labs and a reader's signs to a result of the images alone. `is_whole` is `shows_enough`."""
    named = overrule(result.signs, patient.signs)
    own = result.diagnosis
    likelihoods = {name: own.probabilities[name] / share for name, share in own.prior.items()}
    opinion = Opinion(likelihoods, {own.likeliest: {factor.name: factor.log_odds for factor in own.factors}})
    diagnosis = diagnose(opinion, own.prior, result.involvement, named, is_whole)
    clinical = weigh(patient, diagnosis.probabilities, own.prior, is_whole and diagnosis.rsna_category == "negative")
    notes = (*result.warnings, *patient.table.notes)
    return result.model_copy(update={"signs": named, "diagnosis": diagnosis, "clinical": clinical, "warnings": notes})


def examine(scan: Scan, segment: Callable[[Scan], Masks] = cnn.segment) -> Examination:
    if not scan.pictures:
        require_hu(scan.hu, scan.name)
    masks = segment(scan)
    coverage, warnings = assess(scan, masks)
    inspection = inspect(scan, masks)
    return Examination(masks, coverage, warnings, inspection, measure(scan, masks))


def describe_study(study: Study) -> Description:
    """What a classifier is trained on."""
    scan = study if isinstance(study, Scan) else read_scan(study)
    masks, _, _, inspection, figures = examine(scan)
    return Description(
        features(scan, masks, figures, signs(inspection, figures), with_grain=True), shortcuts(scan, masks)
    )
