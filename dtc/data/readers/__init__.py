"""Any input as a `Source`. Each format's library is imported when that format is met."""

from __future__ import annotations

import sys
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np

from dtc import storage
from dtc.data.readers import containers, dense, files, listed
from dtc.data.readers.reading import Reading
from dtc.data.source import Entries, Source
from dtc.errors import InputError

if TYPE_CHECKING:
    from collections.abc import Sequence

    from dtc.data.blocks import Blocks
    from dtc.data.readers.table import Table

__all__ = [
    "Observations",
    "Reading",
    "is_a",
    "is_sparse",
    "observations",
    "open_table",
    "stored_kind",
]


@dataclass(frozen=True, eq=False)
class Observations:
    """Data, and how to read it. Accepted wherever data is."""

    listed: Source = field(repr=False)  # what the data spells out
    reading: Reading
    given: Any = field(repr=False)  # as the user passed it
    array: Any = field(default=None, repr=False)  # the array that `given` is, or holds
    table: Table | None = field(default=None, repr=False)
    store: str | None = None

    @cached_property
    def source(self) -> Source:
        return self.source_for(None)

    def source_for(self, symmetric: Sequence[int | str] | None) -> Source:
        """The source for a fit that is told that two modes mirror each other."""
        if self.reading.absent != "zero" or not (self.table or is_sparse(self.array)):
            return self.listed
        from dtc.data.readers.zeros import with_zeros

        return with_zeros(self.listed, symmetric)

    @property
    def paths(self) -> list[str]:
        """The files and folders that an output must leave alone."""
        return [*files.paths_in(self.given), *self.listed.paths]


def observations(
    source: Any,
    modes: Sequence[str] | None = None,
    value: str | None = None,
    missing: float | str | Sequence[float | str] | None = None,
    shape: Sequence[int] | None = None,
    variable: str | None = None,
    absent: str | None = None,
    *,
    base: int | None = None,
    delimiter: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
) -> Observations:
    """Say how to read `source`: an array, a long table, or one or more paths, globs or URLs.

    modes: a table's columns of labels, or names for an array's modes.
    value: a table's column of values.
    missing: one or more sentinels that mean "not observed", such as 0 or -999.
    shape: the size of each mode, for lists of indices.
    variable: the array to read, where there are several.
    absent: what the cells are that a sparse array or a table does not list, "missing" or "zero".
    base: the first index in a list of indices, 0 or 1.
    delimiter, decimal, encoding: how a text file is written, where it does not show.
    """
    stated = {name: given for name, given in locals().items() if given is not None}
    stated.pop("source", None)
    if isinstance(source, Observations):
        if not stated:
            return source
        source, stated = source.given, asdict(source.reading) | stated
    reading = Reading.of(**stated)
    if is_a(source, "dtc.data.blocks", "Blocks") and source.path:  # as ingest returns
        source = source.path
    paths = files.paths_in(source)
    if stored_kind(paths):
        return _from_store(paths[0], reading)
    return _from_files(source, paths, reading) if paths else _from_memory(source, reading)


def open_table(source: Any, reading: Reading) -> Table | None:
    """`source` as a table with named columns, if it is one: a frame, or CSV or Parquet files."""
    if isinstance(source, list) and source and isinstance(source[0], files.File):
        if source[0].format == "csv":
            from dtc.data.readers.delimited import open_delimited

            return open_delimited(source, reading)
        if source[0].format == "parquet":
            from dtc.data.readers.parquet import open_parquet

            return open_parquet(source)
    elif (
        is_a(source, "pandas", "DataFrame", "Series")
        or is_a(source, "dask.dataframe", "DataFrame")
        or is_a(source, "pyarrow", "Table")
    ):
        from dtc.data.readers.frames import open_frame

        return open_frame(source)
    return None


def is_a(thing: Any, module: str, *classes: str) -> bool:
    """isinstance, without importing a library that the user has not."""
    loaded = sys.modules.get(module)
    return isinstance(thing, tuple(getattr(loaded, name, ()) for name in classes))


