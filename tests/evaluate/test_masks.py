import nibabel
import numpy as np
import pytest
from PIL import Image

from pulmo.errors import InputError
from pulmo.evaluate.masks import score_masks

AFFINE = np.diag([0.5, 0.5, 2.0, 1])


def box(start, value=1):
    mask = np.zeros((40, 40, 20), np.uint8)
    mask[10:30, 10:30, start : start + 8] = value
    return mask


def save(path, mask, affine=AFFINE):
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.suffix == ".png":
        Image.fromarray(mask).save(path)
    else:
        nibabel.save(nibabel.Nifti1Image(mask, affine), path)
    return path


def test_distances_are_millimetres_whatever_the_axis_order(tmp_path):
    turned = nibabel.Nifti1Image(box(4), AFFINE).as_reoriented([[2, -1], [0, 1], [1, -1]])
    nibabel.save(turned, tmp_path / "true.nii.gz")
    (whole,) = score_masks(save(tmp_path / "found.nii", box(6)), tmp_path / "true.nii.gz").overlaps
    assert (whole.dice, whole.hausdorff_95, whole.unit) == (0.75, 4, "mm")


def test_folders_pair_by_name_and_list_the_rest(tmp_path):
    two = box(0, 1) + box(10, 2)
    save(tmp_path / "found/a/lesions.nii.gz", two)
    save(tmp_path / "true/a/lesions.nii", two)
    save(tmp_path / "found/b/lesions.nii.gz", box(0, 1))
    save(tmp_path / "true/b/lesions.nii.gz", two)
    save(tmp_path / "found/c/lesions.nii.gz", two, np.diag([1, 1, 2.0, 1]))
    save(tmp_path / "true/c/lesions.nii.gz", two)
    save(tmp_path / "true/d/lesions.nii.gz", two)
    evaluation = score_masks(tmp_path / "found", tmp_path / "true")
    assert [(each.structure, each.mean_dice.value, each.missed) for each in evaluation.structures] == [
        ("lesions: whole mask", 0.834, 0),
        ("lesions: label 1", 1, 0),
        ("lesions: label 2", 0.5, 1),
    ]
    assert {each.name: each.text[:13] for each in evaluation.left_out} == {
        "c/lesions": "its grid lies",
        "d/lesions": "This referenc",
    }


def test_other_label_conventions(tmp_path):
    ours = (box(0, 1) + box(10, 2))[20]
    found = save(tmp_path / "found.png", ours)
    binary = save(tmp_path / "binary.png", np.dstack([(ours > 0) * np.uint8(255)] * 3))
    assert [(each.structure, each.dice, each.unit) for each in score_masks(found, binary).overlaps] == [
        ("whole mask", 1, "px")
    ]
    shifted = save(tmp_path / "shifted.png", ours + 1)
    assert [each.dice for each in score_masks(found, shifted, [2], [3]).overlaps] == [1]


def test_empty_masks_have_no_score(tmp_path):
    empty = save(tmp_path / "empty.png", np.zeros((9, 9), np.uint8))
    assert score_masks(empty, empty).structures[0].mean_dice is None


@pytest.mark.parametrize(
    ("mask", "cause"),
    [
        (np.zeros((8, 8), np.uint8), "shape"),
        (np.arange(256, dtype=np.uint8).reshape(16, 16), "not of a mask"),
        (np.full((16, 16, 3), (255, 0, 0), np.uint8), "colours"),
    ],
)
def test_what_is_no_matching_mask_is_refused(tmp_path, mask, cause):
    with pytest.raises(InputError, match=cause):
        score_masks(save(tmp_path / "a.png", mask), save(tmp_path / "b.png", np.ones((16, 16), np.uint8)))
