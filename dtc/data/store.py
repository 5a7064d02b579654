"""The observation store: blocks as the chunks of two Zarr arrays. See docs/storage.md."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from dtc import storage
from dtc.data.axes import load_axes, save_axes
from dtc.data.blocks import Block, Blocks, Outline

KIND = "store"


class StoredBlock(NamedTuple):
    url: str
    number: int
    size: int

    def read(self) -> Block:
        chunk = slice(self.number, self.number + 1)
        coords = storage.StoredArray(f"{self.url}/coords")[chunk][0, :, : self.size]
        values = storage.StoredArray(f"{self.url}/values")[chunk][0, : self.size]
        return Block(np.ascontiguousarray(coords), values)

    def write(self, block: Block) -> None:
        storage.write(f"{self.url}/coords", np.s_[self.number, :, : self.size], block.coords)
        storage.write(f"{self.url}/values", np.s_[self.number, : self.size], block.values)


def allot(
    draft: storage.Draft, sizes: Sequence[int], order: int, index: type, dtype: np.dtype
) -> None:
    """Create the arrays, with one chunk for each block, as wide as the largest."""
    group, slots = draft.begin(), max(sizes)
    dimensions = {"block": len(sizes), "mode": order, "slot": slots}
    storage.create_array(group, "coords", dimensions, index, (1, order, slots))
    storage.create_array(group, "values", {"block": len(sizes), "slot": slots}, dtype, (1, slots))


def commit(draft: storage.Draft, blocks: Blocks) -> None:
    draft.commit(
        {
            "axes": save_axes(blocks.axes, draft.begin(), draft.url),
            "value": blocks.value,
            "dtype": blocks.dtype.name,
            "shard_starts": list(blocks.shard_starts),
            "blocks": [outline._asdict() for outline in blocks.outlines],
        }
    )


def open_store(path: storage.Path) -> Blocks:
    url, header = storage.open_current(path, KIND)
    outlines = [Outline(**outline) for outline in header["blocks"]]
    return Blocks(
        load_axes(header["axes"], url),
        header["value"],
        np.dtype(header["dtype"]),
        [StoredBlock(url, number, outline.size) for number, outline in enumerate(outlines)],
        outlines,
        header["shard_starts"],
        storage.absolute(path),
    )
