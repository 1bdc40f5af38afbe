from functools import cache

import cv2
import numpy as np
import pytest

from benchmarks.signs.insertion import INSERTS, insert
from benchmarks.signs.real import copied
from pulmo.scan.phantom import make_phantom
from pulmo.scan.types import Lesion, Masks, Scan


@pytest.fixture(scope="session")
def clear():
    """The middle 100 mm of a clear phantom, in slices of 2.5 mm."""
    scan, masks = make_phantom((), slices=120, size_px=352)
    kept = np.s_[46:86]
    return Scan(scan.axial[kept].T, scan.affine), Masks(*(mask[kept] for mask in masks))


@pytest.fixture(scope="session")
def drawn(clear):
    """A phantom with a finding, masks that mark whatever it made hazy, and its site."""

    @cache
    def draw(key, seed):
        scan, masks = clear
        new = insert(scan, masks, INSERTS[key], seed)
        lesions = masks.lesions.copy()
        if key in ("paving", "vessel", "bronchogram"):
            for own, lung, hu, before in zip(lesions, masks.lungs, new.scan.axial, scan.axial, strict=True):
                marked = (cv2.blur(hu - before, (7, 7)) > 150) & (lung > 0)
                own[marked] = np.where(cv2.blur(hu, (7, 7)) > -250, Lesion.CONSOLIDATION, Lesion.GROUND_GLASS)[marked]
        return new.scan, Masks(masks.lungs, lesions), new.sites[0]

    def fresh(key, seed=0):
        scan, masks, site = draw(key, seed)
        return scan, copied(masks), site

    return fresh
