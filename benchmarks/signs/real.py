"""What fires on real scans, and how the mask signs agree with labels: python -m benchmarks.signs.real"""

from collections.abc import Iterable
from pathlib import Path

import numpy as np

from benchmarks.common import print_table
from harness.paths import DATA
from pulmo.datasets.description import examine
from pulmo.errors import InputError
from pulmo.measure.signs import Findings, Sign, inspect, signs
from pulmo.measure.volumes import measure
from pulmo.scan.reading import read_scan
from pulmo.scan.segmentation import Segmentation
from pulmo.scan.types import Scan
from pulmo.signs import SIGNS

GROUPS = {
    "Normal": "diagnosis/normal/*",
    "COVID-19": "diagnosis/covid19/*",
    "Other disease": "diagnosis/other/*",
    "Cancer slices": "conditions/cancer/cancer/*/*",
    "Emphysema slices": "conditions/emphysema/emphysema/*",
    "Normal slices": "conditions/*/normal/**/*.jpg",
}
LABELS = {"ground_glass": 2, "consolidation": 3, "pleural_effusion": 4}


def read_signs(scan: Scan, masks: Segmentation) -> tuple[Findings, dict[str, Sign]]:
    findings = inspect(scan, masks)
    return findings, signs(findings, measure(scan, findings.segmentation))


def signs_of(paths: Iterable[Path]) -> dict[str, dict[str, Sign]]:
    """By name, for the inputs that Pulmo accepts."""
    answers = {}
    for path in sorted(paths):
        try:
            answers[path.relative_to(DATA).as_posix()] = examine(read_scan(path))[2]
        except InputError:
            continue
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
        (sign.name, *(sum(own[key].status == "present" for own in group) for group in groups.values()))
        for key, sign in SIGNS.items()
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
        rows.append((SIGNS[key].name, f"{said[true].sum()} of {true.sum()}", f"{said[~true].sum()} of {(~true).sum()}"))
    print_table((f"Sign ({index.patient.nunique()} patients)", "Present where labelled", "Present where not"), rows)


if __name__ == "__main__":
    studies()
    pictures()
    labelled()
