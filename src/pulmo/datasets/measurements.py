"""CT measurements for the rows of a patient table, from the results that `pulmo analyze` wrote."""

import json
from collections.abc import Sequence
from functools import reduce
from pathlib import Path
from typing import Any

import numpy as np

from pulmo.errors import InputError, refusing_damage

MEASUREMENTS = {
    "ct_involvement_percent": "involvement.percent",
    "ct_ground_glass_percent": "involvement.by_class.ground_glass.percent",
    "ct_consolidation_percent": "involvement.by_class.consolidation.percent",
    "ct_peripheral_percent": "involvement.peripheral_percent",
    "ct_effusion_percent": "effusion.percent",
    "ct_lung_volume_ml": "lungs.volume_ml",
    "ct_emphysema_percent": "lungs.emphysema_denoised_percent",
}


def ct_features(folder: Path, ids: Sequence[str]) -> dict[str, np.ndarray]:
    """Matched by patient id, never by position; NaN for a patient without a result below `folder`."""
    wanted, rows = set(ids) - {""}, {}
    files: dict[str, Path] = {}
    for file in sorted(folder.rglob("result.json")):
        with refusing_damage(file, "a result of `pulmo analyze`"):
            result = json.loads(file.read_bytes())
            patient = result["patient_id"]
            values = np.array([reduce(_part, path.split("."), result) for path in MEASUREMENTS.values()], float)
        if patient in files:
            remedy = "Keep only each patient's scan from before treatment in that folder"
            raise InputError(folder, f"{files[patient]} and {file} are both of patient '{patient}'", remedy)
        if patient in wanted:
            files[patient], rows[patient] = file, values
    if not rows:
        remedy = "Give the folder of their results; `pulmo analyze --patient-id` sets the id that the table uses"
        raise InputError(folder, "it holds no result.json whose patient id is in the table", remedy)
    table = np.array([rows.get(patient, np.full(len(MEASUREMENTS), np.nan)) for patient in ids])
    return dict(zip(MEASUREMENTS, table.T, strict=True))


def _part(figures: dict[str, Any] | None, key: str) -> Any:
    """None within what an engine doesn't measure."""
    return None if figures is None else figures[key]
