"""Completed data as the kind of object that the user gave."""

from __future__ import annotations

import warnings
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from dtc.data import sizes
from dtc.data.boxes import BOX_CELLS
from dtc.data.readers import Observations, is_a, is_sparse
from dtc.data.readers.files import paths_in
from dtc.output.arrays import labelled_like
from dtc.output.filling import Grid, RowFiller, fill_lazily
from dtc.output.streaming import in_order

if TYPE_CHECKING:
    import pandas as pd


_STAGE = "filling"


def check_grid(data: Observations, shape: tuple[int, ...]) -> None:
    """Refuse a grid too large for the kind of object that would hold it."""
    if _is_long(data):
        sizes.check_rows(shape)
    elif data.store or _is_lazy(data):
        sizes.check_dense(shape)
    else:
        sizes.check_memory(shape, 8 * (2 + len(shape)) if _stays_sparse(data) else 8)


def whole_grid(data: Observations, grid: Grid) -> Any:
    if _is_long(data):
        return _grid_table(data.given, grid)
    if data.store:
        return Grid(grid.blocks, grid.model.detached(), grid.denoise).to_dask()
    values: Any
    if _is_lazy(data):
        values = fill_lazily(_bare(data), data.reading, grid.model.detached(), grid.denoise)
    else:
        values = np.empty(grid.model.shape, grid.dtype)
        for part, box in zip(in_order(grid.tasks(Grid.values), _STAGE), grid.boxes(), strict=True):
            values[box] = part
        values = _array_like(data, values)
    if not is_a(data.array, "xarray", "DataArray"):
        return values
    values = labelled_like(data.array, values)
    if is_a(data.given, "xarray", "Dataset"):
        return data.given.assign({data.array.name: values})
    return values


def filled_rows(data: Observations, filler: RowFiller) -> Any:
    import pyarrow as pa

    from dtc.output.tables import own_rows

    given = data.given
    if is_a(given, "pandas", "DataFrame", "Series"):
        return _fill_frame(given, filler)
    if is_a(given, "dask.dataframe", "DataFrame"):
        return _fill_partitions(given, filler)
    assert data.table is not None
    pieces = in_order(
        data.table.tasks(partial(own_rows, filler)), _STAGE, here=data.table.in_memory
    )
    table = pa.concat_tables(pieces, promote_options="permissive")
    return table if isinstance(given, pa.Table) else table.to_pandas(ignore_metadata=True)


def _is_long(data: Observations) -> bool:
    return data.table is not None and not data.table.positional


def _bare(data: Observations) -> Any:
    return data.array.data if is_a(data.array, "xarray", "DataArray") else data.array


def _is_lazy(data: Observations) -> bool:
    return is_a(_bare(data), "dask.array", "Array")


def _stays_sparse(data: Observations) -> bool:
    return is_sparse(data.array) and not paths_in(data.given)


def _array_like(data: Observations, values: np.ndarray) -> Any:
    like = _bare(data)
    if isinstance(like, np.ma.MaskedArray) and not paths_in(data.given):
        return np.ma.masked_array(values, np.zeros(values.shape, bool))
    if not _stays_sparse(data):
        return np.asmatrix(values) if isinstance(like, np.matrix) else values
    # Every cell is stored, zeros too, so that the result reads as fully observed.
    coords = np.indices(values.shape).reshape(values.ndim, -1)
    if is_a(like, "sparse", "SparseArray"):
        import sparse

        listed = sparse.COO(
            coords, values.ravel(), values.shape, False, True, fill_value=like.fill_value
        )
        return listed.asformat(like.format)
    import scipy.sparse

    build = scipy.sparse.coo_matrix if scipy.sparse.isspmatrix(like) else scipy.sparse.coo_array
    with warnings.catch_warnings(action="ignore", category=scipy.sparse.SparseEfficiencyWarning):
        return build((values.ravel(), tuple(coords)), values.shape).asformat(like.format)


def _grid_table(given: Any, grid: Grid) -> Any:
    import pyarrow as pa

    from dtc.data.readers.frames import flattened
    from dtc.output.tables import grid_rows

    table = pa.concat_tables(in_order(grid.tasks(grid_rows, c_order=True), _STAGE))
    if isinstance(given, pa.Table):
        return table
    frame = table.to_pandas()
    if paths_in(given):
        return frame
    lazy = is_a(given, "dask.dataframe", "DataFrame")
    like = flattened(given._meta if lazy else given.iloc[:0])
    frame = frame.rename(columns={str(name): name for name in like.columns})
    modes = list(frame.columns[:-2])
    frame = frame.astype({mode: _label_type(like[mode].dtype, lazy) for mode in modes})
    if lazy:
        import dask.dataframe as dd

        return dd.from_pandas(frame, chunksize=BOX_CELLS)
    if indexed := [mode for mode in modes if mode not in getattr(given, "columns", ())]:
        frame = frame.set_index(indexed)
    if given.ndim == 2:
        return frame
    return frame.iloc[:, 0].rename(given.name).rename_axis(given.index.names)


def _label_type(dtype: Any, lazy: bool) -> Any:
    return "category" if lazy and dtype == "category" else dtype  # Dask may not know the categories


def _fill_frame(given: pd.DataFrame | pd.Series, filler: RowFiller) -> pd.DataFrame | pd.Series:
    import pandas as pd

    from dtc.data.readers.frames import open_frame
    from dtc.output.tables import FILLED, unused

    model = filler.model
    tasks = open_frame(given).tasks(filler, [*(axis.name for axis in model.axes), model.value])
    values, gaps = map(np.concatenate, zip(*in_order(tasks, _STAGE, here=True), strict=True))
    if given.ndim == 1:
        return pd.Series(values, given.index, name=given.name)
    result = given.copy()
    result[next(name for name in given.columns if str(name) == model.value)] = values
    result[unused(FILLED, list(given.columns))] = gaps
    return result


def _fill_partitions(given: Any, filler: RowFiller) -> Any:
    fill = partial(_fill_frame, filler=replace(filler, model=filler.model.detached()))
    result = given.map_partitions(fill, meta=fill(given._meta))
    if filler.mirrors is not None:  # they are read from blocks that go when the fit is over
        import dask.dataframe as dd

        return dd.from_pandas(result.compute(), npartitions=given.npartitions, sort=False)
    return result
