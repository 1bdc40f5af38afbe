"""The paper's linear programme: the tightest polynomial that stays on the wall's side of every edge point."""

from collections.abc import Sequence

import numpy as np
from numpy.polynomial.chebyshev import chebvander
from numpy.typing import NDArray

_MAX_POINTS = 32  # constraints for one edge
_BATCH_EDGES = 48  # solved in one call, which saves overhead; a larger batch slows each simplex step


def envelopes(edges: Sequence[NDArray], degree: int) -> list[NDArray[np.float64]]:
    """For each edge `y`, with inf where it has no point: maximise `sum p(x)` subject to `p(x) <= y`."""
    return [
        curve
        for start in range(0, len(edges), _BATCH_EDGES)
        for curve in _solve(edges[start : start + _BATCH_EDGES], degree)
    ]


def _solve(edges: Sequence[NDArray], degree: int) -> list[NDArray[np.float64]]:
    """Solves the edges' independent programmes together, as one with a block-diagonal matrix."""
    from scipy.optimize import linprog
    from scipy.sparse import block_diag

    bases, blocks, limits = [], [], []
    for edge in edges:
        points = _binding_points(edge)
        bases.append(chebvander(np.linspace(-1, 1, len(edge)), min(degree, len(points) - 1)))
        blocks.append(bases[-1][points])
        limits.append(edge[points])
    matrix = block_diag(blocks, format="csc")
    solution = linprog(
        -np.ones(matrix.shape[0]) @ matrix,
        A_ub=matrix,
        b_ub=np.concatenate(limits),
        bounds=(None, None),
        method="highs-ds",
        options={"presolve": False},
    )
    coefficients = np.split(solution.x, np.cumsum([basis.shape[1] for basis in bases])[:-1])
    return [np.minimum(basis @ each, edge) for basis, each, edge in zip(bases, coefficients, edges, strict=True)]


def _binding_points(edge: NDArray) -> NDArray[np.intp]:
    """Cuts the edge into equal runs, and takes from each the point nearest the wall."""
    run = -(-len(edge) // _MAX_POINTS)
    runs = np.append(edge, [np.inf] * (-len(edge) % run)).reshape(-1, run)
    points = runs.argmin(axis=1) + run * np.arange(len(runs))
    return points[np.isfinite(edge[points])]
