"""Does something that says nothing of the disease, such as image size, already predict the class?"""

import numpy as np
from scipy.stats import mannwhitneyu
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.linear_model import LogisticRegression

from pulmo.datasets.dataset import Columns
from pulmo.evaluate.metrics import Estimate, Truth, estimate
from pulmo.learn.folds import Split
from pulmo.learn.member import standardise
from pulmo.learn.pipelines import as_table, scaling
from pulmo.learn.predictors import imputed
from pulmo.record import Record, Rounded
from pulmo.stats import auc

FLAGGED_AUC = 0.7
MAX_ROWS = 3000
MIN_PAIRS = 20


class Shortcut(Record):
    name: str
    label: str | None  # the class that it predicts best; None if the shortcut is the same for every case
    auc: Estimate | None
    predicts: bool
    model_auc_against_it: Rounded | None  # the model's, among the pairs of cases that the shortcut fails to order

    def __str__(self) -> str:
        return f"{self.name} alone predicts {self.label} with an AUC of {self.auc}"


def check_shortcut(name: str, columns: Columns, truth: Truth, splits: list[Split], model: np.ndarray) -> Shortcut:
    """`model` holds the real model's probabilities."""
    values = as_table(columns)[1].reshape(len(truth.labels), -1)
    varying, centres, spreads = scaling(values, truth.patients)
    if not len(varying):
        return Shortcut(name=name, label=None, auc=None, predicts=False, model_auc_against_it=None)
    chances = _out_of_fold(imputed(standardise(values[:, varying], centres, spreads)), truth, splits)
    aucs = truth.aucs(chances)
    label = int(np.nanargmax(aucs[0]))
    positive, n_own = truth.labels == label, truth.patient_counts[label]
    by_patient = np.bincount(truth.patients, chances[:, label]) / np.bincount(truth.patients)
    own = truth.patient_labels == label
    p = mannwhitneyu(by_patient[own], by_patient[~own], alternative="greater").pvalue
    return Shortcut(
        name=name,
        label=truth.classes[label],
        auc=estimate(aucs[:, label], min(n_own, len(own) - n_own)),
        predicts=bool(aucs[0, label] >= FLAGGED_AUC and p * (len(truth.classes) - 1) < 0.05),
        model_auc_against_it=_auc_where_shortcut_fails(chances[:, label], model[:, label], positive),
    )


def _out_of_fold(rows: np.ndarray, truth: Truth, splits: list[Split]) -> np.ndarray:
    """The mean of a forest, which finds exact values such as one source's image size, and a regression for trends."""
    learners = [
        ExtraTreesClassifier(30, min_samples_leaf=2, class_weight="balanced", random_state=0),
        LogisticRegression(C=0.3, class_weight="balanced", max_iter=500),
    ]
    chances = np.zeros((len(rows), len(truth.classes)))
    for train, test in splits:
        train = np.random.default_rng(0).permutation(train)[:MAX_ROWS]
        if len(set(truth.labels[train])) > 1:
            for learner in learners:
                learner.fit(rows[train], truth.labels[train])
                chances[np.ix_(test, learner.classes_)] += learner.predict_proba(rows[test]) / len(learners)
    return chances


def _auc_where_shortcut_fails(shortcut: np.ndarray, model: np.ndarray, positive: np.ndarray) -> float | None:
    """The model's AUC, with each positive case set against only the negatives that the shortcut rates as high."""
    negatives, aucs, n_pairs = np.flatnonzero(~positive)[:MAX_ROWS], [], []
    for case in np.flatnonzero(positive)[:MAX_ROWS]:
        rows = np.append(case, negatives[shortcut[negatives] >= shortcut[case]])
        if len(rows) > 1:
            aucs.append(auc(model[rows], positive[rows]))
            n_pairs.append(len(rows) - 1)
    return float(np.average(aucs, weights=n_pairs)) if sum(n_pairs) >= MIN_PAIRS else None
