import cv2
import numpy as np
import pydicom
import pytest
from sklearn.datasets import load_sample_images

from benchmarks.segmentation import score
from pulmo import InputError, Scan, read_scan
from pulmo.evaluate.overlap import dice
from pulmo.labels import Lesion, Side
from pulmo.scan.phantom import make_phantom
from pulmo.segment.hopfield import detect
from pulmo.segment.hopfield.model import bundled
from pulmo.segment.plausibility import segment_chest
from training.segmentation.cases import cases
from training.segmentation.dataset import HELD_OUT, read_index


@pytest.fixture(scope="module")
def phantom():
    return make_phantom(slices=40)


@pytest.fixture(scope="module")
def found(phantom):
    return detect(phantom[0])


def with_slices(scan, axial):
    return Scan(axial.astype(np.int16).T, scan.affine)


def involvement(masks):
    return np.count_nonzero(masks.lesions) / np.count_nonzero(masks.lungs)


def as_picture(grey, folder):
    cv2.imwrite(folder / "picture.png", grey)
    return read_scan(folder / "picture.png")


def lung_window(hu):
    return np.interp(hu, (-1350, 150), (0, 255)).astype(np.uint8)


def test_finds_the_phantoms_sides_and_lesions(phantom, found):
    truth = phantom[1]
    for side in Side:
        assert dice(found.lungs == side, truth.lungs == side) > 0.97
    for kind in (Lesion.GROUND_GLASS, Lesion.CONSOLIDATION):
        assert dice(found.lesions == kind, truth.lesions == kind) > 0.75
    assert found.lungs[found.lesions > 0].all()
    assert not np.isin(found.lesions, (Lesion.CRAZY_PAVING, Lesion.PLEURAL_EFFUSION)).any()


@pytest.mark.parametrize(("order", "flipped"), [((2, 1, 0), 0), ((1, 0, 2), 1), ((1, 2, 0), 2)])
def test_the_order_of_the_axes_changes_nothing(phantom, found, order, flipped):
    scan = phantom[0]
    affine = scan.affine[:, [*order, 3]]
    affine[:, flipped] *= -1
    masks = detect(Scan(np.flip(scan.hu.transpose(order), flipped), affine))
    np.testing.assert_equal(masks.maps, found.maps)


def test_thin_slices_give_the_same_figures(phantom, found):
    scan = phantom[0]
    thin = detect(Scan(scan.hu.repeat(7, axis=2)[..., 1:], scan.affine / (1, 1, 7, 1)))
    assert np.count_nonzero(thin.lungs) / 7 == pytest.approx(np.count_nonzero(found.lungs), rel=0.02)
    assert involvement(thin) == pytest.approx(involvement(found), abs=0.03)


def test_ground_glass_throughout_is_not_taken_for_the_patients_normal(phantom):
    scan, truth = phantom
    hazy = np.where(truth.lungs > 0, np.maximum(scan.axial, -550), scan.axial)
    assert involvement(detect(with_slices(scan, hazy))) > 0.9


@pytest.mark.parametrize("side", Side)
def test_a_lone_lung_keeps_its_side_and_raises_a_warning(phantom, side):
    scan, truth = phantom
    removed = np.stack([cv2.dilate(plane, np.ones((5, 5))) for plane in (truth.lungs == 3 - side).view(np.uint8)])
    scan = with_slices(scan, np.where(removed, 30, scan.axial))
    masks = segment_chest(scan, detect)
    assert dice(masks.lungs == side, truth.lungs == side) > 0.97
    assert "very small or was not found" in masks.warnings[0]


def test_lungs_cut_by_a_round_field_of_view_are_followed_to_its_edge(phantom):
    scan, truth = phantom
    inner = np.s_[:, 50:-50, 50:-50]
    field = np.hypot(*(np.indices(scan.axial[inner].shape[1:]) - 94)) <= 94
    scan = with_slices(scan, np.where(field, scan.axial[inner], -1024))
    masks = segment_chest(scan, detect)
    assert dice(masks.lungs > 0, (truth.lungs[inner] > 0) & field) > 0.97
    assert masks.coverage.cut_off == ("side",)


