"""Weighs CT, swab and blood count together: each multiplies the odds of COVID-19 by its likelihood ratio."""

import math
from collections.abc import Mapping
from typing import Literal

from pulmo import models
from pulmo.clinical import blood, clearance, death, swab
from pulmo.clinical.outlook import Outlook, outlook
from pulmo.clinical.patients import Patient, Patients
from pulmo.clinical.quantities import QUANTITIES
from pulmo.diagnose.likelihoods import COVID, Likelihoods
from pulmo.learn.model import bundled
from pulmo.record import Record, Rounded

LIKELY, UNLIKELY = 0.7, 0.1
# The CT model knows pneumonia, and many are infected without it: 14.4% of suspected patients with a negative CT were
# (PMC7808356). So no CT divides the odds of infection by more than those odds, about 1 to 6.
MIN_CT_RATIO = 0.144 / (1 - 0.144)
MAX_CT_RATIO = 2000  # which takes an equal prior to the surest that is ever stated
_SUREST = 0.999

Source = Literal["ct", "pcr", "blood_count"]
_Test = tuple[Source, str, float | None]  # its finding and likelihood ratio, or the reason why it has none
Conclusion = Literal["confirmed", "infection_without_pneumonia", "likely", "possible", "unlikely"]

_SUMMARIES: dict[Conclusion, str] = {
    "confirmed": "COVID-19 is confirmed by the swab.",
    "infection_without_pneumonia": "Infection without pneumonia: the swab is positive and the CT is clear.",
    "likely": "COVID-19 is likely, and not confirmed.",
    "possible": "COVID-19 is neither confirmed nor excluded.",
    "unlikely": "COVID-19 is unlikely, though no test here excludes it.",
}


class Evidence(Record):
    source: Source
    finding: str
    likelihood_ratio: Rounded
    before: Rounded  # the probability of COVID-19
    after: Rounded


class Value(Record):
    label: str
    value: Rounded
    unit: str


class Clinical(Record):
    """`result.json`'s `clinical`. A model without a COVID-19 class gives no prior, so nothing is weighed."""

    prior: Rounded | None
    evidence: tuple[Evidence, ...]
    not_used: dict[Source, str]  # why a source has no evidence
    probability: Rounded | None  # of infection, with or without pneumonia
    conclusion: Conclusion
    summary: str
    next_step: str
    outlook: Outlook | None  # unless the evidence leaves COVID-19 merely possible, or unlikely
    values: dict[str, Value]  # as they were understood
    models: dict[str, str]


def weigh(patient: Patient, ct: Likelihoods, prior: Mapping[str, float], ct_is_clear: bool) -> Clinical:
    row, evidence = patient.table, []
    not_used: dict[Source, str] = {}
    start = probability = prior.get(COVID)
    chances = ct.probabilities(prior)
    if probability is None:
        not_used["ct"] = "the model has no class for COVID-19"
    else:
        for source, finding, ratio in (_ct(chances[COVID], ct.ratio(COVID, prior)), _swab(row), _blood_count(row)):
            if ratio is None:
                not_used[source] = finding
                continue
            before, probability = probability, ratio * probability / (ratio * probability + 1 - probability)
            evidence.append(
                Evidence(source=source, finding=finding, likelihood_ratio=ratio, before=before, after=probability)
            )

    pcr = None if math.isnan(row["pcr"][0]) else bool(row["pcr"][0])
    ct_suggests = chances.get(COVID) == max(chances.values()) and not ct_is_clear
    conclusion = _conclusion(probability, pcr, ct_suggests, ct_is_clear)
    has_outlook = probability is None or conclusion not in ("possible", "unlikely")
    return Clinical(
        prior=start,
        evidence=tuple(evidence),
        not_used=not_used,
        probability=probability and min(probability, _SUREST),
        conclusion=conclusion,
        summary=_SUMMARIES[conclusion],
        next_step=_next_step(conclusion, pcr, ct_suggests, ct_is_clear, row["days_since_onset"][0]),
        outlook=outlook(row, ct_is_clear) if has_outlook else None,
        values={
            name: Value(label=quantity.label, value=row[name][0], unit=quantity.unit)
            for name, quantity in QUANTITIES.items()
            if not math.isnan(row[name][0])
        },
        models={
            name.partition(".")[0]: models.version(name) for name in (blood.COUNT_MODEL, death.MODEL, clearance.MODEL)
        },
    )


def _ct(probability: float, ratio: float) -> _Test:
    limited = "; limited, since infection may leave no trace on CT" if ratio < MIN_CT_RATIO else ""
    finding = f"COVID-19 pattern {min(max(probability, 0.01), 0.99):.0%}{limited}"
    return "ct", finding, min(max(ratio, MIN_CT_RATIO), MAX_CT_RATIO)


def _swab(row: Patients) -> _Test:
    result, days = row["pcr"][0], row["days_since_onset"][0]
    if math.isnan(result):
        return "pcr", "no result is given", None
    when = "on an unknown day" if math.isnan(days) else f"on day {days:g} of symptoms"
    missed = f"negative {when}, when {swab.false_negative_rate(days):.0%} of infections are missed"
    return "pcr", "positive" if result else missed, swab.likelihood_ratio(bool(result), days)


def _blood_count(row: Patients) -> _Test:
    """Chemistry rises with the pneumonia that the CT has already counted, so it stays out."""
    count = blood.evidence(row, use_chemistry=False)
    if count.reason[0]:
        return "blood_count", count.reason[0], None
    ratio = math.exp(count.log_ratio[0] * bundled(blood.COUNT_MODEL).notes["external_slope"])
    return "blood_count", f"{'more' if ratio > 1 else 'less'} common in COVID-19 than in other emergencies", ratio


def _conclusion(probability: float | None, pcr: bool | None, ct_suggests: bool, ct_is_clear: bool) -> Conclusion:
    if pcr:
        return "infection_without_pneumonia" if ct_is_clear else "confirmed"
    if probability is None:
        return "possible"
    if probability >= LIKELY:
        return "likely"
    return "unlikely" if probability < UNLIKELY and not ct_suggests else "possible"


def _next_step(conclusion: Conclusion, pcr: bool | None, ct_suggests: bool, ct_is_clear: bool, days: float) -> str:
    other_cause = "" if ct_is_clear or ct_suggests else " Look for another cause of the CT findings too."
    if pcr:
        watch = " Pneumonia can still develop: reassess if breathing worsens." if ct_is_clear else other_cause
        return f"Isolate and care for the patient by the local COVID-19 protocol.{watch}"
    if pcr is None:
        precautions = "" if conclusion == "unlikely" else ", and keep precautions until the result"
        return f"Take an RT-PCR swab{precautions}.{other_cause}"
    if conclusion == "unlikely" and not days < 1:
        return f"Repeat the swab if symptoms persist or suspicion stays high.{other_cause}"
    why = " One negative swab does not clear a CT like this." if ct_suggests else other_cause
    return f"Repeat the swab in one or two days, and keep precautions until then.{why}"
