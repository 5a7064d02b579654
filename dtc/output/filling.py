"""Observed values laid over a model's estimates: for boxes of the grid, or a table's own rows."""

from __future__ import annotations

import math
import uuid
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from dtc.data.boxes import BOX_CELLS, Box, extent, slab_shape, slabs, swapped
from dtc.data.readers.dense import observed_cells
from dtc.data.readers.reading import Reading
from dtc.data.tasks import Task
from dtc.errors import InputError

if TYPE_CHECKING:
    import dask.array as da

    from dtc.data.blocks import Blocks
    from dtc.data.readers.table import Rows
    from dtc.model.model import Model


class Filled(NamedTuple):
    values: np.ndarray
    gaps: np.ndarray  # True where nothing was observed


def float_type(dtype: np.dtype) -> np.dtype:
    return np.dtype(np.float32 if dtype == np.float32 else np.float64)


def check_exact(blocks: Blocks) -> None:
    """Refuse integers that would come back rounded."""
    if blocks.dtype.kind not in "iu" or blocks.dtype.itemsize < 8:
        return
    for index in range(len(blocks)):
        values = blocks.read(index).values
        for value in values[np.abs(values.astype(np.float64)) >= 2**53].tolist():
            if int(float(value)) != value:
                raise InputError(
                    f"the value {value} has more digits than floating-point output can hold; "
                    "convert the values to float64 first, if rounding them is acceptable"
                )


@dataclass(frozen=True)
class Grid:
    """Every cell of a completed tensor, a box at a time."""

    blocks: Blocks
    model: Model
    denoise: bool

    @property
    def dtype(self) -> np.dtype:
        return float_type(self.blocks.dtype)

    def boxes(self, c_order: bool = False) -> list[Box]:
        return list(slabs(self.model.shape, BOX_CELLS, 0 if c_order else self._longest))

    def tasks(self, step: Callable[[Grid, Box], Any], c_order: bool = False) -> list[Task]:
        return [partial(step, self, box) for box in self.boxes(c_order)]

    @property
    def _longest(self) -> int:
        """Blocks are ranges of this mode, so a box that cuts it reads few of them."""
        return int(np.argmax(self.model.shape))

    def read(self, box: Box) -> Filled:
        observed = self._observed(box)
        values, gaps = self.model.box(box), np.isnan(observed)
        if not self.denoise:
            if pair := self.model.symmetric:
                mirror = self._observed(swapped(box, pair))
                values = _overlay(mirror.swapaxes(*pair), values)
            values = _overlay(observed, values)
        return Filled(np.ascontiguousarray(values, self.dtype), gaps)

    def values(self, box: Box) -> np.ndarray:
        return self.read(box).values

    def to_dask(self) -> da.Array:
        import dask.array as da
        from dask.array.core import normalize_chunks

        shape = self.model.shape
        chunks = normalize_chunks(slab_shape(shape, BOX_CELLS, self._longest), shape)
        meta = np.empty((0,) * len(chunks), self.dtype)
        name = f"completed-{uuid.uuid4().hex}"
        return da.map_blocks(self._chunk, chunks=chunks, dtype=self.dtype, meta=meta, name=name)

    def _chunk(self, block_info: Any = None) -> np.ndarray:
        return self.values(tuple(slice(*side) for side in block_info[None]["array-location"]))

    def _observed(self, box: Box) -> np.ndarray:
        block = self.blocks.within(box)
        coords = [
            index.astype(np.int64) - side.start
            for index, side in zip(block.coords, box, strict=True)
        ]
        return _spread(extent(box), coords, block.values)


def fill_lazily(array: da.Array, reading: Reading, model: Model, denoise: bool) -> da.Array:
    """From the user's own array, so that the result outlives the fit's blocks."""
    values = model.to_dask(chunks=array.chunks)
    if not denoise:
        meta = np.empty((0,) * array.ndim)
        observed = array.map_blocks(partial(_with_nan, reading=reading), meta=meta)
        if model.symmetric:
            values = _overlay(observed.swapaxes(*model.symmetric).rechunk(array.chunks), values)
        values = _overlay(observed, values)
    return values.astype(float_type(array.dtype))


@dataclass(frozen=True)
class RowFiller:
    """Gives a value to each row of a table that has none."""

    model: Model
    reading: Reading
    denoise: bool
    dtype: np.dtype
    mirrors: Blocks | None  # the observations, if the tensor is symmetric

    def __call__(self, rows: Rows) -> Filled:
        from dtc.data.readers.queries import encode_rows

        model = self.model
        values = rows.values(model.value, self.reading).astype(self.dtype)
        gaps = np.isnan(values)
        wanted = np.arange(len(gaps)) if self.denoise else np.flatnonzero(gaps)
        if len(wanted):
            coords = encode_rows(model.axes, rows, [axis.name for axis in model.axes])[:, wanted]
            estimates = model.estimate(coords)
            if self.mirrors is not None and model.symmetric:
                mirrored = np.stack(swapped(coords, model.symmetric))
                estimates = _overlay(_observed_at(self.mirrors, mirrored), estimates)
            values[wanted] = estimates
        return Filled(values, gaps)


def _overlay(known: Any, otherwise: Any) -> Any:
    return np.where(np.isnan(known), otherwise, known)


def _with_nan(chunk: Any, reading: Reading) -> np.ndarray:
    return _spread(chunk.shape, *observed_cells(chunk, reading))


def _spread(shape: tuple[int, ...], coords: Sequence[np.ndarray], values: np.ndarray) -> np.ndarray:
    """A dense array with NaN where nothing is listed, and the mean where a cell repeats."""
    cells = np.ravel_multi_index(tuple(coords), shape)
    dense = np.full(math.prod(shape), np.nan)
    dense[cells] = values
    if np.count_nonzero(dense == dense) < len(cells):
        # Averaging the differences from one of the repeats keeps equal repeats exact.
        dense += np.bincount(cells, values - dense[cells], len(dense)) / np.maximum(
            1, np.bincount(cells, minlength=len(dense))
        )
    return dense.reshape(shape)


def _observed_at(blocks: Blocks, coords: np.ndarray) -> np.ndarray:
    """The mean observation at each of `coords`, or NaN, from one pass over the blocks."""
    wanted, back = np.unique(_keys(coords), return_inverse=True)
    cells, values = [], []
    for index in range(len(blocks)):
        block = blocks.read(index)
        keys = _keys(block.coords)
        at = np.minimum(np.searchsorted(wanted, keys), len(wanted) - 1)
        hit = wanted[at] == keys
        cells.append(at[hit])
        values.append(block.values[hit])
    return _spread(wanted.shape, [np.concatenate(cells)], np.concatenate(values))[back]


def _keys(coords: np.ndarray) -> np.ndarray:
    """One sortable item per cell, even where a flat index would overflow."""
    return np.ascontiguousarray(coords.T, np.int64).view(f"S{8 * len(coords)}").ravel()
