"""Draws what the Hopfield engine stores, and its steps on the phantom: python -m benchmarks.hopfield_figure"""

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.colors import ListedColormap

from harness.paths import ROOT
from pulmo.labels import Lesion, Side
from pulmo.scan.phantom import make_phantom
from pulmo.segment.hopfield.engine import detect_with
from pulmo.segment.hopfield.model import bundled, from_digits

_VIEW = np.s_[21, 45:-45, 12:-12]


def main() -> None:
    model, (scan, _) = bundled(), make_phantom()
    figure = plt.figure(figsize=(11, 6), layout="constrained")
    steps, shapes, patterns = figure.subfigures(3, 1, height_ratios=(2.4, 1.1, 1.2))

    first, final = (detect_with(scan, each) for each in (model.model_copy(update={"degree": None}), model))
    steps.suptitle("The steps, on the synthetic phantom")
    titles = ("First mask", "After the edge fit", "Recalled lesions")
    for axes, masks, title in zip(steps.subplots(1, 3), (first, final, final), titles, strict=True):
        axes.imshow(scan.axial[_VIEW], cmap="gray", vmin=-1200, vmax=300)
        axes.contour(masks.lungs[_VIEW] > 0, [0.5], colors=Side.RIGHT.colour, linewidths=1.2)
        axes.set_title(title, fontsize=10)
    colours = ListedColormap([lesion.colour for lesion in Lesion])
    axes.imshow(np.ma.masked_equal(final.lesions[_VIEW], 0), cmap=colours, vmin=1, vmax=len(Lesion), alpha=0.6)

    shapes.suptitle("The five lung shapes")
    for axes, shape in zip(shapes.subplots(1, len(model.shapes)), model.shapes, strict=True):
        axes.imshow(from_digits(shape), cmap="gray_r")
    patterns.suptitle("The twelve patterns, in four grey levels")
    for axes, pattern in zip(patterns.subplots(1, len(model.patterns)), model.patterns, strict=True):
        axes.imshow(pattern.levels, cmap="gray", vmin=0, vmax=3)
        axes.set_title(f"{pattern.diagnosis or ''}\n{pattern.kind}", fontsize=8)
    for axes in figure.axes:
        axes.set(xticks=[], yticks=[])
    figure.savefig(ROOT / "docs" / "images" / "hopfield.png", dpi=90)


if __name__ == "__main__":
    main()
