"""What fires on real scans, and how the mask signs agree with labels: python -m benchmarks.signs.real"""

from collections.abc import Iterable
from pathlib import Path

import numpy as np

from benchmarks.common import print_table
from harness.paths import DATA
from pulmo.errors import InputError
from pulmo.measure.signs import NAMES, Inspection, Sign, inspect, signs
from pulmo.measure.volumes import measure
from pulmo.scan.reading import read_scan
from pulmo.scan.types import Masks, Scan
from pulmo.segment import cnn
from pulmo.segment.plausibility import assess

GROUPS = {
    "Normal": "diagnosis/normal/*",
    "COVID-19": "diagnosis/covid19/*",
    "Other disease": "diagnosis/other/*",
    "Cancer slices": "conditions/cancer/cancer/*/*",
    "Emphysema slices": "conditions/emphysema/emphysema/*",
    "Normal slices": "conditions/*/normal/**/*.jpg",
}
LABELS = {"ground_glass": 2, "consolidation": 3, "pleural_effusion": 4}


def copied(masks: Masks) -> Masks:
    return Masks(*(mask.copy() for mask in masks))


def read_signs(scan: Scan, masks: Masks) -> tuple[Inspection, dict[str, Sign]]:
    inspection = inspect(scan, masks)
    return inspection, signs(inspection, measure(scan, masks))


def signs_of(paths: Iterable[Path]) -> dict[str, dict[str, Sign]]:
    """By name, for the inputs that Pulmo accepts."""
    answers = {}
    for path in sorted(paths):
        try:
            scan = read_scan(path)
            masks = cnn.segment(scan)
            assess(scan, masks)
        except InputError:
            continue
        answers[path.relative_to(DATA).as_posix()] = read_signs(scan, masks)[1]
    return answers


def studies() -> None:
    rows = [
        (Path(name).name, ", ".join(sign.name.lower() for sign in own.values() if sign.status == "present") or "none")
        for name, own in signs_of((DATA / "studies").iterdir()).items()
    ]
    print_table(("Study", "Present"), rows)


def pictures() -> None:
    groups = {name: list(signs_of(DATA.glob(pattern)).values()) for name, pattern in GROUPS.items()}
    rows = [
        (name, *(sum(own[key].status == "present" for own in group) for group in groups.values()))
        for key, name in NAMES.items()
        if any(own[key].status != "not assessed" for own in groups["Normal"])
    ]
    print_table(("Sign", *(f"{name} ({len(group)})" for name, group in groups.items())), rows)


def labelled() -> None:
    """Slice by slice, in the patients that the network never saw and whose lesions are labelled by class."""
    from training.segmentation.dataset import read_index, read_label

    index = read_index().query("held_out and lesion_labels == 'classes'")
    answers = signs_of(DATA / "segmentation" / "image" / f"{name}.jpg" for name in index.name)
    rows = []
    for key, label in LABELS.items():
        true = np.array([(read_label(Path(name).stem) == label).any() for name in answers])
        said = np.array([own[key].status == "present" for own in answers.values()])
        rows.append((NAMES[key], f"{said[true].sum()} of {true.sum()}", f"{said[~true].sum()} of {(~true).sum()}"))
    print_table((f"Sign ({index.patient.nunique()} patients)", "Present where labelled", "Present where not"), rows)


if __name__ == "__main__":
    studies()
    pictures()
    labelled()
