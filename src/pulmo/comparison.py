"""The change between two results of one patient."""

from collections.abc import Mapping
from typing import Literal, NamedTuple

from pulmo.errors import InputError
from pulmo.measure.figures import Amount
from pulmo.record import Record, Rounded
from pulmo.result import NOTICE, Result, Versions

Trend = Literal["progressing", "stable", "resolving"]


class Noise(NamedTuple):
    """How far two scans of an unchanged chest may differ. docs/follow-up.md has the measurement."""

    points: float
    share: float  # of the mean of the two figures

    def limit(self, before: float, after: float) -> float:
        return self.points + self.share * (before + after) / 2


WHOLE_NOISE = Noise(0.4, 0.2)
PART_NOISE = Noise(1.0, 0.3)  # of a side, a zone or a class
_SAME_PART = 0.1  # the most that the lung volumes may differ, where a scan is cut off
_PICTURE_FACTOR = 2  # pictures differ in window and in the slices shown


class Change(Record):
    before_percent: Rounded
    after_percent: Rounded
    points: Rounded
    noise_points: Rounded
    before_ml: Rounded | None
    after_ml: Rounded | None
    trend: Trend | None  # None where the two are not comparable


class Visit(Record):
    patient_id: str | None
    date: str | None
    lung_ml: Rounded | None
    grade: str | None
    versions: Versions


class Comparison(Record):
    """The content of `comparison.json`."""

    schema_version: Literal[1] = 1
    trend: Trend | None
    not_comparable_because: str | None
    involvement: Change
    by_class: dict[str, Change]
    by_side: dict[str, Change]
    by_zone: dict[str, Change] | None
    effusion: Change | None
    new_signs: tuple[str, ...]
    gone_signs: tuple[str, ...]
    before: Visit
    after: Visit
    warnings: tuple[str, ...]
    notice: str = NOTICE


def compare(before: Result, after: Result, *, same_patient: bool = False) -> Comparison:
    """Raises `InputError` for two patient ids, unless `same_patient`, and for dates in the wrong order."""
    first, second = _visit(before), _visit(after)
    if first.patient_id and second.patient_id and first.patient_id != second.patient_id and not same_patient:
        source, cause = f"{first.patient_id} and {second.patient_id}", "these are two different patient ids"
        raise InputError(source, cause, "Add --same-patient if they are one person")
    if first.date and second.date and first.date > second.date:
        raise InputError(f"{first.date} and {second.date}", "the first study is the later one", "Swap the two")
    obstacle = _obstacle(before, after)

    def change(old: Amount, new: Amount, noise: Noise = PART_NOISE) -> Change:
        was, now = old.percent or 0, new.percent or 0
        limit = noise.limit(was, now) * (_PICTURE_FACTOR if before.approximate else 1)
        trend: Trend = "stable" if abs(now - was) <= limit else "progressing" if now > was else "resolving"
        return Change(
            before_percent=was,
            after_percent=now,
            points=now - was,
            noise_points=limit,
            before_ml=old.volume_ml,
            after_ml=new.volume_ml,
            trend=None if obstacle else trend,
        )

    def changes(old: Mapping[str, Amount] | None, new: Mapping[str, Amount] | None) -> dict[str, Change]:
        """Of what both results know."""
        return {name: change(own, new[name]) for name, own in (old or {}).items() if new and name in new}

    def turned(was: str, now: str) -> tuple[str, ...]:
        earlier = {key for key, sign in before.signs.items() if sign.status == was}
        return tuple(key for key, sign in after.signs.items() if key in earlier and sign.status == now)

    old, new = before.involvement, after.involvement
    whole = change(old, new, WHOLE_NOISE)
    return Comparison(
        trend=whole.trend,
        not_comparable_because=obstacle,
        involvement=whole,
        by_class=changes(old.by_class, new.by_class),
        by_side=changes(old.by_side, new.by_side),
        by_zone=changes(old.by_zone, new.by_zone) or None,
        effusion=change(before.effusion, after.effusion) if before.effusion and after.effusion else None,
        new_signs=turned("not detected", "present"),
        gone_signs=turned("present", "not detected"),
        before=first,
        after=second,
        warnings=_warnings(before, after),
    )


def _visit(result: Result) -> Visit:
    return Visit(
        patient_id=result.patient_id,
        date=result.source.date,
        lung_ml=result.lungs.volume_ml,
        grade=result.severity.grade,
        versions=result.versions,
    )


def _obstacle(before: Result, after: Result) -> str | None:
    if before.versions.engine != after.versions.engine:
        return "they were measured by different engines"
    if before.approximate != after.approximate:
        return "one is a whole study and the other is pictures"
    cut_off = {*before.coverage.cut_off, *after.coverage.cut_off}
    if {"top", "base"} <= cut_off:  # with neither end of the lungs in both, nothing tells where each scan lies
        return "they may show different parts of the lungs"
    if cut_off and (abs(_volume_change(before, after)) > _SAME_PART or _could_be_cut_off(before, after)):
        return "they show different parts of the lungs"
    return None


def _could_be_cut_off(before: Result, after: Result) -> bool:
    """Whether a change beyond the noise would fit into the lung that only one of the two shows."""
    old, new = before.involvement, after.involvement
    opacity_ml, lung_ml = (new.volume_ml or 0) - (old.volume_ml or 0), (new.lung_ml or 0) - (old.lung_ml or 0)
    is_change = abs(new.percent - old.percent) > WHOLE_NOISE.limit(old.percent, new.percent)
    return is_change and min(0, lung_ml) <= opacity_ml <= max(0, lung_ml)


def _volume_change(before: Result, after: Result) -> float:
    return (after.lungs.volume_ml or 1) / (before.lungs.volume_ml or 1) - 1


def _warnings(before: Result, after: Result) -> tuple[str, ...]:
    warnings = [f"{when}: {each}" for when, own in (("Before", before), ("After", after)) for each in own.warnings]
    if not (before.patient_id and after.patient_id):
        warnings.append("A study has no patient id, so nothing shows that both are of one person.")
    if abs(change := _volume_change(before, after)) > 0.2:
        warnings.append(f"The lung volume differs by {change:+.0%}. A shallower breath can mimic ground glass.")
    if before.versions.models.get("segmentation") != after.versions.models.get("segmentation"):
        warnings.append("The two were measured by different models: analyse both studies with this version.")
    return tuple(warnings)
