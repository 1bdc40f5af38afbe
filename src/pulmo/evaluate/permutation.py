"""The permutation test: how often do labels that are shuffled among patients give as high an AUC?"""

from collections.abc import Callable

import numpy as np

from pulmo.evaluate.metrics import CELLS_AT_ONCE, Truth
from pulmo.learn.folds import Split
from pulmo.learn.member import standardise
from pulmo.learn.pipelines import scaling
from pulmo.learn.predictors import imputed
from pulmo.record import Record, Rounded
from pulmo.stats import auc, auc_statistic

N_SHUFFLES = 999

# From each row's class in each shuffle, of shape (shuffles, rows), to AUCs of shape (classes, shuffles).
ShuffledAucs = Callable[[np.ndarray], list]


class Permutation(Record):
    p: float
    shuffles: int
    auc: Rounded  # with the true labels
    best_shuffled_auc: Rounded
    refitted: bool


def shuffle_predictions(truth: Truth, probabilities: np.ndarray) -> Permutation:
    """For a model that never saw these labels, so that its predictions stay as they are."""
    # Each row enters twice, as a positive and as a negative, and a shuffle gives weight to one of the two.
    positive = np.repeat([True, False], len(probabilities))
    statistics = {label: auc_statistic(np.tile(probabilities[:, label], 2), positive) for label in truth.present}

    def aucs(labels: np.ndarray) -> list:
        return [statistic(np.hstack([labels == label, labels != label])) for label, statistic in statistics.items()]

    return _test(truth, np.zeros(len(truth.labels), dtype=int), aucs, refitted=False)


def shuffle_and_refit(truth: Truth, values: np.ndarray, splits: list[Split]) -> Permutation:
    """Cross-validated predictions depend on the labels, so each shuffle needs a refit in every fold.

    A ridge classifier stands in for the model, since one solve a fold refits it for all shuffles. Labels move only
    within a fold, which keeps every shuffle as well stratified as the truth is.
    """
    folds, parts = np.zeros(len(values), dtype=int), []
    columns, centres, spreads = scaling(values, truth.patients)  # this reads no label, so all folds can share it
    rows = imputed(standardise(values[:, columns], centres, spreads))
    for number, (train, test) in enumerate(splits):
        folds[test], mean = number, rows[train].mean(axis=0)
        centred = rows[train] - mean
        penalised = centred.T @ centred + len(columns) * np.eye(len(columns))
        parts.append((test, mean, np.linalg.solve(penalised, (rows[test] - mean).T).T))

    def aucs(labels: np.ndarray) -> list:
        targets = np.concatenate([labels == label for label in truth.present])  # a row for each class and shuffle
        weights = targets.T.astype(float)
        scores, products, totals = np.zeros(weights.shape), rows.T @ weights, weights.sum(axis=0)
        for test, mean, solved in parts:
            trained = products - rows[test].T @ weights[test] - np.outer(mean, totals - weights[test].sum(axis=0))
            scores[test] = solved @ trained
        return np.split(np.array(list(map(auc, scores.T.copy(), targets))), len(truth.present))

    return _test(truth, folds, aucs, refitted=True)


def _test(truth: Truth, strata: np.ndarray, aucs_of: ShuffledAucs, *, refitted: bool) -> Permutation:
    """Labels are shuffled among the patients of each stratum. Shuffle 0 is the truth."""
    rng, n_shuffles = np.random.default_rng(0), N_SHUFFLES // 10 if truth.is_large else N_SHUFFLES
    strata = strata[np.unique(truth.patients, return_index=True)[1]]
    in_order = np.argsort(strata, kind="stable")

    def shuffled(number: int) -> np.ndarray:
        labels = truth.patient_labels.copy()
        if number:
            labels[in_order] = labels[np.lexsort([rng.random(len(strata)), strata])]
        return labels[truth.patients]

    aucs, step = [], max(1, CELLS_AT_ONCE // (len(truth.labels) * len(truth.classes)))
    for start in range(0, n_shuffles + 1, step):
        labels = np.array([shuffled(number) for number in range(n_shuffles + 1)[start : start + step]])
        aucs += np.mean(aucs_of(labels), axis=0).tolist()
    as_good = sum(each >= aucs[0] - 1e-12 for each in aucs)
    return Permutation(
        p=as_good / len(aucs), shuffles=n_shuffles, auc=aucs[0], best_shuffled_auc=max(aucs[1:]), refitted=refitted
    )
