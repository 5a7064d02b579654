"""xarray's arrays, whose dimensions name the modes and whose coordinates label them."""

from __future__ import annotations

from dataclasses import replace

import pyarrow as pa
import xarray as xr

from dtc.data.readers.containers import choose
from dtc.data.readers.reading import Reading
from dtc.data.source import Source


def pick(data: xr.DataArray | xr.Dataset, reading: Reading, name: str) -> xr.DataArray:
    if isinstance(data, xr.DataArray):
        return data
    bounds = {coordinate.attrs.get("bounds") for coordinate in data.coords.values()}
    arrays = {str(key): array for key, array in data.data_vars.items() if key not in bounds}
    return arrays[choose(arrays, reading, name)]


def describe(source: Source, array: xr.DataArray, reading: Reading) -> Source:
    """`source` with the names and labels of `array`."""
    own = tuple(map(str, array.dims))
    modes = reading.mode_names(array.ndim, "the array") if reading.modes else own
    return replace(
        source,
        modes=own if set(modes) == set(own) else modes,
        value=reading.value or ("value" if array.name is None else str(array.name)),
        labels=[_labels(array, dimension) for dimension in array.dims],
    )


def _labels(array: xr.DataArray, dimension: object) -> pa.Array | None:
    index = array.indexes.get(dimension)
    if index is None or not index.is_unique or (index.nlevels == 1 and index.hasnans):
        return None
    try:
        labels = pa.array(index.to_numpy() if index.dtype == "category" else index)
    except (pa.ArrowException, TypeError):  # such as the calendars of climate models
        labels = None
    if labels is None or pa.types.is_nested(labels.type) or isinstance(labels, pa.ExtensionArray):
        return pa.array([str(label) for label in index])
    labels = labels.combine_chunks() if isinstance(labels, pa.ChunkedArray) else labels
    return labels.cast(pa.string()) if labels.type == pa.large_string() else labels
