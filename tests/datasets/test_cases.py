import cv2
import numpy as np
import pytest

from pulmo.datasets.cases import Case, find_cases, is_manifest
from pulmo.datasets.duplicates import group_cases, sketch, telling_id
from pulmo.errors import InputError
from pulmo.scan.reading import read_scan


def touch(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(b"x")


def found(source, **options):
    return [(case.name, case.label, case.patient) for case in find_cases(source, **options).cases]


def test_folders_and_files_are_patients_and_strays_are_not(tmp_path):
    touch(tmp_path, "ill/p1/a.dcm", "ill/p2.nii.gz", "ill/notes.txt", "ill/.DS_Store", "well/p3.zip", "index.csv")
    touch(tmp_path, "__MACOSX/ill/x.png", "earlier/evaluation.json", "earlier/cache/x.json", "out/cache/x.json")
    expected = [("ill/p1", "ill", "p1"), ("ill/p2.nii.gz", "ill", "p2"), ("well/p3.zip", "well", "p3")]
    assert found(tmp_path, avoid=[tmp_path / "out"]) == expected


def test_each_file_keeps_its_patient(tmp_path):
    touch(tmp_path, "ill/p1/1.png", "ill/p1/later/2.png", "ill/p2/IM0001")
    expected = [("ill/p1/1.png", "ill", "p1"), ("ill/p1/later/2.png", "ill", "p1"), ("ill/p2", "ill", "p2")]
    assert found(tmp_path, each_file=True) == expected


@pytest.mark.parametrize(
    ("pattern", "patients"),
    [("p{}_{}.png", 3), ("Patient {} ({}).png", 3), ("{}-slice{}.jpg", 3), ("covid ({}{}).png", 6), ("{}{}.png", 6)],
)
def test_loose_slices_are_grouped_by_their_names(tmp_path, pattern, patients):
    touch(tmp_path, *("ill/" + pattern.format(patient, number) for patient in "123" for number in "12"))
    assert len({patient for _, _, patient in found(tmp_path)}) == patients


def test_a_manifest_as_a_spreadsheet_saves_it(tmp_path):
    touch(tmp_path, "scans/a.png", "scans/b.png")
    rows = "Our cases;;\r\n;;\r\nPatient ID;File;Diagnosis\r\nP1;scans\\a.png;COVID\r\n p1 ;scans/b.png;covid\r\n"
    (tmp_path / "m.csv").write_text(rows + "P2;scans/b.png;COVID\r\nP3;scans/c.png;\r\n", "utf-8-sig")
    listing = find_cases(tmp_path / "m.csv")
    assert [(case.path.exists(), case.label, case.patient) for case in listing.cases] == [
        (True, "COVID", patient) for patient in ("p1", "p1", "p2")
    ]
    assert [(each.name, each.text) for each in listing.left_out] == [("row 7", "It has no class.")]
    assert is_manifest(tmp_path / "m.csv")


def test_an_index_without_paths_means_class_and_patient_folders(tmp_path):
    touch(tmp_path, "ill/p1/a.png")
    (tmp_path / "index.csv").write_text("patient,label\np1,ill\n")
    assert found(tmp_path / "index.csv") == [("ill/p1", "ill", "p1")]


@pytest.mark.parametrize(
    ("content", "cause"),
    [("age,death\n70,1\n", "add --outcome"), ("path,class\nx.png,a\n", "none of its paths exists")],
)
def test_a_table_that_is_no_manifest_says_so(tmp_path, content, cause):
    (tmp_path / "m.csv").write_text(content)
    with pytest.raises(InputError, match=cause):
        find_cases(tmp_path / "m.csv")


def test_a_resaved_slice_joins_two_patients_and_nothing_else_does(data, tmp_path):
    files = sorted(data.glob("diagnosis/*/*/03.jpg"))[::5]
    smaller = cv2.resize(cv2.imread(str(files[4])), None, fx=0.7, fy=0.7, interpolation=cv2.INTER_AREA)
    cv2.imwrite(str(tmp_path / "copy.jpg"), smaller, [cv2.IMWRITE_JPEG_QUALITY, 60])
    files.append(tmp_path / "copy.jpg")
    cases = [Case(file.parent.name, file, file.parent.parent.name, file.parent.name) for file in files]
    groups, duplicates = group_cases(cases, [sketch(read_scan(file)) for file in files], [None] * len(files))
    assert groups[4] == groups[-1]
    assert len(set(groups)) == len(files) - 1
    assert [(each.name, "different classes" in each.text) for each in duplicates] == [
        (f"{cases[4].name} and {tmp_path.name}", True)
    ]


def test_a_dicom_id_joins_cases_unless_it_is_a_placeholder(tmp_path):
    ids = list(map(telling_id, ["7", "7", "Anonymous", "Anonymous", "x1", "x1", "x1", "x1", None]))
    cases = [Case(f"p{number}", tmp_path, "ill", f"p{number}") for number in range(len(ids))]
    groups, duplicates = group_cases(cases, [np.zeros((1, 32, 32), np.uint8)] * len(ids), ids)
    assert groups.tolist() == [0, 0, *range(1, 8)]
    assert [each.name for each in duplicates] == ["p0 and p1"]
