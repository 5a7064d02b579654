"""Long tables in memory: pandas, Dask and Arrow."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import pyarrow as pa

from dtc.data.readers.table import SAMPLE_ROWS, Table, check_distinct
from dtc.data.source import PART_ENTRIES
from dtc.data.tasks import then
from dtc.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

_NAME = "the table"


class FramePiece(NamedTuple):
    frame: pd.DataFrame | pa.Table
    first: int = 0
    name: str = _NAME

    @property
    def delimiter(self) -> None:
        return None

    def read(self, columns: Sequence[str]) -> pa.Table:
        if isinstance(self.frame, pa.Table):
            return self.frame.select(columns)
        own = {str(name): name for name in self.frame.columns}
        return pa.table({name: self._column(own[name]) for name in columns})

    def place(self, row: int) -> str:
        return f"{self.name}, row {self.first + row} (from 0)"

    def _column(self, name: Any) -> pa.Array:
        cells = self.frame[name]
        try:
            return pa.array(cells, from_pandas=True)
        except (pa.ArrowException, OverflowError):  # mixed types, such as 3.5 beside "n/a"
            return pa.array(cells.astype("string"), from_pandas=True)


def open_frame(frame: Any) -> Table:
    if not isinstance(frame, pa.Table) and hasattr(frame, "to_delayed"):
        return _open_dask(frame)
    if isinstance(frame, pa.Table):
        columns, rows = tuple(frame.column_names), frame
    else:
        frame = flattened(frame)
        columns, rows = _names(frame), frame.iloc
    check_distinct(columns, _NAME)
    starts = range(0, max(1, len(frame)), PART_ENTRIES)
    pieces = [FramePiece(rows[start : start + PART_ENTRIES], start) for start in starts]
    sample = partial(FramePiece(rows[:SAMPLE_ROWS]).read, columns)
    return Table(_NAME, columns, pieces, sample, len(frame) * 8 * len(columns), in_memory=True)


def flattened(frame: pd.DataFrame | pd.Series) -> pd.DataFrame:
    """With the labels in its index as columns. An index that only numbers the rows has none."""
    index = frame.index
    if frame.ndim == 1:
        if index.nlevels < 2:
            raise InputError("a Series needs a MultiIndex, with one level per mode")
        frame = frame.to_frame("value" if frame.name is None else frame.name)
    if index.names == [None] and index.dtype.kind in "iu":
        return frame
    return frame.reset_index([at for at, name in enumerate(index.names) if name not in frame])


def _open_dask(frame: Any) -> Table:
    columns = _names(flattened(frame._meta))
    check_distinct(columns, _NAME)
    pieces = [
        then(partition, partial(_partition, name=f"partition {at}"))
        for at, partition in enumerate(frame.to_delayed())
    ]

    def sample() -> pa.Table:
        for piece in pieces:
            if len(cells := then(piece, partial(_opening, columns=columns)).compute()):
                break
        return cells

    # Counting the rows would compute the whole frame, so take each partition for a full part.
    return Table(_NAME, columns, pieces, sample, len(pieces) * PART_ENTRIES * 8 * len(columns))


def _partition(frame: pd.DataFrame, name: str) -> FramePiece:
    return FramePiece(flattened(frame), name=name)


def _opening(piece: FramePiece, columns: Sequence[str]) -> pa.Table:
    return FramePiece(piece.frame.iloc[:SAMPLE_ROWS]).read(columns)


def _names(frame: Any) -> tuple[str, ...]:
    return tuple(map(str, frame.columns))
