import shutil
import zipfile

import nibabel
import numpy as np
import pytest
import SimpleITK
from PIL import Image

from harness.builders import windowed, write_nifti
from pulmo import InputError, read_scan
from pulmo.scan import files


@pytest.mark.parametrize("name", ["ct.nii", "ct.nii.gz", "CT.NII.GZ", "ct.nrrd", "ct.nhdr"])
def test_volume_files_as_itk_writes_them(tmp_path, chest, name):
    image = SimpleITK.GetImageFromArray(chest.axial.clip(-1024))
    image.SetSpacing((2, 3, 10))
    image.SetOrigin((5, 6, 7))
    SimpleITK.WriteImage(SimpleITK.DICOMOrient(image, "SAR"), tmp_path / name.lower())
    scan = read_scan((tmp_path / name.lower()).rename(tmp_path / name))
    assert np.array_equal(scan.axial, chest.axial.clip(-1024))
    assert (scan.spacing.column_mm, scan.spacing.row_mm, scan.spacing.slice_mm) == pytest.approx((2, 3, 10))


def test_a_rounded_affine_scaled_values_and_a_fourth_axis_of_one(tmp_path, chest):
    image = nibabel.Nifti1Image(
        chest.hu[..., None].astype(np.float32), chest.affine + np.pad(np.full((3, 3), 2e-3), (0, 1))
    )
    image.set_data_dtype(np.uint16)
    nibabel.save(image, tmp_path / "ct.nii")
    assert np.array_equal(read_scan(tmp_path / "ct.nii").axial, chest.axial.clip(-1024))


def test_a_volume_without_orientation_is_refused(tmp_path, chest):
    with pytest.raises(InputError, match="left and right are unknown"):
        read_scan(write_nifti(tmp_path / "ct.nii", chest.hu, None))


@pytest.mark.parametrize("name", ["ct.nii", "ct.nii.gz", "ct.nrrd", "ct.png", "ct.jpg", "ct.zip"])
def test_a_truncated_file_is_refused(tmp_path, chest, name):
    path = tmp_path / name
    if name == "ct.zip":
        shutil.make_archive(
            tmp_path / "ct", "zip", tmp_path, write_nifti(tmp_path / "a.nii", chest.hu, chest.affine).name
        )
    elif name.endswith(("png", "jpg")):
        Image.fromarray(windowed(chest.axial[15])).save(path)
    else:
        SimpleITK.WriteImage(SimpleITK.GetImageFromArray(chest.axial), path)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(InputError, match=f"{name}: it is truncated"):
        read_scan(path)


def test_a_huge_volume_is_refused_from_its_header(tmp_path):
    header = nibabel.Nifti1Header()
    header.set_data_shape((4000, 4000, 4000))
    header.set_sform(np.eye(4))
    (tmp_path / "ct.nii").write_bytes(header.binaryblock + bytes(400))
    with pytest.raises(InputError, match="pass the limit"):
        read_scan(tmp_path / "ct.nii")


def test_a_huge_archive_is_refused_from_its_index(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "MAX_ARCHIVE_BYTES", 1000)
    with zipfile.ZipFile(tmp_path / "study.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("a", bytes(1001))
    with pytest.raises(InputError, match="unpacks to more than"):
        read_scan(tmp_path / "study.zip")


def test_missing_empty_and_unknown_are_told_apart(tmp_path):
    with pytest.raises(InputError, match="holds no files"):
        read_scan(tmp_path)
    with pytest.raises(InputError, match="no such file"):
        read_scan(tmp_path / "a")
    (tmp_path / "a").touch()
    with pytest.raises(InputError, match="is empty"):
        read_scan(tmp_path / "a")
    (tmp_path / "a").write_text("words")
    with pytest.raises(InputError, match="is not, and does not hold"):
        read_scan(tmp_path / "a")


@pytest.mark.parametrize(("level", "width"), [(-600, 1500), (-500, 1800), (-400, 1400)])
def test_any_lung_window_gives_about_the_true_hu(tmp_path, chest, level, width):
    Image.fromarray(windowed(chest.axial[15], level, width)).convert("RGB").save(tmp_path / "a.png")
    scan = read_scan(tmp_path / "a.png")
    assert scan.spacing is None
    assert np.median(np.abs(scan.axial[0] - chest.axial[15])) < 130


def test_pictures_keep_their_names_sizes_and_natural_order(tmp_path, chest):
    for name, plane in {"10.png": chest.axial[10], "2.JPG": chest.axial[11, 20:-20], "2.tif": chest.axial[12]}.items():
        Image.fromarray(windowed(plane)).save(tmp_path / name)
    (tmp_path / ".DS_Store").write_text("x")
    assert [each[:3] for each in read_scan(tmp_path).pictures] == [
        ("2.JPG", 152, 192),
        ("2.tif", 192, 192),
        ("10", 192, 192),
    ]


def test_pictures_in_two_folders_may_be_two_patients(tmp_path, chest):
    for name in "ab":
        (tmp_path / name).mkdir()
        Image.fromarray(windowed(chest.axial[15])).save(tmp_path / name / "1.png")
    with pytest.raises(InputError, match="may be different patients"):
        read_scan(tmp_path)
