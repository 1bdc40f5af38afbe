"""mealpy driving `cross_val_score`. Runs in mealpy's own environment: a JSON job a line in, an answer a line out."""

import json
import sys
import time
import warnings

import numpy as np
from mealpy import PSO, WOA, FloatVar
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler
from sklearn.svm import SVC

from benchmarks.swarm.tables import CLASSIFIERS, folds, load


def select(X, y, splits, classifier):
    def fitness(position):
        mask = position > 0.5
        if not mask.any():
            return 1.0
        score = cross_val_score(classifier, X[:, mask], y, cv=splits, error_score=0).mean()
        return 0.99 * (1 - score) + 0.01 * mask.mean()

    return WOA.OriginalWOA(epoch=50, pop_size=20), fitness, FloatVar(np.zeros(X.shape[1]), np.ones(X.shape[1]))


def tune(X, y, splits):
    def error(position):
        C, gamma = 2.0**position
        return 1 - cross_val_score(make_pipeline(MinMaxScaler(), SVC(C=C, gamma=gamma)), X, y, cv=splits).mean()

    return PSO.OriginalPSO(epoch=20, pop_size=10), error, FloatVar([-5, -15], [15, 3])


def run(job, table, seed):
    X, y = load(table)
    splits = list(folds(seed).split(X, y))
    wall, cpu = time.perf_counter(), time.process_time()
    swarm, objective, bounds = select(X, y, splits, CLASSIFIERS[job]) if job in CLASSIFIERS else tune(X, y, splits)
    best = swarm.solve({"obj_func": objective, "bounds": bounds, "minmax": "min", "log_to": None}, seed=seed)
    return {"wall": time.perf_counter() - wall, "cpu": time.process_time() - cpu, "fitness": best.target.fitness}


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for line in sys.stdin:
        print(json.dumps(run(*json.loads(line))), flush=True)
