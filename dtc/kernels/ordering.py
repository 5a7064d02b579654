"""The order of a block's entries in which the level kernel runs fastest."""

import math
from collections.abc import Sequence

import numpy as np

from dtc.kernels.jit import kernel
from dtc.kernels.patches import SPAN

GROUP = 4  # entries of a fibre that go through together: all that AVX2 has registers for
_NEAR_TILE = 24  # leaf rows that stay in the first-level cache at usual ranks
_FAR_TILE = 8192  # and in the last
_LONG_FIBRES, _DENSE = 0.4, 0.7  # shares of the cells, from which near tiles and patches pay


def sort_order(shape: Sequence[int]) -> tuple[int, ...]:
    """The modes, slowest first: the longest streams past, and fibres run along the next longest."""
    longest, *rest = sorted(range(len(shape)), key=lambda mode: -shape[mode])
    return (longest, *rest[1:], rest[0])


def digits(column: np.ndarray) -> list[np.ndarray]:
    """Sort keys for `np.lexsort`, in 16-bit digits, which NumPy sorts in linear time."""
    if not len(column):
        return [column]
    offsets = column - column.min()
    bits = int(offsets.max()).bit_length()
    kinds = {shift: np.uint8 if bits - shift <= 8 else np.uint16 for shift in range(0, bits, 16)}
    return [(offsets >> shift).astype(kind) for shift, kind in kinds.items()]


def by_cell(coords: np.ndarray, order: Sequence[int], tile: int | None = None) -> np.ndarray:
    """The permutation that sorts entries by their modes in `order`, within tiles of the last."""
    columns = [coords[mode] for mode in reversed(order)]
    if tile:
        columns.append(columns[0] // tile)
    keys = [key for column in columns for key in digits(column)]
    return np.lexsort(keys) if keys else np.arange(coords.shape[1])


def is_dense(shape: Sequence[int], entries: int) -> bool:
    """Whether fibres should stay whole, for patches, and not be cut into groups."""
    return entries >= _DENSE * math.prod(shape)


def leaf_tile(shape: Sequence[int], entries: int) -> int:
    """How many leaf rows to visit at a time. Small tiles pay only if fibres stay long in them."""
    length, most = shape[sort_order(shape)[-1]], _FAR_TILE
    if entries >= _LONG_FIBRES * math.prod(shape):
        most = SPAN if is_dense(shape, entries) else _NEAR_TILE
    return even_tile(length, most)


def even_tile(length: int, most: int) -> int:
    """The size of the fewest tiles of at most `most` that share `length` evenly."""
    tiles = -(-length // most)
    return -(-length // tiles)


@kernel
def by_group(coords: np.ndarray, order: np.ndarray) -> np.ndarray:
    """The permutation that puts each head's groups of one size together, for branch prediction.

    A fibre's entries must be adjacent. Each fibre gives full groups, and one of what is left over.
    """
    size, mid = coords.shape[1], coords[order[-2]]
    new_head = np.zeros(size + 1, np.bool_)
    new_head[size] = True
    for k in range(len(order) - 2):
        rows = coords[order[k]]
        for entry in range(1, size):
            new_head[entry] |= rows[entry] != rows[entry - 1]

    leftovers, tally = np.empty((GROUP, size), np.int32), np.zeros(GROUP, np.int64)
    permutation, placed, first = np.empty(size, np.int64), 0, 0
    for entry in range(1, size + 1):
        count = entry - first
        if count == GROUP:
            for offset in range(GROUP):
                permutation[placed + offset] = first + offset
            placed, first = placed + GROUP, entry
        elif new_head[entry] or mid[entry] != mid[first]:
            leftovers[count, tally[count]] = first
            tally[count] += 1
            first = entry
        if new_head[entry]:
            for count in range(GROUP - 1, 0, -1):
                for group in range(tally[count]):
                    for offset in range(count):
                        permutation[placed] = leftovers[count, group] + offset
                        placed += 1
                tally[count] = 0
    return permutation


def regrouped(coords: np.ndarray, order: Sequence[int]) -> np.ndarray:
    """The permutation that mends the groups of a block from which entries have been taken."""
    heads = coords[list(order[:-2])]
    run = np.zeros(coords.shape[1], np.int32)
    np.cumsum((heads[:, 1:] != heads[:, :-1]).any(axis=0), out=run[1:])
    by_fibre = by_cell(np.array([run, coords[order[-2]]]), (0, 1))
    return by_fibre[by_group(coords.take(by_fibre, axis=1), np.array(order))]
