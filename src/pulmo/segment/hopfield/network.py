"""A Hopfield network under the projection rule, recalled for many cues at once."""

import numpy as np
from numpy.typing import NDArray

_SCALE = 2**20  # weights are whole numbers, so that sums are exact and no rounding decides a tie
_MOST_STEPS = 100  # never reached in practice: the weights are positive semidefinite, which rules out cycles
_BATCH = 256  # rows that stay in the processor's cache


class Network:
    """Stores rows of +1 and -1. A cue may also hold 0, for a cell that is unknown.

    The weights are `P.T @ inv(P @ P.T) @ P`, so the next state depends only on the present one's overlaps with the
    patterns `P`. Recall follows these few numbers and never forms the weight matrix.
    """

    def __init__(self, patterns: NDArray) -> None:
        self.patterns = np.asarray(patterns, np.float32)
        self._gram = (self.patterns @ self.patterns.T).astype(np.float64)
        inverse = np.linalg.pinv(self._gram, rcond=1e-9, hermitian=True)
        self._unmixing = np.rint(_SCALE * (inverse + inverse.T) / 2)
        # Cells on which all patterns agree pairwise change together, so one stands for them all.
        columns, counts = np.unique(self.patterns, axis=1, return_counts=True)
        self._columns = np.ascontiguousarray(columns)
        self._tally = np.ascontiguousarray((columns * counts).T, np.float32)

    @property
    def weights(self) -> NDArray[np.float64]:
        return self.patterns.T @ self._unmixing @ self.patterns

    def energy(self, state: NDArray) -> float:
        overlaps = self.patterns.astype(np.float64) @ state
        return float(-overlaps @ self._unmixing @ overlaps / (2 * _SCALE))

    def recall(self, cues: NDArray) -> NDArray[np.int8]:
        """The fixed point that each cue reaches when all cells are updated together."""
        fields = self._settle(cues) @ self._unmixing @ self.patterns
        return np.where(fields >= 0, np.int8(1), np.int8(-1))

    def identify(self, cues: NDArray) -> NDArray[np.intp]:
        """The pattern that each cue is recalled to; for a mixture of patterns, the nearest."""
        return self._settle(cues).argmax(axis=1)

    def _settle(self, cues: NDArray) -> NDArray[np.float64]:
        """The overlaps of each cue's fixed point with the patterns."""
        overlaps = np.empty((len(cues), len(self.patterns)))
        columns = np.ascontiguousarray(self.patterns.T)
        for start in range(0, len(cues), _BATCH):
            overlaps[start : start + _BATCH] = cues[start : start + _BATCH].astype(np.float32) @ columns
        moving = np.arange(len(cues))
        for _ in range(_MOST_STEPS):
            if not len(moving):
                break
            before = overlaps[moving]
            shares = before @ self._unmixing
            # A pattern that outweighs all the others together decides every cell.
            leader = shares.argmax(axis=1)
            decided = 2 * shares[np.arange(len(shares)), leader] > np.abs(shares) @ np.ones(len(self.patterns))
            overlaps[moving[decided]] = self._gram[leader[decided]]
            moving, before = moving[~decided], before[~decided]
            overlaps[moving] = after = self._step(shares[~decided].astype(np.float32))
            moving = moving[(after != before).any(axis=1)]
        return overlaps

    def _step(self, shares: NDArray[np.float32]) -> NDArray[np.float32]:
        raised = np.empty_like(shares)
        for start in range(0, len(shares), _BATCH):
            fields = shares[start : start + _BATCH] @ self._columns
            raised[start : start + _BATCH] = (fields >= 0).astype(np.float32) @ self._tally
        return 2 * raised - self._tally.sum(axis=0)
