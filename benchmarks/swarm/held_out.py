"""Nested cross-validation on the UCI tables: every search sees the outer training rows only."""

import sys
import warnings

import numpy as np
from scipy import stats
from sklearn.feature_selection import SequentialFeatureSelector
from sklearn.model_selection import RandomizedSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler
from sklearn.svm import SVC

from benchmarks.common import print_table
from benchmarks.swarm.selection import published_selector
from benchmarks.swarm.tables import NAMES, folds, load
from pulmo.swarm import SwarmSVC

OUTER_FOLDS = folds(100)
SVM = make_pipeline(MinMaxScaler(), SVC())
SETTINGS = {"svc__C": stats.loguniform(2**-5, 2**15), "svc__gamma": stats.loguniform(2**-15, 2**3)}


def selection(X, y, test_X, test_y, seed):
    scaler, neighbours = MinMaxScaler().fit(X), KNeighborsClassifier()
    X, test_X = scaler.transform(X), scaler.transform(test_X)
    whale = published_selector(seed).set_params(estimator=neighbours).fit(X, y).get_support()
    sequential = SequentialFeatureSelector(neighbours, tol=1e-6, cv=folds(seed)).fit(X, y).get_support()
    masks = whale, np.ones_like(whale), sequential
    scores = [neighbours.fit(X[:, mask], y).score(test_X[:, mask], test_y) for mask in masks]
    return *scores, whale.mean(), sequential.mean()


def tuning(X, y, test_X, test_y, seed):
    swarm = SwarmSVC(cv=folds(seed), random_state=seed).fit(X, y)
    random = RandomizedSearchCV(SVM, SETTINGS, n_iter=swarm.n_settings_, cv=folds(seed), random_state=seed)
    return [model.score(test_X, test_y) for model in (swarm, random.fit(X, y), SVM.fit(X, y))]


def outer_mean(experiment, name):
    X, y = load(name)
    splits = enumerate(OUTER_FOLDS.split(X, y))
    return np.mean([experiment(X[train], y[train], X[test], y[test], seed) for seed, (train, test) in splits], axis=0)


def report(experiment, names, header):
    """A row for each table, then how the first column differs from the next two."""
    results = np.array([outer_mean(experiment, name) for name in names])
    rows = zip([*names, "**Mean**"], [*results, results.mean(axis=0)], strict=True)
    print_table(["Table", *header], ([name, *(f"{value:.3f}" for value in row)] for name, row in rows))
    for rival in 1, 2:
        low, high = stats.ttest_rel(results[:, 0], results[:, rival]).confidence_interval()
        print(f"{header[0]} less {header[rival]}: {(low + high) / 2:+.4f} (95% interval {low:+.4f} to {high:+.4f})")
    print(flush=True)


def main(parts):
    warnings.filterwarnings("ignore", "The least populated class")
    if "selection" in parts:
        report(selection, NAMES, ["Whale", "All features", "Sequential", "Whale's share", "Sequential's share"])
    if "tuning" in parts:
        # On the three larger tables, random search takes many times as long as on all the others together.
        small = [name for name in NAMES if len(load(name)[1]) < 1000]
        report(tuning, small, ["SwarmSVC", "Random search", "Untuned SVC"])


if __name__ == "__main__":
    main(sys.argv[1:] or ["selection", "tuning"])
