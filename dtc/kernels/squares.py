"""The pilot's kernels: each row's least-squares equations over a block, and their solution.

With x the product of an entry's rows in the other modes, and e = y − intercept − x · a its
residual, a row's equations are the sums over its entries of x xᵀ, e x, x, and (1, e, e²).
"""

from typing import Any

import numpy as np

from dtc.kernels.jit import kernel, step
from dtc.kernels.vectors import LANES, ahead, number, raw, registers, slots, total, where_less

WIDTH = 8  # components in a vector; factors are padded to a multiple of it
PULL, SUM, TALLY = -3, -2, -1  # the lines of a row's equations that follow its x xᵀ
COUNT, RESIDUAL, SQUARE = range(3)  # the places in the TALLY line
_BATCH = 128
_DAMPING = 1e-5  # keeps float32 elimination stable; it shortens steps but moves no solution


def padded(rank: int) -> int:
    return -(-rank // WIDTH) * WIDTH


@step
def _sort_by_row(rows: Any, start: int, stop: int, places: np.ndarray, order: Any) -> None:
    place = raw(places)
    for row in range(len(places)):
        place[row] = 0
    for entry in range(start, stop):
        place[rows[entry] + 1] += 1
    for row in range(1, len(places)):
        place[row] += place[row - 1]
    for entry in range(start, stop):
        order[place[rows[entry]]] = entry
        place[rows[entry]] += 1


@step
def _add_run(x: Any, residuals: Any, first: int, last: int, parts: int, out: Any) -> None:
    """Add entries `first` to `last` of the batch, which share a row. Fills the lower triangle."""
    sums, lines = registers(WIDTH, WIDTH), parts * WIDTH + 3
    for v in range(parts):
        column = ahead(x, v * _BATCH)
        pull, summed = out[(lines + PULL) * parts + v], out[(lines + SUM) * parts + v]
        for t in range(first, last):
            pull, summed = pull + column[t] * residuals[t], summed + column[t]
        out[(lines + PULL) * parts + v], out[(lines + SUM) * parts + v] = pull, summed
        for w in range(v, parts):
            line, tile = ahead(x, w * _BATCH), ahead(out, w * WIDTH * parts + v)
            for a in range(WIDTH):
                sums[a] = 0
            for t in range(first, last):
                for a in range(WIDTH):
                    sums[a] = sums[a] + column[t] * number(line, t * WIDTH + a)
            for a in range(WIDTH):
                tile[a * parts] = tile[a * parts] + sums[a]


@kernel
def add_equations(
    index: np.ndarray,
    values: np.ndarray,
    factors: np.ndarray,
    firsts: np.ndarray,
    intercept: float,
    mode: int,
    out: np.ndarray,
) -> None:
    """Add a block to the equations `out[row, line, component]` of the rows of `mode`."""
    modes, parts, table = len(index), factors.shape[1] // WIDTH, slots(factors, WIDTH)
    chunk = min(len(values), max(2**14, 16 * len(out)))  # long enough to meet each row often
    order, places = np.empty(chunk, np.int32), np.empty(len(out) + 1, np.int32)
    rows, residuals = np.empty((modes, _BATCH), np.int64), np.empty(_BATCH, np.float32)
    products = np.empty(parts * _BATCH * WIDTH, np.float32)
    x, fits = slots(products, WIDTH), registers(_BATCH, WIDTH)
    own, own_rows = ahead(raw(rows), mode * _BATCH), ahead(raw(index), mode * len(values))

    for start in range(0, len(values), max(chunk, 1)):
        stop = min(start + chunk, len(values))
        _sort_by_row(own_rows, start, stop, places, raw(order))
        for batch in range(0, stop - start, _BATCH):
            size, entries = min(_BATCH, stop - start - batch), ahead(raw(order), batch)
            for k in range(modes):
                source, target = ahead(raw(index), k * len(values)), ahead(raw(rows), k * _BATCH)
                first_row = firsts[k]
                for t in range(size):
                    target[t] = (first_row + source[entries[t]]) * parts
            for t in range(size):
                fits[t] = 0
            for v in range(parts):
                column, part = ahead(x, v * _BATCH), ahead(table, v)
                other = ahead(raw(rows), (mode + 1) % modes * _BATCH)
                for t in range(size):
                    column[t] = part[other[t]]
                for k in range(2, modes):
                    other = ahead(raw(rows), (mode + k) % modes * _BATCH)
                    for t in range(size):
                        column[t] = column[t] * part[other[t]]
                for t in range(size):
                    fits[t] = fits[t] + column[t] * part[own[t]]
            for t in range(size):
                raw(residuals)[t] = raw(values)[entries[t]] - intercept - total(fits[t])

            last = 0
            while last < size:
                first, summed, squares = last, np.float32(0), np.float32(0)
                while last < size and own[last] == own[first]:
                    residual = raw(residuals)[last]
                    summed, squares, last = summed + residual, squares + residual**2, last + 1
                row = own_rows[entries[first]]
                equations = ahead(slots(out, WIDTH), row * out.shape[1] * parts)
                _add_run(x, raw(residuals), first, last, parts, equations)
                tally = ahead(raw(out), ((row + 1) * out.shape[1] + TALLY) * out.shape[2])
                tally[COUNT] += last - first
                tally[RESIDUAL] += summed
                tally[SQUARE] += squares
    products[0] = 0  # keeps the array alive while `x` points into it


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
    """Solve H u = side in place for each of `sides[side, row]`, with 16 rows in the lanes.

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


@kernel
def cp_values(index: np.ndarray, factors: np.ndarray, firsts: np.ndarray) -> np.ndarray:
    """Σ_r Π_k factors[firsts[k] + index[k, entry], r]"""
    parts, table = factors.shape[1] // WIDTH, slots(factors, WIDTH)
    out = np.empty(index.shape[1], np.float32)
    for entry in range(len(out)):
        summed = table[0] * 0
        for v in range(parts):
            product = table[(firsts[0] + index[0, entry]) * parts + v]
            for k in range(1, len(index)):
                product = product * table[(firsts[k] + index[k, entry]) * parts + v]
            summed = summed + product
        out[entry] = total(summed)
    return out
