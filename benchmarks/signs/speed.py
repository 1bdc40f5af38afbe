"""What the signs add to a run: python -m benchmarks.signs.speed"""

import tempfile
import tracemalloc

import numpy as np

from benchmarks.common import print_table, python_s, seconds
from benchmarks.speed import STUDY, python
from harness.paths import DATA
from pulmo.measure.signs import inspect, signs
from pulmo.measure.volumes import measure
from pulmo.scan.reading import read_scan
from pulmo.scan.segmentation import Segmentation
from pulmo.scan.types import Scan
from pulmo.segment import cnn

INPUTS = STUDY, DATA / "studies" / "covid-ge.nii.gz", DATA / "diagnosis" / "covid19" / "covid19_01"
REPEATS = 3
IMPORT = (
    "import time, cc3d, pulmo.measure.volumes; start = time.perf_counter(); "
    "import pulmo.measure.signs; print(time.perf_counter() - start)"
)


def signs_s(scan: Scan, masks: Segmentation) -> float:
    figures = measure(scan, masks)
    return seconds(lambda: signs(inspect(scan, masks), figures), REPEATS)


def peak_mb(scan: Scan, masks: Segmentation) -> float:
    tracemalloc.start()
    inspect(scan, masks)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return peak / 1e6


def lengthened(scan: Scan, masks: Segmentation, times: int) -> tuple[Scan, Segmentation]:
    hu, *own = (np.tile(array, (times, 1, 1)) for array in (scan.axial, masks.lungs, masks.lesions))
    spacing = scan.spacing
    return Scan(hu.T, np.diag([-spacing.column_mm, -spacing.row_mm, spacing.slice_mm, 1])), Segmentation(*own)


def main() -> None:
    import_s = min(python(IMPORT)[0] for _ in range(REPEATS))
    rows = []
    for path in INPUTS:
        scan = read_scan(path)
        masks = cnn.segment(scan)
        own_s = import_s + signs_s(scan, masks)
        with tempfile.TemporaryDirectory() as out:
            run_s = python_s("-m", "pulmo", "analyze", path, "--out", out, repeats=REPEATS)
        added = f"{100 * own_s / (run_s - own_s):.0f}%"
        rows.append((path.name, len(scan.axial), f"{own_s:.3f}", f"{run_s:.2f}", added, f"{peak_mb(scan, masks):.0f}"))
        if path == STUDY:
            long = lengthened(scan, masks, 10)
            rows.append(
                (
                    "the same, ten times as long",
                    len(long[0].axial),
                    f"{import_s + signs_s(*long):.3f}",
                    "",
                    "",
                    f"{peak_mb(*long):.0f}",
                )
            )
    print_table(("Input", "Slices", "Signs with imports, s", "Whole `analyze`, s", "Added", "Working memory, MB"), rows)


if __name__ == "__main__":
    main()
