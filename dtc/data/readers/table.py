"""A long table, whatever holds it: named columns, in pieces that can be read apart."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, Protocol

import numpy as np
import pyarrow as pa

from dtc.data.parallel import Task, then
from dtc.data.readers import numerals
from dtc.data.readers.listed import with_gaps
from dtc.data.readers.numerals import BadCell
from dtc.data.readers.reading import Reading
from dtc.data.source import Entries, Source
from dtc.errors import InputError


class Piece(Protocol):
    """Consecutive rows of a table."""

    @property
    def delimiter(self) -> str | None:
        """What separates the cells, if they were typed as text."""

    def read(self, columns: Sequence[str]) -> pa.Table: ...

    def place(self, row: int) -> str:
        """Where the user finds this row, such as "sales.csv, line 12"."""


class Rows(NamedTuple):
    """A piece that has been read. A cell that makes no sense is an error with its place."""

    cells: pa.Table
    piece: Piece

    @contextmanager
    def blaming(self, column: str) -> Iterator[pa.ChunkedArray]:
        try:
            yield self.cells[column]
        except BadCell as bad:
            raise InputError(f"{self.piece.place(bad.row)}: {column} {bad.cause}") from None

    def values(self, column: str, reading: Reading) -> np.ndarray:
        with self.blaming(column) as cells:
            values = with_gaps(numerals.numbers(cells, reading, self.piece.delimiter), reading)
            if (infinite := np.isinf(values)).any():
                raise BadCell(
                    int(infinite.argmax()), "is infinite; if that means a gap, leave it empty"
                )
            return values

    def indices(self, column: str, first: int, size: int | None) -> np.ndarray:
        with self.blaming(column) as cells:
            found = numerals.whole_numbers(cells)
            last = np.iinfo(np.int64).max if size is None else first + size - 1
            if len(found) and (found.min() < first or found.max() > last):
                row = int(((found < first) | (found > last)).argmax())
                span = f"start at {first}" if size is None else f"run from {first} to {last}"
                raise BadCell(row, f"has index {found[row]}, out of range: indices {span}")
            return found

    def labels(self, column: str) -> tuple[np.ndarray, pa.Array]:
        """Each row's position among the distinct labels, and those labels."""
        from dtc.data.labels import factorise

        with self.blaming(column) as cells:
            if pa.types.is_nested(cells.type):
                raise BadCell(0, f"holds {cells.type} values, which cannot be labels")
            codes, distinct = factorise(cells, trim=self.piece.delimiter is not None)
            if len(codes) and codes.min() < 0:
                raise BadCell(int(codes.argmin()), "is empty, but every row needs a label there")
            return codes, distinct


@dataclass(frozen=True)
class Table:
    name: str
    columns: tuple[str, ...]
    pieces: Sequence[Any]  # each a Piece, or a Delayed that gives one
    sample: Callable[[], pa.Table]  # the first rows
    nbytes: int
    in_memory: bool = False
    positional: bool = False  # the columns have no names in the file, and hold plain indices

    def tasks(self, step: Callable[[Rows], Any], columns: Sequence[str] = ()) -> list[Task]:
        """One task per piece, which applies `step` to its rows."""
        run = partial(_apply, step=step, columns=tuple(columns or self.columns))
        return [
            then(piece, run) if hasattr(piece, "__dask_graph__") else partial(run, piece)
            for piece in self.pieces
        ]

    def find(self, name: str) -> str | None:
        return find_column(name, self.columns, self.name)

    def column(self, name: str) -> str:
        if (found := self.find(name)) is None:
            raise InputError(
                f"{self.name} has no column {name!r}; it has {', '.join(self.columns)}"
            )
        return found


def find_column(name: str, columns: Sequence[str], table: str) -> str | None:
    """The column called `name`, whatever its spaces and letter case."""
    if name in columns:
        return name
    alike = [column for column in columns if _plain(column) == _plain(name)]
    if len(alike) > 1:
        raise InputError(f"{name!r} could be column {' or '.join(map(repr, alike))} of {table}")
    return alike[0] if alike else None


def check_distinct(columns: Sequence[str], place: str) -> None:
    if repeated := [name for at, name in enumerate(columns) if name in columns[:at]]:
        raise InputError(f"{place}: two columns are called {repeated[0]!r}")


def to_source(table: Table, modes: tuple[str, ...], value: str, reading: Reading) -> Source:
    """With a shape, or in a table without names, the modes hold indices; otherwise labels."""
    indexed = table.positional or reading.shape is not None or reading.base is not None
    if reading.shape and len(reading.shape) != len(modes):
        raise InputError(
            f"{table.name} has {len(modes)} modes, but shape lists {len(reading.shape)}"
        )
    base = reading.base if table.positional else reading.base or 0
    step = partial(_indexed_entries, base=base) if indexed else _labelled_entries
    return Source(
        table.tasks(partial(step, modes=modes, value=value, reading=reading), (*modes, value)),
        modes,
        table.nbytes,
        value,
        reading.shape,
        base=base,
        in_memory=table.in_memory,
        gaps_may_be_zeros=table.positional and reading.absent is None,
    )


def _indexed_entries(
    rows: Rows, modes: Sequence[str], value: str, reading: Reading, base: int | None
) -> Entries:
    sizes = reading.shape if reading.shape and base is not None else [None] * len(modes)
    coords = [rows.indices(mode, base or 0, size) for mode, size in zip(modes, sizes, strict=True)]
    return Entries(coords, rows.values(value, reading))


def _labelled_entries(rows: Rows, modes: Sequence[str], value: str, reading: Reading) -> Entries:
    coords, labels = zip(*map(rows.labels, modes), strict=True)
    return Entries(coords, rows.values(value, reading), labels)


def _apply(piece: Piece, step: Callable[[Rows], Any], columns: Sequence[str]) -> Any:
    return step(Rows(piece.read(columns), piece))


def _plain(name: str) -> str:
    return re.sub(r"[\s_]+", "", name).casefold()
