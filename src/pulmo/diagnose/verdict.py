"""From a classifier's opinion and the signs to the label, with its reasons."""

from collections.abc import Mapping
from typing import Literal

from pulmo.diagnose.opinion import COVID, NORMAL, OTHER, Opinion
from pulmo.measure.figures import Involvement
from pulmo.measure.signs import Sign
from pulmo.record import Record, Rounded
from pulmo.scan.types import Masks, Scan
from pulmo.segment.plausibility import Coverage

INDETERMINATE = "indeterminate"
LEAST_LEAD = 0.15  # of the likeliest class over the next
LEAST_FOR_COVID = 2 / 3  # other pneumonias mimic it, so it must be twice as likely as all else
_FEWEST_PICTURES = 8
_FACTORS = 5

# AIMDP's two groups of signs, with what else speaks of another disease.
_FOR = ("ground_glass", "consolidation", "crazy_paving", "peripheral", "bilateral")
_AGAINST = ("pleural_effusion", "lymph_nodes", "cavity", "nodule_or_mass", "pneumothorax")

Rsna = Literal["typical", "indeterminate", "atypical", "negative"]


class Factor(Record):
    name: str
    log_odds: Rounded  # for the likeliest class, against this feature's typical value


class Diagnosis(Record):
    label: str
    probabilities: dict[str, float]
    prior: dict[str, float]
    withheld_because: str | None  # why the likeliest class is not the label
    rsna_category: Rsna
    signs_for: tuple[str, ...]  # of COVID-19: AIMDP's P+
    signs_against: tuple[str, ...]  # its P-
    factors: tuple[Factor, ...]
    not_assessed: tuple[str, ...]

    @property
    def likeliest(self) -> str:
        return max(self.probabilities, key=self.probabilities.__getitem__)


def shows_enough(scan: Scan, masks: Masks, coverage: Coverage) -> bool:
    """Whether the images could bear out a normal chest."""
    return bool(masks.lungs.any(axis=(1, 2)).sum() >= _FEWEST_PICTURES) if scan.pictures else coverage.complete


def diagnose(
    opinion: Opinion, prior: Mapping[str, float], involvement: Involvement, signs: Mapping[str, Sign], is_whole: bool
) -> Diagnosis:
    """`is_whole` is the answer of `shows_enough`."""
    weights = {name: share * opinion.likelihoods[name] for name, share in prior.items()}
    probabilities = {name: weight / sum(weights.values()) for name, weight in weights.items()}
    first, second, *_ = sorted(probabilities, key=probabilities.__getitem__, reverse=True)
    present = {key: sign.name.lower() for key, sign in signs.items() if sign.status == "present"}
    objection = _objection(first, involvement, present, is_whole) or _weakness(probabilities, first, second)
    factors = sorted(opinion.factors.get(first, {}).items(), key=lambda factor: -abs(factor[1]))
    return Diagnosis(
        label=INDETERMINATE if objection else first,
        probabilities=probabilities,
        prior=dict(prior),
        withheld_because=objection,
        rsna_category=rsna_category(set(present)),
        signs_for=tuple(key for key in _FOR if key in present),
        signs_against=tuple(key for key in _AGAINST if key in present),
        factors=tuple(Factor(name=name, log_odds=value) for name, value in factors[:_FACTORS]),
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


def _objection(likeliest: str, involvement: Involvement, present: Mapping[str, str], is_whole: bool) -> str | None:
    is_normal, is_clear = likeliest.lower() in (NORMAL, "healthy"), not (present or involvement.above_noise)
    if is_normal and not is_clear:
        return f"the chest is not clear ({', '.join(present.values()) or 'opacity'})"
    if is_clear and not is_whole and (is_normal or likeliest == OTHER):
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
