"""Pulmo beside mealpy driving `cross_val_score`, in turns, with the same folds, population and iterations."""

import argparse
import json
import subprocess
import time
import venv
import warnings
from pathlib import Path

import pandas as pd
import sklearn

from benchmarks.common import print_table
from benchmarks.swarm.tables import CLASSIFIERS, NAMES, folds, load
from harness.paths import ROOT
from pulmo.swarm import SwarmSVC, WhaleFeatureSelector

TABLES = ["BreastEW", "Ionosphere", "Lymphography", "Sonar", "Vote"]
TUNING_REPEATS = 4  # a tuning run is short, and its final fitness noisy


def peer_python(environment):
    """mealpy pins an old NumPy, so it lives apart, with the same scikit-learn as here."""
    python = environment / "bin" / "python"
    if not python.exists():
        venv.create(environment, with_pip=True)
        packages = ["mealpy==3.0.3", f"scikit-learn=={sklearn.__version__}"]
        subprocess.run([python, "-m", "pip", "install", "--quiet", *packages], check=True)
    return python


def run(job, table, seed):
    X, y = load(table)
    shared = {"cv": list(folds(seed).split(X, y)), "random_state": seed}
    wall, cpu = time.perf_counter(), time.process_time()
    search = WhaleFeatureSelector(CLASSIFIERS[job], **shared) if job in CLASSIFIERS else SwarmSVC(**shared)
    search.fit(X, y)
    return {"wall": time.perf_counter() - wall, "cpu": time.process_time() - cpu, "fitness": search.history_[-1]}


def ask(peer, *job):
    print(json.dumps(job), file=peer.stdin, flush=True)
    return json.loads(peer.stdout.readline())


def compare(peer, job, tables, repeats):
    jobs = [(job, table, seed) for seed, table in enumerate(tables * repeats)]
    ours, theirs = map(pd.DataFrame, zip(*[(run(*job), ask(peer, *job)) for job in jobs], strict=True))
    ratios, totals = theirs.wall / ours.wall, theirs.sum() / ours.sum()
    times = f"{theirs.wall.mean():.2f}", f"{ours.wall.mean():.3f}"
    speed = f"**{totals.wall:.1f}x**", f"{ratios.min():.1f}x to {ratios.max():.1f}x", f"{totals.cpu:.1f}x"
    return job, len(jobs), *times, *speed, *(f"{side.fitness.mean():.4f}" for side in (theirs, ours))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--environment", type=Path, default=ROOT / "runs" / "mealpy-venv", help="made if absent")
    parser.add_argument("--tables", nargs="+", choices=NAMES, default=TABLES)
    parser.add_argument("--repeats", type=int, default=1, help="runs for each table; every run has its own seed")
    options = parser.parse_args()
    warnings.filterwarnings("ignore", "The least populated class")
    command = [peer_python(options.environment.absolute()), "-m", "benchmarks.swarm.peer"]
    with subprocess.Popen(command, cwd=ROOT, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as peer:
        rows = [compare(peer, job, options.tables, options.repeats) for job in CLASSIFIERS]
        rows.append(compare(peer, "SVM tuning", options.tables, options.repeats * TUNING_REPEATS))
    header = ["Search", "Runs", "mealpy (s)", "Pulmo (s)", "Faster by", "Range", "By CPU time"]
    print_table([*header, "mealpy's fitness", "Pulmo's fitness"], rows)


if __name__ == "__main__":
    main()
