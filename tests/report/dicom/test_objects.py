import io
import re
import subprocess
import warnings

import highdicom
import numpy as np
import pydicom
import pytest
from pydicom.sr.codedict import codes

import pulmo
from harness import builders
from pulmo.labels import Lesion
from pulmo.report import wording
from pulmo.report.dicom.objects import dicom_files
from pulmo.report.dicom.text import font, wrapped
from pulmo.report.files import DICOM_FOLDER
from pulmo.scan.segmentation import Segmentation
from tests.report.dicom.sources import CHEST, MASKS, TAGS, analysed, errors_in, plain


@pytest.fixture(scope="module")
def study(tmp_path_factory, analysis):
    folder = tmp_path_factory.mktemp("study")
    return analysed(plain(folder, SpecificCharacterSet="ISO_IR 144", PatientName="Тестова^Имя"), analysis)


@pytest.fixture(scope="module")
def files(study):
    return dicom_files(study)


def read(content):
    return pydicom.dcmread(io.BytesIO(content))


def pdf_text(program, carrier, *options):
    pdf = carrier.EncapsulatedDocument[: carrier.EncapsulatedDocumentLength]
    done = subprocess.run([program("pdftotext"), *options, "-", "-"], input=pdf, capture_output=True, check=True)
    assert not done.stderr
    return " ".join(done.stdout.decode().split())


def texts_of(report):
    return [each.value for each in report.iterall() if each.keyword == "TextValue"]


def test_every_object_files_under_the_source_s_patient_and_study(files):
    objects = [read(each) for each in files.values()]
    for each in objects:
        assert (each.PatientID, each.PatientBirthDate, each.StudyInstanceUID) == ("P1", "19510723", "1.2.3")
        for keyword in ("StudyDate", "StudyTime", "StudyID", "AccessionNumber", "PatientSex", "IssuerOfPatientID"):
            assert each.get(keyword) == TAGS[keyword]
        assert each.ContentQualification == "RESEARCH"
    assert all("Тестова^Имя".encode("iso8859-5") in each for each in files.values())
    assert {each.Modality for each in objects} == {"SEG", "SR", "OT", "DOC"}
    assert len({each.SOPInstanceUID for each in objects}) == len(objects)
    assert len({(each.SeriesNumber, each.SeriesInstanceUID) for each in objects}) == 5


def test_the_same_result_has_the_same_uids_and_another_has_others(study, files):
    def uids(contents):
        return {read(each).get(keyword) for each in contents for keyword in ("SOPInstanceUID", "SeriesInstanceUID")}

    assert uids(dicom_files(study).values()) == uids(files.values())
    changed = analysed(study.scan.name, study, Segmentation(MASKS.lungs, MASKS.lesions % 3))
    assert not uids(dicom_files(changed).values()) & uids(files.values())


def test_malformed_tags_are_mended_or_emptied_and_never_shown(tmp_path, analysis, program, capsys):
    odd = {"PatientSex": "female", "PatientBirthDate": "Secret", "StudyDate": "2020.04.01", "StudyTime": "10:15:00"}
    with warnings.catch_warnings(action="ignore"):
        source = plain(tmp_path / "in", **odd, PatientAge="68", PatientIdentityRemoved="YES")
    with warnings.catch_warnings(action="error"):
        pulmo.save(analysed(source, analysis), tmp_path, dicom=True)
    paths = sorted((tmp_path / DICOM_FOLDER).iterdir())
    report = pydicom.dcmread(paths[-1])
    assert [report.get(keyword) for keyword in odd] == ["F", "", "20200401", "101500"]
    assert errors_in(program, paths[0], *paths[-4:]) == []
    assert "Secret" not in "".join(capsys.readouterr())


def test_the_measurements_are_those_of_the_result_and_of_the_segments(study, files):
    report = highdicom.sr.srread(io.BytesIO(files["measurements.dcm"]))
    assert report.ContentTemplateSequence[0].TemplateIdentifier == "1500"
    segs = {each.SOPInstanceUID: each for each in (read(files["lungs.dcm"]), read(files["lesions.dcm"]))}
    groups = report.content.get_volumetric_roi_measurement_groups()
    assert len(groups) == 5  # none for the effusion, which isn't there
    for group in groups:
        seg = segs[group.referenced_segment.referenced_sop_instance_uid]
        [number] = group.referenced_segment.referenced_segment_numbers
        assert seg.SegmentSequence[number - 1].TrackingUID == group.tracking_uid
        own = [each.SegmentIdentificationSequence[0] for each in seg.PerFrameFunctionalGroupsSequence]
        voxels = seg.pixel_array[[each.ReferencedSegmentNumber == number for each in own]].sum()
        [volume] = group.get_measurements(name=codes.SCT.Volume)
        assert (volume.value, volume.unit.value) == (pytest.approx(voxels * CHEST.spacing.voxel_ml[0], rel=1e-4), "ml")
    assert [each.finding_sites[0].laterality.meaning for each in groups[:2]] == ["Right", "Left"]
    both = report.content.get_image_measurement_groups()[0]
    assert study.result.involvement.percent in [each.value for each in both.get_measurements()]


def test_dcmtk_reads_the_measurements_strictly(tmp_path, files, program):
    (path := tmp_path / "measurements.dcm").write_bytes(files[path.name])
    done = subprocess.run([program("dsrdump"), path], capture_output=True, text=True, errors="replace", check=True)
    assert [line for line in done.stderr.splitlines() if "Character Set" not in line] == []
    assert '"Right lung"' in done.stdout


