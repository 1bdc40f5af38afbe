"""From a scanner through `pulmo serve` to a PACS, on loopback: python -m benchmarks.node [RUNS]

Needs dcmtk and Orthanc. Run it on an idle machine.
"""

import statistics
import sys
import tempfile
import time
import warnings
from pathlib import Path

import pydicom
from pydicom.uid import generate_uid

from benchmarks.common import print_table
from harness.builders import write_dicom
from harness.paths import DATA
from harness.peers import HERE, dcmtk, free_ports, orthanc, system_program
from harness.serving import Server, until

STUDY = DATA / "studies" / "covid-siemens-dicom"
QUIET_S = 2
SETTINGS = """
port = {}
senders = [{{ae_title = "CT"}}]
destinations = [{{ae_title = "ORTHANC", host = "{}", port = {}}}]
"""


def new_study(folder: Path) -> Path:
    """The real study under fresh UIDs; its anonymiser left none that can be sent."""
    shared = {keyword: generate_uid() for keyword in ("StudyInstanceUID", "SeriesInstanceUID", "FrameOfReferenceUID")}
    with warnings.catch_warnings(action="ignore"):
        images = [pydicom.dcmread(path) for path in sorted(STUDY.iterdir())]
        for image in images:
            image.update(shared | {"PatientID": folder.name, "SOPInstanceUID": generate_uid()})
        return write_dicom(folder, images)


def sending_s(study: Path, port: int, **titles: str) -> float:
    started = time.perf_counter()
    dcmtk(system_program, "storescu", port, "-xs", "+sd", study, **titles).check_returncode()
    return time.perf_counter() - started


def round_trip(study: Path, server: Server, port: int, pacs_port: int) -> dict[str, float]:
    receiving_s = sending_s(study, port)
    quiet_at = time.perf_counter() + QUIET_S

    def ranked() -> dict | None:
        entries = server.client.get("/api/studies").json()["studies"]
        return next((each for each in entries if each["patient_id"] == study.name and each["analysis"]), None)

    address = f"/api/studies/{until(ranked)['id']}"
    ranked_s = time.perf_counter() - quiet_at
    details = server.client.get(address).json()
    assert (details["status"], details["lacks"], details["result"]["grid"]["shape"][0]) == ("ready", None, 133)
    until(lambda: server.client.get(address).json()["deliveries"][0]["sent_at"])
    return {
        "Ranked and complete in the worklist, beyond the quiet period": ranked_s,
        "Every result object in Orthanc, beyond the quiet period": time.perf_counter() - quiet_at,
        "Pulmo receives the study": receiving_s,
        "Orthanc receives it, for comparison": sending_s(study, pacs_port, caller="PULMO", called="ORTHANC"),
    }


def main(runs: int = 5) -> None:
    port, pacs_port, http_port = free_ports(3)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        (settings := folder / "node.toml").write_text(SETTINGS.format(port, HERE, pacs_port))
        with (
            orthanc(system_program, folder / "pacs", port, pacs_port, http_port),
            Server(folder, "--dicom", settings, "--quiet-period", QUIET_S, "--workers", 2) as server,
        ):
            timings = [round_trip(new_study(folder / f"P{run}"), server, port, pacs_port) for run in range(runs)]
    times = {step: [each[step] for each in timings] for step in timings[0]}
    rows = [(step, f"{statistics.median(own):.2f} s", f"{max(own):.2f} s") for step, own in times.items()]
    print_table(("Step", f"Median of {runs}", "Slowest"), rows)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
