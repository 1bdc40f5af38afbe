from functools import cache

import numpy as np
import pytest

from benchmarks.signs.insertion import INSERTS, insert, marked
from harness.masks import mapped
from pulmo.scan.phantom import make_phantom
from pulmo.scan.types import Scan


@pytest.fixture(scope="session")
def clear():
    """The middle 100 mm of a clear phantom, in slices of 2.5 mm."""
    scan, masks = make_phantom((), slices=120, size_px=352)
    kept = np.s_[46:86]
    return Scan(scan.axial[kept].T, scan.affine), mapped(masks, lambda mask: mask[kept])


@pytest.fixture(scope="session")
def drawn(clear):
    """A phantom with a finding, masks that mark whatever it made hazy, and its site."""

    @cache
    def draw(key, seed=0):
        scan, masks = clear
        new = insert(scan, masks, INSERTS[key], seed)
        return new.scan, marked(key, new.scan, scan, masks), new.sites[0]

    return draw
