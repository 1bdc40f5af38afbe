"""A real `pulmo serve` on loopback, with a client that is logged in as its administrator."""

import io
import re
import subprocess
import sys
import time
import zipfile
from contextlib import contextmanager

import cv2
import httpx2
import numpy as np
from pydicom.uid import generate_uid

from harness.builders import dicom_slice, windowed

NAME, PASSWORD = "reader", "correct horse battery"


class Server:
    def __init__(self, folder, *options, environment=None, **client_options):
        self.data = folder / "data"
        self.options = ["--data", self.data, "--workers", "1", "--keep-free", "1", *options]
        self.client = httpx2.Client(timeout=120, trust_env=False, **client_options)
        self.port, self.environment = 0, environment

    def start(self):
        command = [sys.executable, "-m", "pulmo", "serve", "--port", self.port, *self.options]
        self.process = subprocess.Popen(
            list(map(str, command)), stdout=subprocess.PIPE, text=True, env=self.environment
        )
        self.said = ""
        while "Pulmo is at" not in self.said:
            line = self.process.stdout.readline()
            assert line, f"the server ended with status {self.process.wait()}"
            self.said += line
        self.url = self.client.base_url = re.search(r"Pulmo is at (\S+),", self.said)[1]
        self.port = self.client.base_url.port
        link = re.search(r"\S+/setup\?token=(\S+)", self.said)
        self.link, self.token = link.group(0, 1) if link else (None, None)
        return self

    def log_in(self):
        login = {"name": NAME, "password": PASSWORD, "token": self.token}
        answer = self.client.post("/api/setup" if self.token else "/api/session", json=login).raise_for_status()
        self.client.headers["X-CSRF-Token"] = answer.json()["csrf_token"]

    def stop(self, kill=False):
        with self.process as process:
            (process.kill if kill else process.terminate)()

    def __enter__(self):
        self.start()
        try:
            self.log_in()
        except BaseException:
            self.stop()
            raise
        return self

    def __exit__(self, *_):
        self.stop()
        self.client.close()

    def upload(self, content, name="study.zip", **query):
        return self.client.post("/api/studies", params={"name": name, **query}, content=content)

    def add(self, content, name="study.zip", **query):
        """Uploads one study, and returns it once it is analysed."""
        [receipt] = self.upload(content, name, **query).raise_for_status().json()["studies"]
        return self.wait(receipt["id"])

    def wait(self, study_id, pause_s=0.1):
        def settled():
            study = self.client.get(f"/api/studies/{study_id}").raise_for_status().json()
            return study if study["status"] in ("ready", "failed", "refused") else None

        return until(settled, pause_s=pause_s)

    def listed(self, **query):
        return self.client.get("/api/studies", params=query).raise_for_status().json()["studies"]

    def stranger(self, **options):
        """A client that is not logged in."""
        return httpx2.Client(base_url=self.url, timeout=120, trust_env=False, **options)


def until(answer, patience_s=180, pause_s=0.1):
    """Polls for a true answer. The patience only keeps a broken test from hanging."""
    deadline = time.monotonic() + patience_s
    while not (given := answer()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(pause_s)
    return given


def image(size_px=16, **tags):
    """One DICOM file without lungs, by default of a new study. It is cheap to make, and to refuse."""
    hu = np.random.default_rng(0).integers(-1000, 100, (size_px, size_px))
    dataset = dicom_slice(hu, (0, 0, 0), **{"StudyInstanceUID": generate_uid()} | tags)
    dataset.save_as(packed := io.BytesIO(), enforce_file_format=True)
    return packed.getvalue()


def picture(scan, suffix=".png"):
    """The middle slice."""
    return cv2.imencode(suffix, windowed(scan.axial[len(scan.axial) // 2]))[1].tobytes()


def zipped(files):
    """From contents by name, or a list of contents."""
    named = files if isinstance(files, dict) else {f"study/IM{number}": each for number, each in enumerate(files)}
    with zipfile.ZipFile(packed := io.BytesIO(), "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, content in named.items():
            archive.writestr(name, content)
    return packed.getvalue()


@contextmanager
def browsing(server, chromium):
    """A browser's page with the client's session."""
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=["--disable-gpu", "--no-proxy-server"])
        context = browser.new_context(base_url=server.url, viewport={"width": 1500, "height": 880})
        context.set_default_timeout(120_000)
        context.add_cookies([{"name": a, "value": b, "url": server.url} for a, b in server.client.cookies.items()])
        yield context.new_page()
        browser.close()
