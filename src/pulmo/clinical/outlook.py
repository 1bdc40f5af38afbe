"""One patient's risk of death and chance of viral clearance, as records."""

import math

from pulmo.clinical import clearance, death, four_c
from pulmo.clinical.estimates import Z_95, chance, log_odds
from pulmo.clinical.patients import Patients
from pulmo.clinical.quantities import QUANTITIES
from pulmo.learn.model import bundled
from pulmo.record import Record, Rounded


class Factor(Record):
    name: str
    description: str
    odds_ratio: Rounded  # against the typical admitted patient


class DeathRisk(Record):
    probability: Rounded
    low: Rounded
    high: Rounded
    factors: tuple[Factor, ...]
    missing: tuple[str, ...]
    applies_to: str


class FourC(Record):
    score: int
    mortality: Rounded


class Regimen(Record):
    name: str
    own: bool  # the one in the patient's row
    probability: Rounded
    gain: Rounded  # over no drug, with its 95% interval
    gain_low: Rounded
    gain_high: Rounded


class Outlook(Record):
    """Each part is given, or has a reason under its name in `reasons`."""

    death: DeathRisk | None = None
    four_c: FourC | None = None
    clearance: tuple[Regimen, ...] | None = None
    reasons: dict[str, str]


def outlook(row: Patients, ct_is_clear: bool) -> Outlook:
    """For a table of one patient who has COVID-19."""
    risks, scores, cleared = death.risks(row), four_c.scores(row), clearance.clearance(row)
    reasons = {"death": risks.reason[0], "four_c": scores.reason[0], "clearance": cleared.reason[0]}
    if not ct_is_clear:
        reasons["clearance"] = "unlike the trial's patients, who had mild illness: the CT is not clear"
    return Outlook(
        death=None if reasons["death"] else _death_risk(row, risks),
        four_c=None if reasons["four_c"] else FourC(score=scores.score[0], mortality=scores.mortality[0]),
        clearance=None if reasons["clearance"] else _regimens(cleared),
        reasons={part: reason for part, reason in reasons.items() if reason},
    )


def _death_risk(row: Patients, risks: death.Risks) -> DeathRisk:
    model = bundled(death.MODEL)
    effects = sorted(zip(model.features, risks.effects[0].tolist(), strict=True), key=lambda pair: -abs(pair[1]))
    values = death.admission_values(row, model.features)
    return DeathRisk(
        probability=risks.risk[0],
        low=risks.low[0],
        high=risks.high[0],
        factors=tuple(
            Factor(name=name, description=death.factor(name, effect > 0), odds_ratio=math.exp(effect))
            for name, effect in effects
            if abs(effect) >= death.NOTABLE_LOG_ODDS
        ),
        missing=tuple(QUANTITIES[name].label for name in model.features if math.isnan(values[name][0])),
        applies_to=model.notes["population"],
    )


def _regimens(cleared: clearance.Clearance) -> tuple[Regimen, ...]:
    drugs, untreated = bundled(clearance.MODEL).notes["drugs"], cleared.chances[clearance.NO_DRUG][0]
    regimens = []
    for name, (probability,) in cleared.chances.items():
        margin = Z_95 * drugs[name]["standard_error"] if name in drugs else 0
        low, high = (chance(log_odds(probability) + side * margin) - untreated for side in (-1, 1))
        own, gain = name == cleared.regimen[0], probability - untreated
        regimens.append(Regimen(name=name, own=own, probability=probability, gain=gain, gain_low=low, gain_high=high))
    return tuple(regimens)
