"""`pulmo train` on the public data: python -m benchmarks.training scans | tables | timing

Each evaluation page is left under runs/training/.
"""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pandas as pd

from benchmarks.common import print_table
from harness.paths import DATA, ROOT
from pulmo.evaluate.files import FIGURES
from pulmo.evaluate.records import Evaluation
from pulmo.train.files import AFTER_CYCLE

RUNS = ROOT / "runs" / "training"
CLEARED_LOG10 = 2


def train(source: Path, out: Path, *options: str) -> list[Evaluation]:
    """The evaluation of each model that the command wrote."""
    subprocess.run(
        [sys.executable, "-m", "pulmo", "train", source, "--out", out, *options], check=True, stdout=sys.stderr
    )
    files = [folder / FIGURES for folder in (out, out / AFTER_CYCLE)]
    return [Evaluation.model_validate(json.loads(file.read_bytes())) for file in files if file.exists()]


def method_auc(evaluation: Evaluation, name: str) -> str:
    return next(f"{each.auc.value:.2f}" for each in evaluation.methods if each.name == name and each.auc)


def scans() -> None:
    tasks = {"cancer": ["--each-file"], "emphysema": []}
    results = {name: train(DATA / "conditions" / name, RUNS / name, *options)[0] for name, options in tasks.items()}
    columns = [
        {
            "Images; patients or blocks": "; ".join(
                str(sum(getattr(each, count) for each in e.scores.classes)) for count in ("cases", "patients")
            ),
            "Left out; duplicate pairs": f"{len(e.left_out)}; {len(e.duplicates)}",
            "**AUC**": f"**{e.scores.auc}**",
            "Balanced accuracy": e.scores.balanced_accuracy,
            **{f"AUC of {name}": method_auc(e, name) for name in ("aimdp", "pso-svm", "logistic")},
            **{
                f"Shortcut: {each.name}": f"{each.auc}{', flagged' * each.predicts}" if each.auc else "the same for all"
                for each in e.shortcuts
            },
            "The model's AUC where the pixels outside the lungs fail": e.shortcuts[-1].model_auc_against_it,
        }
        for e in results.values()
    ]
    print_table(["", *results], [[row, *(column[row] for column in columns)] for row in columns[0]])


def platcov() -> pd.DataFrame:
    """A row for each patient of both sets who was swabbed on days 0, 2 and 5. Each day's swabs are averaged."""
    swabs = pd.concat([pd.read_csv(DATA / f"tables/platcov-{n}.csv", low_memory=False).assign(set=n) for n in (1, 2)])
    keys = ["ID", "set"]
    loads = swabs.pivot_table(index=keys, columns="Timepoint_ID", values="log10_viral_load")[[0, 2, 5]].dropna()
    first = swabs.groupby(keys).first().loc[loads.index]
    columns = {
        "age": first["Age"],
        "days_since_onset": first["Symptom_onset"],
        "regimen": first["Trt"],
        "viral_load [log10 copies/mL]": loads[0].round(2),
        "viral load day 2": loads[2].round(2),
        "cleared": (loads[5] < CLEARED_LOG10).astype(int),
    }
    return pd.DataFrame(columns).reset_index().rename(columns={"ID": "patient_id"})


def tables() -> None:
    """Only admission columns back a figure: the hospitals' treatments and organ failures have no dates."""
    RUNS.mkdir(parents=True, exist_ok=True)
    stony_brook = pd.read_csv(DATA / "tables/stony-brook.csv", dtype=str, keep_default_na=False)
    stony_brook[stony_brook["visit_concept_name"] == "Inpatient Visit"].to_csv(RUNS / "stony-brook.csv", index=False)
    platcov().to_csv(RUNS / "platcov.csv", index=False)

    def ignoring(*names: str) -> list[str]:
        return [f"--ignore={name}" for name in names]

    tasks = {
        "Stony Brook inpatients, death": (
            RUNS / "stony-brook.csv",
            ["--outcome=last.status", *ignoring("therapeutic*", "*anticoagulation*", "antibiotics*", "*transplant")],
        ),
        "Catanzaro, death": (
            DATA / "tables/catanzaro.csv",
            ["--outcome=death", *ignoring("steroids", "remdesivir", "prophylaxis", "who")],
        ),
        "PLATCOV, cleared by day 5": (RUNS / "platcov.csv", ["--outcome=cleared", "--randomised"]),
    }
    rows = []
    for name, (table, options) in tasks.items():
        for stage, e in zip(("", ", with day 2's swabs"), train(table, RUNS / table.stem, *options), strict=False):
            events = next(each.cases for each in e.scores.classes if each.name == e.event)
            counts = f"{events} of {sum(each.cases for each in e.scores.classes)}"
            others = [method_auc(e, method) for method in ("aimdp", "logistic")]
            rows.append([name + stage, counts, e.scores.auc, *others, f"{e.scores.calibration_error:.2f}"])
    print_table(["Table and outcome", "Events", "AUC", "aimdp", "logistic", "Calibration error"], rows)


def timing() -> None:
    """The whole command, with nothing cached."""
    with tempfile.TemporaryDirectory() as folder:
        start = time.perf_counter()
        (evaluation,) = train(DATA / "diagnosis", Path(folder))
        seconds = evaluation.seconds | {"whole command": time.perf_counter() - start}
    print_table(["`pulmo train` on 150 patients", "Seconds"], [[name, f"{each:.0f}"] for name, each in seconds.items()])


if __name__ == "__main__":
    parts = {part.__name__: part for part in (scans, tables, timing)}
    for name in sys.argv[1:] or parts:
        parts[name]()
