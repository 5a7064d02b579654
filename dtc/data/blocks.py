"""Observed entries in blocks: ranges of cells that hold about equally many entries."""

from __future__ import annotations

import hashlib
import math
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

import numpy as np

from dtc.data.axes import Axis, shape_of
from dtc.errors import InputError

if TYPE_CHECKING:
    import dask.array
    import sparse

_MAX_SPARSE_CHUNKS = 2**17


class Readable(Protocol):
    def read(self) -> Block: ...


class Block(NamedTuple):
    coords: np.ndarray  # [mode, entry]
    values: np.ndarray  # exactly as the source gave them

    def read(self) -> Block:
        return self

    def take(self, entries: np.ndarray) -> Block:
        # "clip" only spares the bounds check.
        return Block(*(array.take(entries, axis=-1, mode="clip") for array in self))

    def where(self, wanted: np.ndarray) -> Block:
        return self.take(np.flatnonzero(wanted))

    def starts_of_cells(self) -> np.ndarray:
        """In a block sorted by cell, which entries are not repeats of the one before."""
        starts = np.ones(len(self.values), bool)
        starts[1:] = (self.coords[:, 1:] != self.coords[:, :-1]).any(axis=0)
        return starts

    def outline(self) -> Outline:
        checksum = zlib.crc32(self.values.data, zlib.crc32(self.coords.data))
        lows, highs = self.coords.min(axis=1), self.coords.max(axis=1)
        return Outline(len(self.values), lows.tolist(), highs.tolist(), checksum)


class Outline(NamedTuple):
    """What is known of a block without reading it."""

    size: int
    lows: list[int]  # the corners of the box around its cells, inclusive
    highs: list[int]
    checksum: int


def join(blocks: Sequence[Block], indices: type[np.integer] | None = None) -> Block:
    coords, values = zip(*blocks, strict=True)
    return Block(np.concatenate(coords, axis=1, dtype=indices), np.concatenate(values))


def index_type(shape: Sequence[int]) -> type[np.signedinteger]:
    return np.int32 if max(shape) < 2**31 else np.int64


@dataclass(frozen=True, repr=False)
class Blocks:
    """A tensor's observed entries, in memory or in a store.

    Shards are runs of blocks. Every sum runs through a shard's blocks in order and then across the
    shards in a fixed tree, so its rounding depends on the data and not on who computes it.
    """

    axes: tuple[Axis, ...]
    value: str
    dtype: np.dtype
    blocks: Sequence[Readable]
    outlines: Sequence[Outline]
    shard_starts: Sequence[int]  # the first block of each shard, then the number of blocks
    path: str | None = None

    def __len__(self) -> int:
        return len(self.blocks)

    def __repr__(self) -> str:
        return f"<dtc observations: {self.count:,} entries of {self.shape} in {len(self)} blocks>"

    @property
    def shape(self) -> tuple[int, ...]:
        return shape_of(self.axes)

    @property
    def count(self) -> int:
        return sum(outline.size for outline in self.outlines)

    @property
    def nbytes(self) -> int:
        """Roughly, in memory."""
        return self.count * (4 * len(self.axes) + self.dtype.itemsize)

    @property
    def shards(self) -> list[Sequence[Readable]]:
        return [self.blocks[start:stop] for start, stop in pairwise(self.shard_starts)]

    @property
    def token(self) -> str:
        """Equal for equal entries in equal blocks, wherever they are kept."""
        facts = self.shape, self.dtype.str, list(self.outlines), list(self.shard_starts)
        return hashlib.sha256(repr(facts).encode()).hexdigest()

    def read(self, block: int) -> Block:
        return self.blocks[block].read()

    def within(self, box: Sequence[slice]) -> Block:
        """The entries in a box of cells, read from the blocks that reach into it."""
        limits = [part.indices(size)[:2] for part, size in zip(box, self.shape, strict=True)]
        starts, stops = np.array(limits).T
        found = [Block(np.empty((len(box), 0), index_type(self.shape)), np.empty(0, self.dtype))]
        for number, outline in enumerate(self.outlines):
            if (outline.lows < stops).all() and (outline.highs >= starts).all():
                block = self.read(number)
                inside = (block.coords >= starts[:, None]) & (block.coords < stops[:, None])
                found.append(block.where(inside.all(axis=0)))
        return join(found)

    def to_dask(self) -> dask.array.Array:
        """A Dask array of `sparse.COO` chunks, with NaN in the gaps and repeats averaged."""
        import dask.array
        import sparse

        longest = int(np.argmax(self.shape))
        length, slab = self.shape[longest], math.prod(self.shape) // self.shape[longest]
        most_rows = (2**63 - 1) // slab  # `sparse` numbers a chunk's cells in int64
        if most_rows * _MAX_SPARSE_CHUNKS < length:
            raise InputError(f"shape {self.shape} has too many cells for chunks of sparse.COO")
        firsts = (outline.lows[longest] for outline in self.outlines[1:])
        cuts = sorted({*range(0, length, most_rows), *firsts, length})
        chunks: list[Any] = [(size,) for size in self.shape]
        chunks[longest] = tuple(stop - start for start, stop in pairwise(cuts))
        meta = sparse.full((0,) * len(chunks), np.nan, np.result_type(self.dtype, np.float32))
        return dask.array.map_blocks(
            self._sparse_chunk, chunks=tuple(chunks), meta=meta, name=f"observed-{self.token}"
        )

    def _sparse_chunk(self, block_info: Any = None) -> sparse.COO:
        import sparse

        starts, stops = np.array(block_info[None]["array-location"]).T
        shape = tuple((stops - starts).tolist())
        coords, values = self.within(list(map(slice, starts, stops)))
        flat = np.ravel_multi_index(tuple(coords - starts[:, None]), shape)
        cells, cell_of, repeats = np.unique(flat, return_inverse=True, return_counts=True)
        means = np.bincount(cell_of, values, len(cells)) / repeats
        means = means.astype(np.result_type(self.dtype, np.float32))
        return sparse.COO(np.unravel_index(cells, shape), means, shape, fill_value=np.nan)
