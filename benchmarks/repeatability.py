"""How far the figures of an unchanged chest move when it is scanned otherwise: python -m benchmarks.repeatability"""

from collections.abc import Iterator
from itertools import combinations

import cv2
import numpy as np

from benchmarks.common import print_table
from harness.paths import DATA
from pulmo import Scan, analyze, compare, read_scan

STUDIES = ("covid-siemens-dicom", "covid-ge.nii.gz", "pneumonia.nii.gz", "mass-and-effusion.nii.gz", "nodules.nii.gz")
STUDIES += ("cancer-sharp-kernel.nii.gz", "normal.nii.gz")


def rescanned(scan: Scan, rng: np.random.Generator, times: int = 4) -> Iterator[Scan]:
    """With another slice grid, pose, field of view, kernel, noise and depth of breath."""
    spacing, hu = scan.spacing, scan.axial
    for _ in range(times):
        step = rng.uniform(1, max(1.2, 5 / spacing.slice_mm))
        starts = np.arange(rng.uniform(0, 1), len(hu) - step, step)
        weights = (starts[:, None] + step - np.arange(len(hu))).clip(0, 1) - (
            starts[:, None] - np.arange(len(hu))
        ).clip(0, 1)
        zoom, sharpening, noise_hu = rng.uniform(0.85, 1), rng.uniform(-1, 1), rng.uniform(0, 30)
        breath = rng.uniform(0.88, 1.12)  # the same tissue in more or less air
        pose = cv2.getRotationMatrix2D((hu.shape[2] / 2, hu.shape[1] / 2), rng.uniform(-6, 6), zoom)
        planes = []
        for own in weights / step:
            plane = np.tensordot(own[own > 0], hu[own > 0], 1).astype(np.float32)
            plane = cv2.warpAffine(plane, pose, plane.shape[::-1], flags=cv2.INTER_CUBIC, borderValue=-1000)
            smooth = cv2.GaussianBlur(plane, (0, 0), 1)
            tissue = (smooth / 1000 + 1).clip(0, 1)
            plane += sharpening * (plane - smooth) + noise_hu * rng.standard_normal(plane.shape, np.float32)
            planes.append(plane + 1000 * tissue * (1 - tissue) * (1 / breath - 1))
        sizes_mm = np.array([-spacing.column_mm / zoom, -spacing.row_mm / zoom, spacing.slice_mm * step])
        yield Scan(np.stack(planes).T, np.diag([*sizes_mm * np.cbrt(breath), 1]))


def main() -> None:
    rng, rows, wholes, parts = np.random.default_rng(0), [], [], []
    for name in STUDIES:
        scan = read_scan(DATA / "studies" / name)
        results = [analyze(each).result for each in (scan, *rescanned(scan, rng))]
        changes = [compare(*pair) for pair in combinations(results, 2)]
        shares = [result.involvement.percent for result in results]
        rows.append((name, f"{min(shares):.2f}% to {max(shares):.2f}%", sum(c.trend == "stable" for c in changes)))
        wholes += [change.involvement for change in changes]
        parts += [part for c in changes for group in (c.by_class, c.by_side, c.by_zone) for part in group.values()]
    print_table(("Study", "Involved, over 5 scans", "Stable, of 10 pairs"), rows)
    print_table(
        ("Figure", "Pairs", "Stable", "Largest change, as a share of the band"),
        [
            (
                name,
                len(own),
                sum(c.trend == "stable" for c in own),
                f"{max(abs(c.points) / c.noise_points for c in own):.2f}",
            )
            for name, own in (("Whole lung", wholes), ("Classes, sides and zones", parts))
        ],
    )


if __name__ == "__main__":
    main()
