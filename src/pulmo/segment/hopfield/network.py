"""A Hopfield network under the projection rule, recalled for many cues at once."""

import numpy as np
from numpy.typing import NDArray

_SCALE = 2**20  # weights are whole numbers, so that sums are exact and no rounding decides a tie
_MAX_STEPS = 100  # never reached in practice: the weights are positive semidefinite, which rules out cycles
_BATCH_CUES = 256  # few enough to stay in the processor's cache


class Network:
    """Stores rows of +1 and -1. A cue may also hold 0, for a cell that is unknown.

    The weights are `P.T @ inv(P @ P.T) @ P`, so the next state depends only on the present one's overlaps with the
    patterns `P`. Recall follows these few numbers and never forms the weight matrix.
    """

    def __init__(self, patterns: NDArray) -> None:
        self.patterns = np.asarray(patterns, np.float32)
        self._gram = (self.patterns @ self.patterns.T).astype(np.float64)
        inverse = np.linalg.pinv(self._gram, rcond=1e-9, hermitian=True)
        self._inverse_gram = np.rint(_SCALE * (inverse + inverse.T) / 2)
        # Cells with the same value in each pattern always change together, so each such column is computed once.
        columns, counts = np.unique(self.patterns, axis=1, return_counts=True)
        self._columns = np.ascontiguousarray(columns)
        self._counted_columns = np.ascontiguousarray((columns * counts).T, np.float32)

    @property
    def weights(self) -> NDArray[np.float64]:
        return self.patterns.T @ self._inverse_gram @ self.patterns

    def recall(self, cues: NDArray) -> NDArray[np.int8]:
        """The fixed point that each cue reaches when all cells are updated together."""
        fields = self._final_overlaps(cues) @ self._inverse_gram @ self.patterns
        return np.where(fields >= 0, np.int8(1), np.int8(-1))

    def identify(self, cues: NDArray) -> NDArray[np.intp]:
        """The pattern that each cue is recalled to; for a mixture of patterns, the nearest."""
        return self._final_overlaps(cues).argmax(axis=1)

    def _final_overlaps(self, cues: NDArray) -> NDArray[np.float64]:
        """The overlaps of each cue's fixed point with the patterns."""
        overlaps = np.empty((len(cues), len(self.patterns)))
        columns = np.ascontiguousarray(self.patterns.T)
        for start in range(0, len(cues), _BATCH_CUES):
            overlaps[start : start + _BATCH_CUES] = cues[start : start + _BATCH_CUES].astype(np.float32) @ columns
        moving = np.arange(len(cues))
        for _ in range(_MAX_STEPS):
            if not len(moving):
                break
            before = overlaps[moving]
            coefficients = before @ self._inverse_gram
            # A pattern that outweighs all the others together decides every cell.
            leader = coefficients.argmax(axis=1)
            total = np.abs(coefficients) @ np.ones(len(self.patterns))
            decided = 2 * coefficients[np.arange(len(leader)), leader] > total
            overlaps[moving[decided]] = self._gram[leader[decided]]
            moving, before = moving[~decided], before[~decided]
            overlaps[moving] = after = self._step(coefficients[~decided].astype(np.float32))
            moving = moving[(after != before).any(axis=1)]
        return overlaps

    def _step(self, coefficients: NDArray[np.float32]) -> NDArray[np.float32]:
        """The overlaps after one update of all cells."""
        raised = np.empty_like(coefficients)
        for start in range(0, len(coefficients), _BATCH_CUES):
            fields = coefficients[start : start + _BATCH_CUES] @ self._columns
            raised[start : start + _BATCH_CUES] = (fields >= 0).astype(np.float32) @ self._counted_columns
        return 2 * raised - self._counted_columns.sum(axis=0)
