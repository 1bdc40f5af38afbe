"""Could labels that mean nothing have scored as well? Shuffle them among patients and see."""

from collections.abc import Callable

import numpy as np
from scipy.stats import rankdata

from pulmo.evaluate.metrics import CELLS_AT_ONCE, Truth
from pulmo.learn.folds import Split
from pulmo.learn.forms import filled
from pulmo.learn.member import standardise
from pulmo.learn.pipelines import scaling
from pulmo.record import Record, Rounded

N_SHUFFLES = 999

# From class indicators of shape (rows, shuffles, classes) to scores of that shape, or one that broadcasts to it.
Scorer = Callable[[np.ndarray], np.ndarray]


class Permutation(Record):
    p: float
    shuffles: int
    auc: Rounded  # with the true labels
    best_shuffled_auc: Rounded
    refitted: bool


def shuffle_predictions(truth: Truth, probabilities: np.ndarray) -> Permutation:
    """For a model that never saw these labels, so that its predictions stay as they are."""
    return _test(truth, np.zeros(len(truth.labels), dtype=int), lambda _: probabilities[:, None], refitted=False)


def shuffle_and_refit(truth: Truth, values: np.ndarray, splits: list[Split]) -> Permutation:
    """Cross-validated predictions depend on the labels, so each shuffle needs a refit in every fold.

    A ridge classifier stands in for the model, since one solve a fold refits it for all shuffles. Labels move only
    within a fold, which keeps every shuffle as well stratified as the truth is.
    """
    folds, parts = np.zeros(len(values), dtype=int), []
    columns, centres, spreads = scaling(values, truth.patients)  # which is blind to the labels
    rows = filled(standardise(values[:, columns], centres, spreads))
    for number, (train, test) in enumerate(splits):
        folds[test], mean = number, rows[train].mean(axis=0)
        centred = rows[train] - mean
        penalised = centred.T @ centred + len(columns) * np.eye(len(columns))
        parts.append((test, mean, np.linalg.solve(penalised, (rows[test] - mean).T).T))

    def refit(indicators: np.ndarray) -> np.ndarray:
        targets = indicators.reshape(len(rows), -1)
        scores, products, totals = np.zeros(targets.shape), rows.T @ targets, targets.sum(axis=0)
        for test, mean, solved in parts:
            trained = products - rows[test].T @ targets[test] - np.outer(mean, totals - targets[test].sum(axis=0))
            scores[test] = solved @ trained
        return scores.reshape(indicators.shape)

    return _test(truth, folds, refit, refitted=True)


def _test(truth: Truth, strata: np.ndarray, scorer: Scorer, *, refitted: bool) -> Permutation:
    rng, n_shuffles = np.random.default_rng(0), N_SHUFFLES if len(truth.labels) <= 20_000 else N_SHUFFLES // 10
    strata = strata[np.unique(truth.patients, return_index=True)[1]]
    in_order, present = np.argsort(strata, kind="stable"), truth.patient_counts > 0

    def shuffled(number: int) -> np.ndarray:
        labels = truth.patient_labels.copy()
        if number:
            labels[in_order] = labels[np.lexsort([rng.random(len(strata)), strata])]
        return labels[truth.patients]

    aucs, step = [], max(1, CELLS_AT_ONCE // (len(truth.labels) * len(truth.classes)))
    for start in range(0, n_shuffles + 1, step):
        labels = np.column_stack([shuffled(number) for number in range(start, min(start + step, n_shuffles + 1))])
        indicators = np.eye(len(truth.classes))[labels]
        ranks, indicators = rankdata(scorer(indicators)[..., present], axis=0), indicators[..., present]
        counts = indicators.sum(axis=0)
        wins = (ranks * indicators).sum(axis=0) - counts * (counts + 1) / 2
        aucs += (wins / (counts * (len(labels) - counts))).mean(axis=1).tolist()
    as_good = sum(each >= aucs[0] - 1e-12 for each in aucs)
    return Permutation(
        p=as_good / len(aucs), shuffles=n_shuffles, auc=aucs[0], best_shuffled_auc=max(aucs[1:]), refitted=refitted
    )
