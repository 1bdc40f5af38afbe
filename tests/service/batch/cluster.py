"""A real Dask scheduler and worker processes on loopback, set up with TLS as docs/batch.md does it."""

import json
import os
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager
from typing import NamedTuple

from benchmarks.common import ROOT


class Cluster(NamedTuple):
    address: str
    environment: dict
    scheduler: subprocess.Popen
    workers: list


def wait_for(condition):
    deadline = time.monotonic() + 300
    while not (answer := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return answer


@contextmanager
def cluster(folder, openssl):
    key, certificate, contact = folder / "key.pem", folder / "cert.pem", folder / "scheduler.json"
    request = ["req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-subj", "/CN=pulmo"]
    subprocess.run([openssl, *request, "-keyout", key, "-out", certificate], check=True, capture_output=True)
    roles = dict.fromkeys(("scheduler", "worker", "client"), {"key": str(key), "cert": str(certificate)})  # noqa: RUF024
    comm = {"require-encryption": True, "tls": {"ca-file": str(certificate), **roles}}
    (folder / "dask.json").write_text(json.dumps({"distributed": {"comm": comm}, "temporary-directory": str(folder)}))
    environment = os.environ | {"DASK_CONFIG": str(folder / "dask.json"), "PYTHONPATH": str(ROOT)}
    with ExitStack() as running:

        def start(role, *arguments):
            private = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
            command = [sys.executable, "-m", f"distributed.cli.dask_{role}", *private, *arguments]
            process = running.enter_context(subprocess.Popen(command, env=environment, stderr=subprocess.DEVNULL))
            running.callback(process.kill)
            return process

        scheduler = start("scheduler", "--protocol", "tls", "--port", "0", "--scheduler-file", contact)
        wait_for(lambda: contact.exists() and contact.read_text().endswith("}"))
        address = json.loads(contact.read_text())["address"]
        workers = [start("worker", address, "--nthreads", "1", "--no-nanny") for _ in range(2)]
        yield Cluster(address, environment, scheduler, workers)
