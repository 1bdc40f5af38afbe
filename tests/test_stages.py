"""What docs/architecture.md promises of the stages."""

import json
import os
import re
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import nibabel
import numpy as np
import pydicom
import pytest

import pulmo
from harness import builders
from harness.paths import ROOT
from pulmo.analysis import with_patient
from pulmo.clinical.patients import read_patient
from pulmo.engines import make_engine
from pulmo.labels import Lesion
from pulmo.measure.signs import inspect, signs
from pulmo.measure.signs.detectors import IN_SCAN, IN_SLICE
from pulmo.measure.volumes import measure
from pulmo.scan.phantom import Patch, make_phantom
from pulmo.signs import SIGNS


def test_no_stage_can_be_edited_and_the_callers_array_stays_its_own(chest, analysis):
    hu = chest.hu.copy()
    scan = pulmo.Scan(hu, chest.affine)
    for array in (scan.hu, scan.axial, analysis.lungs.values, analysis.segmentation.lesions):
        with pytest.raises(ValueError, match="read-only"):
            array[0] = 1
    with pytest.raises(TypeError):
        inspect(scan, analysis.segmentation).found["cavity"] = None
    assert hu.flags.writeable


@pytest.mark.parametrize("name", ["cnn", "hopfield"])
def test_an_engine_keeps_nothing_between_calls(chest, name):
    engine = make_engine(name)
    segmentation = engine.segment(chest)
    measurements = measure(chest, segmentation)
    stages = chest, segmentation, measurements, signs(inspect(chest, segmentation), measurements)
    first = engine.classify(*stages)
    engine.segment(make_phantom((), slices=12, size_px=96)[0])
    assert engine.classify(*stages) == first


def test_a_stored_result_is_assessed_as_the_study_would_be(tmp_path, chest):
    (tmp_path / "labs.csv").write_text("patient_id,pcr,age,spo2,crp [mg/L],cavity\nA,negative,70,89,120,yes\n")
    options = {"patient_id": "A", "prior": {"covid19": 0.02}}
    pulmo.save(pulmo.analyze(chest, **options), tmp_path / "out")
    later = with_patient(pulmo.load_result(tmp_path / "out"), read_patient(tmp_path / "labs.csv", "A"))
    at_once = pulmo.analyze(chest, clinical=tmp_path / "labs.csv", **options).result
    assert later.model_dump(exclude={"files"}) == at_once.model_dump(exclude={"files"})


def test_the_evidence_for_a_sign_is_that_of_the_engine(chest, analysis):
    hopfield = pulmo.analyze(chest, engine="hopfield").result
    assert analysis.result.signs["ground_glass"].basis == "validated on labelled patients"
    assert hopfield.signs["ground_glass"].basis == "rule-based"
    assert (hopfield.signs["pleural_effusion"].status, hopfield.effusion) == ("not assessed", None)


def test_every_sign_that_is_assessed_has_a_detector():
    assert {key for key, sign in SIGNS.items() if sign.evidence.basis} == {*IN_SCAN, *IN_SLICE}


def test_every_class_fits_the_viewers_three_bits_and_dicoms_segment_numbers():
    assert list(Lesion) == list(range(1, len(Lesion) + 1))
    assert max(Lesion) < 8


@pytest.fixture
def extended(tmp_path):
    """Runs a copy of the package to which the manual's example is added."""
    package = shutil.copytree(Path(pulmo.__file__).parent, tmp_path / "package" / "pulmo")
    manual = (ROOT / "docs" / "architecture.md").read_text()
    edits = re.findall(r"^# src/pulmo/(\S+)\n( .*\n)?((?:\+.*\n)+)", manual, re.M)
    assert len(edits) == 3
    for name, context, added in edits:
        file, added = package / name, re.sub(r"(?m)^\+", "", added)
        file.write_text(file.read_text().replace(context[1:], context[1:] + added) if context else added)

    def run(*arguments):
        command = [sys.executable, "-m", "pulmo", *map(str, arguments)]
        done = subprocess.run(command, env=os.environ | {"PYTHONPATH": str(package.parent)}, capture_output=True)
        assert done.returncode == 0, done.stderr

    return run


def test_a_new_class_and_sign_need_only_their_rows_and_a_detector(extended, tmp_path, analysis):
    scan, truth = make_phantom([Patch(Lesion.CONSOLIDATION, (-20, 50, 80), 36)], slices=30, size_px=192)
    scan = replace(scan, hu=np.where((truth.lesions.T > 0) & (scan.hu > -90), 160, scan.hu))
    study, out = builders.write_dicom(tmp_path / "study", builders.dicom_series(scan)), tmp_path / "out"
    extended("analyze", study, "--out", out, "--dicom")

    result = json.loads((out / "result.json").read_text())
    sign, amount = result["signs"]["hyperdense_opacity"], result["involvement"]["by_class"]["hyperdense_opacity"]
    marked = np.asarray(nibabel.load(out / "lesions.nii.gz").dataobj) == 5
    assert (sign["status"], sign["sides"]) == ("present", ["left"])
    assert (
        0 < sign["volume_ml"] == amount["volume_ml"] == pytest.approx(marked.sum() * scan.spacing.voxel_ml[0], abs=0.01)
    )
    assert "hyperdense_opacity" in result["diagnosis"]["signs_against"]
    assert "5 hyperdense_opacity" in (out / "lesions.ctbl").read_text()
    assert re.search(r'<path class="hyperdense_opacity" color="#ffffff"', (out / "report.html").read_text())
    assert pydicom.dcmread(out / "dicom-results/lesions.dcm").SegmentSequence[4].SegmentLabel == "Hyperdense opacity"

    pulmo.save(analysis, tmp_path / "earlier")
    extended("compare", tmp_path / "earlier", out, "--same-patient", "--out", tmp_path / "change")
    (tmp_path / "labs.csv").write_text("patient_id,hyperdense opacity\nP1,no\n")
    extended("analyze", study, "--out", out, "--clinical", tmp_path / "labs.csv")
    assert pulmo.load_result(out).signs["hyperdense_opacity"].overruled == "present"
