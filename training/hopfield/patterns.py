"""Chooses the twelve patterns among real windows of training patients."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from pulmo.morphology import disc
from pulmo.segment.hopfield.cells import WINDOW_PX, encode, windows
from pulmo.segment.hopfield.lesions import has_lung, window_sums
from pulmo.segment.hopfield.model import Diagnosis, Kind, Model, Pattern, as_digits
from pulmo.segment.hopfield.network import Network
from training.hopfield.settings import CLASS_WEIGHT, SIRM_WEIGHT, group
from training.hopfield.slices import Framed
from training.segmentation.cases import TRUE_LESION

SLOTS: dict[Diagnosis, tuple[Kind, ...]] = {
    "covid19": ("healthy", *["ground glass"] * 3, "crazy paving", *["consolidation"] * 2),
    "other": (*["ground glass"] * 2, "crazy paving", *["consolidation"] * 2),
}

_AREA_PX = WINDOW_PX**2
_PURE = 0.9  # share of a window that must have the label
_PAVED_QUANTILE = 0.85  # of ground glass, by the strength of its fine bright lines
_POOL = 300
_JUDGES = 8000
_TRIALS = 12  # for each slot in a round
_ROUNDS = 2
_MOST_ALIKE = 0.95  # share of the cells that two patterns may have in common


class Windows(NamedTuple):
    origins: NDArray[np.str_]
    levels: NDArray[np.uint8]
    kinds: NDArray[np.str_]
    lines: NDArray[np.int32]  # the strength of fine bright lines before filtering


class Judges(NamedTuple):
    """Labelled windows on which a set of patterns is scored. Counts are of pixels above the lowest level."""

    cues: NDArray[np.int8]
    groups: NDArray[np.intp]  # 0 is SIRM
    counts: NDArray[np.float64]  # in each window: all, lesion, ground glass, consolidation
    lesion_px: NDArray[np.float64]  # in each group, on the same scale

    def merit(self, patterns: list[Pattern]) -> float:
        """What `settings.merit` measures on pixels, from the windows alone and so far quicker."""
        cells = encode(np.stack([pattern.levels for pattern in patterns]))
        alike = (cells[:, None] == cells).mean(axis=2)[np.triu_indices(len(cells), 1)]
        if alike.max() > _MOST_ALIKE:
            return -float((alike > _MOST_ALIKE).sum())
        kinds = np.array([pattern.kind for pattern in patterns])[Network(cells).identify(self.cues)]
        found, dense = kinds != "healthy", kinds == "consolidation"
        marked, both = (np.bincount(self.groups, self.counts[:, column] * found) for column in (0, 1))
        lesion = 2 * both / (marked + self.lesion_px)
        table = np.array([self.counts[found & ~dense, 2:].sum(axis=0), self.counts[dense, 2:].sum(axis=0)])
        classes = np.mean(2 * table.diagonal() / (table.sum(axis=0) + table.sum(axis=1)))
        return (1 - SIRM_WEIGHT) * lesion[1:].mean() + SIRM_WEIGHT * lesion[0] + CLASS_WEIGHT * classes


def with_covid_patterns(model: Model, framed: list[Framed], rng: Generator) -> tuple[Model, Judges]:
    """The healthy pattern and the six of COVID-19, and the windows that judged them."""
    panel = judges(framed, model, rng)
    pools = candidates((part for each in framed for part in whole_windows(each, model)), "covid19", rng)
    return model.model_copy(update={"patterns": tuple(choose([], SLOTS["covid19"], pools, panel, rng))}), panel


def judges(framed: list[Framed], model: Model, rng: Generator) -> Judges:
    names = ["sirm", *sorted({group(each) for each in framed} - {"sirm"})]
    parts, lesion_px = [], np.zeros(len(names))
    for each in framed:
        lesion_px[names.index(group(each))] += 4 * each.lesion_px  # four windows cover each pixel
        for index, labels in enumerate(each.labels):
            levels = each.frames.levels(index, model.thresholds_hu)
            masked, raised = each.frames.masked(index, levels), each.frames.lung[index] & (levels > 0)
            layers = (True, np.isin(labels, TRUE_LESION), labels == 2, labels == 3)
            counts = np.stack([window_sums(raised & layer) for layer in layers], axis=-1)
            chosen = has_lung(masked) & (window_sums(raised & each.frames.known[index]) > 0)
            parts.append((windows(masked)[chosen], np.full(chosen.sum(), names.index(group(each))), counts[chosen]))
    levels, groups, counts = map(np.concatenate, zip(*parts, strict=True))
    # Windows with more raised pixels weigh more in a Dice, and every group weighs alike: draw them so.
    chances = np.sqrt(counts[:, 0]) / np.bincount(groups, np.sqrt(counts[:, 0]))[groups] / len(names)
    drawn = rng.choice(len(levels), _JUDGES, p=chances)
    return Judges(encode(levels[drawn]), groups[drawn], counts[drawn] / chances[drawn, None] / _JUDGES, lesion_px)


def candidates(parts: Iterable[Windows], diagnosis: Diagnosis, rng: Generator) -> dict[Kind, list[Pattern]]:
    """Windows of each kind. Crazy paving is the ground glass with the strongest lines."""
    origins, levels, kinds, lines = map(np.concatenate, zip(*parts, strict=True))
    hazy = kinds == "ground glass"
    kinds[hazy & (lines >= np.quantile(lines[hazy], _PAVED_QUANTILE))] = "crazy paving"

    def pool(kind: Kind) -> list[Pattern]:
        members = np.flatnonzero(kinds == kind)
        _, patients, counts = np.unique(origins[members], return_inverse=True, return_counts=True)
        drawn = rng.choice(members, _POOL, p=1 / counts[patients] / len(counts))
        named = None if kind == "healthy" else diagnosis
        return [Pattern(kind=kind, diagnosis=named, origin=origins[at], rows=as_digits(levels[at])) for at in drawn]

    return {kind: pool(kind) for kind in dict.fromkeys(SLOTS[diagnosis])}


def choose(
    kept: list[Pattern], slots: tuple[Kind, ...], pools: dict[Kind, list[Pattern]], panel: Judges, rng: Generator
) -> list[Pattern]:
    """`kept` and a pattern for each slot: drawn at random, then replaced in turn by any draw that scores better."""
    best = [*kept, *(pools[kind][rng.integers(_POOL)] for kind in slots)]
    best_merit = panel.merit(best)
    for place in [*range(len(kept), len(best))] * _ROUNDS:
        for drawn in rng.integers(_POOL, size=_TRIALS):
            trial = [*best[:place], pools[best[place].kind][drawn], *best[place + 1 :]]
            if (trial_merit := panel.merit(trial)) > best_merit:
                best, best_merit = trial, trial_merit
    return best


def whole_windows(framed: Framed, model: Model) -> Iterator[Windows]:
    """For each slice, the windows that show one kind. Where labels lack, the kind is told by its greys."""
    for index, unfiltered in enumerate(framed.unfiltered):
        levels = framed.frames.levels(index, model.thresholds_hu)

        def share(mask: NDArray) -> NDArray[np.float64]:
            return window_sums(mask.view(np.uint8)) / _AREA_PX

        raised, dense = share(levels > 0), share(levels == 3)
        tests = {"consolidation": (raised >= _PURE) & (dense > 0.5), "ground glass": (raised >= 0.7) & (dense < 0.3)}
        if framed.labels is not None:
            labels = framed.labels[index]
            tests["consolidation"] &= share(labels == 3) >= _PURE
            tests["ground glass"] &= share(labels == 2) >= _PURE
            # With a vessel in its corner, a window that shows only that corner would be recalled to a lesion.
            tests["healthy"] = (share(labels == 1) == 1) & (raised == 0) & (np.arange(raised.shape[1]) % 4 == 0)
        kinds = np.select(list(tests.values()), list(tests), "")
        chosen = (kinds != "") & (share(framed.frames.known[index]) == 1)
        lines = window_sums(cv2.morphologyEx(cv2.blur(unfiltered, (3, 3)), cv2.MORPH_TOPHAT, disc(7)))
        yield Windows(np.full(chosen.sum(), framed.patient), windows(levels)[chosen], kinds[chosen], lines[chosen])
