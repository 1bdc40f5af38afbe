"""Sets the death model's level and slope from a hospital's own outcomes. The order of patients stays as it was."""

from dataclasses import dataclass, replace

import numpy as np

from pulmo.clinical import death
from pulmo.clinical.estimates import chance, fit_logistic
from pulmo.clinical.patients import Patients
from pulmo.errors import InputError
from pulmo.learn.folds import deal, ranks
from pulmo.learn.model import Model, bundled
from pulmo.tables import cells
from pulmo.tables.cells import Values, key

MIN_EACH = 10  # deaths, and survivors
N_FOLDS = 10
# The precisions of the priors on the change of level and of slope. The second is tight, so it takes many deaths to
# move the slope.
_PRIOR = np.array([1 / 3**2, 1 / 0.3**2])
_WORDS = cells.codes(
    "died|dead|death|deceased|expired|non-survivor|non survivor|nonsurvivor",
    "survived|survivor|alive|discharged|recovered|cured",
    "in hospital|inpatient|transferred",
)
_NAMES_OF_DEATH = ("death", "died", "dead", "deceased", "mortality", "expired")
_NAMES_OF_SURVIVAL = ("surviv", "alive", "discharge", "recover", "cured")


@dataclass(frozen=True)
class Recalibration:
    model: Model
    patients: int
    deaths: int
    expected_before: float
    brier_before: float
    brier_after: float  # cross-validated


def recalibrate(table: Patients, outcome_column: str) -> Recalibration:
    """Uses the rows that have an outcome and get a risk."""
    model = bundled(death.MODEL)
    died, before = _outcomes(table, outcome_column), death.risks(table).risk
    used = ~np.isnan(died + before)
    _require_one_row_each(table, used)
    died, before = died[used], before[used]
    if min(died.sum(), len(died) - died.sum()) < MIN_EACH:
        cause = (
            f"{len(died)} of its rows have an outcome and enough values for a risk, and {died.sum():.0f} of them died"
        )
        raise InputError(table.grid.source, cause, f"Give at least {MIN_EACH} deaths and {MIN_EACH} survivors")
    scores = death.score(model, death.admission_values(table, model.features)).log_odds[used]
    if scores[died == 1].mean() <= scores[died == 0].mean():
        cause = "its deaths have no higher risk than its survivors, which no calibration can mend"
        raise InputError(table.grid.source, cause, f"Check the units, and that '{outcome_column}' says yes for a death")

    line, covariance = _line(scores, died)
    after = np.empty(len(died))
    for train, test in deal(ranks(died), N_FOLDS):
        intercept, slope = _line(scores[train], died[train])[0]
        after[test] = chance(intercept + slope * scores[test])
    notes = {
        "calibration": {"line": line.tolist(), "covariance": covariance.tolist()},
        "population": f"adults admitted with COVID-19; risk recalibrated on {len(died)} local patients",
    }
    briers = (float(np.mean((each - died) ** 2)) for each in (before, after))
    local = replace(model, notes={**model.notes, **notes})
    return Recalibration(local, len(died), int(died.sum()), float(before.sum()), *briers)


def _line(scores: Values, died: Values) -> tuple[Values, Values]:
    """The intercept and slope of the local log-odds on the model's, and their covariance."""
    uncentring = np.array([[1, -scores.mean()], [0, 1]])
    terms = np.column_stack([np.ones(len(scores)), scores]) @ uncentring
    change, covariance = fit_logistic(terms, died, _PRIOR, offset=scores)
    return uncentring @ change + [0, 1], uncentring @ covariance @ uncentring.T


def _outcomes(table: Patients, name: str) -> Values:
    """1 for a death. Yes and no are taken only where the column's name says which of them that is."""
    grid = table.grid
    found = grid.find(name)
    if len(found) != 1:
        cause = f"it has {len(found) or 'no'} column{'s' * bool(found)} named '{name}'"
        raise InputError(grid.source, cause, "Name the one that says who died with --outcome")
    says_death, says_survival = (
        any(word in key(name) for word in each) for each in (_NAMES_OF_DEATH, _NAMES_OF_SURVIVAL)
    )
    answers = {word: value if says_death else 1 - value for word, value in cells.YES_NO.items()}
    died, unreadable = cells.coded(grid.columns[found[0]], _WORDS | (answers if says_death != says_survival else {}))
    if unreadable.any():
        row = int(unreadable.argmax())
        cause = f"{grid.place(row, found[0])}: '{grid.texts(found[0])[row][:40]}' doesn't say whether the patient died"
        raise InputError(grid.source, cause, "Write died or survived, or yes or no in a column named 'death'")
    return died


def _require_one_row_each(table: Patients, used: np.ndarray) -> None:
    first_rows: dict[str, int] = {}
    for row in np.flatnonzero(used).tolist():
        patient, number = table.ids[row], table.grid.row_numbers[row]
        if patient and first_rows.setdefault(patient, number) != number:
            cause = f"rows {first_rows[patient]} and {number} both have the patient id '{patient}'"
            raise InputError(table.grid.source, cause, "Keep each patient's admission row alone")
