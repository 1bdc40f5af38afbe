"""The optimisers on F1 to F13 of Mirjalili and Lewis 2016, as published and with the optimum moved off the origin."""

from functools import partial

import numpy as np
import pandas as pd

from benchmarks.common import print_table
from harness.paths import DATA
from pulmo.swarm import particle_search, whale_search

DIMENSIONS, RUNS = 30, 30
INDEX = np.arange(1, DIMENSIONS + 1)


def wall(x, start):
    return 100 * (np.maximum(np.abs(x) - start, 0) ** 4).sum(1)


def ackley(x):
    return 20 + np.e - 20 * np.exp(-0.2 * np.sqrt((x**2).mean(1))) - np.exp(np.cos(2 * np.pi * x).mean(1))


def first_penalised(x):
    y = 1 + (x + 1) / 4
    waves = 10 * np.sin(np.pi * y) ** 2
    total = waves[:, 0] + ((y[:, :-1] - 1) ** 2 * (1 + waves[:, 1:])).sum(1) + (y[:, -1] - 1) ** 2
    return np.pi / DIMENSIONS * total + wall(x, 10)


def second_penalised(x):
    waves = np.sin(3 * np.pi * x) ** 2
    last = (x[:, -1] - 1) ** 2 * (1 + np.sin(2 * np.pi * x[:, -1]) ** 2)
    return 0.1 * (waves[:, 0] + ((x[:, :-1] - 1) ** 2 * (1 + waves[:, 1:])).sum(1) + last) + wall(x, 5)


# The half-width of the box, and the function. F7 also gets uniform noise.
FUNCTIONS = {
    "F1": (100, lambda x: (x**2).sum(1)),
    "F2": (10, lambda x: np.abs(x).sum(1) + np.abs(x).prod(1)),
    "F3": (100, lambda x: (x.cumsum(1) ** 2).sum(1)),
    "F4": (100, lambda x: np.abs(x).max(1)),
    "F5": (30, lambda x: (100 * (x[:, 1:] - x[:, :-1] ** 2) ** 2 + (x[:, :-1] - 1) ** 2).sum(1)),
    "F6": (100, lambda x: ((x + 0.5) ** 2).sum(1)),
    "F7": (1.28, lambda x: (INDEX * x**4).sum(1)),
    "F8": (500, lambda x: (-x * np.sin(np.sqrt(np.abs(x)))).sum(1)),
    "F9": (5.12, lambda x: (x**2 - 10 * np.cos(2 * np.pi * x) + 10).sum(1)),
    "F10": (32, ackley),
    "F11": (600, lambda x: (x**2).sum(1) / 4000 - np.cos(x / np.sqrt(INDEX)).prod(1) + 1),
    "F12": (50, first_penalised),
    "F13": (50, second_penalised),
}
WHALES = ("original", "aimdp", "signed")
SEARCHES = {
    "original": partial(whale_search, variant="original"),
    "aimdp": partial(whale_search, variant="aimdp"),
    "signed": whale_search,
    "switching PSO": particle_search,
    "plain PSO": partial(particle_search, switching=False),
}


def final_value(search, name, seed, shifted=False):
    """One run of 30 agents for 500 iterations. A shift moves the function and its box together, by up to 0.4 widths."""
    half_width, function = FUNCTIONS[name]
    rng = np.random.default_rng([seed, 1])
    shift = shifted * rng.uniform(-0.8, 0.8, DIMENSIONS) * half_width

    def objective(x, _):
        return function(x - shift) + (rng.random(len(x)) if name == "F7" else 0)

    return search(objective, shift - half_width, shift + half_width, random_state=seed).value


def main():
    published = pd.read_csv(DATA / "published" / "woa-functions-2016.csv", index_col="function")
    rows, shifted_rows = [], []
    for name in FUNCTIONS:
        mean, spread = published.loc[name]
        row = [name, f"{mean:.4g} ± {spread:.2g}"]
        for search in WHALES:
            values = [final_value(SEARCHES[search], name, seed) for seed in range(RUNS)]
            row.append(
                f"{np.mean(values):.4g} ± {np.std(values):.2g}" + " (worse)" * int(np.mean(values) > mean + spread)
            )
        rows.append(row)
        means = [np.mean([final_value(search, name, seed, True) for seed in range(10)]) for search in SEARCHES.values()]
        shifted_rows.append([name, *(f"{mean:.3g}" for mean in means)])
    print_table(["Function", "Published", *WHALES], rows)
    print_table(["Shifted", *SEARCHES], shifted_rows)


if __name__ == "__main__":
    main()
