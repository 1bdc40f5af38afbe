"""The death model: whales choose its values, and a logistic regression weighs them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
import pandas as pd

from pulmo.clinical import gaps
from pulmo.clinical.death import KIND, MIN_VALUES, SCALES, scaled, score
from pulmo.clinical.estimates import fit_logistic, log_odds
from pulmo.learn.member import Member, standardise
from pulmo.learn.model import Model
from pulmo.learn.predictors import Linear
from pulmo.stats import auc
from pulmo.swarm import whale_subset_search

MAX_FEATURES = 10
BEDSIDE = ("age", "spo2", "mean_arterial_pressure")  # they cost nothing, so whales choose among the laboratory values
RIDGE = 50  # the precision of each standardised weight's prior
POPULATION = "adults admitted with COVID-19; risk as in New York and Wuhan in 2020, before vaccines"


@dataclass(frozen=True, eq=False)
class Pool:
    """Several hospitals' patients, standardised together."""

    names: list[str]
    rows: np.ndarray  # NaN where missing
    labels: np.ndarray
    hospitals: np.ndarray
    centres: np.ndarray
    spreads: np.ndarray
    means: np.ndarray
    covariance: np.ndarray

    @classmethod
    def of(cls, cohorts: Sequence[pd.DataFrame]) -> "Pool":
        table = pd.concat(cohorts, keys=range(len(cohorts)))
        names = [name for name in SCALES if name in table]
        values = scaled(table, names)
        centres, spreads = np.nanmean(values, axis=0), np.nanstd(values, axis=0)
        rows, hospitals = standardise(values, centres, spreads), table.index.get_level_values(0).to_numpy()
        return cls(names, rows, table.label.to_numpy(float), hospitals, centres, spreads, *_moments(rows))

    def only(self, names: Sequence[str]) -> "Pool":
        kept = [self.names.index(name) for name in names]
        parts = {part: getattr(self, part)[..., kept] for part in ("rows", "centres", "spreads", "means")}
        return replace(self, names=list(names), covariance=self.covariance[np.ix_(kept, kept)], **parts)

    @property
    def weights(self) -> np.ndarray:
        """A hospital counts by the root of its size, so that the largest doesn't decide alone."""
        weights = np.bincount(self.hospitals)[self.hospitals] ** -0.5
        return weights / weights.mean()

    def standardised(self, patients: pd.DataFrame) -> np.ndarray:
        return standardise(scaled(patients, self.names), self.centres, self.spreads)

    def completed(self, rows: np.ndarray | None = None) -> np.ndarray:
        return gaps.complete(self.rows if rows is None else rows, self.means, self.covariance).rows

    def regression(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The intercept and weights, their covariance, and each patient's log-odds."""
        rows = np.column_stack([np.ones(len(self.rows)), self.completed()])
        weights, covariance = fit_logistic(rows, self.labels, np.r_[0, [RIDGE] * len(self.names)], self.weights)
        return weights, covariance, rows @ weights


def _moments(rows: np.ndarray, n_steps: int = 15) -> tuple[np.ndarray, np.ndarray]:
    """Means and covariance despite the missing values, by expectation-maximisation."""
    means, covariance = np.zeros(rows.shape[1]), np.eye(rows.shape[1])
    for _ in range(n_steps):
        filled, patterns, conditional_covariance = gaps.complete(rows, means, covariance)
        means = filled.mean(axis=0)
        covariance = np.cov(filled.T) + np.average(conditional_covariance, axis=0, weights=np.bincount(patterns))
    return means, covariance


def select(pool: Pool, seed: int = 0) -> list[str]:
    """The values that give the best mean AUC within hospitals with every weight in its known direction."""
    optional = np.array([name for name in pool.names if name not in BEDSIDE])
    by_hospital = [pool.hospitals == hospital for hospital in np.unique(pool.hospitals)]
    hospital_weights = [np.sqrt(pool.labels[rows].sum()) for rows in by_hospital]

    @cache
    def fitness(names: tuple[str, ...]) -> float:
        if len(names) > MAX_FEATURES:
            return len(names)
        weights, _, scores = pool.only(names).regression()
        wrong_signs = np.sum(weights[1:] * [SCALES[name].direction for name in names] < 0)
        error = 1 - np.average(
            [auc(scores[rows], pool.labels[rows] == 1) for rows in by_hospital], weights=hospital_weights
        )
        return 0.99 * error + 0.01 * len(names) / len(pool.names) + 0.1 * wrong_signs

    found = whale_subset_search(
        lambda masks, to_beat: np.array([fitness((*BEDSIDE, *optional[mask].tolist())) for mask in masks]),
        len(optional),
        random_state=seed,
    )
    return [*BEDSIDE, *optional[found.position].tolist()]


def fit(pool: Pool, level_variance: float = 0) -> Model:
    weights, covariance, _ = pool.regression()
    prevalence = float(np.average(pool.labels, weights=pool.weights))
    predictor = Linear(np.outer(weights[1:], [0, 1]), np.array([0, weights[0] - log_odds(prevalence)]))
    member = Member("logistic", predictor, np.arange(len(pool.names)), pool.centres, pool.spreads, 1.0, np.zeros(2))
    notes = {
        "population": POPULATION,
        "calibration": {"line": [0, 1], "covariance": [[level_variance, 0], [0, 0]]},
        "means": pool.means.tolist(),
        "covariance": pool.covariance.tolist(),
        "weight_covariance": covariance.tolist(),
    }
    return Model(KIND, tuple(pool.names), ("survived", "died"), (1 - prevalence, prevalence), (member,), notes)


def scorable(cohort: pd.DataFrame, names: Sequence[str]) -> pd.DataFrame:
    """The patients with enough values for a number, with a column for each name."""
    table = cohort.reindex(columns=[*dict.fromkeys([*cohort, *names])])
    return table[table[list(names)].notna().sum(axis=1) >= MIN_VALUES]


def calibration_line(labels: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """The intercept and slope that would set these log-odds right."""
    return fit_logistic(np.column_stack([np.ones(len(scores)), scores]), labels, np.zeros(2))[0]


def train(cohorts: Sequence[pd.DataFrame]) -> Model:
    """How far each hospital's level of risk lies from that of the others goes into the interval."""
    pool = Pool.of(cohorts)
    names, shifts = select(pool), []
    for left_out in cohorts:
        others = Pool.of([cohort for cohort in cohorts if cohort is not left_out])
        model, unseen = fit(others.only([name for name in names if name in others.names])), scorable(left_out, names)
        scores = score(model, unseen).log_odds
        shifts.append(fit_logistic(np.ones((len(unseen), 1)), unseen.label.to_numpy(), np.zeros(1), offset=scores)[0])
    return fit(pool.only(names), float(np.mean(np.square(shifts))))
