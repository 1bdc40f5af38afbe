"""The blood models: boosted trees that learn from a kernel model's smoothed labels, on copies with values withheld."""

from dataclasses import replace

import numpy as np
import pandas as pd
from sklearn.kernel_ridge import KernelRidge

from pulmo.clinical.blood import CHEMISTRY, KIND, features
from pulmo.clinical.estimates import chance
from pulmo.clinical.quantities import WHITE_CELLS
from pulmo.learn.boosting import Boosting
from pulmo.learn.calibration import calibrate
from pulmo.learn.folds import group_folds
from pulmo.learn.member import Member, standardise
from pulmo.learn.model import Model
from pulmo.learn.pipelines import as_table, scaling
from pulmo.learn.predictors import imputed

# Values that tables tend to lack, alone or together.
_ALONE = ("age", "male", "neutrophils", "monocytes", "eosinophils", "basophils", "platelets", "hemoglobin")
_TOGETHER = [["monocytes", "eosinophils", "basophils"], ["rbc", "hematocrit"], ["mcv", "mch", "mchc"]]
_OPTIONAL = [*([name] for name in _ALONE), *_TOGETHER, *([name] for name in CHEMISTRY)]
_SHARES = [f"{name}_percent" for name in WHITE_CELLS]


def with_differential(cohort: pd.DataFrame) -> pd.DataFrame:
    """At San Raffaele, those without a differential count have less COVID-19: a habit of that hospital alone."""
    return cohort.dropna(subset=["wbc", "lymphocytes"])


def without_differential(cohort: pd.DataFrame) -> pd.DataFrame:
    return cohort.assign(**dict.fromkeys([*WHITE_CELLS, *_SHARES], np.nan))


def in_tenths(cohort: pd.DataFrame) -> pd.DataFrame:
    """As from a laboratory that prints no percentages, and counts to one decimal."""
    return cohort.assign(**dict.fromkeys(_SHARES, np.nan), **{name: cohort[name].round(1) for name in WHITE_CELLS})


def _thinned(cohort: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
    """Values go missing by chance alone, so the trees learn to do without them and read nothing into a gap."""
    copy = cohort.copy()
    for names in _OPTIONAL:
        columns = [each for name in names for each in (name, f"{name}_percent") if each in copy]
        copy.loc[rng.random(len(copy)) < 0.2, columns] = np.nan
    return copy


def _smoothed_labels(cohort: pd.DataFrame) -> np.ndarray:
    """A swab misses some infections. A kernel model's probabilities, which also read the chemistry, are less noisy."""
    values = as_table(features(cohort, with_chemistry=True))[1]
    rows = imputed(standardise(values, np.nanmean(values, axis=0), np.nanstd(values, axis=0)))
    teacher = KernelRidge(kernel="laplacian", gamma=0.5 / rows.shape[1]).fit(rows, 2 * cohort.label - 1)
    return chance(3 * teacher.predict(rows))


def fit(cohort: pd.DataFrame, with_chemistry: bool) -> Model:
    """Not yet calibrated."""
    rng = np.random.default_rng(0)
    copies = [cohort, cohort, in_tenths(cohort), _thinned(cohort, rng), _thinned(in_tenths(cohort), rng)]
    copies += [without_differential(_thinned(cohort, rng))] * with_chemistry
    names, values = as_table(features(pd.concat(copies), with_chemistry))
    columns, centres, spreads = scaling(values, np.tile(np.arange(len(cohort)), len(copies)))
    rows, shares = standardise(values[:, columns], centres, spreads), np.tile(_smoothed_labels(cohort), len(copies))
    boosting = Boosting(n_rounds=250, n_leaves=8, min_leaf_rows=10 * len(copies), l2=0.001, feature_share=0.3)
    trees = boosting.fit(rows, np.column_stack([1 - shares, shares]))
    member = Member("boosting", trees, columns, centres, spreads, 1.0, np.zeros(2))
    prevalence = float(cohort.label.mean())
    return Model(KIND, tuple(names), ("other", "covid19"), (1 - prevalence, prevalence), (member,))


def fit_calibrated(cohort: pd.DataFrame, with_chemistry: bool, n_folds: int = 5) -> Model:
    """Calibrated out of fold, which also takes the cohort's prevalence out."""
    evidence = np.zeros((len(cohort), 2))
    for train, test in group_folds(cohort.label.to_numpy(), np.arange(len(cohort)), n_folds):
        evidence[test] = fit(cohort.iloc[train], with_chemistry).evidence(features(cohort.iloc[test], with_chemistry))
    calibration = calibrate(evidence, cohort.label.to_numpy())
    return fit(cohort, with_chemistry).recalibrated(calibration.slope, calibration.bias)


def train(cohort: pd.DataFrame, elsewhere: pd.DataFrame, with_chemistry: bool) -> Model:
    """`elsewhere` is not trained on. It only measures how much of the evidence holds in another hospital."""
    model, elsewhere = fit_calibrated(with_differential(cohort), with_chemistry), with_differential(elsewhere)
    holds = calibrate(model.evidence(features(elsewhere, with_chemistry)), elsewhere.label.to_numpy()).slope
    return replace(model, notes={"external_slope": round(holds, 2)})