def test_gas_under_the_diaphragm_is_not_lung(phantom):
    scan, truth = phantom
    z, y, x = np.indices(scan.axial.shape)
    gas = (np.hypot(y - 130, x - 200) < 14) & (z < 9) & (truth.lungs == 0)
    assert not detect(with_slices(scan, np.where(gas, -1000, scan.axial))).lungs[gas].any()


def test_a_picture_cropped_into_the_lungs(phantom, tmp_path):
    scan, truth = phantom
    crop = np.s_[18, 80:212, 48:240]
    masks = detect(as_picture(lung_window(scan.axial[crop]), tmp_path))
    for side in Side:
        assert dice(masks.lungs[0] == side, truth.lungs[crop] == side) > 0.95
    assert dice(masks.lesions[0] > 0, truth.lesions[crop] > 0) > 0.6


@pytest.mark.parametrize("shape", [(1, 1, 1), (3, 2, 40), (30, 30, 3)])
@pytest.mark.parametrize("size_mm", [0.05, 1, 40])
def test_noise_of_any_size_is_survived(shape, size_mm):
    hu = np.random.default_rng(0).choice(np.array([-1000, 40], np.int16), shape)
    scan = Scan(hu, np.diag([size_mm, size_mm, size_mm, 1.0]))
    assert detect(scan).lungs.shape == scan.axial.shape


@pytest.mark.parametrize("view", [np.asarray, np.invert, np.flipud, np.transpose])
@pytest.mark.parametrize("number", [0, 1])
def test_photographs_are_refused(number, view, tmp_path):
    scan = as_picture(view(cv2.cvtColor(load_sample_images().images[number], cv2.COLOR_RGB2GRAY)), tmp_path)
    with pytest.raises(InputError):
        segment_chest(scan, detect)


@pytest.mark.parametrize("name", ["chest-x-ray", "enhanced-ct-head.dcm"])
@pytest.mark.parametrize("view", [np.asarray, np.invert])
def test_pictures_of_an_x_ray_or_a_head_are_refused(data, name, view, tmp_path):
    pixels = pydicom.pixels.pixel_array(data / "formats" / name, index=0)
    scan = as_picture(view(cv2.normalize(pixels, None, 0, 255, cv2.NORM_MINMAX, cv2.CV_8U)), tmp_path)
    with pytest.raises(InputError):
        segment_chest(scan, detect)


@pytest.mark.parametrize("name", ["studies/abdomen.nii.gz", "formats/enhanced-ct-head.dcm"])
def test_other_parts_of_the_body_are_refused(data, name):
    scan = read_scan(data / name)
    with pytest.raises(InputError, match="abdomen"):
        segment_chest(scan, detect)


@pytest.mark.parametrize(
    ("name", "least", "most"),
    [("covid-ge", 0.04, 0.15), ("pneumonia", 0.005, 0.05), ("normal", 0, 0.01), ("cancer-sharp-kernel", 0, 0.01)],
)
def test_whole_studies(data, name, least, most):
    scan = read_scan(data / "studies" / f"{name}.nii.gz")
    masks = segment_chest(scan, detect)
    assert masks.coverage.complete
    assert not masks.warnings
    assert least <= involvement(masks) <= most


def test_held_out_volumes_reach_the_targets(data):
    volumes = [case for case in cases() if case.source in ("coronacases", "radiopaedia")]
    scores = score(detect, volumes)
    assert scores.lung.mean() >= 0.95
    assert scores.query("true_share >= 0.1").lesion.mean() >= 0.6


def test_the_bundle_holds_the_papers_patterns_and_none_of_a_held_out_patient(data):
    model = bundled()
    assert (len(model.shapes), len(model.patterns)) == (5, 12)
    assert [pattern.kind for pattern in model.patterns].count("healthy") == 1
    assert len({(pattern.kind, pattern.diagnosis) for pattern in model.patterns}) == 7
    assert not {pattern.origin for pattern in model.patterns} & {*HELD_OUT, *read_index().query("held_out").series}
