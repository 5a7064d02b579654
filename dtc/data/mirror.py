"""Symmetric data, with each entry at both of its cells."""

from functools import partial

import numpy as np

from dtc.data.blocks import Blocks, Readable
from dtc.data.boxes import swapped
from dtc.data.source import Entries, Source


def mirrored(blocks: Blocks, pair: tuple[int, int]) -> Source:
    return Source(
        parts=[partial(_both_ways, block, pair) for block in blocks.blocks],
        modes=tuple(axis.name for axis in blocks.axes),
        nbytes=2 * blocks.nbytes,
        value=blocks.value,
        shape=blocks.shape,
        in_memory=blocks.path is None,
        token=f"{blocks.token}-{pair}",
    )


def _both_ways(block: Readable, pair: tuple[int, int]) -> Entries:
    coords, values = block.read()
    return Entries(list(np.hstack([coords, swapped(coords, pair)])), np.tile(values, 2))
