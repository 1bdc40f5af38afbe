"""The clearance model: viral load sets the chance without a drug, and each drug shifts its log-odds."""

import numpy as np
import pandas as pd

from pulmo.clinical.clearance import KIND, NO_DRUG, REGIMENS
from pulmo.clinical.estimates import fit_logistic, log_odds
from pulmo.learn.member import Member, standardise
from pulmo.learn.model import Model
from pulmo.learn.predictors import Linear

CENTRE, SPREAD = np.array([5.3]), np.array([1.4])  # log10 copies/mL
_WEAK_PRIOR = 0.04  # a standard deviation of 5 in log-odds; keeps a period in which nobody cleared finite


def concurrent(trial: pd.DataFrame, drug: str) -> pd.DataFrame:
    """Those given the drug, and the controls who were randomised while its arm was open."""
    parts = []
    for _, part in trial.groupby("set"):
        dates = part.randomised[part.regimen == drug]
        parts.append(part[part.regimen.isin([drug, NO_DRUG]) & part.randomised.between(dates.min(), dates.max())])
    return pd.concat(parts)


def _regression(patients: pd.DataFrame, drugs: list[str]) -> tuple[pd.Series, pd.Series]:
    """Log-odds and standard errors of viral load, drugs and each period's own level."""
    columns = {"viral_load": standardise(patients.viral_load.to_numpy(), CENTRE, SPREAD)}
    columns |= {drug: patients.regimen == drug for drug in drugs}
    columns |= {epoch: patients.epoch == epoch for epoch in sorted(set(patients.epoch))}
    rows = np.column_stack(list(columns.values())).astype(float)
    weights, covariance = fit_logistic(rows, patients.label.to_numpy(), np.full(len(columns), _WEAK_PRIOR))
    return pd.Series(weights, list(columns)), pd.Series(np.sqrt(np.diag(covariance)), list(columns))


def effect(trial: pd.DataFrame, drug: str) -> dict[str, float]:
    patients = concurrent(trial, drug)
    weights, errors = _regression(patients, [drug])
    treated = int((patients.regimen == drug).sum())
    sizes = {"treated": treated, "controls": len(patients) - treated}
    return {"log_odds_ratio": float(weights[drug]), "standard_error": float(errors[drug])} | sizes


def train(trial: pd.DataFrame) -> Model:
    """Clearance grew faster over the years, so the level without a drug is that of the last period."""
    drugs = [name for name in REGIMENS if name != NO_DRUG]
    weights, prevalence = _regression(trial, drugs)[0], float(trial.label.mean())
    predictor = Linear(
        np.array([[0, weights["viral_load"]]]), np.array([0, weights[trial.epoch.max()] - log_odds(prevalence)])
    )
    member = Member("logistic", predictor, np.arange(1), CENTRE, SPREAD, 1.0, np.zeros(2))
    notes = {"drugs": {drug: effect(trial, drug) for drug in drugs}}
    return Model(KIND, ("viral_load",), ("not cleared", "cleared"), (1 - prevalence, prevalence), (member,), notes)
