"""Arrays that hold every cell: NumPy, masked and Dask arrays, and .npy files."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from dtc.data.boxes import Box, slabs
from dtc.data.readers.containers import npy_header
from dtc.data.readers.files import File
from dtc.data.readers.reading import Reading, value_type
from dtc.data.source import PART_ENTRIES, Entries, Source
from dtc.errors import InputError

if TYPE_CHECKING:
    import dask.array as da


def from_numpy(array: np.ndarray, reading: Reading, name: str, base: int = 0) -> Source:
    if isinstance(array, np.matrix):
        array = np.asarray(array)
    parts = [
        partial(_chunk_entries, array[box], [side.start + base for side in box], reading)
        for box in slabs(array.shape, PART_ENTRIES)
    ]
    return _source(parts, array.shape, array.dtype, reading, name, in_memory=True, base=base)


def from_dask(array: da.Array, reading: Reading, name: str) -> Source:
    import dask
    from dask.array.core import slices_from_chunks

    if np.isnan(array.shape).any():
        raise InputError(f"{name} has chunks of unknown size; call compute_chunk_sizes() first")
    value_type(array.dtype, name)
    well_sized = PART_ENTRIES // 8 <= math.prod(array.chunksize) <= 2 * PART_ENTRIES
    if isinstance(array._meta, np.ndarray) and array.size > PART_ENTRIES // 8 and not well_sized:
        array = array.rechunk("auto", block_size_limit=PART_ENTRIES * array.dtype.itemsize)
    boxes: list[Box] = slices_from_chunks(array.chunks)
    read = dask.delayed(partial(_chunk_entries, reading=reading), pure=True)
    parts = [
        read(chunk, [side.start for side in box])
        for chunk, box in zip(array.to_delayed().flat, boxes, strict=True)
    ]
    zero_fill = (
        not isinstance(array._meta, np.ndarray) and getattr(array._meta, "fill_value", 0) == 0
    )
    ambiguous = bool(zero_fill) and reading.absent is None
    return _source(parts, array.shape, array.dtype, reading, name, gaps_may_be_zeros=ambiguous)


def lazy_zarr(array: Any) -> da.Array:
    """Several stored chunks to a task, if they are small."""
    import dask.array as da
    from dask.array.core import normalize_chunks

    limit = PART_ENTRIES * array.dtype.itemsize
    chunks = normalize_chunks("auto", array.shape, limit, array.dtype, array.chunks)
    return da.from_zarr(array, chunks=chunks)


def from_npy(file: File, reading: Reading) -> Source:
    with file.open() as stream:
        shape, fortran, dtype = npy_header(stream)
        offset = stream.tell()
    cells = math.prod(shape)
    parts = [
        partial(_npy_entries, file, offset, shape, fortran, dtype, start, reading)
        for start in range(0, cells, PART_ENTRIES)
    ]
    return _source(parts, shape, dtype, reading, file.name)


def _npy_entries(
    file: File,
    offset: int,
    shape: tuple[int, ...],
    fortran: bool,
    dtype: np.dtype,
    start: int,
    reading: Reading,
) -> Entries:
    length = min(PART_ENTRIES, math.prod(shape) - start) * dtype.itemsize
    with file.open() as stream:
        stream.seek(offset + start * dtype.itemsize)
        content = stream.read(length)
    if len(content) < length:
        raise InputError(f"{file.name} is cut short: it holds fewer values than its header says")
    (cells,), values, _ = _chunk_entries(np.frombuffer(content, dtype), [start], reading)
    return Entries(np.unravel_index(cells, shape, order="F" if fortran else "C"), values)


def observed_cells(chunk: Any, reading: Reading) -> tuple[Sequence[np.ndarray], np.ndarray]:
    """The indices and values of what a NumPy, masked or `sparse` array has observed."""
    if isinstance(chunk, np.ndarray):
        values = np.ma.getdata(chunk)
        seen = ~(reading.gaps(values) | np.ma.getmask(chunk))
        return np.unravel_index(np.flatnonzero(seen), seen.shape), values[seen]
    chunk = chunk.asformat("coo")
    if reading.absent == "zero":
        whole = np.zeros(chunk.shape, chunk.dtype)
        whole[tuple(chunk.coords)] = chunk.data
        return observed_cells(whole, reading)
    if getattr(chunk, "fill_value", 0) == 0:
        refuse_nan_beside_zeros(chunk.data, reading)
    seen = ~reading.gaps(chunk.data)
    return [index[seen].astype(np.int64) for index in chunk.coords], chunk.data[seen]


def refuse_nan_beside_zeros(stored: np.ndarray, reading: Reading) -> None:
    if reading.absent is None and np.isnan(stored).any():
        raise InputError(
            "the sparse array stores NaN and has a zero fill, which is ambiguous: are its "
            "unlisted cells zeros or gaps? Say absent='zero' or absent='missing' (--absent)"
        )


def _chunk_entries(chunk: Any, corner: Sequence[int], reading: Reading) -> Entries:
    coords, values = observed_cells(chunk, reading)
    return Entries(
        [index + start if start else index for index, start in zip(coords, corner, strict=True)],
        values.astype(value_type(values.dtype, "the array"), copy=False),
    )


def _source(
    parts: Sequence[Any],
    shape: tuple[int, ...],
    dtype: np.dtype,
    reading: Reading,
    name: str,
    **facts: Any,
) -> Source:
    modes = reading.mode_names(len(shape), name)
    if reading.shape not in (None, shape):
        raise InputError(f"{name} has shape {shape}, not {reading.shape}")
    if 0 in shape:
        raise InputError(f"nothing is observed: {name} has shape {shape}")
    nbytes = math.prod(shape) * (4 * len(shape) + value_type(dtype, name).itemsize)
    return Source(parts, modes, nbytes, reading.value or "value", shape, **facts)
