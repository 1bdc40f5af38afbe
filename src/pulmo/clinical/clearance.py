"""The chance that the virus is cleared by day 5 under each regimen of the randomised PLATCOV trial."""

from typing import NamedTuple

import numpy as np

from pulmo.clinical.estimates import ADULT_YEARS, Texts, chance, log_odds, nan_if_reason, reasons
from pulmo.clinical.patients import Patients
from pulmo.learn.model import Model, bundled
from pulmo.tables.cells import Values, key

KIND = "clearance/1"
MODEL = "clearance.pulmo"
NO_DRUG = "none"
REGIMENS = {
    NO_DRUG: "no|no drug|no study drug|no treatment|no antiviral|untreated|control|placebo",
    "nirmatrelvir": "nirmatrelvir ritonavir|nirmatrelvir and ritonavir|nirmatrelvir/r|paxlovid",
    "ensitrelvir": "xocova",
    "molnupiravir": "lagevrio",
    "remdesivir": "veklury",
    "favipiravir": "avigan",
    "ivermectin": "stromectol",
}
# Who could enter the trial.
MAX_AGE_YEARS, MAX_DAYS_SINCE_ONSET, MIN_SATURATION = 60, 4, 96


class Clearance(NamedTuple):
    chances: dict[str, Values]  # by regimen; NaN where there is a reason
    regimen: Texts  # the row's own, by its name in `REGIMENS`; empty if it has none of them
    own: Values  # the chance under that one
    reason: Texts


def chances(model: Model, viral_load: Values) -> dict[str, Values]:
    """The model gives the chance without a drug; its notes hold each drug's log odds ratio against no drug."""
    untreated = np.diff(model.evidence({"viral_load": viral_load}))[:, 0] + log_odds(model.prevalence[1])
    effects = {NO_DRUG: 0.0} | {name: drug["log_odds_ratio"] for name, drug in model.notes["drugs"].items()}
    return {name: chance(untreated + effects[name]) for name in REGIMENS}


def clearance(table: Patients) -> Clearance:
    """Only for patients like the trial's. Age and viral load must be given; other criteria apply where they are."""
    age, unlike = table["age"], "unlike the trial's patients"
    reason = reasons(
        table.problems_in(("age", "viral_load", "days_since_onset", "spo2", "on_oxygen", "comorbidities", "pcr")),
        (np.isnan(table["viral_load"] + age), "needs viral_load and age"),
        ((age < ADULT_YEARS) | (age >= MAX_AGE_YEARS + 1), f"{unlike}: not aged {ADULT_YEARS} to {MAX_AGE_YEARS}"),
        (table["days_since_onset"] > MAX_DAYS_SINCE_ONSET, f"{unlike}: ill for over {MAX_DAYS_SINCE_ONSET} days"),
        (table["days_since_onset"] < 0, f"{unlike}: no symptoms yet"),
        (
            (table["spo2"] < MIN_SATURATION) | (table["on_oxygen"] == 1),
            f"{unlike}: on oxygen or spo2 under {MIN_SATURATION}",
        ),
        (table["comorbidities"] > 0, f"{unlike}: has a chronic disease"),
        ((table["pcr"] == 0) | (table["viral_load"] == 0), f"{unlike}: no virus was found"),
    )
    unchecked = chances(bundled(MODEL), table["viral_load"])
    by_regimen = {name: nan_if_reason(reason, each) for name, each in unchecked.items()}
    names = {key(spelling): name for name, spellings in REGIMENS.items() for spelling in (name, *spellings.split("|"))}
    known = {cell: names.get(key(cell), "") for cell in set(table.regimens)}
    regimen = np.array(list(map(known.__getitem__, table.regimens)), dtype=object)
    own = np.select([regimen == name for name in REGIMENS], list(by_regimen.values()), np.nan)
    return Clearance(by_regimen, regimen, own, reason)
