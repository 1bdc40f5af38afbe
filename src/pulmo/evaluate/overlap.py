"""How well two masks agree."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage
from scipy.spatial import KDTree

from pulmo.scan.geometry import bounds


def dice(found: NDArray[np.bool_], true: NDArray[np.bool_]) -> float:
    """NaN if both are empty."""
    total = np.count_nonzero(found) + np.count_nonzero(true)
    return 2 * np.count_nonzero(found & true) / total if total else np.nan


def hausdorff_95(found: NDArray[np.bool_], true: NDArray[np.bool_], spacing: Sequence[float] | float = 1) -> float:
    """The larger of the two directed 95th-percentile distances between the surfaces; NaN if either is empty."""
    if not (found.any() and true.any()):
        return np.nan
    box = bounds(found | true)
    # A lone slice has an outline, but no top or bottom face.
    neighbours = ndimage.generate_binary_structure(found.ndim, 1)
    neighbours = neighbours[tuple(slice(1, 2) if length == 1 else slice(None) for length in found.shape)]
    one, other = (np.argwhere(m & ~ndimage.binary_erosion(m, neighbours)) * spacing for m in (found[box], true[box]))
    return float(max(np.percentile(KDTree(a).query(b)[0], 95) for a, b in ((one, other), (other, one))))
