import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pulmo import Scan
from pulmo.measure.severity import NOISE_FLOOR_PERCENT, step
from pulmo.measure.volumes import measure
from pulmo.scan.types import Lesion, Masks, Side


def box_chest():
    """Two lungs of 30 x 40 x 20 voxels of 0.02 mL: 480 mL each."""
    hu = np.zeros((34, 50, 60), np.int16)
    masks = Masks(np.zeros(hu.shape, np.uint8), np.zeros(hu.shape, np.uint8))
    masks.lungs[2:32, 4:44, 5:25], masks.lungs[2:32, 4:44, 35:55] = Side.RIGHT, Side.LEFT
    hu[masks.lungs > 0] = -850
    return Scan(hu.T, np.diag([-2.0, -2, 5, 1])), masks


def test_a_known_chest():
    scan, masks = box_chest()
    masks.lesions[2:12, 40:44, 5:25] = Lesion.GROUND_GLASS  # right, lower, at the back: 16 mL
    masks.lesions[22:32, 4:6, 35:55] = Lesion.CONSOLIDATION  # left, upper, in front: 8 mL
    masks.lesions[2:12, 44:47, 35:55] = Lesion.PLEURAL_EFFUSION  # left: 12 mL
    scan.axial[masks.lesions == 1], scan.axial[masks.lesions == 2] = -600, 0
    scan.axial[12:15][masks.lungs[12:15] > 0] = -980
    figures = measure(scan, masks)
    involvement = figures.involvement
    assert (figures.lungs.volume_ml, figures.lungs.right_ml, figures.lungs.emphysema_percent) == (960, 480, 10)
    assert (involvement.volume_ml, involvement.percent, involvement.lesion_count) == (24, 2.5, 2)
    assert {name: zone.percent for name, zone in involvement.by_zone.items() if zone.percent} == {
        "right_lower": 10,
        "left_upper": 5,
    }
    assert involvement.by_side["left"].by_class["consolidation"].volume_ml == 8
    assert (involvement.posterior_percent, involvement.basal_percent) == pytest.approx((66.667, 66.667))
    assert (involvement.peripheral_percent, involvement.mean_hu) == (100, -400)
    assert [side.volume_ml for side in figures.effusion.by_side.values()] == [0, 12]
    assert (figures.severity.grade, figures.severity.zone_score) == ("CT-1", 2)


def test_a_speck_is_ct_0():
    scan, masks = box_chest()
    masks.lesions[10, 10:13, 10:13] = Lesion.GROUND_GLASS
    figures = measure(scan, masks)
    assert (figures.severity.grade, figures.severity.zone_score, figures.involvement.above_noise) == ("CT-0", 0, False)


@pytest.mark.parametrize(("percent", "expected"), [(0, 0), (5, 1), (25, 1), (25.1, 2), (50, 2), (75, 3), (100, 4)])
def test_grade_steps(percent, expected):
    assert step(percent, NOISE_FLOOR_PERCENT) == expected


@settings(max_examples=25)
@given(st.integers(0, 2**32 - 1))
def test_classes_sides_and_zones_each_add_up_to_the_whole(seed):
    rng = np.random.default_rng(seed)
    even, masks = box_chest()
    scan = Scan(even.hu, even.affine, steps_mm=rng.uniform(4, 9, 33))
    masks.lungs[: rng.integers(10), :, 30:] = 0
    masks.lesions[:] = rng.choice(4, masks.lungs.shape, p=rng.dirichlet([1] * 4)) * (masks.lungs > 0)
    involvement = measure(scan, masks).involvement
    expected_ml = np.count_nonzero(masks.lesions, axis=(1, 2)) @ scan.spacing.voxel_ml
    for parts in (involvement.by_class, involvement.by_side, involvement.by_zone):
        assert sum(part.volume_ml for part in parts.values()) == pytest.approx(expected_ml, abs=0.01)
