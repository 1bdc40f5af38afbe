import gzip
import json
import os
import subprocess
import sys

import pytest
from typer.testing import CliRunner

from harness.builders import contents, dicom_series, pulmo, write_dicom, write_nifti
from pulmo.cli import app
from pulmo.segment import cnn


@pytest.fixture(scope="module")
def study(tmp_path_factory, chest):
    return write_dicom(tmp_path_factory.mktemp("Testname"), dicom_series(chest, PatientID="P1\x1b[2J"))


def test_outputs_carry_the_id_but_no_name_birth_date_or_path(tmp_path, study):
    run = pulmo("analyze", study, "--out", tmp_path / "out")
    assert (run.returncode, run.stderr) == (0, "")
    assert "Patient P1?[2J" in run.stdout
    files = contents(tmp_path / "out")
    assert {"result.json", "report.html", "lungs.nii.gz", "lesions.nii.gz"} <= files.keys()
    for content in (run.stdout.encode(), *(gzip.decompress(c) if n.endswith("gz") else c for n, c in files.items())):
        assert not any(secret in content for secret in (b"Testname", b"Testgiven", b"19510723", b"1951-07-23"))


def test_a_run_makes_no_network_call_and_leaves_no_trace(tmp_path, study, program):
    home = tmp_path / "home"
    home.mkdir()
    plain = {"PATH": os.environ["PATH"], "HOME": str(home), "TMPDIR": str(home)}
    trace = [program("strace"), "-f", "-qq", "-e", "trace=%network", "-e", "signal=none", "-o", tmp_path / "calls"]
    run = pulmo("analyze", study, "--out", tmp_path / "out", "--patient-id", "X7", before=trace, env=plain)
    assert json.loads((tmp_path / "out" / "result.json").read_text())["patient_id"] == "X7", run.stderr
    assert "socket(" not in (tmp_path / "calls").read_text()
    assert not list(home.iterdir())


def test_a_refusal_is_one_line_and_changes_nothing(tmp_path, chest):
    bad = write_nifti(tmp_path / "offset.nii", chest.hu + 1024, chest.affine)
    (tmp_path / "result.json").write_text("earlier")
    before = contents(tmp_path)
    for out in (tmp_path, tmp_path / "new"):
        run = pulmo("analyze", bad, "--out", out)
        assert (run.returncode, run.stdout, run.stderr.count("\n")) == (2, "", 1)
        assert all(part in run.stderr for part in ("offset.nii", "offset from HU", "export it again"))
    assert contents(tmp_path) == before
    assert not (tmp_path / "new").exists()


def test_the_demo_checks_its_answer(tmp_path, monkeypatch):
    run = CliRunner().invoke(app, ["demo", "--out", str(tmp_path)])
    assert (run.exit_code, "Self-check passed" in run.output) == (0, True), run.output
    assert "generated phantom" in (tmp_path / "report.html").read_text()

    monkeypatch.setattr(cnn, "clean_up", lambda answers, network, _: network.named(answers)["opacity"].fill(0))
    run = CliRunner().invoke(app, ["demo", "--out", str(tmp_path)])
    assert (run.exit_code, "FAILED" in run.output) == (1, True)


def test_help_and_analysis_load_only_what_they_need(tmp_path, study):
    script = f"""
import sys, pulmo.cli
assert not {{"numpy", "pydantic"}} & sys.modules.keys()
pulmo.save(pulmo.analyze({str(study)!r}), {str(tmp_path)!r})
assert not {{"torch", "sklearn", "pandas", "scipy.ndimage"}} & sys.modules.keys()
"""
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0
