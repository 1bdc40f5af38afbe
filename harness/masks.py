"""Altered copies of a segmentation, which itself is read-only."""

from dataclasses import replace

import numpy as np


def mapped(segmentation, change):
    """With `change` applied to each label map."""
    return replace(segmentation, **{name: change(values) for name, values in segmentation.maps.items()})


def relabelled(segmentation, where, **labels):
    """For instance `lungs=0`, wherever a mask or an index says."""
    maps = {name: np.array(segmentation.maps[name]) for name in labels}
    for name, label in labels.items():
        maps[name][where] = label
    return replace(segmentation, **maps)
