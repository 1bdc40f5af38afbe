import os
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

from harness.serving import until
from pulmo.errors import InputError
from pulmo.executors import JobLost, JobTooSlow, open_executor
from pulmo.writing import require_writable
from tests.batch.cluster import configured

ORPHANING = """
import os, time
from pulmo.executors import open_executor
executor = open_executor()
print(executor.submit(os.getpid).result(), flush=True)
executor.submit(time.sleep, 3600).result()
"""


def test_workers_stay_warm_and_get_their_threads():
    with open_executor(threads=3) as executor:
        first, second = (executor.submit(os.getpid).result() for _ in range(2))
        assert first == second != os.getpid()
        assert executor.submit(os.getenv, "PULMO_THREADS").result() == "3"
        assert executor.submit(print, "noise").result() is None
        assert executor.submit(bytes, 10**6).result() == bytes(10**6)
    assert not psutil.pid_exists(first)


def test_errors_arrive_whole():
    with open_executor() as executor:
        error = executor.submit(require_writable, Path(__file__)).exception()
        assert (type(error), error.remedy) == (InputError, "Give another output path")
        assert "pickle" in str(executor.submit(socket.socket).exception())


def test_a_crash_fails_its_own_job_alone(tmp_path):
    os.mkfifo(gate := tmp_path / "gate")
    with open_executor(workers=2) as executor:
        bystander = executor.submit(Path.read_text, gate)
        with gate.open("w") as stream:
            with pytest.raises(JobLost, match="crashed"):
                executor.submit(signal.raise_signal, signal.SIGKILL).result()
            assert executor.submit(abs, -1).result() == 1
            stream.write("unharmed")
        assert bystander.result() == "unharmed"


def test_a_hang_is_stopped_and_the_worker_replaced():
    with open_executor(time_limit_s=1) as executor:
        hung, following = executor.submit(time.sleep, 3600), executor.submit(abs, -1)
        assert isinstance(hung.exception(), JobTooSlow)
        assert following.result() == 1


def test_a_worker_killed_while_idle_costs_no_job_and_is_prepared_again():
    with open_executor(prepare=socket.gethostname) as executor:
        worker = psutil.Process(executor.submit(os.getpid).result())
        worker.kill()
        os.waitid(os.P_PID, worker.pid, os.WEXITED | os.WNOWAIT)
        assert executor.submit(eval, "'_socket' in __import__('sys').modules").result()


def test_closing_waits_for_no_job():
    with open_executor() as executor:
        running, queued = (executor.submit(time.sleep, 3600) for _ in range(2))
        until(running.running, pause_s=0.02)
    assert (type(running.exception()), queued.cancelled()) == (JobLost, True)


def test_a_busy_worker_dies_with_its_killed_parent():
    with subprocess.Popen([sys.executable, "-c", ORPHANING], stdout=subprocess.PIPE, stderr=subprocess.PIPE) as parent:
        assert psutil.pid_exists(int(parent.stdout.readline()))
        parent.kill()
        assert parent.stderr.read() == b""  # ends only once the worker, which shares it, has gone


def test_a_scheduler_that_does_not_answer_is_refused():
    with socket.create_server(("127.0.0.1", 0)) as silent, configured({"timeouts": {"connect": 0.2}}):
        address = f"tcp://127.0.0.1:{silent.getsockname()[1]}"
        with pytest.raises(InputError, match="no Dask scheduler answers"):
            open_executor(address)