def _from_memory(given: Any, reading: Reading) -> Observations:
    if table := open_table(given, reading):
        return _from_table(given, table, reading)
    return _from_array(given, given, reading, "the array")


def _from_files(given: Any, paths: list[str], reading: Reading) -> Observations:
    found = files.find(paths)
    first = found[0]
    if first.format == "tns":
        from dtc.data.readers.tns import open_tns

        listing, settled = open_tns(found, reading)
        read = replace(_from_table(given, listing, settled), reading=reading)
    elif table := open_table(found, reading):
        read = _from_table(given, table, reading)
    elif first.format == "npy":
        read = Observations(dense.from_npy(first, reading), reading, given)
    else:
        array, base = containers.load(first, reading)
        read = _from_array(given, array, reading, first.name, base)
    urls = tuple(file.url for file in found)
    return replace(read, listed=replace(read.listed, paths=urls, token=files.token(found, reading)))


def _from_table(given: Any, table: Table, reading: Reading) -> Observations:
    from dtc.data.readers.table import to_source

    if table.positional:
        modes, value = table.columns[:-1], table.columns[-1]
    else:
        from dtc.data.readers.roles import choose_roles

        modes, value = choose_roles(table, reading)
    return Observations(to_source(table, modes, value, reading), reading, given, table=table)


def _from_array(given: Any, array: Any, reading: Reading, name: str, base: int = 0) -> Observations:
    if is_a(array, "xarray", "DataArray", "Dataset"):
        from dtc.data.readers import labelled

        array = labelled.pick(array, reading, name)
        bare = _from_array(given, array.data, replace(reading, modes=None), name, base)
        return Observations(labelled.describe(bare.listed, array, reading), reading, given, array)
    if is_sparse(array):
        source = listed.from_sparse(array, reading, name, base)
    elif is_a(array, "dask.array", "Array"):
        source = dense.from_dask(array, reading, name)
    elif is_a(array, "zarr", "Array"):
        return _from_array(given, dense.lazy_zarr(array), reading, name)
    else:
        array = _as_numpy(array)
        source = dense.from_numpy(array, reading, name, base)
    return Observations(source, reading, given, array)


def _as_numpy(array: Any) -> np.ndarray:
    if isinstance(array, np.ndarray) and array.dtype != object:
        return array
    try:
        if isinstance(array, list | tuple | np.ndarray):
            return np.asarray(array, np.float64)  # None becomes NaN
        if hasattr(array, "__array__") and not hasattr(array, "columns"):
            return np.asarray(array)
    except (TypeError, ValueError) as error:
        raise InputError(f"the data is not an array of numbers: {error}") from error
    raise InputError(f"cannot read a {type(array).__name__}; give an array, a table or a path")


def is_sparse(array: Any) -> bool:
    if is_a(array, "xarray", "DataArray"):
        array = array.data
    return is_a(array, "sparse", "SparseArray") or is_a(
        array, "scipy.sparse", "sparray", "spmatrix"
    )


def stored_kind(paths: Sequence[str]) -> str | None:
    """What dtc itself wrote at `paths`, "store" or "model", if it is one such path."""
    if len(paths) != 1:
        return None
    files.file_system(paths[0])
    with storage.reporting(f"read {paths[0]}"):
        return (storage.header(paths[0]) or {}).get("kind")


def _from_store(path: str, reading: Reading) -> Observations:
    from dtc.data.store import open_store

    if reading != Reading():
        raise InputError(f"{path} is a dtc store: how to read its data was settled by ingest")
    blocks = open_store(path)
    source = Source(
        [partial(_stored_entries, blocks, index) for index in range(len(blocks))],
        tuple(axis.name for axis in blocks.axes),
        blocks.nbytes,
        blocks.value,
        blocks.shape,
        [axis.labels for axis in blocks.axes],
        base=max(axis.base for axis in blocks.axes),
        paths=(storage.absolute(path),),
    )
    return Observations(source, reading, path, store=path)


def _stored_entries(blocks: Blocks, index: int) -> Entries:
    block = blocks.read(index)
    base = max(axis.base for axis in blocks.axes)
    return Entries(list(block.coords.astype(np.int64) + base), block.values)
