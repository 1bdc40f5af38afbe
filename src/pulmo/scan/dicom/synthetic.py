"""Makes DICOM CT images of arrays, as a scanner would: for the demo's phantoms and for tests."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydicom import Dataset, FileMetaDataset, uid

from pulmo.scan.types import Scan


def ct_series(scan: Scan, **tags: Any) -> list[Dataset]:
    """A supine, head-first series of a scan with square pixels, from the feet up."""
    assert scan.spacing
    return [
        ct_image(plane, (0, 0, z), scan.spacing.row_mm, InstanceNumber=number, **tags)
        for number, (plane, z) in enumerate(zip(scan.axial, scan.spacing.positions_mm, strict=True), 1)
    ]


def ct_image(hu: NDArray, position: Sequence[float], pixel_mm: float = 1.0, **tags: Any) -> Dataset:
    """An axial slice. `tags` may also give another orientation or rescaling."""
    image = Dataset()
    image.file_meta = FileMetaDataset()
    image.SOPClassUID, image.SOPInstanceUID, image.Modality = uid.CTImageStorage, uid.generate_uid(), "CT"
    image.ImagePositionPatient = [round(float(each), 4) for each in position]
    image.ImageOrientationPatient = [1, 0, 0, 0, 1, 0]
    image.PixelSpacing = [round(pixel_mm, 6)] * 2
    image.RescaleSlope, image.RescaleIntercept = 1, -1024
    image.update(tags)  # type: ignore[arg-type]
    stored = np.rint((hu - image.RescaleIntercept) / image.RescaleSlope).astype(np.int16)
    image.set_pixel_data(stored, "MONOCHROME2", 16, generate_instance_uid=False)
    return image
