from pulmo.batch.archive import Study
from pulmo.batch.joining import Join
from pulmo.batch.survey import Part
from pulmo.clinical.patients import read_for_lookup


def joined(tmp_path, rows, *parts):
    """Each study's age from the table, or the reason that it has none."""
    (tmp_path / "labs.csv").write_text("\n".join(["patient_id,age", *rows]))
    studies = [Study((Part("", part) if isinstance(part, str) else part,)) for part in parts]
    join = Join(read_for_lookup(tmp_path / "labs.csv"), studies)
    return [patient.table["age"][0] if patient else note for patient, note in map(join.match, studies)]


def dicom(place, patient_id, person="x"):
    return Part("", place, patient_id=patient_id, person=person)


def test_a_scans_own_id_decides_whatever_its_folder_is_called(tmp_path):
    first, second = joined(tmp_path, ["A,40", "B,50"], dicom("A", "B"), dicom("B", "C"))
    assert (first, second) == (50, "Not joined: no row has the scan's patient id.")


def test_a_scan_without_an_id_goes_by_its_name(tmp_path):
    places = "site/A.nii.gz", "site/B/ct.nii", "site/B/later.nii", "7/7.zip", "D"
    assert joined(tmp_path, ["D,70", "B,50", "A,40", "7,60"], *places) == [40, 50, 50, 60, 70]


def test_visit_and_class_numbers_are_not_taken_for_patients(tmp_path):
    places = "17/1/ct.nii", "anna/1/ct.nii", "2/ben.nii", "2/carl.nii", "A/B.nii"
    known, recurring, first, second, both = joined(tmp_path, ["1,10", "2,20", "17,30", "A,40", "B,50"], *places)
    assert known == 30
    assert "recurs" in recurring
    assert first == second == "Not joined: no row has its file or folder name, and the scan has no id."
    assert "names 2 patients" in both


def test_a_doubtful_row_costs_only_its_own_study(tmp_path):
    parts = dicom("a", "A"), dicom("b", "B"), dicom("c", "C"), dicom("d", "D", "anna"), dicom("e", "D", "ben")
    twice, impossible, sound, *shared = joined(tmp_path, ["A,40", "A,41", "B,500", "C,60", "D,70"], *parts)
    assert "rows 2 and 3" in twice
    assert "row 4" in impossible
    assert sound == 60
    assert shared == ["Not joined: scans with different patient names share this id."] * 2
