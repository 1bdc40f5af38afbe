"""From the likelihoods and the signs to the label, with its reasons."""

from collections.abc import Mapping
from typing import Literal

from pulmo.diagnose.likelihoods import COVID, NORMAL, OTHER, Factor, Likelihoods
from pulmo.measure.figures import Involvement
from pulmo.measure.signs import Sign
from pulmo.record import Record
from pulmo.signs import SIGNS

INDETERMINATE = "indeterminate"
LEAST_LEAD = 0.15  # of the likeliest class over the next
LEAST_FOR_COVID = 2 / 3  # other pneumonias mimic it, so it must be twice as likely as all else

Rsna = Literal["typical", "indeterminate", "atypical", "negative"]


class Diagnosis(Record):
    label: str
    probabilities: dict[str, float]
    prior: dict[str, float]
    withheld_because: str | None  # why the likeliest class is not the label
    rsna_category: Rsna
    signs_for: tuple[str, ...]  # of COVID-19: AIMDP's P+
    signs_against: tuple[str, ...]  # its P-
    factors: tuple[Factor, ...]  # for the likeliest class
    not_assessed: tuple[str, ...]

    @property
    def likeliest(self) -> str:
        return max(self.probabilities, key=self.probabilities.__getitem__)


def is_clear(involvement: Involvement, signs: Mapping[str, Sign]) -> bool:
    """No finding at all."""
    return not (involvement.above_noise or any(sign.status == "present" for sign in signs.values()))


def diagnose(
    likelihoods: Likelihoods,
    prior: Mapping[str, float],
    involvement: Involvement,
    signs: Mapping[str, Sign],
    shows_enough: bool,
) -> Diagnosis:
    probabilities = likelihoods.probabilities(prior)
    first, second, *_ = sorted(probabilities, key=probabilities.__getitem__, reverse=True)
    present = {key: sign.name.lower() for key, sign in signs.items() if sign.status == "present"}
    objection = _objection(first, is_clear(involvement, signs), present, shows_enough)
    objection = objection or _weakness(probabilities, first, second)
    return Diagnosis(
        label=INDETERMINATE if objection else first,
        probabilities=probabilities,
        prior=dict(prior),
        withheld_because=objection,
        rsna_category=rsna_category(set(present)),
        signs_for=tuple(key for key, sign in SIGNS.items() if key in present and sign.covid == "for"),
        signs_against=tuple(key for key, sign in SIGNS.items() if key in present and sign.covid == "against"),
        factors=likelihoods.factors.get(first, ()),
        not_assessed=tuple(key for key, sign in signs.items() if sign.status == "not assessed"),
    )


def rsna_category(present: set[str]) -> Rsna:
    """After the RSNA's consensus on reporting, as far as the signs can tell it."""
    hazy = bool(present & {"ground_glass", "crazy_paving"})
    if hazy and {"bilateral", "peripheral"} <= present and "cavity" not in present:
        return "typical"
    if "cavity" in present or (
        not hazy and ("consolidation" in present or {"septal_thickening", "pleural_effusion"} <= present)
    ):
        return "atypical"
    return "indeterminate" if hazy else "negative"


def _objection(likeliest: str, clear: bool, present: Mapping[str, str], shows_enough: bool) -> str | None:
    is_normal = likeliest.lower() in (NORMAL, "healthy")
    if is_normal and not clear:
        return f"the chest is not clear ({', '.join(present.values()) or 'opacity'})"
    if clear and not shows_enough and (is_normal or likeliest == OTHER):
        return "nothing was found, but the images show too little of the lungs"
    if likeliest == COVID and rsna_category(set(present)) in ("negative", "atypical"):
        return "the signs do not support COVID-19"
    return None


def _weakness(probabilities: Mapping[str, float], first: str, second: str) -> str | None:
    if probabilities[first] - probabilities[second] < LEAST_LEAD:
        return "the evidence is weak: two classes are about as likely"
    if first == COVID and probabilities[first] < LEAST_FOR_COVID:
        return "the evidence is weak: COVID-19 leads, but is not twice as likely as all else"
    return None
