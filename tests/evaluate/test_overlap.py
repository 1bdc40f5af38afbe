import numpy as np
import pytest

from pulmo.evaluate.overlap import dice, hausdorff_95


@pytest.mark.parametrize("slices", [1, 6])
def test_a_box_and_its_shifted_copy(slices):
    box = np.zeros((slices, 30, 30), bool)
    box[:, 5:15, 5:25] = True
    moved = np.roll(box, 3, axis=1)
    assert dice(box, moved) == pytest.approx(0.7)
    assert hausdorff_95(box, moved, (5, 2, 1)) == pytest.approx(6)
    assert (dice(box, box), hausdorff_95(box, box)) == (1, 0)


def test_empty_masks_have_no_score():
    empty = np.zeros((4, 4), bool)
    assert np.isnan([dice(empty, empty), hausdorff_95(empty, ~empty)]).all()
    assert dice(empty, ~empty) == 0
