"""Segmentation accuracy on the held-out patients: python -m benchmarks.segmentation"""

from collections.abc import Callable

import cv2
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from benchmarks.common import mean_with_interval, print_table
from harness.paths import DATA
from pulmo import Scan, analyze
from pulmo.evaluate.overlap import dice, hausdorff_95
from pulmo.labels import OPACITIES, Lesion
from pulmo.scan.segmentation import Segmentation
from pulmo.segment import cnn
from training.segmentation.cases import TRUE_LESION, TRUE_LUNG, Case, cases

CLASSES = {  # the reference label, and ours
    "Ground glass": (2, (Lesion.GROUND_GLASS, Lesion.CRAZY_PAVING)),
    "Consolidation": (3, (Lesion.CONSOLIDATION,)),
    "Pleural effusion": (4, (Lesion.PLEURAL_EFFUSION,)),
}
NEXT_TO_NO_LESION_PERCENT = 0.1


def score(segment: Callable[[Scan], Segmentation], scored: list[Case] | None = None) -> pd.DataFrame:
    """A row for each patient."""
    return pd.DataFrame(_score(case, segment(case.scan)) for case in scored or cases())


def _score(case: Case, masks: Segmentation) -> dict[str, object]:
    lung, true_lung = (each[case.lung_labelled] for each in (masks.lungs > 0, np.isin(case.labels, TRUE_LUNG)))
    lesion, true_lesion = np.isin(masks.lesions, OPACITIES), np.isin(case.labels, TRUE_LESION)
    row = {"patient": case.patient, "source": case.source, "slices": len(case.labels)}
    row |= {"lung": dice(lung, true_lung), "lung_hd": _mean_hausdorff_px(lung, true_lung)}
    if case.source == "finding-lungs":
        return row
    row |= {"lesion": dice(lesion, true_lesion), "lesion_hd": _mean_hausdorff_px(lesion, true_lesion)}
    for name, part, whole in (("share", lesion, lung), ("true_share", true_lesion, true_lung)):
        row[name] = 100 * part[case.lung_labelled].sum() / max(whole.sum(), 1)
    for name, (label, ours) in CLASSES.items():
        found, true = np.isin(masks.lesions, ours), case.labels == label
        row |= {f"{name} both": 2 * (found & true).sum(), f"{name} sum": found.sum() + true.sum()}
        row |= {f"{name} true": true.any(), f"{name} hd": _mean_hausdorff_px(found, true)}
    return row


def _mean_hausdorff_px(found: NDArray[np.bool_], true: NDArray[np.bool_]) -> float:
    """Within slices, since the distance between them is unknown."""
    return pd.Series(map(hausdorff_95, found, true), dtype=float).mean()


def hu_bands(case: Case) -> Segmentation:
    """Slicer Lung CT Analyzer's -750 to 0 HU, given the true lungs. These pictures span -1250 to 250 HU."""
    paths = [DATA / "segmentation" / "image" / f"{picture.name}.jpg" for picture in case.scan.pictures]
    hu = np.stack([cv2.imread(path, cv2.IMREAD_GRAYSCALE) for path in paths]) * np.float32(1500 / 255) - 1250
    lung = np.isin(case.labels, TRUE_LUNG)
    return Segmentation(lung.view(np.uint8), (lung & (hu >= -750) & (hu < 0)).view(np.uint8))


def report(scores: pd.DataFrame) -> None:
    volumes = scores[scores.source.isin(("coronacases", "radiopaedia"))]
    with_lesion = volumes[volumes.true_share >= NEXT_TO_NO_LESION_PERCENT]
    sirm, others = scores[scores.source == "sirm"], scores[scores.source == "finding-lungs"]
    rows = [
        (name, len(part), mean_with_interval(part[column]), f"{part[f'{column}_hd'].mean():.1f}")
        for name, part, column in (
            ("Lung, whole volumes", volumes, "lung"),
            ("Lung, single slices without COVID-19", others, "lung"),
            ("Lung, SIRM crops (approximate outlines)", sirm, "lung"),
            ("Lesion, mean by volume", with_lesion, "lesion"),
            ("Lesion, SIRM crops, mean by patient", sirm, "lesion"),
        )
    ]
    for name in CLASSES:
        pooled = mean_with_interval(sirm[f"{name} both"] / sirm[f"{name} sum"], weights=sirm[f"{name} sum"])
        count = f"{len(sirm)} ({sirm[f'{name} true'].astype(int).sum()} with it)"
        rows.append((f"{name}, SIRM, pooled", count, pooled, f"{sirm[f'{name} hd'].mean():.1f}"))
    print_table(("What", "Patients", "Dice (95% interval)", "HD95, px"), rows)
    print_table(
        ("Error of the involvement share", "Patients", "Mean absolute, points"),
        [
            (name, len(part), mean_with_interval((part.share - part.true_share).abs(), digits=2))
            for name, part in (("Whole volumes", volumes), ("SIRM crops", sirm))
        ],
    )
    print_table(
        ("Volume", "Slices", "Lung Dice", "Lesion Dice", "Involved", "Reference"),
        [
            (v.patient, v.slices, f"{v.lung:.3f}", f"{v.lesion:.3f}", f"{v.share:.2f}%", f"{v.true_share:.2f}%")
            for v in volumes.itertuples()
        ],
    )


def report_noise() -> None:
    """What is marked in chests that are known to be clear."""
    clear = [*sorted((DATA / "diagnosis" / "normal").iterdir()), DATA / "studies" / "normal.nii.gz"]
    results = [analyze(path).result for path in clear]
    shares = np.array([result.involvement.percent for result in results])
    figures = (f"{each:.2f}%" for each in (*np.percentile(shares, (50, 95, 100)), shares[-1]))
    header = "Normal patients", "Within the floor", "Median", "95th percentile", "Most", "`studies/normal`"
    print_table(header, [(len(results), sum(not result.involvement.above_noise for result in results), *figures)])
    small = analyze(DATA / "formats" / "small-chest" / "ct.nrrd").result.lungs.volume_ml
    print(f"formats/small-chest: {small:.0f} mL, against 4,554 mL")


def main() -> None:
    held_out = list(cases())
    report(score(cnn.segment, held_out))
    bands = [_score(case, hu_bands(case)) for case in held_out if case.source == "coronacases"]
    print_table(("Slicer's HU bands", "Lesion Dice"), [(row["patient"], f"{row['lesion']:.3f}") for row in bands])
    report_noise()


if __name__ == "__main__":
    main()
