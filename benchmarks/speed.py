"""Time and memory of `pulmo analyze`, beside lungmask's network: python -m benchmarks.speed

Run it on an idle Linux machine.
"""

import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

import pulmo
from benchmarks.common import DATA, print_table
from tests.builders import dicom_slice, write_dicom

STUDY = DATA / "studies" / "covid-siemens-dicom"

# R231 as lungmask builds it. Random weights cost the same as its own, which need a download.
LUNGMASK = """
import sys, time, torch
from lungmask.resunet import UNet
network = UNet(n_classes=3, padding=True, depth=5, up_mode="upsample", batch_norm=True, residual=False).eval()
with torch.inference_mode():
    network(torch.rand(1, 1, 256, 256))
    started = time.perf_counter()
    for _ in range(int(sys.argv[1])):
        network(torch.rand(1, 1, 256, 256))
print(time.perf_counter() - started)
"""
# From a small parent, since on Linux a child's peak memory starts at its parent's.
MEASURED = """
import resource, subprocess, sys, time
started = time.perf_counter()
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(time.perf_counter() - started, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024 / 1e6)
"""


def python(script: str, *arguments: object) -> list[float]:
    return [
        float(each) for each in subprocess.check_output([sys.executable, "-c", script, *map(str, arguments)]).split()
    ]


def command(*arguments: object, runs: int = 5) -> tuple[float, float]:
    """Median seconds and peak megabytes of the whole process."""
    seconds, megabytes = np.array(
        [python(MEASURED, Path(sys.executable).with_name("pulmo"), *arguments) for _ in range(runs)]
    ).T
    return statistics.median(seconds), max(megabytes)


def warm(call: Callable[[], object], runs: int = 7) -> float:
    call()
    moments = [time.perf_counter()]
    for _ in range(runs):
        call()
        moments.append(time.perf_counter())
    return statistics.median(np.diff(moments))


def thinner(folder: Path, count: int) -> Path:
    """The study as uncompressed DICOM of `count` slices."""
    scan = pulmo.read_scan(STUDY)
    places = np.linspace(0, len(scan.axial) - 1, count)
    spacing = scan.spacing
    slices = (
        dicom_slice(scan.axial[round(at)], (0, 0, at * spacing.slice_mm), pixel_mm=spacing.row_mm) for at in places
    )
    return write_dicom(folder, slices)


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        out = Path(scratch, "out")
        (peer,) = python(LUNGMASK, len(list(STUDY.iterdir())))
        timings = {
            "`pulmo analyze`, whole process": command("analyze", STUDY, "--out", out),
            "`pulmo analyze --engine hopfield`": command("analyze", STUDY, "--out", out, "--engine", "hopfield"),
            "`save(analyze(path))` in a warm process": (warm(lambda: pulmo.save(pulmo.analyze(STUDY), out)), None),
            "`analyze(path)` in a warm process": (warm(lambda: pulmo.analyze(STUDY)), None),
            "lungmask's network alone": (peer, None),
        }
        print_table(
            ("133 slices, JPEG Lossless", "Seconds", "Times faster than lungmask", "Peak MB"),
            [(name, f"{s:.2f}", f"{peer / s:.1f}", f"{mb:.0f}" if mb else "") for name, (s, mb) in timings.items()],
        )
        inputs = {
            "One picture": next((DATA / "diagnosis" / "covid19").glob("*/05.jpg")),
            "14 pictures": min((DATA / "diagnosis" / "covid19").iterdir()),
            "NIfTI, 64 slices of 320 px": DATA / "studies" / "covid-ge.nii.gz",
            **{
                f"DICOM, {count:,} slices, uncompressed": thinner(Path(scratch, str(count)), count)
                for count in (130, 1300)
            },
        }
        measured = {name: command("analyze", path, "--out", out, runs=3) for name, path in inputs.items()}
        measured["`pulmo --help`"] = command("--help")
        print_table(
            ("Whole process", "Seconds", "Peak MB"), [(n, f"{s:.2f}", f"{mb:.0f}") for n, (s, mb) in measured.items()]
        )


if __name__ == "__main__":
    main()
