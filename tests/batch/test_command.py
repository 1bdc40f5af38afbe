"""`pulmo batch` as a process: interrupted, killed, and on a cluster that loses a worker and then its scheduler."""

import os
import signal
import subprocess
import sys
from contextlib import contextmanager, suppress

import psutil
import pytest

from harness.builders import contents, pulmo
from harness.serving import until
from pulmo.batch.run import run_batch
from pulmo.errors import InputError
from pulmo.executors import open_executor
from tests.batch.archives import finished, nifti
from tests.batch.cluster import cluster, configured, tls_settings

STUDIES = 8


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    folder = tmp_path_factory.mktemp("archive")
    for number in range(STUDIES):
        nifti(folder / f"{number}.nii", lesions=number % 4)
    (folder / "bad.nii").write_text("x")
    return folder


@pytest.fixture(scope="module")
def expected(root, executor, tmp_path_factory):
    run_batch(root, out := tmp_path_factory.mktemp("expected"), executor)
    return visible(out)


def visible(out):
    return {name: content for name, content in contents(out).items() if not name.startswith(".")}


@contextmanager
def batch(*arguments, **options):
    command = [sys.executable, "-m", "pulmo", "batch", *arguments]
    # A shell's background job, which this test run may be, passes on that Ctrl-C is ignored.
    options["preexec_fn"] = lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, start_new_session=True, **options) as process:
        try:
            yield process
        finally:
            process.kill()


def is_gone(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True


def test_ctrl_c_and_a_kill_lose_no_finished_study(root, expected, tmp_path):
    arguments = root, "--out", tmp_path, "--workers", "1"
    one_thread, done = os.environ | {"PULMO_THREADS": "1"}, {}
    for stop, code in ((signal.SIGINT, 130), (signal.SIGKILL, -9)):
        with batch(*arguments, env=one_thread) as process:
            until(lambda: len(finished(tmp_path)) > len(done), pause_s=0.02)  # noqa: B023
            (worker,) = psutil.Process(process.pid).children()
            os.killpg(process.pid, stop)
            assert process.wait() == code
            until(lambda: is_gone(worker), pause_s=0.02)  # noqa: B023
            assert "Traceback" not in process.stderr.read()
        assert done.items() < finished(tmp_path).items()
        done = finished(tmp_path)
    last = pulmo("batch", *arguments, env=one_thread)
    assert (last.returncode, f"Analysed: {STUDIES}. Failed: 1." in last.stdout) == (0, True)
    assert done.items() < finished(tmp_path).items()
    assert visible(tmp_path) == expected


def test_a_cluster_with_tls_that_loses_a_worker_gives_the_local_results(root, expected, tmp_path, program):
    with cluster(tmp_path, program("openssl")) as own:
        stranger = tls_settings(tmp_path / "stranger", program("openssl"))
        stranger["tls"]["ca-file"] = own.settings["tls"]["ca-file"]  # it trusts the cluster, but has another key
        with configured(stranger | {"timeouts": {"connect": 1}}), pytest.raises(InputError, match="TLS settings"):
            open_executor(own.address)

        out, victim = tmp_path / "out", psutil.Process(own.workers[0].pid)
        with batch(root, "--out", out, "--scheduler", own.address, env=own.environment) as process:
            until(lambda: finished(out) and victim.children(), pause_s=0.02)
            (child,) = victim.children()
            victim.kill()
            assert len(finished(out)) < STUDIES
            assert process.wait() == 0, process.stderr.read()
        assert visible(out) == expected
        until(lambda: is_gone(child), pause_s=0.02)

        out = tmp_path / "second"
        with batch(root, "--out", out, "--scheduler", own.address, env=own.environment) as process:
            until(lambda: finished(out), pause_s=0.02)
            own.scheduler.kill()
            assert process.wait() == 1
            assert "the cluster is gone" in process.stderr.read().splitlines()[-1]
        assert not (out / "cohort.csv").exists()


def test_a_terminal_shows_progress_and_a_batch_of_failures_is_refused(tmp_path):
    (tmp_path / "bad.nii").write_text("x")
    screen, terminal = os.openpty()
    command = [sys.executable, "-m", "pulmo", "batch", tmp_path, "--out", tmp_path / "out", "--workers", "1"]
    with subprocess.Popen(command, stderr=terminal, env=os.environ | {"TERM": "xterm", "COLUMNS": "500"}) as process:
        os.close(terminal)
        shown = b""
        with suppress(OSError), open(screen, "rb", buffering=0) as stream:  # noqa: PTH123
            while block := stream.read(4096):
                shown += block
    assert process.returncode == 2
    assert b"Writing the table" in shown
    assert b"none of its studies could be analysed" in shown
