"""A completed grid as .npy, Zarr or NetCDF, written a box at a time."""

from __future__ import annotations

import warnings
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from dtc import storage
from dtc.data.boxes import Box
from dtc.data.readers import is_a
from dtc.data.readers.files import File
from dtc.output.filling import Grid
from dtc.output.publish import new_file, new_local_file, new_zarr
from dtc.output.streaming import in_order

if TYPE_CHECKING:
    import xarray as xr

    from dtc.data.axes import Axis


def write_array(grid: Grid, file: File, like: Any) -> None:
    """`like` is the array that was read, whose coordinates and attributes are kept."""
    if file.format == "npy":
        _write_npy(grid, file)
    elif file.format == "zarr":
        _write_zarr(grid, file, _dataset(grid, like))
    else:
        import dask

        # HDF5 has one writer, so the chunks are computed where the file is open.
        with new_local_file(file) as path, dask.config.set(scheduler="threads"):
            _dataset(grid, like).to_netcdf(path, engine="h5netcdf")


def labelled_like(like: xr.DataArray, values: Any) -> xr.DataArray:
    """`like` with other values, and without an encoding that would round them when saved."""
    result = like.copy(deep=False, data=values)
    result.encoding = {}
    return result


def _write_npy(grid: Grid, file: File) -> None:
    header = {"descr": grid.dtype.str, "fortran_order": False, "shape": tuple(grid.model.shape)}
    with new_file(file) as stream:
        np.lib.format.write_array_header_1_0(stream, header)
        for values in in_order(grid.tasks(Grid.values, c_order=True)):
            stream.write(values.data.cast("B"))


def _write_zarr(grid: Grid, file: File, dataset: xr.Dataset) -> None:
    (name,) = dataset.data_vars
    with new_zarr(file) as (url, separator), warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*(Consolidated metadata|Zarr V3 specification)")
        keys = {"chunk_key_encoding": {"name": "default", "separator": separator}}
        for variable in dataset.variables.values():
            variable.encoding = variable.encoding | keys
        dataset.to_zarr(url, zarr_format=3, consolidated=True, compute=False)
        for _ in in_order(grid.tasks(partial(_write_box, url=f"{url}/{name}"))):
            pass


def _write_box(grid: Grid, box: Box, url: str) -> None:
    storage.write(url, box, grid.values(box))


def _dataset(grid: Grid, like: Any) -> xr.Dataset:
    import xarray as xr

    if is_a(like, "xarray", "DataArray"):
        array = labelled_like(like, grid.to_dask())
        array = array.assign_coords(like.coords.to_dataset().compute().coords).copy()
        for coordinate in array.coords.values():
            kept = ("units", "calendar")
            coordinate.encoding = {
                key: coordinate.encoding[key] for key in kept if key in coordinate.encoding
            }
    else:
        axes = grid.model.axes
        coords = {_safe(axis.name): _coordinate(axis) for axis in axes if axis.labels or axis.base}
        array = xr.DataArray(grid.to_dask(), coords, [_safe(axis.name) for axis in axes])
    return array.to_dataset(name=_safe(grid.model.value))


def _coordinate(axis: Axis) -> np.ndarray:
    if axis.labels is None:
        return np.arange(axis.size) + axis.base
    labels = axis.labels.to_numpy(zero_copy_only=False)
    return np.array(list(map(str, labels)), object) if labels.dtype == object else labels


def _safe(name: str) -> str:
    """In Zarr and NetCDF a slash, as in km/h, would begin a subgroup."""
    return name.replace("/", "_")
