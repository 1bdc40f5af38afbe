"""What is not a chest CT is refused, and never reads as a clear chest."""

import cv2
import numpy as np
import pydicom
import pytest
from PIL import Image

from harness.builders import windowed
from pulmo import InputError, Scan, analyze, read_scan


@pytest.fixture(scope="module")
def normal(data):
    return read_scan(data / "studies" / "normal.nii.gz")


def restacked(scan, axial):
    spacing = scan.spacing
    return Scan(axial.T, np.diag([-spacing.column_mm, -spacing.row_mm, spacing.slice_mm, 1]))


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda hu: hu + 1024, "offset from HU by about 1000"),
        (windowed, "8-bit"),
        (lambda hu: (hu + 1000) / 2000, "normalised"),
        (lambda hu: hu.clip(-160, 240), "windowed"),
        (np.zeros_like, "every voxel is 0"),
    ],
)
def test_a_volume_that_is_not_hu(chest, change, cause):
    with pytest.raises(InputError, match=cause):
        analyze(Scan(change(chest.hu), chest.affine))


def test_a_body_without_lungs(analysis):
    scan = analysis.scan
    filled = np.where(np.stack([cv2.dilate(each, np.ones((7, 7))) for each in analysis.lungs.axial]), 45, scan.axial)
    with pytest.raises(InputError, match="no lungs were found"):
        analyze(restacked(scan, filled))


@pytest.mark.parametrize(
    "name",
    ["studies/abdomen.nii.gz", "formats/enhanced-ct-head.dcm", "formats/localizer", "formats/chest-x-ray"],
)
def test_real_scans_of_other_things(data, name):
    path = data / name
    with pytest.raises(InputError, match=path.name):
        analyze(path)


def test_a_neck_scan_shows_only_the_tips(normal):
    top = np.flatnonzero(analyze(normal).lungs.axial.any(axis=(1, 2)))[-1]
    neck = np.concatenate([normal.axial[top - 6 :], normal.axial[-1:].repeat(20, axis=0)])
    with pytest.raises(InputError, match="only the lung tips"):
        analyze(restacked(normal, neck))


@pytest.mark.parametrize(("part", "where"), [(np.s_[22:], "base"), (np.s_[:36], "top"), (np.s_[:, :, 90:], "side")])
def test_a_partial_scan_says_so(normal, part, where):
    result = analyze(restacked(normal, normal.axial[part])).result
    assert (result.coverage.complete, result.coverage.cut_off) == (False, (where,))
    assert f"cut off at the {where}" in result.warnings[0]


def test_a_missing_lung_is_pointed_out(normal):
    left = np.stack([cv2.dilate(np.uint8(each == 2), np.ones((5, 5))) for each in analyze(normal).lungs.axial])
    result = analyze(restacked(normal, np.where(left, 30, normal.axial))).result
    assert result.lungs.right_ml > 2000
    assert result.involvement.percent > 10 or "left lung is very small" in " ".join(result.warnings)


def pictures_of_other_things(data, normal):
    rng = np.random.default_rng(0)
    x_ray = pydicom.dcmread(data / "formats" / "chest-x-ray").pixel_array
    projection = normal.axial.mean(axis=1)[::-1]
    for image in (x_ray, -x_ray.astype(float), projection, cv2.GaussianBlur(rng.random((300, 300)), (0, 0), 9)):
        yield cv2.normalize(cv2.resize(image.astype(np.float32), (400, 400)), None, 0, 255, cv2.NORM_MINMAX, cv2.CV_8U)
    yield windowed(normal.axial[30], 40, 400)
    yield windowed(read_scan(data / "formats" / "enhanced-ct-head.dcm").axial[0])
    yield windowed(read_scan(data / "studies" / "abdomen.nii.gz").axial[10])
    yield rng.integers(0, 255, (300, 300), np.uint8)
    yield cv2.resize(rng.integers(0, 255, (4, 4, 3), np.uint8), (300, 300))
    yield np.zeros((300, 300), np.uint8)


def test_pictures_of_other_things(tmp_path, data, normal):
    for number, picture in enumerate(pictures_of_other_things(data, normal)):
        Image.fromarray(picture).save(tmp_path / f"{number}.png")
        with pytest.raises(InputError, match=f"{number}.png"):
            analyze(tmp_path / f"{number}.png")
