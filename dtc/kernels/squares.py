"""The pilot's kernels: each row's least-squares equations over a block, and its values.

With x the product of an entry's rows in the other modes, and e = y − intercept − x · a its
residual, a row's equations are the sums over its entries of x xᵀ, e x, x, and (1, e, e²).
"""

from typing import Any

import numpy as np

from dtc.kernels.jit import kernel, part, step
from dtc.kernels.vectors import ahead, number, raw, registers, slots, total

WIDTH = 8  # components in a vector; factors are padded to a multiple of it
PULL, SUM, TALLY = -3, -2, -1  # the lines of a row's equations that follow its x xᵀ
COUNT, RESIDUAL, SQUARE = range(3)  # the places in the TALLY line
_BATCH = 128


def padded(rank: int) -> int:
    return -(-rank // WIDTH) * WIDTH


@part
def _sort_by_row(block: Any, mode: int, size: int, rows: int, ends: Any, records: Any) -> None:
    """Copy each entry's indices and value to one record. `ends` gets where each row's run ends."""
    columns, modes, pitch, values = block
    own = ahead(columns, mode * pitch)
    for row in range(rows + 1):
        ends[row] = 0
    for entry in range(size):
        ends[own[entry] + 1] += 1
    for row in range(rows):
        ends[row + 1] += ends[row]
    for entry in range(size):
        place = ends[own[entry]]
        ends[own[entry]] = place + 1
        record = ahead(records, place * (modes + 1))
        record[0], record[1], record[modes] = columns[entry], columns[pitch + entry], values[entry]
        for k in range(2, modes):
            record[k] = columns[k * pitch + entry]


@part
def _products(records: Any, size: int, factors: Any, mode: int, x: Any, fits: Any) -> None:
    """Each entry's x, by parts, and the vector whose lanes add up to x · a."""
    table, firsts, modes, parts = factors
    for t in range(size):
        fits[t] = 0
    for v in range(parts):
        column, own = ahead(x, v * _BATCH), ahead(table, firsts[mode] * parts + v)
        for turn in range(1, modes):
            k = (mode + turn) % modes
            rows = ahead(table, firsts[k] * parts + v)
            for t in range(size):
                record = ahead(records, t * (modes + 1))
                product = rows[record[k] * parts]
                if turn > 1:
                    product = product * column[t]
                column[t] = product
                if turn == modes - 1:
                    fits[t] = fits[t] + product * own[record[mode] * parts]


@part
def _add_run(x: Any, residuals: Any, size: int, parts: int, out: Any, tally: Any) -> None:
    """Add entries that share a row. Fills the lower triangle."""
    sums, lines = registers(WIDTH, WIDTH), parts * WIDTH + 3
    for v in range(parts):
        column = ahead(x, v * _BATCH)
        pull, summed = out[(lines + PULL) * parts + v], out[(lines + SUM) * parts + v]
        plain = squared = np.float32(0)
        for a in range(WIDTH):
            sums[a] = 0
        for t in range(size):
            residual = residuals[t]
            pull, summed = pull + column[t] * residual, summed + column[t]
            plain, squared = plain + residual, squared + residual * residual
            for a in range(WIDTH):
                sums[a] = sums[a] + column[t] * number(column, t * WIDTH + a)
        out[(lines + PULL) * parts + v], out[(lines + SUM) * parts + v] = pull, summed
        if v == 0:
            tally[COUNT] += np.float32(size)
            tally[RESIDUAL] += plain
            tally[SQUARE] += squared
        _add_tile(sums, ahead(out, v * WIDTH * parts + v), parts)
        for w in range(v + 1, parts):
            line = ahead(x, w * _BATCH)
            for a in range(WIDTH):
                sums[a] = 0
            for t in range(size):
                for a in range(WIDTH):
                    sums[a] = sums[a] + column[t] * number(line, t * WIDTH + a)
            _add_tile(sums, ahead(out, w * WIDTH * parts + v), parts)


@step
def _add_tile(sums: Any, tile: Any, parts: int) -> None:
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
    modes, parts, (rows, lines, width) = len(index), factors.shape[1] // WIDTH, out.shape
    chunk = max(2**13, 16 * parts * rows)  # long enough to meet each row often
    records = np.empty((min(chunk, len(values)), modes + 1), np.int32)
    ends, residuals = np.empty(rows + 1, np.int32), np.empty(_BATCH, np.float32)
    products = np.empty(parts * _BATCH * WIDTH, np.float32)
    x, fits, level = slots(products, WIDTH), registers(_BATCH, WIDTH), np.float32(intercept)
    table, bits = (slots(factors, WIDTH), raw(firsts), modes, parts), values.view(np.int32)
    numbers = records.view(np.float32)

    for start in range(0, len(values), chunk):
        count = min(chunk, len(values) - start)
        block = ahead(raw(index), start), modes, len(values), ahead(raw(bits), start)
        _sort_by_row(block, mode, count, rows, raw(ends), raw(records))
        for batch in range(0, count, _BATCH):
            size, own = min(_BATCH, count - batch), ahead(raw(records), batch * (modes + 1))
            _products(own, size, table, mode, x, fits)
            given = ahead(raw(numbers), batch * (modes + 1) + modes)
            for t in range(size):
                raw(residuals)[t] = given[t * (modes + 1)] - level - total(fits[t])
            last = 0
            while last < size:
                first, row = last, own[last * (modes + 1) + mode]
                last = min(raw(ends)[row] - batch, size)
                equations = ahead(slots(out, WIDTH), row * lines * parts)
                tally = ahead(raw(out), ((row + 1) * lines + TALLY) * width)
                run = ahead(x, first), ahead(raw(residuals), first), last - first
                _add_run(*run, parts, equations, tally)
    products[0] = 0  # keeps the array alive while `x` points into it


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
