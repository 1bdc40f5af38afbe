from itertools import permutations, product

import nibabel
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pulmo import InputError, Scan
from pulmo.scan.geometry import bounds

ORIENTATIONS = [np.column_stack(each) for each in product(permutations(range(3)), product((1, -1), repeat=3))]


def test_all_48_axis_orders_and_flips_give_one_axial_stack(chest):
    assert len(ORIENTATIONS) == 48
    for orientation in ORIENTATIONS:
        image = nibabel.Nifti1Image(chest.hu, chest.affine).as_reoriented(orientation)
        scan = Scan(np.asarray(image.dataobj), image.affine)
        assert np.array_equal(scan.axial, chest.axial)
        assert np.array_equal(scan.orientation.from_axial(scan.axial), scan.hu)
        assert scan.spacing.voxel_ml == pytest.approx(chest.spacing.voxel_ml)


def test_the_axial_stack_has_the_right_front_and_feet_first():
    hu = np.zeros((3, 4, 5), np.int16)
    hu[-1, -1, 0] = 1  # in RAS: right, anterior, inferior
    assert Scan(hu, np.eye(4)).axial[0, 0, 0] == 1


@given(st.tuples(*[st.floats(0.3, 8)] * 3), st.floats(-0.5, 0.5), st.floats(-0.3, 0.3))
def test_volume_is_unchanged_by_tilt_and_rotation(sizes_mm, shear, angle):
    affine = np.diag([*sizes_mm, 1])
    affine[1, 2] = shear * sizes_mm[2]
    turn = nibabel.affines.from_matvec(nibabel.eulerangles.euler2mat(angle))
    scan = Scan(np.zeros((2, 3, 4), np.int16), turn @ affine)
    assert scan.spacing.voxel_ml == pytest.approx([np.prod(sizes_mm) / 1000] * 4)


@given(st.lists(st.floats(0.5, 10), min_size=1, max_size=12), st.sampled_from([1, -1]))
def test_uneven_slabs_tile_the_scan(steps_mm, direction):
    scan = Scan(
        np.zeros((2, 2, len(steps_mm) + 1), np.int16), np.diag([1, 1, direction, 1.0]), steps_mm=np.array(steps_mm)
    )
    assert np.diff(scan.spacing.positions_mm) == pytest.approx(steps_mm[::direction])
    assert scan.spacing.slabs_mm.sum() == pytest.approx(sum(steps_mm) + (steps_mm[0] + steps_mm[-1]) / 2)


@pytest.mark.parametrize("affine", [None, np.zeros((4, 4)), np.diag([1, 1, np.nan, 1]), np.diag([1e-3, 1, 1, 1])])
def test_impossible_geometry_is_refused(affine):
    with pytest.raises(InputError, match="voxel size or orientation"):
        Scan(np.zeros((2, 2, 2), np.int16), affine)


def test_bounds_keep_their_margin_inside_the_array():
    mask = np.zeros((5, 6, 7), bool)
    mask[0, 2:4, 6] = True
    assert bounds(mask, 1) == np.s_[0:2, 1:5, 5:7]
