"""The diagnosis on unseen patients, beside its rivals on the same folds: python -m benchmarks.diagnosis [--rivals]"""

import argparse
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.model_selection import StratifiedKFold
from sklearn.utils.parallel import Parallel, delayed

from benchmarks import hopfield
from benchmarks.common import mean_with_interval, print_table
from benchmarks.rivals import RIVALS, out_of_fold
from harness.paths import DATA
from pulmo import InputError, Scan, analyze
from pulmo.diagnose.likelihoods import CLASSES, COVID, Likelihoods, full_prior
from pulmo.diagnose.verdict import INDETERMINATE, diagnose
from pulmo.evaluate.metrics import Truth, score
from pulmo.learn.pipelines import as_table
from training.diagnosis.alterations import ALTERATIONS
from training.diagnosis.cohort import CAPTURED, Version, cohort
from training.diagnosis.fit import METHOD, fit
from training.segmentation.cases import cases

METHODS = ("aimdp", "pso-svm", "logistic", "logistic+pso-svm", "auto")
SORTED = sorted(CLASSES)  # the order of a model's answers


def folds(table: pd.DataFrame) -> list[tuple[np.ndarray, np.ndarray]]:
    """Ten folds of patients: the rows to train on and to test."""
    patients = table[table.alteration == CAPTURED]
    dealt = StratifiedKFold(10, shuffle=True, random_state=0).split(patients, patients.label)
    masks = [table.patient.isin(patients.patient.iloc[test]).to_numpy() for _, test in dealt]
    return [(np.flatnonzero(~mask), np.flatnonzero(mask)) for mask in masks]


def _fold(train: list[Version], test: list[Version], methods: tuple[str, ...]) -> dict[str, np.ndarray]:
    columns = pd.DataFrame([each.features for each in test], dtype=float)
    return {name: model.probabilities(columns) for name, model in fit(train, methods).items()}


def cross_validated(versions: list[Version], splits: list, methods: tuple[str, ...]) -> dict[str, np.ndarray]:
    jobs = (delayed(_fold)(*([versions[i] for i in rows] for rows in split), methods) for split in splits)
    order, answers = np.argsort(np.concatenate([test for _, test in splits])), Parallel(-1)(jobs)
    return {name: np.concatenate([each[name] for each in answers])[order] for name in methods}


def rivals(versions: list[Version], table: pd.DataFrame, splits: list) -> Iterator[tuple[str, np.ndarray]]:
    chances = np.zeros((len(table), len(CLASSES)))
    for train, test in splits:
        train, test = (rows[table.alteration[rows] == CAPTURED] for rows in (train, test))
        chances[test] = hopfield.probabilities(list(table.patient[train]), list(table.patient[test]))
    yield "Hopfield call", chances[:, [hopfield.CLASSES.index(name) for name in SORTED]]
    values = as_table([each.features for each in versions])[1]
    jobs = (delayed(out_of_fold)(rival(), values, table.label.to_numpy(), splits) for rival in RIVALS.values())
    yield from zip(RIVALS, Parallel(-1)(jobs), strict=True)


def scored(table: pd.DataFrame, chances: np.ndarray) -> tuple[object, ...]:
    def scores(rows: pd.Series):
        truth = Truth(tuple(SORTED), table.label[rows].map(SORTED.index).to_numpy(), np.arange(rows.sum()))
        return score(truth, chances[rows], chances[rows].argmax(axis=1), is_risk=False)

    captured = table.alteration == CAPTURED
    everyone, mac = scores(captured), scores(captured & (table.capture == "mac"))
    covid = SORTED.index(COVID)
    return everyone.classes[covid].auc, mac.classes[covid].auc, everyone.balanced_accuracy, everyone.calibration_error


def report_labels(versions: list[Version], table: pd.DataFrame, chances: np.ndarray) -> None:
    def label(version: Version, own: np.ndarray) -> str:
        likelihoods, prior = Likelihoods(by_class=dict(zip(SORTED, own, strict=True))), full_prior(None, CLASSES)
        return diagnose(likelihoods, prior, version.involvement, version.signs, version.shows_enough).label

    table = table.assign(called=list(map(label, versions, chances)), top=np.array(SORTED)[chances.argmax(axis=1)])
    captured = table[table.alteration == CAPTURED]
    counts = pd.crosstab([captured.label, captured.capture], captured.called)
    counts = counts.reindex(columns=[*CLASSES, INDETERMINATE], fill_value=0)
    print_table(("Truth", "Capture", *counts.columns), [(*truth, *row) for truth, row in counts.iterrows()])
    called, top = (table.pivot(index="patient", columns="alteration", values=each) for each in ("called", "top"))
    print_table(
        ("Change", "Label unchanged", "Likeliest class unchanged"),
        [
            (how, *(mean_with_interval(own[how] == own[CAPTURED], digits=2) for own in (called, top)))
            for how in ALTERATIONS
        ],
    )


def report_other_sources() -> None:
    """The bundled model on scans that are not from its two hospitals."""
    rows = []
    for path in sorted((DATA / "studies").iterdir()):
        try:
            diagnosis = analyze(path).result.diagnosis
            rows.append((path.name, diagnosis.label, *(f"{each:.2f}" for each in diagnosis.probabilities.values())))
        except InputError:
            rows.append((path.name, "refused", "", "", ""))
    print_table(("Study", "Label", *CLASSES), rows)
    volumes = [case for held_out in (True, False) for case in cases(held_out) if len(case.labels) > 20]
    sources: dict[str, list[Path | Scan]] = {
        "COVID-19 volumes of the segmentation set": [case.scan for case in volumes],
        **{
            f"IQ-OTH/NCCD blocks, {each.name}": sorted(each.iterdir())
            for each in sorted((DATA / "conditions" / "cancer").iterdir())
        },
    }
    labels = {name: [analyze(each).result.diagnosis.label for each in own] for name, own in sources.items()}
    names = (*CLASSES, INDETERMINATE)
    print_table(("Source", *names), [(source, *map(own.count, names)) for source, own in labels.items()])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rivals", action="store_true", help="also score every other method, which takes minutes")
    with_rivals = parser.parse_args().rivals
    versions = cohort()
    table = pd.DataFrame([each.model_dump(include={"patient", "label", "capture", "alteration"}) for each in versions])
    splits = folds(table)
    chances = cross_validated(versions, splits, METHODS if with_rivals else (METHOD,))
    report_labels(versions, table, chances[METHOD])
    chances |= dict(rivals(versions, table, splits) if with_rivals else ())
    print_table(
        ("Method", "COVID-19 AUC", "The same, `mac` only", "Balanced accuracy", "Calibration error"),
        [(name, *scored(table, own)) for name, own in chances.items()],
    )
    report_other_sources()


if __name__ == "__main__":
    main()
