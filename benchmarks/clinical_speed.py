"""Whole-process time of `pulmo predict` beside a pandas and scikit-learn script: python -m benchmarks.clinical_speed"""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.common import print_table, python_s
from pulmo.clinical.quantities import QUANTITIES
from training.clinical import cohorts

# The usual script: it checks no unit or value, and writes one bare probability where Pulmo writes 30 columns.
PEER = """
import sys, pandas
from sklearn.ensemble import HistGradientBoostingClassifier
path = sys.argv[1]
table = {"csv": pandas.read_csv, "json": pandas.read_json, "xlsx": pandas.read_excel}[path.rpartition(".")[2]](path)
values = table.select_dtypes("number")
model = HistGradientBoostingClassifier().fit(values[:100], values.index[:100] % 2)  # stands in for loading one
table[["patient_id"]].assign(p=model.predict_proba(values)[:, 1]).to_csv(sys.argv[2], index=False)
"""


def patients(n_rows: int) -> pd.DataFrame:
    """Real blood counts beside real admission values, drawn at random, so that every model has work to do."""
    rng = np.random.default_rng(0)
    blood, admitted = (
        each.drop(columns="label").sample(n_rows, replace=True, random_state=0).reset_index(drop=True)
        for each in (cohorts.san_raffaele(), cohorts.stony_brook())
    )
    table = blood.join(admitted.drop(columns=blood.columns, errors="ignore")).filter(regex="^(?!.*_percent)")
    table = table.assign(gcs=15, viral_load=rng.uniform(2, 8, n_rows)).round(2)
    sex = table.pop("male").map({1: "male", 0: "female"})
    table.columns = [f"{name} [{unit}]" if (unit := QUANTITIES[name].unit) else name for name in table]
    return table.assign(patient_id=[f"P{row:07}" for row in range(n_rows)], sex=sex, regimen="remdesivir")


def main() -> None:
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        for kind, n_rows in (("csv", 100), ("csv", 100_000), ("csv", 1_000_000), ("json", 100_000), ("xlsx", 20_000)):
            path, out, table = Path(folder, f"patients.{kind}"), Path(folder, "out.csv"), patients(n_rows)
            if kind == "json":
                table.to_json(path, orient="records")
            else:
                (table.to_csv if kind == "csv" else table.to_excel)(path, index=False)
            repeats = 3 if kind == "csv" and n_rows <= 100_000 else 1
            own = python_s("-m", "pulmo", "predict", path, "--out", out, repeats=repeats)
            peer = python_s("-c", PEER, path, out, repeats=repeats)
            size = f"{kind}, {n_rows:,} rows of {table.shape[1]} columns"
            rows.append([size, f"{own:.2f} s", f"{peer:.2f} s", f"{peer / own:.1f}x"])
    print_table(["Table", "`pulmo predict`", "pandas and scikit-learn, one bare column", "Ratio"], rows)


if __name__ == "__main__":
    main()
