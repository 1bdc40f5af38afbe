"""Rate and memory of `pulmo batch`, beside lungmask's network: python -m benchmarks.batch [REAL [SMALL]]

REAL and SMALL count the copies of the 133-slice study and of a small phantom. Run it on an idle Linux machine.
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
from typing import NamedTuple

import psutil

from benchmarks.common import print_table
from benchmarks.speed import LUNGMASK, STUDY, python
from harness.builders import dicom_series, write_dicom
from pulmo.scan.phantom import make_phantom
from pulmo.threads import thread_count

PEER_SLICES = 48  # its cost is the same for every slice, so this sample is scaled to the study's
FIFTHS = 5


class Run(NamedTuple):
    seconds: float  # a study
    core_seconds: float  # a study
    megabytes: list[tuple[float, float]]  # the share of studies done, and the memory of the command with its workers

    def peaks(self) -> list[str]:
        spans = ([mb for done, mb in self.megabytes if n < done * FIFTHS <= n + 1] for n in range(FIFTHS))
        return [f"{max(span):.0f}" if span else "" for span in spans]


def copies(source: Path, archive: Path, count: int) -> Path:
    """Hard links to one copy, so that any number fits on the disk."""
    first = shutil.copytree(source, archive / "0", copy_function=shutil.copyfile)
    first.chmod(0o700)
    for number in range(1, count):
        shutil.copytree(first, archive / str(number), copy_function=os.link)
    return archive


def batch(archive: Path, out: Path) -> Run:
    count, samples = len(list(archive.iterdir())), []
    command = [sys.executable, "-m", "pulmo", "batch", archive, "--out", out]
    before = os.times()
    with psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as run:
        while run.poll() is None:
            with suppress(psutil.Error, FileNotFoundError):
                resident = sum(each.memory_info().rss for each in (run, *run.children()))
                samples.append((len(list((out / "studies").iterdir())) / count, resident / 1e6))
            time.sleep(0.1)
    after = os.times()
    with (out / "cohort.csv").open(newline="") as stream:
        assert [row["status"] for row in csv.DictReader(stream)] == ["analysed"] * count
    core_s = after.children_user + after.children_system - before.children_user - before.children_system
    return Run((after.elapsed - before.elapsed) / count, core_s / count, samples)


def main(real_count: int = 50, small_count: int = 200) -> None:
    slices = len(list(STUDY.iterdir()))
    peer_s = python(LUNGMASK, PEER_SLICES)[0] * slices / PEER_SLICES
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        archive, out = copies(STUDY, scratch / "real", real_count), scratch / "real-out"
        real, again = batch(archive, out), batch(archive, out)
        read_mb, written_mb = (
            sum(file.stat().st_size for file in each.rglob("*")) / 1e6 / real_count for each in (archive, out)
        )
        phantom = write_dicom(scratch / "phantom", dicom_series(make_phantom(slices=10, size_px=96)[0]))
        small = batch(copies(phantom, scratch / "small", small_count), scratch / "small-out")

    seconds = {
        f"`pulmo batch`, {real_count} studies, start-up included": real.seconds,
        "The same again, with nothing left to do": again.seconds,
        f"lungmask's network alone, scaled from {PEER_SLICES} slices": peer_s,
    }
    print_table(
        (f"{slices} slices, {thread_count()} cores", "Seconds a study", "Studies an hour", "Times lungmask"),
        [(name, f"{s:.2f}", f"{3600 / s:,.0f}", f"{peer_s / s:.0f}") for name, s in seconds.items()],
    )
    print_table(
        ("Core-seconds a study", "MB read", "MB written"),
        [(f"{real.core_seconds:.2f}", f"{read_mb:.0f}", f"{written_mb:.2f}")],
    )
    print_table(
        ("Peak MB of all processes, by fifth of the run", *map(str, range(1, FIFTHS + 1))),
        [(f"{real_count} studies of {slices} slices", *real.peaks()), (f"{small_count} small studies", *small.peaks())],
    )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
