"""A few small slices of the observations, kept with the model so that a report can show them."""

from functools import partial

import numpy as np

from dtc.data.blocks import Block, Blocks, join
from dtc.execution.tensor import Tensor, scan
from dtc.kernels.cells import Directory

_SLICES = 3


def preview(blocks: Blocks, tensor: Tensor) -> dict[str, np.ndarray]:
    """The fullest slices across the two longest modes, cut down to their fullest rows."""
    by_length = sorted(range(len(blocks.shape)), key=lambda mode: -blocks.shape[mode])
    modes, others = sorted(by_length[:2]), by_length[2:]
    rows, columns = (np.sort(tensor.fullest[mode]) for mode in modes)
    count = min(_SLICES, max((len(tensor.fullest[mode]) for mode in others), default=1))
    fixed = np.array([np.resize(fullest, count) for fullest in tensor.fullest]).T
    look = partial(_in_slices, modes, Directory(rows), Directory(columns), others, fixed)
    places, values = scan(blocks, tensor.runner, look, join)
    shape = count, len(rows), len(columns)
    cells = np.ravel_multi_index(tuple(places), shape)
    sums, repeats = (np.bincount(cells, weights, np.prod(shape)) for weights in (values, None))
    observed = np.where(repeats, sums / np.maximum(repeats, 1), np.nan).reshape(shape)
    names = "modes", "rows", "columns", "fixed", "observed"
    return dict(zip(names, (np.array(modes), rows, columns, fixed, observed), strict=True))


def _in_slices(
    modes: list[int],
    rows: Directory,
    columns: Directory,
    others: list[int],
    fixed: np.ndarray,
    block: Block,
) -> Block:
    """The entries in the slices, with (slice, row, column) for their cells."""
    found = []
    for number, indices in enumerate(fixed):
        part = block
        for mode in others:
            part = part.where(part.coords[mode] == indices[mode])
        row, column = rows.find(part.coords[modes[0]]), columns.find(part.coords[modes[1]])
        placed = Block(np.array([np.full_like(row, number), row, column]), part.values)
        found.append(placed.where((row < len(rows.rows)) & (column < len(columns.rows))))
    return join(found)
