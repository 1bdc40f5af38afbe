"""The table that `pulmo predict` writes: a row for each row read, with a reason wherever a number is missing."""

from collections.abc import Mapping, Sequence

import numpy as np

from pulmo.clinical import blood, death, four_c
from pulmo.clinical.clearance import NO_DRUG, clearance
from pulmo.clinical.estimates import Texts, chance, nan_if_reason, reasons
from pulmo.clinical.features import named_features
from pulmo.clinical.headers import meaning
from pulmo.clinical.patients import Patients
from pulmo.errors import InputError
from pulmo.learn.model import Model
from pulmo.tables.cells import Values
from pulmo.tables.writing import STEPS, Decimals

N_FACTORS = 3
_BASES = np.array(["blood count", "blood count and chemistry"], object)
_SCORES = np.array([*map(str, range(len(four_c.MORTALITY_PERCENT))), ""], object)

Table = dict[str, Sequence[str] | Texts]


def bundled_predictions(table: Patients, death_model: Model) -> Table:
    if not table.values:
        cause = f"none of its columns is a measurement that Pulmo knows ({', '.join(table.grid.header[:8])})"
        raise InputError(table.grid.source, cause, "Use names such as 'age', 'spo2' and 'crp [mg/L]'")
    infection, risks = blood.evidence(table), death.risks(table, death_model)
    scores, cleared = four_c.scores(table), clearance(table)
    drugs = {name: each for name, each in cleared.chances.items() if name != NO_DRUG}
    no_own = (cleared.reason == "") & (cleared.regimen == "")
    return _identity(table) | {
        "p_covid_blood": _probabilities(chance(infection.log_ratio)),
        "blood_basis": _where_scored(infection.reason, _BASES[infection.with_chemistry.astype(int)]),
        "blood_reason": infection.reason,
        "p_death": _probabilities(risks.risk),
        "p_death_low": _probabilities(risks.low),
        "p_death_high": _probabilities(risks.high),
        "death_factors": _where_scored(risks.reason, _main_factors(risks.effects, death_model.features)),
        "death_applies_to": _where_scored(risks.reason, np.array(death_model.notes["population"], object)),
        "death_reason": risks.reason,
        "four_c_score": _SCORES[np.nan_to_num(scores.score, nan=-1).astype(int)],
        "four_c_mortality": _probabilities(scores.mortality),
        "four_c_reason": scores.reason,
        "p_clearance": _probabilities(cleared.own),
        **{f"p_clearance_{name}": _probabilities(each) for name, each in cleared.chances.items()},
        **{f"gain_{name}": Decimals(each - cleared.chances[NO_DRUG]) for name, each in drugs.items()},
        "clearance_reason": np.where(no_own, "p_clearance needs a regimen of the trial", cleared.reason),
        "problems": _problems(table),
    }


def own_predictions(table: Patients, model: Model, extra: Mapping[str, Values]) -> tuple[Table, list[str]]:
    """From a model that `pulmo train` fitted to a table. Also names the model's columns that this table lacks."""
    found, problems = named_features(table, model.features)
    found |= {name: values for name, values in extra.items() if name in model.features}
    needed = {name.partition("=")[0]: name for name in model.features}  # a category counts once
    lacking = [column for column, name in needed.items() if name not in found]
    for header in table.other:
        if (known := meaning(header)) and known.name in lacking:
            cause = f"the model needs {known.name}, and column '{header}' can't be read as that"
            raise InputError(table.grid.source, cause, " ".join(table.notes).rstrip(".") or "Correct the column")
    if not found:
        raise InputError(table.grid.source, "it has none of the model's columns", f"Give {', '.join(lacking[:8])}")
    present = np.sum([~np.isnan(found[name]) for name in needed.values() if name in found], axis=0)
    reason = reasons(problems, (3 * present < len(needed), "too few values: needs a third of the model's columns"))
    chances = dict(zip(model.classes, model.probabilities(found, model.prevalence).T, strict=True))
    if (event := model.notes.get("event")) in chances:
        chances = {model.notes.get("outcome", event) if event == "yes" else event: chances[event]}
    columns = {f"p_{name}": _probabilities(nan_if_reason(reason, each)) for name, each in chances.items()}
    return _identity(table) | columns | {"reason": reason, "problems": _problems(table)}, lacking


def _identity(table: Patients) -> Table:
    return {"patient_id": table.ids, "row": list(map(str, table.grid.row_numbers))}


def _where_scored(reason: Texts, texts: Texts) -> Texts:
    return np.where(reason == "", texts, "")


def _problems(table: Patients) -> list[str]:
    texts = [""] * len(table)
    for row, found in table.problems_by_row().items():
        texts[row] = "; ".join(found)
    return texts


def _probabilities(values: Values) -> Decimals:
    """Never rounded to 0 or 1, which would claim certainty."""
    return Decimals(np.clip(values, 1 / STEPS, 1 - 1 / STEPS))


def _main_factors(effects: Values, names: Sequence[str]) -> Texts:
    """As in "higher age (raises); lower CRP (lowers)"."""
    phrases = [f"{death.factor(name, up)} ({'raises' if up else 'lowers'})" for name in names for up in (False, True)]
    largest = np.argsort(-np.abs(effects), axis=1, kind="stable")[:, :N_FACTORS]
    sizes = np.take_along_axis(effects, largest, axis=1)
    codes = np.where(np.abs(sizes) >= death.NOTABLE_LOG_ODDS, 2 * largest + (sizes > 0), len(phrases))
    _, first, places = np.unique(codes @ (len(phrases) + 1) ** np.arange(N_FACTORS), True, True)
    texts = ["; ".join(phrases[code] for code in row if code < len(phrases)) for row in codes[first].tolist()]
    return np.array(texts, object)[places]
