"""Whale feature selection on the UCI tables: against the published scores, by variant, and on M-of-n."""

import warnings
from itertools import product

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler

from benchmarks.common import mean_with_interval, print_table
from benchmarks.swarm.tables import NAMES, folds, load
from harness.paths import DATA, ROOT
from pulmo.swarm import WhaleFeatureSelector

SEEDS = range(10)
VARIANTS = {"crossover": "-", "aimdp": "--", "original": ":"}  # and their lines in the plot
PUBLISHED_NAMES = {"IonosphereEW": "Ionosphere", "KrvskpEW": "KrVsKpEW", "SonarEW": "Sonar", "WineEW": "Wine"}
NEIGHBOURS = make_pipeline(MinMaxScaler(), KNeighborsClassifier())


def published_selector(seed, **parameters):
    """Mafarja and Mirjalili's classifier and budget."""
    return WhaleFeatureSelector(
        NEIGHBOURS, n_whales=10, n_iterations=100, cv=folds(seed), random_state=seed, **parameters
    )


def search(table, variant, seed):
    selector = published_selector(seed, variant=variant).fit(*load(table))
    found = {"accuracy": selector.best_score_, "share": selector.support_.mean(), "fitness": selector.best_fitness_}
    details = {"subsets": selector.n_subsets_, "history": selector.history_, "support": selector.support_}
    return {"table": table, "variant": variant, "seed": seed} | found | details


def relevant_to_m_of_n():
    """The columns whose value says something of the class, found without any search."""
    X, y = load("M-of-n")
    return np.abs(np.corrcoef(X.T, y)[-1, :-1]) > 0.15


def compare_with_published(runs):
    published = pd.read_csv(DATA / "published" / "woa-feature-selection-2018.csv", index_col="dataset")
    table = runs.groupby("table")[["accuracy", "share"]].mean()
    table = table.join(published.rename(PUBLISHED_NAMES)[["acc_WOA-CM", "ratio_WOA-CM"]])
    table.loc["**Mean**"] = table.mean(skipna=False)
    print_table(
        ["Table", "Accuracy", "Share of features", "WOA-CM accuracy", "WOA-CM share"],
        ([name, *(f"{value:.3f}" for value in row)] for name, row in table.iterrows()),
    )


def compare_variants(runs):
    relevant, rows = relevant_to_m_of_n(), []
    for variant, own in runs.groupby("variant", sort=False):
        by_seed = own.groupby("seed")[["fitness", "accuracy", "share"]].mean()
        exact = sum(np.array_equal(support, relevant) for support in own.support[own.table == "M-of-n"])
        figures = [mean_with_interval(by_seed[column]) for column in by_seed]
        rows.append([variant, *figures, f"{own.subsets.mean():.0f}", f"{exact} of {len(SEEDS)}"])
    exactly = f"M-of-n: exactly the {relevant.sum()}"
    print_table(["Variant", "Fitness", "Accuracy", "Share of features", "Distinct subsets", exactly], rows)


def plot_convergence(runs):
    figure = Figure(figsize=(7, 3.4), layout="constrained")
    axes = figure.subplots()
    for variant, line in VARIANTS.items():
        by_seed = [np.mean(list(own), axis=0) for _, own in runs[runs.variant == variant].groupby("seed").history]
        axes.plot(np.mean(by_seed, axis=0), line, label=variant)
        axes.fill_between(range(len(by_seed[0])), np.min(by_seed, axis=0), np.max(by_seed, axis=0), alpha=0.15)
    axes.set(xlabel="Iteration", ylabel="Best fitness (lower is better)", xlim=(0, 100))
    axes.set_title(f"Mean of {len(NAMES)} tables; bands span {len(SEEDS)} seeds", fontsize="medium")
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False, loc=(0.78, 0.2))
    figure.savefig(ROOT / "docs" / "images" / "swarm-convergence.png", dpi=120)


def main():
    warnings.filterwarnings("ignore", "The least populated class")
    runs = pd.DataFrame(search(*job) for job in product(NAMES, VARIANTS, SEEDS))
    compare_with_published(runs[runs.variant == "crossover"])
    compare_variants(runs)
    plot_convergence(runs)


if __name__ == "__main__":
    main()
