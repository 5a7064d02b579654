"""A model as a Zarr group. See docs/storage.md."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from dtc import storage
from dtc.data.axes import Axis, load_axes, save_axes
from dtc.model.parameters import Parameters
from dtc.model.tables import ModeTables

if TYPE_CHECKING:
    import zarr

Samples = dict[str, dict[str, np.ndarray]]

KIND = "model"
IN_MEMORY_BYTES = 2**27  # a larger model leaves its factors in storage and reads rows on demand
_CHUNK_BYTES = 2**22
_TALLEST_CHUNK = 2**13  # chunks divide the pieces in which workers write a factor
_COPY_ROWS = 2**15


def create_table(group: zarr.Group, name: str, shape: Sequence[int], dtype: Any) -> None:
    row_bytes = math.prod(shape[1:]) * np.dtype(dtype).itemsize
    height = min(1 << (_CHUNK_BYTES // row_bytes).bit_length() - 1, _TALLEST_CHUNK, shape[0])
    names = [f"{name}_{part}" for part in ("row", "column", "lane")]
    storage.create_array(
        group, name, dict(zip(names, shape, strict=False)), dtype, (height, *shape[1:])
    )


def write(
    draft: storage.Draft,
    axes: Sequence[Axis],
    parameters: Parameters,
    tables: Sequence[ModeTables],
    samples: Samples,
) -> None:
    group = draft.begin()
    for mode, mode_tables in enumerate(tables):
        for name, array in mode_tables.arrays.items():
            create_table(group, f"{name}_{mode}", array.shape, array.dtype)
            for start in range(0, len(array), _COPY_ROWS):
                rows = slice(start, start + _COPY_ROWS)
                storage.write(f"{draft.url}/{name}_{mode}", rows, array[rows])
    for kind, arrays in samples.items():
        for name, array in arrays.items():
            storage.put(group, draft.url, f"{kind}_{name}", array)
    draft.commit(
        {
            "axes": save_axes(axes, group, draft.url),
            "parameters": parameters.to_json(),
            "tables": list(tables[0].arrays),
            "samples": {kind: list(arrays) for kind, arrays in samples.items()},
        }
    )


def read(path: storage.Path) -> tuple[Any, Parameters, list[ModeTables], Samples]:
    url, header = storage.open_current(path, KIND)
    axes = load_axes(header["axes"], url)
    tables = [
        ModeTables({name: storage.StoredArray(f"{url}/{name}_{mode}") for name in header["tables"]})
        for mode in range(len(axes))
    ]
    if size_of(tables) <= IN_MEMORY_BYTES:
        tables = in_memory(tables)
    samples = {
        kind: {name: storage.StoredArray(f"{url}/{kind}_{name}")[:] for name in names}
        for kind, names in header["samples"].items()
    }
    return axes, Parameters.from_json(header["parameters"]), tables, samples


def size_of(tables: Sequence[ModeTables]) -> int:
    arrays = [array for mode in tables for array in mode.arrays.values()]
    return sum(math.prod(array.shape) * array.dtype.itemsize for array in arrays)


def in_memory(tables: Sequence[ModeTables]) -> list[ModeTables]:
    return [ModeTables({name: array[:] for name, array in mode.arrays.items()}) for mode in tables]
