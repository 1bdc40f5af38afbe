import json

import numpy as np
import pytest

from harness.builders import pulmo, write_nifti
from pulmo import analyze, save
from pulmo.learn.pipelines import fit
from pulmo.scan.phantom import make_phantom


def test_the_masks_of_analyze_are_scored_against_the_phantoms_own(tmp_path):
    scan, masks = make_phantom(slices=20, size_px=128)
    save(analyze(scan), tmp_path / "found")
    (tmp_path / "true").mkdir()
    write_nifti(tmp_path / "true/lungs.nii.gz", scan.orientation.from_axial(masks.lungs), scan.affine)
    run = pulmo("evaluate", tmp_path / "found", "--reference", tmp_path / "true", "--out", tmp_path / "out")
    assert "Left out: lesions: It has no reference." in run.stdout, run.stderr
    structures = json.loads((tmp_path / "out/evaluation.json").read_text())["structures"]
    assert [each["structure"] for each in structures] == ["lungs: whole mask", "lungs: label 1", "lungs: label 2"]
    assert all(each["pooled_dice"] > 0.85 for each in structures)
    assert "lungs: label 2" in (tmp_path / "out/evaluation.html").read_text()


@pytest.mark.parametrize(("kind", "cause"), [("ct/0/old", "ct/0/old"), ("table/1", "patient table")])
def test_a_model_of_other_features_is_refused(tmp_path, kind, cause):
    fit({"x": np.arange(8)}, list("aaaabbbb"), method="logistic", kind=kind).save(tmp_path / "model.pulmo")
    run = pulmo("evaluate", tmp_path, "--model", tmp_path / "model.pulmo", "--out", tmp_path / "out")
    assert (run.returncode, run.stderr.count("\n")) == (2, 1)
    assert cause in run.stderr
