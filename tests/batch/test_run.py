import errno
import os
import shutil
from concurrent.futures import Future

import pytest

import pulmo
from harness.builders import contents, write_dicom
from pulmo.batch.job import Method, run_job
from pulmo.batch.output import Output
from pulmo.batch.run import run_batch
from pulmo.diagnose.classifier import load_classifier
from pulmo.executors import JobLost, JobTooSlow
from tests.batch.archives import finished, nifti, slices, table

HOSTILE = "=cmd|<script>x"


@pytest.fixture
def root(tmp_path):
    return nifti(tmp_path / "archive/a.nii").parent


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


@pytest.fixture
def run(root, out, executor):
    """Runs the batch, and names the studies whose results it wrote."""

    def again(**options):
        before = finished(out)
        rows = run_batch(root, out, executor, **options).cohort.analysed
        return sorted(row.study for row in rows if before.get(row.study_id) != finished(out)[row.study_id])

    return again


def test_each_study_gets_what_analyze_gives_and_a_bad_one_a_reason(root, out, run, tmp_path):
    images = slices("P7")
    write_dicom(root / "Doe_Jane/1", images[:5]), write_dicom(tmp_path / "rest", images[5:])
    shutil.make_archive(root / "Doe_Jane/2", "zip", tmp_path / "rest")
    nifti(root / HOSTILE / os.fsdecode(b"\xe9.nii"), lesions=0), (root / "bad.nii").write_bytes(b"x" * 999)
    before = contents(root)
    run()
    rows = table(out)
    assert rows.keys() == {"bad.nii", "a.nii", "Doe_Jane/1 (and 1 more folder)", f"'{HOSTILE}/?.nii"}
    assert [row["rank"] for row in rows.values()] == ["1", "2", "3", "4"]
    bad, spread = rows.pop("bad.nii"), rows["Doe_Jane/1 (and 1 more folder)"]
    assert (bad["status"], bad["label"], bad["involvement_percent"], bad["folder"]) == ("failed", "", "", "")
    assert "not NIfTI" in bad["reason"]
    assert len({row["folder"] for row in rows.values()}) == 3

    alone = pulmo.analyze(write_dicom(tmp_path / "whole", images)).result
    saved = pulmo.load_result(out / spread["folder"])
    assert saved.involvement == alone.involvement
    assert saved.diagnosis.probabilities == pytest.approx(alone.diagnosis.probabilities, abs=1e-4)
    assert (spread["patient_id"], float(spread["involvement_percent"])) == ("P7", alone.involvement.percent)

    page = (out / "cohort.html").read_text()
    assert ("<script>" in page, "&lt;script&gt;" in page, page.count("<svg")) == (False, True, 2)
    assert not any(b"Doe_Jane" in name.encode() + content for name, content in contents(out / "studies").items())
    assert contents(root) == before


def test_only_what_changed_is_redone(root, out, run):
    nifti(root / "b.nii")
    assert run() == ["a.nii", "b.nii"]
    first = (out / "cohort.csv").read_bytes()
    (root / "a.nii").touch()
    assert run() == []
    assert (out / "cohort.csv").read_bytes() == first

    status = (root / "b.nii").stat()
    os.utime(nifti(root / "b.nii", lesions=1), ns=(status.st_atime_ns, status.st_mtime_ns))  # same size and time
    assert run() == ["b.nii"]
    (out / table(out)["a.nii"]["folder"] / "lungs.nii.gz").unlink()
    assert run() == ["a.nii"]


def test_a_late_slice_or_another_model_redoes_a_study(root, run, tmp_path):
    (root / "a.nii").unlink()
    write_dicom(root / "p", slices()[:9])
    run()
    write_dicom(root / "p", slices()[9:], prefix="LATE")
    assert run() == ["p"]

    bundled = load_classifier(None)
    method = Method(model=tmp_path / "own.pulmo")
    for slope, redone in ((0.5, ["p"]), (0.5, []), (0.6, ["p"])):
        bundled.recalibrated(slope, 0).save(method.model)
        assert run(method=method) == redone


def test_a_result_that_no_longer_holds_is_moved_aside_and_not_lost(root, out, run):
    run()
    sound = (root / "a.nii").read_bytes()
    (root / "a.nii").write_bytes(sound[:5000])
    assert (run(), finished(out), table(out)["a.nii"]["status"]) == ([], {}, "failed")
    (written,) = out.glob("retired/*/result.json")
    moment = written.stat().st_mtime_ns
    (root / "a.nii").write_bytes(sound)
    run()
    assert list(finished(out).values()) == [moment]


