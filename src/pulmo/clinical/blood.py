"""How much the blood count of an adult in an emergency department speaks for COVID-19."""

from typing import NamedTuple

import numpy as np

from pulmo.clinical.estimates import ADULT_YEARS, Columns, Texts, count_present, reasons
from pulmo.clinical.patients import Patients
from pulmo.clinical.quantities import WHITE_CELLS
from pulmo.learn.model import bundled
from pulmo.tables.cells import Values

KIND = "blood/1"
COUNT_MODEL, CHEMISTRY_MODEL = "blood-count.pulmo", "blood-chemistry.pulmo"
COUNT = ("wbc", *WHITE_CELLS, "platelets", "rbc", "hemoglobin", "hematocrit", "mcv", "mch", "mchc")
CHEMISTRY = ("crp", "ldh", "ast", "alt")
MIN_COUNT_VALUES, MIN_CHEMISTRY_VALUES = 3, 2

# The typical true count behind a printed 0.0, worked out from the percentages in the training data.
_HIDDEN_BY_ROUNDING = {"eosinophils": 0.002, "basophils": 0.017}


class Evidence(NamedTuple):
    log_ratio: Values  # the log likelihood ratio of COVID-19; NaN where there is a reason
    with_chemistry: np.ndarray
    reason: Texts


def counts(columns: Columns) -> dict[str, Values]:
    """White cells from their percentages where those are given, since analysers print them more finely."""
    found = {name: np.asarray(columns[name]) for name in COUNT}
    for name in WHITE_CELLS:
        from_share = np.asarray(columns[f"{name}_percent"]) * found["wbc"] / 100
        found[name] = np.where(np.isnan(from_share), found[name], from_share)
    return {name: values.round(6) for name, values in found.items()}


def features(columns: Columns, with_chemistry: bool = False) -> dict[str, Values]:
    """Counts and their ratios as logarithms."""
    found = counts(columns)
    in_tenths = ~np.any([np.abs(found[name] - found[name].round(1)) > 1e-6 for name in WHITE_CELLS], axis=0)
    for name, hidden in _HIDDEN_BY_ROUNDING.items():
        found[name] = np.where(in_tenths & (found[name] == 0), hidden, found[name])
    shares = {f"{name}/wbc": np.log(found[name] / found["wbc"] + 0.001) for name in WHITE_CELLS}
    found |= {name: np.log(found[name] + 0.01) for name in ("wbc", "platelets", *WHITE_CELLS)}
    pairs = [(name, "lymphocytes") for name in ("neutrophils", "monocytes", "platelets")] + [("platelets", "wbc")]
    found |= shares | {f"{above}/{below}": found[above] - found[below] for above, below in pairs}
    found["eosinophils*basophils"] = found["eosinophils"] + found["basophils"]
    found |= {name: np.asarray(columns[name]) for name in ("age", "male")}
    return found | {name: np.log1p(np.asarray(columns[name])) for name in CHEMISTRY if with_chemistry}


def evidence(table: Patients, use_chemistry: bool = True) -> Evidence:
    """Rows with enough chemistry go to the model that reads it too, which can do without a differential."""
    inputs = ("age", *COUNT, *(f"{name}_percent" for name in WHITE_CELLS), *(CHEMISTRY if use_chemistry else ()))
    has_chemistry = use_chemistry & (count_present(table, CHEMISTRY) >= MIN_CHEMISTRY_VALUES)
    too_few = np.isnan(table["wbc"]) | (count_present(table, COUNT) < MIN_COUNT_VALUES)
    too_few |= np.isnan(table["lymphocytes"]) & ~has_chemistry
    reason = reasons(
        table.problems_in(inputs),
        (table["age"] < ADULT_YEARS, "a child: the model knows adults only"),
        (too_few, "too few values: needs wbc, lymphocytes and another value of the blood count"),
    )
    scored = reason == ""
    with_chemistry = scored & has_chemistry
    found, log_ratio = features(table, with_chemistry=True), np.full(len(table), np.nan)
    for file_name, rows in ((COUNT_MODEL, scored & ~with_chemistry), (CHEMISTRY_MODEL, with_chemistry)):
        if rows.any():
            model = bundled(file_name)
            log_ratio[rows] = np.diff(model.evidence({name: found[name][rows] for name in model.features}))[:, 0]
    return Evidence(log_ratio, with_chemistry, reason)
