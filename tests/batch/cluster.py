"""A real Dask scheduler and worker processes on loopback, set up with TLS as docs/batch.md does it."""

import json
import os
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from typing import NamedTuple

import dask
import distributed  # noqa: F401 - importing it adds its default settings

from harness.paths import ROOT
from harness.serving import until
from pulmo.executors import open_executor


class Cluster(NamedTuple):
    address: str
    environment: dict
    scheduler: subprocess.Popen
    workers: list
    settings: dict


def tls_settings(folder, openssl):
    """Dask's configuration for a new key."""
    folder.mkdir()
    key, certificate = str(folder / "key.pem"), str(folder / "cert.pem")
    request = ["req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-subj", "/CN=pulmo"]
    subprocess.run([openssl, *request, "-keyout", key, "-out", certificate], check=True, capture_output=True)
    roles = {role: {"key": key, "cert": certificate} for role in ("scheduler", "worker", "client")}
    return {"require-encryption": True, "tls": {"ca-file": certificate, **roles}}


def configured(settings):
    """Dask's own settings with these laid over them, as a configuration file does it."""
    merged = dask.config.merge(dask.config.get("distributed.comm"), settings)
    return dask.config.set({"distributed.comm": merged})


@contextmanager
def cluster(folder, openssl, port="0"):
    comm, contact = tls_settings(folder / "tls", openssl), folder / "scheduler.json"
    (folder / "dask.json").write_text(json.dumps({"distributed": {"comm": comm}, "temporary-directory": str(folder)}))
    environment = os.environ | {"DASK_CONFIG": str(folder / "dask.json"), "PYTHONPATH": str(ROOT)}
    with ExitStack() as running:

        def start(role, *arguments):
            private = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
            command = [sys.executable, "-m", f"distributed.cli.dask_{role}", *private, *arguments]
            process = running.enter_context(subprocess.Popen(command, env=environment, stderr=subprocess.DEVNULL))
            running.callback(process.kill)
            return process

        scheduler = start("scheduler", "--protocol", "tls", "--port", port, "--scheduler-file", contact)
        until(lambda: contact.exists() and contact.read_text().endswith("}"))
        address = json.loads(contact.read_text())["address"]
        workers = [start("worker", address, "--nthreads", "1", "--no-nanny") for _ in range(2)]
        with configured(comm), open_executor(address) as executor:
            until(lambda: executor.capacity == len(workers))
        yield Cluster(address, environment, scheduler, workers, comm)
