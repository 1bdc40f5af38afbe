import json
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from harness.builders import pulmo, windowed, write_nifti
from pulmo import InputError, Scan, analyze, read_scan
from pulmo.diagnose.classifier import load_classifier
from pulmo.diagnose.features import features


def test_nothing_outside_the_lungs_reaches_the_features(analysis):
    scan, result, masks = analysis.scan, analysis.result, analysis.segmentation
    scrambled = Scan(np.where(analysis.lungs.values, scan.hu, np.flip(scan.hu)), scan.affine)
    np.testing.assert_equal(*(features(each, masks, result, result.signs) for each in (scan, scrambled)))


@pytest.mark.parametrize(
    ("name", "allowed"),
    [
        ("covid-siemens-dicom", {"covid19"}),
        ("covid-ge.nii.gz", {"covid19"}),
        ("normal.nii.gz", {"normal"}),
        *(
            (f"{name}.nii.gz", {"other", "indeterminate"})
            for name in ("mass-and-effusion", "nodules", "cancer-sharp-kernel")
        ),
    ],
)
def test_whole_studies(data, name, allowed):
    assert analyze(data / "studies" / name).result.diagnosis.label in allowed


def test_screenshots_of_a_study_get_its_label_but_one_slice_is_never_normal(tmp_path, data):
    for name, label in (("covid-ge", "covid19"), ("normal", "normal")):
        (tmp_path / name).mkdir()
        for index, plane in enumerate(read_scan(data / "studies" / f"{name}.nii.gz").axial[14:46:2]):
            Image.fromarray(windowed(plane)).resize((500, 500)).save(tmp_path / name / f"{index}.jpg")
        assert analyze(tmp_path / name).result.diagnosis.label == label
    assert analyze(tmp_path / "normal" / "8.jpg").result.diagnosis.label == "indeterminate"


def test_a_model_for_other_features_is_refused(tmp_path, chest):
    replace(load_classifier(None), kind="table/1").save(tmp_path / "model.pulmo")
    with pytest.raises(InputError, match="features of the kind"):
        analyze(chest, model=tmp_path / "model.pulmo")


@pytest.mark.parametrize("engine", ["cnn", "hopfield"])
def test_the_command_joins_engine_prior_and_table(tmp_path, chest, engine):
    study = write_nifti(tmp_path / "ct.nii", chest.hu, chest.affine)
    (tmp_path / "labs.csv").write_text("patient_id,pcr,embolism\nA,negative,no\nB,positive,yes\n")
    options = "--engine", engine, "--prior", "covid19=0.1", "--clinical", tmp_path / "labs.csv", "--out", tmp_path
    assert pulmo("analyze", study, *options, "--patient-id", "C").returncode == 2
    run = pulmo("analyze", study, *options, "--patient-id", "B")
    assert "URGENT: possible pulmonary embolism" in run.stdout, run.stderr
    result = json.loads((tmp_path / "result.json").read_text())
    assert result["diagnosis"]["prior"] == pytest.approx({"covid19": 0.1, "other": 0.45, "normal": 0.45})
    assert (result["clinical"]["conclusion"], result["versions"]["engine"]) == ("confirmed", engine)
    assert (result["signs"]["pleural_effusion"]["status"] == "not assessed") == (engine == "hopfield")
