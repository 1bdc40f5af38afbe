import os
import shutil
import zipfile

import pytest
from PIL import Image

import pulmo
from harness.builders import write_dicom
from pulmo.batch import archive
from pulmo.batch.output import Output
from tests.batch.archives import nifti, pictures, slices


@pytest.fixture
def root(tmp_path):
    (tmp_path / "archive").mkdir()
    return tmp_path / "archive"


@pytest.fixture
def studies(root, executor):
    def find():
        with (output := Output(root.parent / "out")).claimed(root):
            return archive.find_studies(root, "", output, executor, lambda stage: None)

    return find


def layout(studies):
    """Each study's place, and its number of files or its refusal."""
    return [
        (each.place, each.parts[0].refusal or sum(len(part.names.split("\0")) for part in each.parts))
        for each in studies
    ]


def test_every_kind_of_study_is_found_at_any_depth(root, studies):
    write_dicom(root / "a/b/c", slices())
    pictures(root / "a/b/c", "preview.jpg")
    nifti(root / "10.nii.gz"), nifti(root / "2.NII"), pictures(root, "10.png")
    pictures(root / "shots", "1.png", "2.png")
    for name in ("v.nhdr", "v.raw.gz", "notes.txt", ".hidden.nii", "old.tar.gz"):
        (root / "a" / name).write_text("x")
    assert layout(studies()) == [
        ("2.NII", 1),
        ("10.nii.gz", 1),
        ("a/b/c", 10),
        ("a/old.tar.gz", "it is an archive, but no zip. Unpack it."),
        ("a/v.nhdr", 2),
        ("shots", 2),
    ]


def test_one_folder_of_several_patients_and_studies_is_divided(root, studies):
    mixed = [slices("A"), slices("A", "1.2.4"), slices("B"), slices("B", PatientName="Someone^Else")]
    write_dicom(root, [each for turn in zip(*mixed, strict=True) for each in turn])
    found = studies()
    assert sorted(layout(found)) == [(f"IM000{first} (and 9 more files)", 10) for first in range(4)]
    assert [each.parts[0].patient_id for each in found] == ["A", "A", "B", "B"]
    assert len({each.id for each in found}) == 4
    assert studies() == found  # now from memory


def test_a_spread_study_is_one_and_each_copy_of_it_another(root, studies):
    images = slices()
    for copy in ("first", "second"):
        write_dicom(root / copy / "a", images[:6])
        write_dicom(root / copy / "b", images[5:])
        write_dicom(root / copy / "thin/deep", slices(SeriesNumber=3))
    write_dicom(root / "third", images)
    spread = "/a (and 2 more folders)"
    assert layout(studies()) == [(f"first{spread}", 21), (f"second{spread}", 21), ("third", 10)]


def test_scans_without_a_study_uid_are_not_joined(root, studies):
    images = slices(study="")
    write_dicom(root / "a", images[:5]), write_dicom(root / "b", images[5:])
    assert layout(studies()) == [("a", 5), ("b", 5)]


def test_zips_are_searched_like_folders(root, studies, tmp_path):
    write_dicom(tmp_path / "in/p1", slices("A")), write_dicom(tmp_path / "in/p2", slices("B"))
    nifti(tmp_path / "in/ct.nii.gz"), (tmp_path / "in/inner.zip").write_text("x")
    shutil.make_archive(root / "all", "zip", tmp_path / "in")
    (root / "broken.zip").write_text("not a zip")
    *inside, (name, reason) = layout(found := studies())
    assert inside == [
        ("all.zip/ct.nii.gz", 1),
        ("all.zip/inner.zip", "it is a zip inside a zip. Unpack the outer one."),
        ("all.zip/p1", 10),
        ("all.zip/p2", 10),
    ]
    assert (name, "not a zip archive" in reason) == ("broken.zip", True)
    assert studies() == found


def test_loose_pictures_of_several_patients_are_not_mixed(root, studies):
    pictures(root / "loose", "p1_1.png", "p1_2.png", "p2_1.png", "p2_2.png")
    pictures(root / "one", "IM-0001-0001.jpg", "IM-0001-0002.jpg", "scout.jpg")
    pictures(root / "stamps", "a1_5.png", "b2_6.png", "c3_7.png")
    page = Image.new("L", (64, 64))
    for name in ("x.tif", "y.tif"):
        page.save(root / name, save_all=True, append_images=[page])
    found = layout(studies())
    assert found == [("loose/p1", 2), ("loose/p2", 2), ("one", 3), ("stamps", 3), ("x.tif", 1), ("y.tif", 1)]


def test_damaged_files_stay_with_their_study_or_are_one(root, studies):
    write_dicom(root / "good", slices())
    os.truncate(root / "good/IM0003", 200)
    (root / "junk").mkdir(), (root / "junk/1.dcm").write_text("x"), (root / "lost.nii").symlink_to("nowhere")
    assert layout(studies()) == [("good", 10), ("junk", 1), ("lost.nii", 1)]


def test_studies_of_one_name_never_share_an_output_folder(root, studies):
    pictures(root / "loose", "p1_1.png", "p1_2.png", "p2_1.png", "p2_2.png"), pictures(root / "loose/p1", "1.png")
    pictures(root / "mixed", "1.png"), (root / "mixed/1.dcm").write_text("x")
    nifti(root / "ct.nii"), nifti(root / "ct.nii.gz"), nifti(root / "a/ct.nii")
    with zipfile.ZipFile(root / "twice.zip", "w") as twice:
        twice.write(root / "ct.nii", "ct.nii")
        with pytest.warns(UserWarning, match="Duplicate name"):
            twice.write(root / "ct.nii", "ct.nii")
    found = studies()
    assert len({each.id for each in found}) == len(found) == 9


def test_links_are_followed_but_not_in_circles(root, studies):
    nifti(root.parent / "elsewhere/ct.nii"), (root / "a").mkdir()
    (root / "a/link").symlink_to(root.parent / "elsewhere")
    (root / "a/up").symlink_to(root.parent), (root.parent / "elsewhere/back").symlink_to(root / "a")
    assert layout(studies()) == [("a/link/ct.nii", 1)]


def test_earlier_results_are_no_studies(root, studies, analysis):
    pulmo.save(analysis, root / "p"), nifti(root / "p/ct.nii"), nifti(root / "p/kept-1-lungs.nii.gz")
    pictures(root / "p/lesions", "1.png")
    shutil.make_archive(root / "sent", "zip", root / "p")
    nifti(root / "out/studies" / ("0" * 20) / "lungs.nii.gz"), (root / "out/.pulmo-batch").mkdir()
    assert layout(studies()) == [("p/ct.nii", 1), ("sent.zip/ct.nii", 1)]


def test_too_many_studies_are_refused(root, studies, monkeypatch):
    monkeypatch.setattr(archive, "MAX_STUDIES", 1)
    nifti(root / "a.nii"), nifti(root / "b.nii")
    with pytest.raises(pulmo.InputError, match="more than 1 studies"):
        studies()
