"""Accuracy of the blood, death and clearance models: python -m benchmarks.clinical [blood] [death] [clearance]"""

import sys

import numpy as np
import pandas as pd

from benchmarks.common import print_table, with_interval
from pulmo.clinical import four_c
from pulmo.clinical.blood import features
from pulmo.clinical.clearance import NO_DRUG, chances
from pulmo.clinical.death import SCALES, score
from pulmo.clinical.estimates import Z_95, chance, log_odds
from pulmo.learn.folds import group_folds
from pulmo.learn.pipelines import Trainer
from pulmo.stats import auc, auc_statistic, bootstrap_counts
from training.clinical import blood, clearance, cohorts, death
from training.clinical.death import Pool, calibration_line


def resampled_aucs(labels, scores, seed=0):
    counts = bootstrap_counts(np.zeros(len(labels)), 500, seed)
    return auc_statistic(np.asarray(scores), np.asarray(labels) == 1)(counts.astype(float))


def auc_text(labels, scores):
    return with_interval(resampled_aucs(labels, scores))


def log_ratios(model, columns):
    return np.diff(model.evidence(columns))[:, 0]


def folds(labels):
    return group_folds(labels.to_numpy(), np.arange(len(labels)), 10, seed=1)


def blood_models():
    cohort, external = (blood.with_differential(each) for each in (cohorts.san_raffaele(), cohorts.ictcf_diagnosis()))
    for name, each in (("San Raffaele", cohort), ("iCTCF", external)):
        print(f"{name}: {len(each):,} adults, {each.label.sum()} with COVID-19")
    unseen, outside = {}, {}

    def record(name, test, model, with_chemistry=False, patients=cohort):
        scores = log_ratios(model, features(patients.iloc[test], with_chemistry))
        unseen.setdefault(name, np.zeros(len(cohort)))[test] = scores
        if patients is cohort:
            outside.setdefault(name, []).append(log_ratios(model, features(external, with_chemistry)))

    for train, test in folds(cohort.label):
        seen = cohort.iloc[train]
        record("**Blood count, age, sex**", test, count_model := blood.fit(seen, False))
        record("The same, given counts in tenths only", test, count_model, patients=blood.in_tenths(cohort))
        record("**With CRP, LDH, AST and ALT**", test, chemistry_model := blood.fit(seen, True), True)
        record("The same, without a differential", test, chemistry_model, True, blood.without_differential(cohort))
        trainer = Trainer(features(seen), seen.label, folds=3)
        for method, name in (
            ("logistic", "logistic regression"),
            ("boosting", "plain gradient boosting"),
            ("aimdp", "whales and classifier selector"),
        ):
            record(f"Blood count: {name}", test, trainer.fit(method))
    rows = [
        [
            name,
            auc_text(cohort.label, scores),
            auc_text(external.label, np.mean(outside[name], 0)) if name in outside else "",
        ]
        for name, scores in unseen.items()
    ]
    print_table(["Model", "AUC, San Raffaele (10 folds)", "AUC, iCTCF"], rows)


def death_rivals(others, pool, names, patients):
    """Each method's scores for the patients of a hospital that it has not seen."""
    seen, chosen = pd.concat(others), pool.only(names)
    everything = Trainer(seen[pool.names], seen.label, folds=3)
    selected = Trainer(dict(zip(names, chosen.completed().T, strict=True)), seen.label, folds=3)
    completed = dict(zip(names, chosen.completed(chosen.standardised(patients)).T, strict=True))
    items = [four_c.points(patients, item) for item in four_c.ITEMS if item in patients]
    return {
        "Whale-selected values, classifier selector": log_ratios(selected.fit("aimdp-unselected"), completed),
        "Whale-selected values, gradient boosting": log_ratios(selected.fit("boosting"), completed),
        "All raw values, logistic regression": log_ratios(everything.fit("logistic"), patients),
        "All raw values, gradient boosting": log_ratios(everything.fit("boosting"), patients),
        "All raw values, whales and classifier selector": log_ratios(everything.fit("aimdp"), patients),
        "4C items available": np.nansum(items, axis=0),
    }


def death_models():
    hospitals, results, details = cohorts.hospitals(), {}, []
    for hospital, cohort in hospitals.items():
        others = [each for each in hospitals.values() if each is not cohort]
        pool = Pool.of(others)
        names = death.select(pool)
        model, patients = death.fit(pool.only(names)), death.scorable(cohort, names)
        died, scores = patients.label.to_numpy(), score(model, patients).log_odds
        methods = {"**Whale-selected values, logistic regression**": scores} | death_rivals(
            others, pool, names, patients
        )
        for name, each in methods.items():
            results.setdefault(name, []).append(resampled_aucs(died, each, seed=len(details)))
        everyone = auc(score(model, cohort.reindex(columns=list(SCALES))).log_odds, cohort.label.to_numpy() == 1)
        slope, ratio = calibration_line(died, scores)[1], died.sum() / chance(scores).sum()
        sizes = f"{len(died):,} of {len(cohort):,}", died.sum()
        details.append([hospital, *sizes, f"{slope:.2f}", f"{ratio:.2f}", f"{everyone:.3f}", len(names)])
    rows = [
        [name, *(f"{aucs[0]:.3f}" for aucs in by_hospital), with_interval(np.mean(by_hospital, axis=0))]
        for name, by_hospital in results.items()
    ]
    print_table(["Method", *hospitals, "Mean AUC"], rows)
    header = ["Left out", "Patients with a number", "Deaths", "Calibration slope", "Observed / expected"]
    print_table([*header, "AUC if all had one", "Values selected"], details)


def clearance_model():
    trial = cohorts.platcov().reset_index()
    own, untreated = np.zeros((2, len(trial)))
    for train, test in folds(trial.label):
        each = chances(clearance.train(trial.iloc[train]), trial.viral_load.to_numpy()[test])
        own[test] = [each[regimen][place] for place, regimen in enumerate(trial.regimen.iloc[test])]
        untreated[test] = each[NO_DRUG]
    groups = {"All": trial.set > 0, "2021 to early 2023": trial.set == 1, "2023 to 2024": trial.set == 2}
    rows = [
        [name, f"{rows.sum():,}", auc_text(trial.label[rows], own[rows]), auc_text(trial.label[rows], untreated[rows]),
         f"{trial.label[rows].sum() / own[rows].sum():.2f}"]
        for name, rows in groups.items()
    ]  # fmt: skip
    print_table(["Patients", "Number", "AUC (10 folds)", "From viral load alone", "Observed / expected"], rows)

    model = clearance.train(trial)
    untreated = chances(model, clearance.CENTRE)[NO_DRUG][0]
    rows = [["no drug", "", "", "1", f"{untreated:.0%}"]]
    for name, drug in model.notes["drugs"].items():
        ratios = np.exp(drug["log_odds_ratio"] + Z_95 * drug["standard_error"] * np.array([0, -1, 1]))
        cleared = chance(log_odds(untreated) + drug["log_odds_ratio"])
        rows.append(
            [name, drug["treated"], drug["controls"], "{:.2f} ({:.2f} to {:.2f})".format(*ratios), f"{cleared:.0%}"]
        )
    print_table(
        ["Regimen", "Treated", "Concurrent controls", "Odds ratio", f"Cleared from {clearance.CENTRE[0]} log10"], rows
    )


if __name__ == "__main__":
    parts = {"blood": blood_models, "death": death_models, "clearance": clearance_model}
    for part in sys.argv[1:] or parts:
        parts[part]()
