import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pulmo import Scan
from pulmo.labels import Lesion, Side
from pulmo.measure.regions import Region, measure_regions
from pulmo.measure.severity import NOISE_FLOOR_PERCENT, step
from pulmo.measure.volumes import measure
from pulmo.scan.segmentation import Segmentation


def box_chest():
    """Two lungs of 30 x 40 x 20 voxels of 0.02 mL: 480 mL each."""
    hu = np.zeros((34, 50, 60), np.int16)
    lungs, lesions = np.zeros((2, *hu.shape), np.uint8)
    lungs[2:32, 4:44, 5:25], lungs[2:32, 4:44, 35:55] = Side.RIGHT, Side.LEFT
    hu[lungs > 0] = -850
    return hu, lungs, lesions


def stages(hu, lungs, lesions, **options):
    return Scan(hu.T, np.diag([-2.0, -2, 5, 1]), **options), Segmentation(lungs, lesions)


def test_a_known_chest():
    hu, lungs, lesions = chest = box_chest()
    lesions[2:12, 40:44, 5:25] = Lesion.GROUND_GLASS  # right, lower, at the back: 16 mL
    lesions[22:32, 4:6, 35:55] = Lesion.CONSOLIDATION  # left, upper, in front: 8 mL
    lesions[2:12, 44:47, 35:55] = Lesion.PLEURAL_EFFUSION  # left: 12 mL
    hu[lesions == 1], hu[lesions == 2] = -600, 0
    hu[12:15][lungs[12:15] > 0] = -980
    figures = measure(*stages(*chest))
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


def test_the_regions_of_any_label_map_are_measured_as_sides_and_zones_are():
    _, lungs, lesions = chest = box_chest()
    lesions[2:12, 22:26, 5:25] = Lesion.GROUND_GLASS
    lobes = np.where(np.arange(50)[:, None] < 24, 7, 9).astype(np.uint8) * np.ones_like(lungs)  # past the lungs too
    regions = {"front": Region(lobes, [7]), "half of all": Region(lobes, [7, 9], 0.5), "absent": Region(lobes, [8])}
    figures = measure_regions(*stages(*chest), regions)
    assert [(each.lung_ml, each.volume_ml, each.percent) for each in figures.values()] == [
        (480, 8, 1.667),
        (480, 8, 1.667),
        (0, 0, None),
    ]


def test_a_speck_is_ct_0():
    _, _, lesions = chest = box_chest()
    lesions[10, 10:13, 10:13] = Lesion.GROUND_GLASS
    figures = measure(*stages(*chest))
    assert (figures.severity.grade, figures.severity.zone_score, figures.involvement.above_noise) == ("CT-0", 0, False)


@pytest.mark.parametrize(("percent", "expected"), [(0, 0), (5, 1), (25, 1), (25.1, 2), (50, 2), (75, 3), (100, 4)])
def test_grade_steps(percent, expected):
    assert step(percent, NOISE_FLOOR_PERCENT) == expected


@settings(max_examples=25)
@given(st.integers(0, 2**32 - 1))
def test_classes_sides_and_zones_each_add_up_to_the_whole(seed):
    rng = np.random.default_rng(seed)
    _, lungs, lesions = chest = box_chest()
    lungs[: rng.integers(10), :, 30:] = 0
    lesions[:] = rng.choice(4, lungs.shape, p=rng.dirichlet([1] * 4)) * (lungs > 0)
    scan, masks = stages(*chest, steps_mm=rng.uniform(4, 9, 33))
    involvement = measure(scan, masks).involvement
    expected_ml = np.count_nonzero(masks.lesions, axis=(1, 2)) @ scan.spacing.voxel_ml
    for parts in (involvement.by_class, involvement.by_side, involvement.by_zone):
        assert sum(part.volume_ml for part in parts.values()) == pytest.approx(expected_ml, abs=0.01)
