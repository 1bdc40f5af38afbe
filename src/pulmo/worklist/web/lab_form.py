"""The fields of the study page's form: what the blood, death, 4C and clearance models read."""

from collections.abc import Mapping
from typing import NamedTuple

from pulmo.clinical import units
from pulmo.clinical.headers import meaning
from pulmo.clinical.quantities import QUANTITIES, WHITE_CELLS

_GROUPS = {
    "Patient": "age sex pcr days_since_onset comorbidities on_oxygen",
    "Vital signs": "spo2 respiratory_rate mean_arterial_pressure gcs",
    "Chemistry": "crp d_dimer urea bun procalcitonin viral_load",
    "Blood count": "wbc neutrophils lymphocytes monocytes eosinophils basophils platelets rbc hemoglobin hematocrit "
    "mcv mch mchc",
}
_CHOICES = {
    "sex": ("sex", ("female", "male")),
    "pcr": ("RT-PCR swab", ("positive", "negative")),
    "on_oxygen": ("on oxygen", ("yes", "no")),
}


class Field(NamedTuple):
    name: str
    label: str
    headers: dict[str, str]  # that a clinical table could give it, each with its unit
    header: str
    value: str
    choices: tuple[str, ...]


def lab_form(entered: Mapping[str, object]) -> dict[str, list[Field]]:
    """The API takes any spelling that a table may have, and the form must hand each back as it is."""
    left = {header: f"{value:.10g}" if isinstance(value, float) else str(value) for header, value in entered.items()}
    form = {title: [_field(name, left) for name in names.split()] for title, names in _GROUPS.items()}
    others = [Field(f"other-{n}", each, {each: ""}, each, left[each], ()) for n, each in enumerate(left)]
    return form | ({"Also given": others} if others else {})


def _field(name: str, left: dict[str, str]) -> Field:
    """Takes its entry out of `left`."""
    label, choices = _CHOICES.get(name) or (QUANTITIES[name].label, ())
    spellings = [units.spelled(unit) for unit in QUANTITIES[name].units] if name in QUANTITIES else [""]
    headers = {f"{name} [{unit}]" if unit else name: unit for unit in spellings + ["%"] * (name in WHITE_CELLS)}
    for header in left:
        if (known := meaning(header)) and known.name.removesuffix("_percent") == name:
            unit = units.spelled(known.unit) if known.unit else "as given" if len(headers) > 1 else spellings[0]
            headers = {each: own for each, own in headers.items() if own != unit} | {header: unit}
            value = left.pop(header)
            return Field(name, label, headers, header, value, choices and tuple(dict.fromkeys((*choices, value))))
    return Field(name, label, headers, next(iter(headers)), "", choices)
