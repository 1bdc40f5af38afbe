"""Grey values of unknown window to approximate Hounsfield units."""

import cv2
import numpy as np
from numpy.typing import NDArray

AIR_HU = -1000
TISSUE_HU = 40

# No lung window shows air brighter, or air and tissue closer, than this on an 8-bit scale.
# Without these limits the fat in a slice that holds no air would be stretched into lung.
_MAX_AIR_GREY = 100
_MIN_CONTRAST = 80


def approximate_hu(greys: NDArray) -> NDArray[np.int16]:
    """Map slices that share a window, (slice, row, column), so that air and soft tissue get their usual HU."""
    _, rows, columns = greys.shape
    # The middle avoids captions and the black outside the field of view; shrinking averages noise away.
    middle = greys[:, rows // 5 : rows - rows // 5, columns // 6 : columns - columns // 6]
    sample = np.stack([cv2.resize(each.astype(np.float32), (96, 80), interpolation=cv2.INTER_AREA) for each in middle])
    air, bright = np.percentile(sample, [1, 98])
    tissue = np.median(sample[sample >= air + 0.6 * (bright - air)])
    if greys.dtype == np.uint8:
        air = min(air, _MAX_AIR_GREY)
        tissue = max(tissue, air + _MIN_CONTRAST)
    hu_per_grey = np.float32((TISSUE_HU - AIR_HU) / ((tissue - air) or 1))
    hu = np.empty(greys.shape, np.int16)
    for target, grey in zip(hu, greys, strict=True):
        target[:] = np.rint((grey - np.float32(air)) * hu_per_grey + AIR_HU).clip(-2000, 3000)
    return hu
