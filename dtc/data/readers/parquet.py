"""Parquet files, a few row groups at a time."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

import pyarrow as pa
from pyarrow import parquet

from dtc.data.readers.files import File
from dtc.data.readers.table import (
    SAMPLE_ROWS,
    Table,
    check_distinct,
    same_columns,
    with_folder_keys,
)
from dtc.data.source import PART_ENTRIES

_ROW_NUMBERS = "__index_level_"  # what pandas calls an index that has no name
_BATCH_ROWS = 2**18


class _Piece(NamedTuple):
    file: File
    names: dict[str, str]  # the table's name for each column, and this file's
    groups: range
    first: int  # the row of the file at which the groups begin
    rows: range  # within the groups

    @property
    def delimiter(self) -> None:
        return None

    def read(self, columns: Sequence[str]) -> pa.Table:
        stored = [name for name in columns if name in self.names]
        own = [self.names[name] for name in stored]
        with self.file.open() as stream:
            reader = parquet.ParquetFile(stream, buffer_size=2**20, pre_buffer=False)
            schema = pa.schema([reader.schema_arrow.field(name) for name in own])
            cells = pa.Table.from_batches(self._batches(reader, own), schema)
        return with_folder_keys(cells.rename_columns(stored), self.file).select(columns)

    def place(self, row: int) -> str:
        return f"{self.file.name}, row {self.first + self.rows.start + row + 1}"

    def _batches(self, reader: parquet.ParquetFile, own: list[str]) -> Iterator[pa.RecordBatch]:
        if not self.rows:
            return
        size, at = min(_BATCH_ROWS, len(self.rows)), 0
        for batch in reader.iter_batches(size, self.groups, own, use_threads=False):
            if at + len(batch) > self.rows.start:
                skip = max(0, self.rows.start - at)
                yield batch.select(own).slice(skip, self.rows.stop - at - skip)
            if (at := at + len(batch)) >= self.rows.stop:
                return


def open_parquet(files: Sequence[File]) -> Table:
    pieces: list[_Piece] = []
    columns: tuple[str, ...] = ()
    for file in files:
        with file.open() as stream:
            reader = parquet.ParquetFile(stream)
        own = [name for name in reader.schema_arrow.names if not name.startswith(_ROW_NUMBERS)]
        check_distinct(own, file.name)
        columns = columns or tuple(own)
        names = dict(zip(same_columns(own, file, columns, files[0]), own, strict=True))
        lengths = [reader.metadata.row_group(at).num_rows for at in range(reader.num_row_groups)]
        pieces += [_Piece(file, names, *run) for run in _runs(lengths)]
    columns += tuple(key for key, _ in files[0].keys if key not in columns)
    opening = next((piece for piece in pieces if piece.rows), pieces[0])
    sample = partial(opening._replace(rows=opening.rows[:SAMPLE_ROWS]).read, columns)
    count = sum(len(piece.rows) for piece in pieces)
    return Table(files[0].name, columns, pieces, sample, count * (4 * len(columns) + 4))


def _runs(lengths: Sequence[int]) -> Iterator[tuple[range, int, range]]:
    """Small row groups joined, and large ones cut, into runs of at most PART_ENTRIES rows."""
    start = first = count = 0
    for stop, length in enumerate(lengths, 1):
        count += length
        if stop == len(lengths) or count + lengths[stop] > PART_ENTRIES:
            for at in range(0, max(1, count), PART_ENTRIES):
                yield range(start, stop), first, range(count)[at : at + PART_ENTRIES]
            start, first, count = stop, first + count, 0
    if not lengths:
        yield range(0), 0, range(0)
