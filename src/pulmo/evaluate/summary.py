"""An evaluation in a few lines, for the terminal."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from pulmo.datasets.dataset import Remark

if TYPE_CHECKING:
    from pulmo.evaluate.masks import MaskEvaluation
    from pulmo.evaluate.records import Evaluation

MAX_LISTED = 12


def summary(evaluation: "Evaluation") -> Iterator[str]:
    scores = evaluation.scores
    counts = ", ".join(f"{each.name} {each.patients}" for each in scores.classes)
    how = f"{evaluation.folds} folds by patient" if evaluation.folds else "scored as given"
    yield f"Patients: {counts}; {how}. Model: {' + '.join(evaluation.members)}, {evaluation.features_used} features."
    if evaluation.event:
        yield f"It gives the chance of '{evaluation.event}'."
    p = f", permutation P {evaluation.permutation.p:.3f}" if evaluation.permutation else ""
    yield f"AUC {scores.auc or 'needs two classes'}, balanced accuracy {scores.balanced_accuracy}{p}."
    if len(scores.classes) > 2:
        yield from (f"  {each.name}: AUC {each.auc}" for each in scores.classes if each.auc)


def findings(evaluation: "Evaluation") -> Iterator[str]:
    """What the user should know before believing the scores."""
    flagged = [each for each in evaluation.shortcuts if each.predicts]
    yield from (f"Shortcut: {each}. The model may have learnt that, and fail elsewhere." for each in flagged)
    if evaluation.shortcuts and not flagged:
        yield f"No shortcut found in: {', '.join(each.name for each in evaluation.shortcuts)}."
    yield from _listed("Possible leak, left out (--keep overrides)", evaluation.flagged)
    yield from _listed("Duplicates, kept in one fold" if evaluation.folds else "Duplicates", evaluation.duplicates)
    yield from _listed("Left out", evaluation.left_out)
    yield from (f"Note: {caution}" for caution in evaluation.cautions)


def mask_summary(evaluation: "MaskEvaluation") -> Iterator[str]:
    for each in evaluation.structures:
        distance = "none" if each.median_hausdorff_95 is None else f"{each.median_hausdorff_95:.1f} {each.unit}"
        scores = f"mean Dice {each.mean_dice}, median Hausdorff (95%) {distance}, in {each.cases} of the masks"
        yield f"{each.structure}: {scores if each.cases else 'empty on both sides'}."
    yield from _listed("Left out", evaluation.left_out)


def _listed(heading: str, remarks: Sequence[Remark]) -> Iterator[str]:
    yield from (f"{heading}: {each.name}: {each.text}" for each in remarks[:MAX_LISTED])
    if len(remarks) > MAX_LISTED:
        yield f"{heading}: {len(remarks) - MAX_LISTED} more, which the evaluation lists."
