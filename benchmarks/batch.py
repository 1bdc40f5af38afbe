"""Rate and memory of `pulmo batch`, beside lungmask's network: python -m benchmarks.batch

Run it on an idle Linux machine.
"""

import csv
import os
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil

from benchmarks.common import print_table
from benchmarks.speed import LUNGMASK, STUDY, command, python
from pulmo.scan.phantom import make_phantom
from pulmo.threads import thread_count
from tests.builders import dicom_series, write_dicom

COPIES, TINY_STUDIES = 24, 200
PEER_SLICES = 32  # its cost is the same for every slice, so this sample is scaled to the study's


def copies(source: Path, archive: Path, count: int) -> Path:
    for number in range(count):
        shutil.copytree(source, archive / str(number), copy_function=shutil.copyfile)
        (archive / str(number)).chmod(0o700)
    return archive


def require_analysed(out: Path, count: int) -> None:
    with (out / "cohort.csv").open(newline="") as stream:
        assert [row["status"] for row in csv.DictReader(stream)] == ["analysed"] * count


def megabytes_by_progress(archive: Path, out: Path) -> list[tuple[int, float]]:
    """Samples of the studies done, and the resident memory of the command with its workers."""
    samples = []
    with psutil.Popen([sys.executable, "-m", "pulmo", "batch", archive, "--out", out], stdout=subprocess.DEVNULL) as run:
        while run.poll() is None:
            with suppress(psutil.Error, FileNotFoundError):
                resident = sum(each.memory_info().rss for each in (run, *run.children()))
                samples.append((len(os.listdir(out / "studies")), resident / 1e6))  # noqa: PTH208
            time.sleep(0.1)
    return samples


def rate(scratch: Path) -> None:
    slices = len(list(STUDY.iterdir()))
    peer = python(LUNGMASK, PEER_SLICES)[0] * slices / PEER_SLICES
    archive, out = copies(STUDY, scratch / "real", COPIES), scratch / "real-out"
    before = os.times()
    whole, _ = command("batch", archive, "--out", out, runs=1)
    core_s = sum(os.times()[2:4]) - sum(before[2:4])
    require_analysed(out, COPIES)
    seconds = {
        f"`pulmo batch`, {COPIES} studies, start-up included": whole / COPIES,
        "The same again, with nothing left to do": command("batch", archive, "--out", out, runs=1)[0] / COPIES,
        f"lungmask's network alone, scaled from {PEER_SLICES} slices": peer,
    }
    print_table(
        (f"{slices} slices, {thread_count()} cores", "Seconds a study", "Studies an hour", "Times lungmask"),
        [(name, f"{s:.2f}", f"{3600 / s:,.0f}", f"{peer / s:.0f}") for name, s in seconds.items()],
    )
    read, written = (sum(file.stat().st_size for file in each.rglob("*")) / 1e6 / COPIES for each in (archive, out))
    print_table(
        ("Core-seconds a study", "MB read", "MB written"), [(f"{core_s / COPIES:.2f}", f"{read:.0f}", f"{written:.2f}")]
    )


def memory(scratch: Path) -> None:
    tiny = write_dicom(scratch / "one", dicom_series(make_phantom(slices=10, size_px=96)[0]))
    samples = megabytes_by_progress(copies(tiny, scratch / "tiny", TINY_STUDIES), scratch / "tiny-out")
    require_analysed(scratch / "tiny-out", TINY_STUDIES)
    spans = [range(start + 1, start + 41) for start in range(0, TINY_STUDIES, 40)]
    print_table(
        ("Small studies done", *(f"{span[0]} to {span[-1]}" for span in spans)),
        [("Peak MB, all processes", *(f"{max(mb for done, mb in samples if done in span):.0f}" for span in spans))],
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        rate(Path(folder))
        memory(Path(folder))
