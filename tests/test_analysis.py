import nibabel
import numpy as np
import pytest
from PIL import Image

from harness.builders import windowed
from pulmo import Scan, analyze
from pulmo.evaluate.overlap import dice
from pulmo.labels import Lesion
from pulmo.scan.phantom import make_phantom


def test_the_phantom_is_found_where_it_was_put(analysis):
    _, masks = make_phantom(slices=30, size_px=192)
    assert min(dice(analysis.lungs.axial == side, masks.lungs == side) for side in (1, 2)) > 0.93
    assert dice(analysis.lesions.axial > 0, masks.lesions > 0) > 0.7


def test_another_axis_order_gives_the_same_figures_and_masks_on_its_own_grid(analysis):
    order = np.array([[2, -1], [0, -1], [1, 1]])
    image = nibabel.Nifti1Image(analysis.scan.hu, analysis.scan.affine).as_reoriented(order)
    turned = analyze(Scan(np.asarray(image.dataobj), image.affine))
    assert turned.result.involvement == analysis.result.involvement
    assert np.array_equal(turned.lungs.values, nibabel.apply_orientation(analysis.lungs.values, order))


def test_a_scan_from_neck_to_thigh_gives_the_chest_s_figures(analysis):
    longer = analyze(Scan(np.pad(analysis.scan.hu, [(0, 0), (0, 0), (50, 10)], "edge"), analysis.scan.affine)).result
    assert longer.lungs.volume_ml == pytest.approx(analysis.result.lungs.volume_ml, rel=0.02)
    assert longer.coverage.complete


def test_pictures_give_shares_and_nothing_that_needs_spacing(tmp_path, chest):
    for index in (12, 15, 18):
        Image.fromarray(windowed(chest.axial[index, 30:-30, 15:-15])).save(tmp_path / f"{index}.jpg")
    result = analyze(tmp_path).result
    assert result.approximate
    assert 5 < result.involvement.percent < 35
    involvement = result.involvement
    unsupported = involvement.volume_ml, involvement.by_zone, involvement.mean_hu, result.severity.grade
    assert {*unsupported, *dict(result.lungs).values()} == {None}


def test_a_normal_study_is_ct_0(data):
    result = analyze(data / "studies" / "normal.nii.gz").result
    assert result.involvement.percent < 0.2
    assert (result.severity.grade, result.effusion.volume_ml, result.warnings) == ("CT-0", 0, ())


def test_a_dense_lobe_is_lung(data):
    result = analyze(data / "studies" / "mass-and-effusion.nii.gz").result
    assert result.involvement.by_zone["right_upper"].by_class[Lesion.CONSOLIDATION.key].percent > 5


def test_a_64_pixel_chest_has_its_known_volume_from_both_formats(data):
    for name in ("dicom", "ct.nrrd"):
        assert analyze(data / "formats" / "small-chest" / name).result.lungs.volume_ml == pytest.approx(4554, rel=0.05)


@pytest.mark.parametrize("slice_mm", [0.625, 1.25, 2.0])
def test_thin_slices_give_the_figures_of_thick_ones(slice_mm):
    scan, _ = make_phantom(slices=60, size_px=128)
    ratio = slice_mm / scan.spacing.slice_mm
    thin = Scan(scan.hu[..., np.arange(0, 60, ratio).astype(int)], scan.affine * [1, 1, ratio, 1])
    thick, thin = analyze(scan).result, analyze(thin).result
    assert thin.lungs.volume_ml == pytest.approx(thick.lungs.volume_ml, rel=0.02)
    assert thin.involvement.percent == pytest.approx(thick.involvement.percent, rel=0.1)
