"""What the PDF, the first capture and the measurement report say, in the words of the HTML report."""

from collections import defaultdict

from pulmo.measure.figures import Amount
from pulmo.report import wording
from pulmo.result import Result

UNCHECKED = "The outlines are automatic: check them against the images. A sign that is not detected may still be there."


def mark(result: Result) -> str:
    """Stands beside every figure that `partial` explains."""
    return "" if result.coverage.complete else "*"


def partial(result: Result) -> list[str]:
    if result.coverage.complete:
        return []
    if result.approximate:
        return ["* Approximate: read from pictures, and true only of the slices shown."]
    return [f"* The lungs are cut off at the {' and '.join(result.coverage.cut_off)}; this covers only the part shown."]


def headline(result: Result) -> str:
    grade = f" ({result.severity.grade})" if result.severity.grade else ""
    return f"{wording.headline(result)}{grade}{mark(result)}"


def reasons(result: Result) -> list[str]:
    diagnosis = result.diagnosis
    pro, contra = (
        ", ".join(result.signs[key].name.lower() for key in keys) or "none"
        for keys in (diagnosis.signs_for, diagnosis.signs_against)
    )
    prior = wording.chances(diagnosis.prior)
    return [f"For COVID-19: {pro}. Against it: {contra}.", f"RSNA category: {diagnosis.rsna_category}. Prior: {prior}."]


def amounts(result: Result) -> list[list[str]]:
    """A table, headings first."""
    involvement, effusion, star = result.involvement, result.effusion, mark(result)
    regions = involvement.by_side["right"], involvement.by_side["left"], involvement

    def cell(amount: Amount) -> str:
        volume = "" if amount.volume_ml is None else f" ({wording.number(amount.volume_ml)} mL)"
        return wording.percent(amount.percent) + volume + star

    rows = [["", "Right", "Left", "Both"]]
    if not result.approximate:
        rows.append(["Lung volume", *(f"{wording.number(own.lung_ml)} mL{star}" for own in regions)])
    rows.append(["Involved", *map(cell, regions)])
    for key in involvement.by_class:
        cells = [cell(own.by_class[key]) for own in regions] if wording.is_assessed(result, key) else ["not assessed"]
        rows.append([key.replace("_", " ").capitalize(), *cells])
    fluid = map(cell, (effusion.by_side["right"], effusion.by_side["left"], effusion)) if effusion else ["not assessed"]
    return [*rows, ["Pleural effusion", *fluid]]


def zones(result: Result) -> list[list[str]]:
    """A table, headings first; or nothing, for pictures."""
    by_zone, scores, star = result.involvement.by_zone, result.severity.zone_scores, mark(result)
    if not (by_zone and scores):
        return []
    rows = [["", "Right", "Left", ""]]
    for level in ("upper", "middle", "lower"):
        names = f"right_{level}", f"left_{level}"
        cells = (f"{wording.percent(by_zone[name].percent)} (score {scores[name]}){star}" for name in names)
        rows.append([f"{level.capitalize()} zone", *cells])
    return [*rows, ["Zone score", "", "", f"{result.severity.zone_score} of 24{star}"]]


def signs(result: Result) -> list[str]:
    present, others = [], defaultdict(list)
    for sign in result.signs.values():
        if sign.status == "present":
            present.append(", ".join(filter(None, (sign.name, sign.extent, sign.place))) + f" ({sign.basis}).")
        else:
            others[sign.status].append(sign.name.lower())
    return [*present, *(f"{status.capitalize()}: {', '.join(others[status])}." for status in sorted(others)[::-1])]


def caveats(result: Result) -> list[str]:
    source = result.source
    series = [f"Series {source.series.id} was read because {source.chosen_because}."] if source.series else []
    return [*result.warnings, UNCHECKED, *series]


def versions(result: Result) -> str:
    models = (f"{name} model {weights}" for name, weights in result.versions.models.items())
    return ", ".join([f"Pulmo {result.versions.pulmo}", *models])
