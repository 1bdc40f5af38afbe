"""Time and memory of `pulmo analyze`, beside lungmask's network: python -m benchmarks.speed

Run it on an idle Linux machine.
"""

import compileall
import shutil
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import cache
from itertools import product
from pathlib import Path

import imagecodecs
import numpy as np
from pydicom import Dataset, uid
from pydicom.encaps import encapsulate

import pulmo
from benchmarks.common import print_table, seconds
from harness.builders import dicom_slice, write_dicom
from harness.paths import DATA
from pulmo.segment import cnn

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
    times, megabytes = np.array(
        [python(MEASURED, Path(sys.executable).with_name("pulmo"), *arguments) for _ in range(runs)]
    ).T
    return statistics.median(times), max(megabytes)


def warm(call: Callable[[], object], runs: int = 5) -> float:
    call()
    return statistics.median(seconds(call) for _ in range(runs))


def resliced(scan: pulmo.Scan, folder: Path, count: int, *, compressed: bool) -> Path:
    """The scan as DICOM of `count` slices, plain or in JPEG-LS."""
    spacing, encoded = scan.spacing, cache(jpeg_ls)

    def slices() -> Iterator[Dataset]:
        for at in np.linspace(0, len(scan.axial) - 1, count):
            dataset = dicom_slice(scan.axial[round(at)], (0, 0, at * spacing.slice_mm), pixel_mm=spacing.row_mm)
            if compressed:
                dataset.PixelData = encapsulate([encoded(dataset.PixelData, dataset.Rows)])
                dataset.file_meta.TransferSyntaxUID = uid.JPEGLSLossless
            yield dataset

    return write_dicom(folder, slices())


def jpeg_ls(pixels: bytes, rows: int) -> bytes:
    return bytes(imagecodecs.jpegls_encode(np.frombuffer(pixels, np.uint16).reshape(rows, -1)))


def beside_lungmask(out: Path) -> None:
    (peer,) = python(LUNGMASK, len(list(STUDY.iterdir())))
    timings = {
        "`pulmo analyze`, whole process": command("analyze", STUDY, "--out", out),
        "`pulmo analyze --engine hopfield`": command("analyze", STUDY, "--out", out, "--engine", "hopfield", runs=3),
        "`save(analyze(path))` in a warm process": (warm(lambda: pulmo.save(pulmo.analyze(STUDY), out)), None),
        "`analyze(path)` in a warm process": (warm(lambda: pulmo.analyze(STUDY)), None),
        "Reading and segmenting alone, warm": (warm(lambda: cnn.segment(pulmo.read_scan(STUDY))), None),
        "lungmask's network alone": (peer, None),
    }
    print_table(
        ("133 slices, JPEG Lossless", "Seconds", "Times faster than lungmask", "Peak MB"),
        [(name, f"{s:.2f}", f"{peer / s:.1f}", f"{mb:.0f}" if mb else "") for name, (s, mb) in timings.items()],
    )


def inputs(folder: Path) -> Iterator[tuple[str, Path, int]]:
    """Each with the number of runs to take the median of."""
    yield "One picture", min((DATA / "diagnosis" / "covid19").glob("*/05.jpg")), 3
    yield "14 pictures", min((DATA / "diagnosis" / "covid19").iterdir()), 3
    yield "NIfTI, 64 slices of 320 px", DATA / "studies" / "covid-ge.nii.gz", 3
    scan = pulmo.read_scan(STUDY)
    for count, compressed in (*product((60, 300, 3000), (False, True)), (1300, False)):
        name = f"DICOM, {count:,} slices, {'JPEG-LS' if compressed else 'uncompressed'}"
        yield name, resliced(scan, folder, count, compressed=compressed), 1 if count > 300 else 3
        shutil.rmtree(folder)


def by_input(folder: Path, out: Path) -> None:
    def row(name: str, path: Path, runs: int) -> list[str]:
        cnn_s, megabytes = command("analyze", path, "--out", out, runs=runs)
        hopfield_s, _ = command("analyze", path, "--out", out, "--engine", "hopfield", runs=1)
        warm_s = seconds(lambda: pulmo.save(pulmo.analyze(path), out))
        return [name, f"{cnn_s:.2f}", f"{megabytes:.0f}", f"{warm_s:.2f}", f"{hopfield_s:.2f}"]

    header = "Input", "Command, s", "Peak MB", "Warm Python, s", "Command with Hopfield, s"
    print_table(header, (row(*each) for each in inputs(folder)))


def main() -> None:
    compileall.compile_dir(Path(pulmo.__file__).parent, quiet=1)  # as pip leaves an installed wheel
    with tempfile.TemporaryDirectory() as scratch:
        beside_lungmask(Path(scratch, "out"))
        by_input(Path(scratch, "study"), Path(scratch, "out"))
    bare_s = statistics.median(python(MEASURED, sys.executable, "-c", "import pulmo")[0] for _ in range(5))
    starts = [("`pulmo --help`", f"{command('--help')[0]:.2f}"), ("`python -c 'import pulmo'`", f"{bare_s:.2f}")]
    print_table(("Start-up", "Seconds"), starts)


if __name__ == "__main__":
    main()
