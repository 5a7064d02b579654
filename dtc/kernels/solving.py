"""Solving the pilot's equations, with 16 rows in the lanes."""

from typing import Any

import numpy as np

from dtc.kernels.jit import kernel, step
from dtc.kernels.squares import COUNT, TALLY
from dtc.kernels.vectors import LANES, ahead, raw, slots, total, where_less

_DAMPING = 1e-5  # keeps float32 elimination stable; it shortens steps but moves no solution


@step
def _invert(matrix: Any, pivots: Any, rank: int) -> None:
    """Sweep every pivot of a symmetric matrix's lower triangle, which leaves minus its inverse."""
    for k in range(rank):
        for a in range(rank):
            pivots[a] = matrix[max(a, k) * rank + min(a, k)]
        # A pivot that rounding has wiped out marks a direction to leave alone.
        inverse = where_less(1e-30, pivots[k], 1 / pivots[k], 0)
        for a in range(rank):
            scaled, line = pivots[a] * inverse, ahead(matrix, a * rank)
            for b in range(a + 1):
                line[b] = line[b] - scaled * pivots[b]
        for a in range(rank):
            matrix[max(a, k) * rank + min(a, k)] = pivots[a] * inverse
        matrix[k * rank + k] = 0 - inverse


@kernel
def solve_rows(
    equations: np.ndarray,
    per_entry: np.ndarray,
    per_row: np.ndarray,
    metric: np.ndarray,
    sides: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Solve H u = side in place for each of `sides[side, row]`.

    H = Σ x xᵀ + count · per_entry + per_row. Returns the lower triangles of Σ H⁻¹ and of
    Σ count · H⁻¹, and each row's trace(H⁻¹ metric).
    """
    rows, rank = sides.shape[1:]
    matrices = np.zeros((rank, rank, LANES), np.float32)
    vectors = np.zeros((2, rank, LANES), np.float32)
    lanes = np.zeros((3, LANES), np.float32)  # whether a lane holds a row; its count; its trace
    sums, traces = np.zeros((2, rank, rank)), np.empty(rows, np.float32)
    matrix, given = slots(matrices, LANES), slots(vectors, LANES)
    solved, facts = ahead(given, rank), slots(lanes, LANES)

    for start in range(0, rows, LANES):
        size = min(LANES, rows - start)
        for lane in range(LANES):
            row = start + min(lane, size - 1)
            lanes[0, lane], lanes[1, lane] = lane < size, equations[row, TALLY, COUNT]
            for a in range(rank):
                line = ahead(raw(equations), (row * equations.shape[1] + a) * equations.shape[2])
                for b in range(a + 1):
                    raw(matrices)[(a * rank + b) * LANES + lane] = line[b]
        for a in range(rank):
            for b in range(a + 1):
                ridge = facts[1] * per_entry[a, b] + per_row[a, b]
                matrix[a * rank + b] = matrix[a * rank + b] + ridge
            matrix[a * rank + a] = matrix[a * rank + a] * (1 + _DAMPING)
        _invert(matrix, solved, rank)

        facts[2] = 0
        for a in range(rank):
            for b in range(a + 1):
                inverse = (0 - matrix[a * rank + b]) * facts[0]
                sums[0, a, b] += total(inverse)
                sums[1, a, b] += total(inverse * facts[1])
                facts[2] = facts[2] + inverse * (metric[a, b] * (1 if a == b else 2))
        for side in range(len(sides)):
            for lane in range(size):
                for a in range(rank):
                    vectors[0, a, lane] = sides[side, start + lane, a]
            for a in range(rank):
                value = facts[0] * 0
                for b in range(rank):
                    value = value - matrix[max(a, b) * rank + min(a, b)] * given[b]
                solved[a] = value
            for lane in range(size):
                for a in range(rank):
                    sides[side, start + lane, a] = vectors[1, a, lane]
        for lane in range(size):
            traces[start + lane] = lanes[2, lane]
    return sums, traces
