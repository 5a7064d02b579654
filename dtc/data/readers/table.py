"""A long table, whatever holds it: named columns, in pieces that can be read apart."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, Protocol
from urllib.parse import unquote

import numpy as np
import pyarrow as pa

from dtc.data.columns import as_numpy, is_text
from dtc.data.readers import numerals
from dtc.data.readers.files import File
from dtc.data.readers.listed import with_gaps
from dtc.data.readers.numerals import BadCell
from dtc.data.readers.reading import Reading
from dtc.data.source import Entries, Source
from dtc.data.tasks import Task, is_delayed, then
from dtc.errors import InputError

UNNAMED = "Unnamed: "  # begins the name of a column that has none, as in pandas
SAMPLE_ROWS = 10_000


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
        with self.blaming(column) as cells:
            if pa.types.is_nested(cells.type):
                raise BadCell(0, f"holds {cells.type} values, which cannot be labels")
            codes, distinct = _factorise(cells, trim=self.piece.delimiter is not None)
            if len(codes) and codes.min() < 0:
                raise BadCell(
                    int(codes.argmin()), "is empty, but a mode needs a label in every row"
                )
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
            then(piece, run) if is_delayed(piece) else partial(run, piece) for piece in self.pieces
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


def same_columns(
    names: Sequence[str], file: File, expected: Sequence[str], first: File
) -> tuple[str, ...]:
    """The `names` of the columns in `file`, as the first file of the table spells them."""
    found = tuple(find_column(name, expected, first.name) or name for name in names)
    own, usual = [*found, *dict(file.keys)], [*expected, *dict(first.keys)]
    if sorted(own) != sorted(usual):
        raise InputError(
            f"{file.name} has the columns {', '.join(own)}, but {first.name} has {', '.join(usual)}"
        )
    return found


def with_folder_keys(cells: pa.Table, file: File) -> pa.Table:
    """A partitioned table keeps some columns in the names of its folders, as in year=2024."""
    for key, label in file.keys:
        if key not in cells.column_names:
            known = None if label == "__HIVE_DEFAULT_PARTITION__" else unquote(label)
            cells = cells.append_column(key, pa.repeat(pa.scalar(known, pa.string()), len(cells)))
    return cells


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


def _factorise(column: pa.ChunkedArray, trim: bool) -> tuple[np.ndarray, pa.Array]:
    """Each row's position among the distinct labels, or −1 where it has none, and the labels."""
    import pyarrow.compute as pc

    if pa.types.is_dictionary(column.type):
        column = column.cast(column.type.value_type)
    if is_text(column.type) or pa.types.is_null(column.type):
        column = column.cast(pa.string())
    elif pa.types.is_floating(column.type):
        # Adding zero makes −0.0 and 0.0 one label.
        column = pc.if_else(pc.is_nan(column), None, pc.add(column, pa.scalar(0, column.type)))
    encoded = pc.dictionary_encode(column).combine_chunks()
    codes, distinct = encoded.indices, encoded.dictionary
    if trim and not (trimmed := pc.utf8_trim_whitespace(distinct)).equals(distinct):
        again = pc.dictionary_encode(pc.if_else(pc.equal(trimmed, ""), None, trimmed))
        codes, distinct = again.indices.take(codes), again.dictionary
    return as_numpy(codes.fill_null(-1) if codes.null_count else codes), distinct


def _apply(piece: Piece, step: Callable[[Rows], Any], columns: Sequence[str]) -> Any:
    return step(Rows(piece.read(columns), piece))


def _plain(name: str) -> str:
    return re.sub(r"[\s_]+", "", name).casefold()