def test_the_patient_table_is_joined_and_a_changed_row_redoes_its_study(root, out, run, tmp_path):
    write_dicom(root / "p", slices("P7"))
    labs = tmp_path / "labs.csv"
    labs.write_text("patient_id;age;pcr;pulmonary embolism\nX;30;negative;no\nP7;70;positive;yes\n")
    run(clinical=labs)
    first, second = table(out).values()
    assert (first["study"], first["clinical_conclusion"], first["p_covid19_with_labs"] > "0.9") == (
        "p",
        "confirmed",
        True,
    )
    assert "embolism" in first["urgent"]
    assert (second["status"], second["clinical_conclusion"]) == ("analysed", "")
    assert second["clinical_note"].startswith("Not joined")
    labs.write_text(labs.read_text().replace("X;", "a;"))
    assert run(clinical=labs) == ["a.nii"]


def test_progress_counts_studies_and_failures(root, run):
    (root / "bad.nii").write_text("x")
    stages = []
    run(progress=stages.append)
    assert (stages[0], stages[-4], stages[-2]) == ("Looking for studies", "0 of 2 studies", "2 of 2 studies, 1 failed")


def test_the_output_may_lie_in_the_archive_and_an_edited_table_is_kept(root, executor):
    run_batch(root, root, executor)
    (root / "cohort.csv").write_text("my notes")
    again = run_batch(root, root, executor)
    assert (list(table(root)), again.done_before) == (["a.nii"], 1)
    assert [file.read_text() for file in root.glob("kept-*")] == ["my notes"]


def test_refusals_leave_the_earlier_output_as_it_was(root, out, run, executor, tmp_path):
    run()
    before = contents(out)
    other = nifti(tmp_path / "other/a.nii", lesions=0)
    for archive, options, cause in (
        (other.parent, {}, "holds the results of"),
        (other, {}, "neither a folder nor a zip"),
        (tmp_path / "none", {}, "no such folder"),
        (root, {"clinical": out / "cohort.csv"}, "written over it"),
        (root, {"method": Method("magic")}, "no such engine"),
    ):
        with pytest.raises(pulmo.InputError, match=cause):
            run_batch(archive, out, executor, **options)
    with Output(out).claimed(root), pytest.raises(pulmo.InputError, match="another batch"):
        run()
    (root / "a.nii").unlink()
    with pytest.raises(pulmo.InputError, match="holds no DICOM"):
        run()
    assert contents(out) == before


class Faulty:
    """The executor, but its first analyses end in these errors."""

    capacity = 1

    def __init__(self, executor, *errors):
        self.executor, self.errors = executor, list(errors)

    def submit(self, work, *args):
        if not (work is run_job and self.errors):
            return self.executor.submit(work, *args)
        (future := Future()).set_exception(self.errors.pop())
        return future


def test_a_crash_gets_a_second_try_and_a_full_disk_stops_the_run(root, out, executor):
    def outcome(*errors):
        (row,) = run_batch(root, out, Faulty(executor, *errors)).cohort.rows
        return row.is_analysed or row.reason

    assert outcome(JobLost("it crashed"), JobLost("it crashed")).startswith("it crashed")
    assert outcome(JobTooSlow("it hung")).startswith("it hung")
    assert "ZeroDivisionError" in outcome(ZeroDivisionError())
    assert outcome(JobLost("it crashed")) is True
    with pytest.raises(OSError, match="full"):
        outcome(OSError(errno.ENOSPC, "full"))


class Meanwhile:
    """The executor, but something happens between finding the studies and analysing them."""

    capacity = 1

    def __init__(self, executor, event):
        self.executor, self.event = executor, event

    def submit(self, work, *args):
        if work is run_job:
            self.event()
        return self.executor.submit(work, *args)


def test_a_worker_that_lacks_the_archive_or_the_model_stops_the_run_and_blames_no_study(root, out, executor, tmp_path):
    bundled, method = load_classifier(None), Method(model=tmp_path / "own.pulmo")
    bundled.save(method.model)
    with pytest.raises(OSError, match="a worker can't use it"):
        run_batch(root, out, Meanwhile(executor, method.model.unlink), method)
    bundled.save(method.model)
    assert run_batch(root, out, executor, method).cohort.analysed
    with pytest.raises(OSError, match="a worker can't see the archive"):
        run_batch(root, out, Meanwhile(executor, (root / "a.nii").unlink))
    assert finished(out)


def test_a_worker_with_other_models_stops_the_run(run, monkeypatch):
    monkeypatch.setattr(pulmo, "__version__", "0.0")
    with pytest.raises(OSError, match="another version"):
        run()
