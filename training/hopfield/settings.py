"""Learns the five lung shapes, the polynomial's degree and the thresholds between the grey levels."""

import numpy as np
import pandas as pd
from sklearn.cluster import KMeans

from pulmo.evaluate.overlap import dice
from pulmo.labels import Lesion
from pulmo.scan.geometry import bounds
from pulmo.segment.hopfield.cells import WINDOW_PX
from pulmo.segment.hopfield.lesions import paint, recall_windows
from pulmo.segment.hopfield.locating import SHAPE_PX, shape_cells
from pulmo.segment.hopfield.lungs import find_lungs
from pulmo.segment.hopfield.model import Model, Pattern, as_digits
from training.hopfield.slices import Framed, Stack
from training.segmentation.cases import TRUE_LESION, TRUE_LUNG

DEGREES = (2, 3, 4, 6)
THRESHOLDS_HU = ((90, 110, 130, 150, 170), (-640, -600, -560), (-500, -440, -380, -300))
CLASS_WEIGHT = 0.2  # of telling consolidation from ground glass, beside finding the lesion at all
SIRM_WEIGHT = 0.25  # of its single slices together, beside the whole volumes

_SHAPES = 5
_LEAST_LUNG = 0.03  # of the slice: below it a lung is only a tip
_KINDS_BY_LEVEL = ("healthy", "ground glass", "ground glass", "consolidation")

# Four plain greys, with which the thresholds can be judged before any pattern is chosen.
FLAT_PATTERNS = tuple(
    Pattern(kind=kind, origin="flat", rows=as_digits(np.full((WINDOW_PX, WINDOW_PX), level)))
    for level, kind in enumerate(_KINDS_BY_LEVEL)
)


def learn_shapes(stacks: list[Stack]) -> tuple[tuple[str, ...], ...]:
    """The majority shape of each cluster of lung outlines."""
    lungs = (np.isin(label, TRUE_LUNG) for stack in stacks for label in stack.labels[stack.lung_labelled])
    cells = [shape_cells(lung[bounds(lung)].view(np.uint8)) for lung in lungs if lung.mean() > _LEAST_LUNG]
    centres = KMeans(_SHAPES, n_init=4, random_state=0).fit(np.array(cells, np.float32)).cluster_centers_
    return tuple(as_digits(centre.reshape(SHAPE_PX, SHAPE_PX) > 0) for centre in centres)


def choose_degree(stacks: list[Stack], model: Model) -> int:
    """By the lung Dice of the patients with COVID-19."""

    def lung_dice(stack: Stack, degree: int) -> float:
        lungs = find_lungs(stack.hu, None, model.shape_network, degree)
        true = np.isin(stack.labels[stack.lung_labelled], TRUE_LUNG)
        return dice(lungs.sides[stack.lung_labelled] > 0, true) if lungs else 0

    ill = [stack for stack in stacks if stack.source != "finding-lungs"]
    table = pd.DataFrame({degree: [lung_dice(stack, degree) for stack in ill] for degree in DEGREES})
    means = table.groupby([stack.source for stack in ill]).mean().mean()
    print("Lung Dice by degree:", means.round(4).to_dict())
    return int(means.idxmax())


def choose_thresholds(framed: list[Framed], model: Model) -> tuple[float, float, float]:
    """One after another, each with the others at their best so far."""
    best = [options[len(options) // 2] for options in THRESHOLDS_HU]
    for place, options in enumerate(THRESHOLDS_HU):
        trials = [(*best[:place], option, *best[place + 1 :]) for option in options]
        scores = [merit(framed, model.model_copy(update={"thresholds_hu": trial})) for trial in trials]
        print("Merit by threshold:", dict(zip(options, np.round(scores, 4).tolist(), strict=True)))
        best[place] = options[np.argmax(scores)]
    return tuple(best)


def merit(framed: list[Framed], model: Model) -> float:
    """Lesion Dice, with a little of the two classes' Dice."""
    rows = []
    for each in framed:
        recalled = recall_windows(each.frames, model)
        found = np.stack([paint(each.frames, index, plane, model) for index, plane in enumerate(recalled)])
        found *= each.frames.lung
        ours, theirs = found[found > 0], each.labels[found > 0]
        row = {"group": group(each), "both": np.isin(theirs, TRUE_LESION).sum(), "sum": len(ours) + each.lesion_px}
        for kind, label in ((Lesion.GROUND_GLASS, 2), (Lesion.CONSOLIDATION, 3)):
            row[f"both {label}"] = ((ours == kind) & (theirs == label)).sum()
            row[f"sum {label}"] = (((ours == kind) & np.isin(theirs, (2, 3))).sum()) + (theirs == label).sum()
        rows.append(row)
    sums = pd.DataFrame(rows).groupby("group").sum()
    lesion = 2 * sums["both"] / sums["sum"]
    classes = np.mean([2 * sums[f"both {label}"].sum() / sums[f"sum {label}"].sum() for label in (2, 3)])
    return (1 - SIRM_WEIGHT) * lesion.drop("sirm").mean() + SIRM_WEIGHT * lesion["sirm"] + CLASS_WEIGHT * classes


def group(framed: Framed) -> str:
    """What a Dice is taken over."""
    return "sirm" if framed.patient.startswith("sirm") else framed.patient
