"""What the cohort's table keeps of each study."""

from typing import NamedTuple

from pulmo.ranking import Band, urgency
from pulmo.result import Result


class Row(NamedTuple):
    order: tuple[Band, float]  # then how long it may wait
    reason: str  # for its rank, or for its failure
    is_analysed: bool = False
    study: str = ""
    study_id: str = ""
    patient_id: str | None = None
    date: str | None = None
    urgent: tuple[str, ...] = ()
    label: str | None = None
    probabilities: tuple[tuple[str, float], ...] = ()
    rsna_category: str | None = None
    grade: str | None = None
    zone_score: int | None = None
    involvement_percent: float | None = None
    ground_glass_percent: float | None = None
    consolidation_percent: float | None = None
    effusion_ml: float | None = None
    lung_ml: float | None = None
    emphysema_percent: float | None = None
    signs: tuple[str, ...] = ()
    coverage: str | None = None
    warnings: str = ""
    clinical_conclusion: str | None = None
    p_covid19_with_labs: float | None = None
    p_death: float | None = None
    four_c_score: int | None = None
    clinical_note: str = ""


def failed_row(reason: str) -> Row:
    return Row((Band.ATTENTION, 0), reason)


def result_row(result: Result) -> Row:
    diagnosis, involvement, clinical = result.diagnosis, result.involvement, result.clinical
    outlook = clinical.outlook if clinical else None
    need = urgency(result)
    return Row(
        (need.band, need.wait_s),
        need.reason,
        is_analysed=True,
        patient_id=result.patient_id,
        date=result.source.date,
        urgent=tuple(sign.name for sign in result.signs.values() if sign.urgent),
        label=diagnosis.label,
        probabilities=tuple(diagnosis.probabilities.items()),
        rsna_category=diagnosis.rsna_category,
        grade=result.severity.grade,
        zone_score=result.severity.zone_score,
        involvement_percent=involvement.percent,
        ground_glass_percent=involvement.by_class["ground_glass"].percent,
        consolidation_percent=involvement.by_class["consolidation"].percent,
        effusion_ml=result.effusion.volume_ml if result.effusion else None,
        lung_ml=result.lungs.volume_ml,
        emphysema_percent=result.lungs.emphysema_denoised_percent,
        signs=tuple(sign.name for sign in result.signs.values() if sign.status == "present"),
        coverage="pictures" if result.approximate else "whole" if result.coverage.complete else "partial",
        warnings=" ".join(result.warnings),
        clinical_conclusion=clinical.conclusion if clinical else None,
        p_covid19_with_labs=clinical.probability if clinical else None,
        p_death=outlook.death.probability if outlook and outlook.death else None,
        four_c_score=outlook.four_c.score if outlook and outlook.four_c else None,
    )
