"""Accuracy of the Hopfield engine on unseen patients: python -m benchmarks.hopfield [--friedman]"""

import argparse
from collections.abc import Sequence
from functools import cache

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.stats import binomtest, friedmanchisquare, rankdata

from benchmarks.common import mean_with_interval, print_table
from benchmarks.segmentation import NEXT_TO_NO_LESION_PERCENT, report, score
from pulmo.diagnose.hopfield_call import call_from
from pulmo.learn.folds import group_folds
from pulmo.segment.hopfield.engine import detect_with
from pulmo.segment.hopfield.model import Model, bundled
from pulmo.stats import auc
from training.hopfield.patterns import Judges, with_covid_patterns
from training.hopfield.rule import Patient, diagnosis_index, read_patient, recalls, with_call
from training.hopfield.settings import FLAT_PATTERNS
from training.hopfield.slices import Framed, framed_with_labels, training_stacks
from training.segmentation.cases import TRUE_LESION, Case, cases

CLASSES = ("covid19", "other", "normal")
_FOLDS = 5
_PATTERN_SETS = "ABCDEF"


def probabilities(train: Sequence[str], test: Sequence[str], seed: int = 0) -> NDArray[np.float64]:
    """For each test patient of the diagnosis set, in the order of `CLASSES` and under an equal prior.

    The other-pneumonia patterns and the rule are learned from `train`; all else comes from the segmentation set.
    """
    model = _learned(train, seed)
    calls = (call_from(recalls(_patient(name).pictures, model), model) for name in test)
    return np.array([[each[label] for label in CLASSES] for each in calls])


def _learned(train: Sequence[str], seed: int) -> Model:
    model, panel = _covid_patterns(seed)
    return with_call(model, [_patient(name) for name in train], panel, np.random.default_rng(seed))


@cache
def _patient(name: str) -> Patient:
    return read_patient(name, bundled())


@cache
def _labelled() -> list[Framed]:
    return list(framed_with_labels(training_stacks(), bundled()))


@cache
def _covid_patterns(seed: int) -> tuple[Model, Judges]:
    return with_covid_patterns(bundled(), _labelled(), np.random.default_rng(seed))


@cache
def _cross_validated(seed: int) -> pd.DataFrame:
    index = diagnosis_index()
    chances = np.empty((len(index), len(CLASSES)))
    for train, test in group_folds(index.label.to_numpy(str), index.index.to_numpy(str), _FOLDS):
        chances[test] = probabilities(index.index[train], index.index[test], seed)
    return index.assign(called=np.take(CLASSES, chances.argmax(axis=1)), **dict(zip(CLASSES, chances.T, strict=True)))


def _scores(model: Model, held_out: list[Case]) -> pd.DataFrame:
    return score(lambda scan: detect_with(scan, model), held_out).set_index("patient", drop=False)


def _volumes(scores: pd.DataFrame) -> pd.DataFrame:
    return scores[scores.source.isin(("coronacases", "radiopaedia"))]


def _with_lesion(scores: pd.DataFrame) -> pd.DataFrame:
    return scores[scores.true_share >= NEXT_TO_NO_LESION_PERCENT]


def _lesion_dice(scores: pd.DataFrame) -> pd.Series:
    return _with_lesion(_volumes(scores)).lesion


def segmentation(held_out: list[Case]) -> None:
    whole = _scores(bundled(), held_out)
    report(whole)
    unfitted_model = bundled().model_copy(update={"degree": None})
    unfitted = _scores(unfitted_model, held_out)
    ill = [case for case in held_out if case.source != "finding-lungs"]
    columns = [
        {
            "Lung Dice, whole volumes": _volumes(scores).lung,
            "Lung Dice, SIRM crops": scores.query("source == 'sirm'").lung,
            "Lung Dice, without COVID-19": scores.query("source == 'finding-lungs'").lung,
            "Share of the labelled lesion inside the lung mask": _lesion_inside(model, ill),
            "Lesion Dice by volume": _lesion_dice(scores),
        }
        for model, scores in ((unfitted_model, unfitted), (bundled(), whole))
    ]
    print_table(
        ("Edge fit", "Patients", "Without", "With", "Gain (95% interval)"),
        [
            (name, after.count(), f"{before.mean():.3f}", f"{after.mean():.3f}", mean_with_interval(after - before))
            for (name, before), after in zip(columns[0].items(), columns[1].values(), strict=True)
        ],
    )
    flat = _scores(bundled().model_copy(update={"patterns": FLAT_PATTERNS}), ill)
    print(f"Lesion Dice by volume with four plain greys as patterns: {mean_with_interval(_lesion_dice(flat))}\n")


def _lesion_inside(model: Model, ill: list[Case]) -> pd.Series:
    inside = (detect_with(case.scan, model).lungs[np.isin(case.labels, TRUE_LESION)] > 0 for case in ill)
    return pd.Series([each.mean() if each.size else np.nan for each in inside])


def three_way_call() -> None:
    def share(right: pd.Series) -> str:
        low, high = binomtest(int(right.sum()), len(right)).proportion_ci(method="wilson")
        return f"{right.mean():.2f} ({right.sum()} of {len(right)}; {low:.2f} to {high:.2f})"

    everyone = _cross_validated(0)
    rows = []
    for name, table in (("All", everyone), ("One capture tool", everyone.query("capture == 'mac'"))):
        for label in CLASSES:
            has, called = table.label == label, table.called == label
            area = auc(table[label].to_numpy(), has.to_numpy())
            rows.append((name, label, share(called[has]), share(~called[~has]), f"{area:.2f}"))
    print_table(("Patients", "Class", "Sensitivity", "Specificity", "AUC"), rows)
    confusion = pd.crosstab(everyone.label, everyone.called).loc[list(CLASSES), list(CLASSES)]
    print_table(("True", *(f"Called {label}" for label in CLASSES)), confusion.itertuples())


def friedman(held_out: list[Case]) -> None:
    """Six pattern sets, each drawn and searched from its own seed. Patients are the blocks."""
    seeds = range(len(_PATTERN_SETS))
    ill = [case for case in held_out if case.source != "finding-lungs"]
    scores = [_scores(_learned(diagnosis_index().index, seed), ill) for seed in seeds]
    outcomes = {
        "Right call": np.array([(table.called == table.label) for table in map(_cross_validated, seeds)], float).T,
        "Lesion Dice": np.array([_with_lesion(each).lesion for each in scores]).T,
    }
    rows = []
    for name, table in outcomes.items():
        test, ranks = friedmanchisquare(*table.T), rankdata(table, axis=1).mean(axis=0)
        sets = (f"{mean:.3f} ({rank:.2f})" for mean, rank in zip(table.mean(axis=0), ranks, strict=True))
        rows.append((name, len(table), *sets, f"{test.statistic:.2f}", f"{test.pvalue:.3f}"))
    print_table(("Mean (mean rank)", "Patients", *_PATTERN_SETS, "Chi-square, 5 df", "P"), rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--friedman", action="store_true", help="also compare six pattern sets, which takes minutes")
    options = parser.parse_args()
    held_out = list(cases())
    segmentation(held_out)
    three_way_call()
    if options.friedman:
        friedman(held_out)


if __name__ == "__main__":
    main()
