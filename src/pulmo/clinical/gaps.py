"""Imputes missing values from the present ones, taking all of them as jointly normal."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pulmo.tables.cells import Values


class Completed(NamedTuple):
    rows: Values  # without NaN
    patterns: NDArray[np.intp]  # for each row, which set of values it lacked
    conditional_covariance: Values  # for each such set, of the missing values given the present


def complete(rows: Values, means: Values, covariance: Values) -> Completed:
    present, bits = ~np.isnan(rows), 1 << np.arange(len(means))
    codes, patterns = np.unique(present @ bits, return_inverse=True)
    masks = codes[:, None] & bits > 0
    among_present = np.where(masks[:, :, None] & masks[:, None], covariance, np.eye(len(means)))
    slopes = np.linalg.solve(among_present, covariance * masks[:, :, None])
    deviations = np.where(present, rows - means, 0)
    expected = means + sum(deviations[:, [index]] * slopes[patterns, index] for index in range(len(means)))
    return Completed(np.where(present, rows, expected), patterns, covariance - covariance @ slopes)
