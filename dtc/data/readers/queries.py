"""A table whose rows name cells of a known tensor, as indices."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from dtc.data.axes import Axis
from dtc.data.labels import positions
from dtc.data.readers.frames import open_frame
from dtc.data.readers.numerals import BadCell
from dtc.data.readers.reading import default_modes
from dtc.data.readers.table import UNNAMED, Rows, Table
from dtc.errors import InputError

UNSEEN = ("error", "average")


def encode_query(axes: Sequence[Axis], at: Any, unseen: str = "error") -> np.ndarray:
    """The (order, n) indices of the rows of a DataFrame or Arrow table; −1 is the average row."""
    table = open_frame(at)
    columns = query_columns(axes, table)
    rows = (Rows(piece.read(columns), piece) for piece in table.pieces)
    return np.concatenate([encode_rows(axes, each, columns, unseen) for each in rows], axis=1)


def query_columns(axes: Sequence[Axis], table: Table) -> tuple[str, ...]:
    """The column for each mode: by name, or in order if the modes were never named."""
    modes = tuple(axis.name for axis in axes)
    named = tuple(name for name in table.columns if not name.startswith(UNNAMED))
    if modes == default_modes(len(axes)) and not any(map(table.find, modes)):
        if len(named) == len(modes):
            return named
        raise InputError(
            f"the model's {len(modes)} modes have no names, and {table.name} has {len(named)} "
            f"columns; pick them with --modes, or call them {', '.join(modes)}"
        )
    return tuple(map(table.column, modes))


def encode_rows(
    axes: Sequence[Axis], rows: Rows, columns: Sequence[str], unseen: str = "error"
) -> np.ndarray:
    if unseen not in UNSEEN:
        raise InputError(f"unseen must be 'error' or 'average', not {unseen!r}")
    coords = np.empty((len(axes), len(rows.cells)), np.int64)
    for index, axis, column in zip(coords, axes, columns, strict=True):
        if axis.labels is not None:
            codes, distinct = rows.labels(column)
            index[:] = positions(distinct, axis.labels)[codes]
        elif unseen == "error":
            index[:] = rows.indices(column, axis.base, axis.size) - axis.base
        else:
            # An index below the base is not a new row: the query counts from the wrong number.
            index[:] = rows.indices(column, axis.base, None) - axis.base
            index[index >= axis.size] = -1
        if unseen == "error" and index.min(initial=0) < 0:
            row = int(index.argmin())
            with rows.blaming(column) as cells:
                raise BadCell(
                    row,
                    f"has the label {cells[row].as_py()!r}, which the model has never seen; "
                    "--unseen average (unseen='average') uses the average row for it",
                )
    return coords
