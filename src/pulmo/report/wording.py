"""A result in words, for the page and the terminal alike."""

from pulmo.diagnose.verdict import Diagnosis
from pulmo.measure.figures import Involvement
from pulmo.result import Result
from pulmo.signs import SIGNS

_CLASS_NAMES = {"covid19": "COVID-19", "other": "Other disease", "normal": "Normal", "indeterminate": "Indeterminate"}
_VERDICTS = {
    "covid19": "Most like COVID-19 pneumonia",
    "other": "Most like a lung disease other than COVID-19",
    "normal": "No pneumonia-like opacity or other listed finding detected",
}
_SAID = [key for key, sign in SIGNS.items() if sign.from_masks]
_MOSTLY_PERCENT = 65
_ONE_SIDED_SHARE = 0.05  # of the opacity, below which the other lung isn't mentioned


def percent(value: float | None) -> str:
    if value is None:
        return "\N{EN DASH}"
    return "<0.1%" if 0 < value < 0.05 else f"{value:.1f}%"


def number(value: float | None) -> str:
    if value is None:
        return "\N{EN DASH}"
    return "<1" if 0 < value < 0.5 else f"{round(value):,}".replace("-", "\N{MINUS SIGN}")


def chance(probability: float) -> str:
    """Never 0% or 100%: no model here earns that."""
    return "<1%" if probability < 0.01 else ">99%" if probability > 0.99 else f"{probability:.0%}"


def is_assessed(result: Result, label_key: str) -> bool:
    """Whether a class's amount means anything. Its sign, if it has one, says so."""
    return label_key not in result.signs or result.signs[label_key].status != "not assessed"


def summary(result: Result) -> list[str]:
    """The lines that the terminal shows."""
    grade = f" ({result.severity.grade})" if result.severity.grade else ""
    volume = f" Lung volume {number(result.lungs.volume_ml)} mL." if result.lungs.volume_ml else ""
    patient = [f"Patient {result.patient_id}"] if result.patient_id else []
    source, (likeliest, caveat, *laboratory) = result.source, pattern(result)
    series = [f"Series {source.series.id} was read: {source.chosen_because}."] if source.series else []
    return [
        *patient,
        *alerts(result),
        *(series if source.other_series else []),
        f"{headline(result)}{grade}.{volume}",
        description(result),
        f"Pattern: {likeliest} {caveat}",
        *laboratory,
        *(f"Note: {warning}" for warning in result.warnings),
    ]


def pattern(result: Result, mark: str = "") -> list[str]:
    diagnosis, clinical = result.diagnosis, result.clinical
    return [
        f"{verdict(diagnosis)} ({chances(diagnosis.probabilities)}){mark}.",
        "CT can neither confirm nor exclude an infection.",
        *([f"With the laboratory: {clinical.summary} {clinical.next_step}"] if clinical else []),
    ]


def chances(by_class: dict[str, float]) -> str:
    return ", ".join(f"{class_name(name)} {chance(each)}" for name, each in by_class.items())


def alerts(result: Result) -> list[str]:
    return [
        ", ".join(filter(None, (f"URGENT: possible {sign.name.lower()}", sign.place, sign.extent))) + ". Review now."
        for sign in result.signs.values()
        if sign.urgent
    ]


def class_name(name: str) -> str:
    return _CLASS_NAMES.get(name, name)


def verdict(diagnosis: Diagnosis) -> str:
    if diagnosis.withheld_because:
        return f"Indeterminate, since {diagnosis.withheld_because}"
    return _VERDICTS.get(diagnosis.label, f"Most like {diagnosis.label}")


def headline(result: Result) -> str:
    lung = "the lung" if result.coverage.complete else "the lung shown"
    if not result.involvement.above_noise:
        found = " and ".join(sign.name.lower() for sign in result.signs.values() if sign.status == "present")
        return f"Possible {found}" if found else f"No measurable opacity in {lung}"
    share = result.involvement.percent
    return f"{f'About {share:.0f}%' if result.approximate and share >= 1 else percent(share)} of {lung} is involved"


def description(result: Result) -> str:
    """What the opacities are and where they lie, and any other finding that `alerts` doesn't name."""
    involvement = result.involvement
    if involvement.above_noise:
        sentences = [", ".join([_kinds(involvement), _sides(involvement), *_distribution(involvement)])]
    else:
        floor = percent(result.severity.noise_floor_percent)
        sentences = [f"The opacity marked, {percent(involvement.percent)}, is within the noise of the method ({floor})"]
    if result.effusion and result.signs["pleural_effusion"].status == "present" and result.effusion.percent:
        fluid = {side: own for side, own in result.effusion.by_side.items() if own.percent}
        amounts = (side + (f" ({number(own.volume_ml)} mL)" if own.volume_ml else "") for side, own in fluid.items())
        sentences.append("Pleural effusion on the " + " and ".join(amounts))
    unsaid = (sign for key, sign in result.signs.items() if key not in _SAID and not sign.urgent)
    if others := [sign.name.lower() for sign in unsaid if sign.status == "present"]:
        sentences.append(("Possibly also: " if involvement.above_noise else "Possible finding: ") + ", ".join(others))
    return " ".join(f"{sentence[0].upper()}{sentence[1:]}." for sentence in sentences)


def _kinds(involvement: Involvement) -> str:
    shares = {name: 100 * (own.percent or 0) / involvement.percent for name, own in involvement.by_class.items()}
    first, second, *_ = sorted(shares, key=shares.__getitem__, reverse=True)
    kinds = f"mostly {first}" if shares[first] >= _MOSTLY_PERCENT else f"{first} and {second}"
    return kinds.replace("_", " ")


def _sides(involvement: Involvement) -> str:
    shares = {side: own.percent or 0 for side, own in involvement.by_side.items()}
    worse = max(shares, key=shares.__getitem__)
    if min(shares.values()) < _ONE_SIDED_SHARE * sum(shares.values()):
        return f"in the {worse} lung"
    return "in both lungs" + (f", more in the {worse}" if shares[worse] > 2 * min(shares.values()) else "")


def _distribution(involvement: Involvement) -> list[str]:
    axes = (
        (involvement.peripheral_percent, "peripheral", "central"),
        (involvement.posterior_percent, "posterior", "anterior"),
        (involvement.basal_percent, "basal", "upper"),
    )
    places = [
        high if share > 50 else low
        for share, high, low in axes
        if share is not None and max(share, 100 - share) >= _MOSTLY_PERCENT
    ]
    return ["mainly " + " and ".join(filter(None, [", ".join(places[:-1]), places[-1]]))] if places else []
