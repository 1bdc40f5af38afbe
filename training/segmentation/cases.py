"""The labelled patients as the product reads them, for scoring an engine."""

import shutil
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from harness.paths import DATA
from pulmo import Scan, read_scan
from training.segmentation.dataset import read_index, read_label

TRUE_LUNG, TRUE_LESION = (1, 2, 3, 5), (2, 3, 5)


@dataclass
class Case:
    """One patient's pictures, read as a user's folder is, and their labels in the same layout."""

    patient: str
    source: str
    scan: Scan
    labels: NDArray[np.uint8]
    lung_labelled: NDArray[np.bool_]  # by slice


def cases(held_out: bool = True) -> Iterator[Case]:
    for series, rows in read_index().query("held_out == @held_out").groupby("series"):
        with tempfile.TemporaryDirectory() as folder:
            for name in rows.name:
                shutil.copy(DATA / "segmentation" / "image" / f"{name}.jpg", folder)
            scan = read_scan(Path(folder))
        labels = np.zeros(scan.axial.shape, np.uint8)
        for plane, picture in zip(labels, scan.pictures, strict=True):
            plane[: picture.rows, : picture.columns] = read_label(picture.name)
        labelled = rows.set_index("name").lung_labelled[[picture.name for picture in scan.pictures]]
        yield Case(series, rows.source.iloc[0], scan, labels, labelled.to_numpy(bool))
