"""How entries are cut into blocks. The result depends on the entries alone, not on their order."""

import math
from collections.abc import Sequence

import numpy as np

from dtc.data.axes import Axis, shape_of
from dtc.data.blocks import Block, index_type, join
from dtc.data.source import Entries
from dtc.kernels import cells, ordering

BLOCK_ENTRIES = 2**20
MAX_SHARDS = 256
SAMPLES_PER_BLOCK = 512  # block sizes then vary by about 4%


def counts(entries: int, shape: Sequence[int], block_entries: int | None) -> tuple[int, int]:
    """How many blocks and shards to make."""
    if block_entries:
        blocks = -(-entries // block_entries)
        return blocks, min(blocks, MAX_SHARDS)
    # More data gets both more shards and longer ones, which keeps a task's fixed cost small.
    shards = min(_power_of_two(math.sqrt(entries / 2**16)), MAX_SHARDS)
    shards = max(shards, min(4, _power_of_two(entries / 2**16)))
    blocks = shards * -(-entries // (shards * BLOCK_ENTRIES))
    # Every shard may touch every row of the modes that are not cut, and must send them all.
    uncut_rows = sum(sorted(shape)[:-1])
    return blocks, min(shards, max(4, _power_of_two(entries / (32 * uncut_rows))))


def _power_of_two(limit: float) -> int:
    return 1 << max(int(limit).bit_length() - 1, 0)


def encode(entries: Entries, axes: Sequence[Axis], dtype: np.dtype) -> Block:
    """A part's entries, with the tensor's own indices."""
    coords = np.empty((len(axes), len(entries.values)), index_type(shape_of(axes)))
    for mode, (axis, column) in enumerate(zip(axes, entries.coords, strict=True)):
        if entries.labels and (own := entries.labels[mode]) is not None:
            from dtc.data.labels import positions

            coords[mode] = positions(own, axis.labels)[column]
        else:
            coords[mode] = column - axis.base if axis.base else column
    return Block(coords, entries.values.astype(dtype, copy=False))


def sample(block: Block, share: float) -> Block:
    """By value as well as by cell, so that repeats of a cell are drawn apart."""
    return block.where(cells.below(cells.cell_hashes(block.coords, 0, values=block.values), share))


def splitters(sampled: Block, shape: Sequence[int], blocks: int) -> np.ndarray:
    """The first cell of each block but the first."""
    ranked = ordering.by_cell(sampled.coords, ordering.sort_order(shape))
    picks = np.arange(1, blocks) * len(ranked) // blocks
    return sampled.coords.take(ranked[picks] if len(ranked) else ranked, axis=1)


def split(block: Block, shape: Sequence[int], firsts: np.ndarray) -> list[Block]:
    """The entries that belong to each block."""
    if not firsts.size:
        return [block]
    ranges = cells.find_ranges(block.coords, np.array(ordering.sort_order(shape)), firsts)
    coords, values = block.take(
        ranges.astype(np.min_scalar_type(firsts.shape[1])).argsort(kind="stable")
    )
    cuts = np.bincount(ranges, minlength=firsts.shape[1] + 1).cumsum()[:-1]
    return list(map(Block, np.split(coords, cuts, axis=1), np.split(values, cuts)))


def arrange(pieces: Sequence[Block], shape: Sequence[int], entries: int, halve: bool) -> Block:
    """One block of a tensor of `entries`, in its final order.

    `halve` drops the twins in cells whose values all pair up.
    """
    block, order = join(pieces, index_type(shape)), ordering.sort_order(shape)
    block = block.take(ordering.by_cell(block.coords, order, ordering.leaf_tile(shape, entries)))
    starts = block.starts_of_cells()
    if not starts.all():
        cell = starts.cumsum() - 1
        repeats = np.flatnonzero(~(starts & np.append(starts[1:], True)))
        block.values[repeats] = _sorted_in_cells(block.values[repeats], cell[repeats])
        if halve:
            block = _without_twins(block, starts, cell)
    if ordering.is_dense(shape, entries):
        return block
    return block.take(ordering.by_group(block.coords, np.array(order)))


def _sorted_in_cells(values: np.ndarray, cell: np.ndarray) -> np.ndarray:
    """Two plain sorts, which NumPy vectorises, take a fifth of the time of one lexsort."""
    rising, count = np.argsort(values), len(values)
    return values[rising[np.sort(cell[rising] * count + np.arange(count)) % count]]


def _without_twins(block: Block, starts: np.ndarray, cell: np.ndarray) -> Block:
    second = (np.arange(len(cell)) - np.flatnonzero(starts)[cell]) % 2 == 1
    twin = second & (block.values == np.roll(block.values, 1))
    all_paired = 2 * np.bincount(cell, twin) == np.bincount(cell)
    return block.where(~(twin & all_paired[cell]))
