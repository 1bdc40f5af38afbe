"""The stage that concludes. It needs no images, so a stored result can be assessed again with a patient's labs."""

from collections.abc import Mapping

from pulmo.clinical.patients import Patient
from pulmo.diagnose.labs import Clinical, weigh
from pulmo.diagnose.likelihoods import Likelihoods
from pulmo.diagnose.verdict import Diagnosis, diagnose, is_clear
from pulmo.measure.figures import Measurements
from pulmo.measure.signs import Sign, overrule
from pulmo.record import Record
from pulmo.scan.segmentation import Coverage


class Assessment(Record):
    likelihoods: Likelihoods
    signs: dict[str, Sign]  # with a reader's entries in their place
    diagnosis: Diagnosis
    clinical: Clinical | None


def assess(
    measurements: Measurements,
    signs: Mapping[str, Sign],
    coverage: Coverage,
    likelihoods: Likelihoods,
    prior: Mapping[str, float],
    patient: Patient | None = None,
) -> Assessment:
    signs = overrule(signs, patient.signs if patient else {})
    diagnosis = diagnose(likelihoods, prior, measurements.involvement, signs, coverage.sufficient)
    ct_is_clear = coverage.sufficient and is_clear(measurements.involvement, signs)
    clinical = weigh(patient, likelihoods, prior, ct_is_clear) if patient else None
    return Assessment(likelihoods=likelihoods, signs=signs, diagnosis=diagnosis, clinical=clinical)
