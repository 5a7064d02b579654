"""Users' ways of naming cells, as checked indices."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from dtc.data.axes import Axis
from dtc.errors import InputError


def to_coords(
    axes: Sequence[Axis], at: Any, unseen: str
) -> tuple[list[np.ndarray], tuple[int, ...]]:
    """Indices by mode, and the shape that the answer takes."""
    if hasattr(at, "columns"):
        from dtc.data.readers.queries import encode_query

        coords = encode_query(axes, at, unseen)
        return list(coords), coords.shape[1:]
    if not hasattr(at, "__len__") or len(at) != len(axes):
        raise InputError(f"give one index array for each of the {len(axes)} modes, or a DataFrame")
    try:
        columns = np.broadcast_arrays(*at)
    except ValueError:
        raise InputError("the index arrays differ in length") from None
    for axis, column in zip(axes, columns, strict=True):
        if column.size and column.dtype.kind not in "iu":
            raise InputError(f"indices for mode {axis.name} must be integers, not {column.dtype}")
        if column.size and not (column.min() >= 0 and column.max() < axis.size):
            wrong = column.min() if column.min() < 0 else column.max()
            raise InputError(
                f"index {wrong} is out of range for mode {axis.name},"
                f" which runs from 0 to {axis.size - 1}"
            )
    return [column.astype(np.int64, copy=False).ravel() for column in columns], columns[0].shape