def test_the_pdf_says_what_the_report_says_and_names_nobody(study, files, program):
    text, result = pdf_text(program, read(files["report.dcm"])), study.result
    for phrase in (wording.headline(result), wording.description(result), result.notice, "Patient P1", "2020-04-01"):
        assert phrase in text
    assert f"{wording.number(result.lungs.right_ml)} mL" in text
    assert "1951" not in text
    assert "?" not in text


def test_the_pdf_prints_an_id_in_another_script(study, program):
    files = dicom_files(analysed(study.scan.name, study, patient_id="Иванов-患者-7"))
    assert "Patient Иванов-患者-7" in pdf_text(program, read(files["report.dcm"]))


def test_the_captures_show_each_lesion_on_its_own_side(files):
    summary, *captures = (read(content) for name, content in files.items() if name.startswith("image"))
    assert summary.pixel_array[:400].any()
    slices = [each for each in captures if each.ImageComments.startswith("Slice")]
    assert len(slices) == 5
    pictures = np.array([each.pixel_array[:620] for each in slices])
    columns = np.nonzero((pictures == Lesion.CONSOLIDATION.rgb).all(axis=-1))[2]
    assert len(columns) > 100
    assert columns.min() > summary.Columns / 2  # the patient's left


def test_an_urgent_sign_a_cut_off_lung_and_odd_text_reach_the_reader(study, program):
    result = study.result
    urgent = result.signs["pneumothorax"].model_copy(update={"status": "present", "urgent": True})
    odd = ") Tj (\\ <b>=1+1 Müller 肺 " + "W" * 400
    changes = {
        "signs": result.signs | {"pneumothorax": urgent},
        "coverage": result.coverage.model_copy(update={"complete": False, "cut_off": ("base",)}),
        "warnings": (odd, *["A long list of warnings runs over onto another page. " * 4] * 40),
    }
    files = dicom_files(analysed(study.scan.name, study, **changes))
    carrier, report = read(files["report.dcm"]), read(files["measurements.dcm"])
    assert ") Tj (\\ <b>=1+1 Müller 肺" in pdf_text(program, carrier)
    assert ") Tj (/ <b>=1+1 Muller ?" in " ".join(texts_of(report))
    for text in (pdf_text(program, carrier), " ".join(texts_of(report))):
        assert "URGENT: possible pneumothorax" in text
        assert re.search(r"is involved \(CT-\d\)\*", text)
        assert "* The lungs are cut off at the base" in text
        assert text.count("W") >= 400
        assert text.count("onto another page") >= 156
    assert max(map(float, re.findall(r'xMax="([\d.]+)"', pdf_text(program, carrier, "-bbox")))) < 570
    assert files["measurements.dcm"].count(b"CUT_OFF") == files["measurements.dcm"].count(b"Measurement Group")
    red, green, _ = read(files["image-01.dcm"]).pixel_array[:45].astype(int).T
    assert (red - green > 100).any()


@pytest.mark.parametrize("text", ["", "one two three " * 20, "x" * 300, "a " + "m" * 90 + " b"])
def test_wrapping_loses_nothing_and_keeps_to_the_width(text):
    lines = wrapped(text, 20)
    assert "".join(lines).replace(" ", "") == text.replace(" ", "")
    assert max(font(100).getlength(line) for line in lines) <= 2010


def test_the_command_writes_them_with_the_rest_and_only_when_asked(tmp_path, chest):
    source = builders.write_dicom(tmp_path / "dicom", builders.dicom_series(chest))
    before = builders.contents(source)
    done = builders.pulmo("analyze", source, "--out", tmp_path, "--dicom")
    assert done.returncode == 0, done.stderr
    written = {f"{DICOM_FOLDER}/{name}" for name in builders.contents(tmp_path / DICOM_FOLDER)}
    assert {f"{DICOM_FOLDER}/report.dcm"} < written < pulmo.load_result(tmp_path).files.keys()
    public = done.stdout + done.stderr + (tmp_path / "result.json").read_text() + (tmp_path / "report.html").read_text()
    assert "Testname" not in public
    assert "19510723" not in public

    # The objects lie among the input now. They are passed over, and go with the result that they belonged to.
    done = builders.pulmo("analyze", tmp_path, "--out", tmp_path, before=("env", "PYTHONPROFILEIMPORTTIME=1"))
    assert done.returncode == 0, done.stderr
    assert "highdicom" not in done.stderr
    assert "reportlab" not in done.stderr
    assert not builders.contents(tmp_path / DICOM_FOLDER)
    assert builders.contents(source) == before


def test_other_input_is_refused_before_the_analysis(tmp_path):
    not_a_chest = builders.write_nifti(tmp_path / "scan.nii", np.zeros((8, 8, 8), np.int16), np.eye(4))
    done = builders.pulmo("analyze", not_a_chest, "--out", tmp_path / "out", "--dicom")
    assert done.returncode == 2
    assert "scan.nii: it is not DICOM" in done.stderr
    assert not (tmp_path / "out").exists()


def test_nothing_is_written_if_the_objects_can_t_be(tmp_path, study):
    (tmp_path / DICOM_FOLDER / "lungs.dcm").mkdir(parents=True)
    with pytest.raises(pulmo.InputError):
        pulmo.save(study, tmp_path, dicom=True)
    assert builders.contents(tmp_path) == {}
