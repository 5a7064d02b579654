"""Long tables as CSV or Parquet. Workers make the pieces; this process appends them in order."""

from __future__ import annotations

import codecs
import csv as header_csv
import io
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing
from functools import partial
from typing import IO, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from fsspec.compression import compr

from dtc.data.boxes import Box, extent
from dtc.data.columns import is_text
from dtc.data.labels import decode
from dtc.data.readers.files import File
from dtc.data.readers.table import Rows
from dtc.data.tasks import Task, then
from dtc.errors import InputError
from dtc.output.filling import Grid, RowFiller
from dtc.output.publish import new_file
from dtc.output.streaming import in_order

FILLED = "filled"
_FORMULA = r"^[=@]|^[-+].*[^\d.,eE+\- ]"


class Written(NamedTuple):
    rows: int
    columns: list[str]
    formulas: bool  # a spreadsheet would run some of the text


class _Lines(NamedTuple):
    content: pa.Buffer
    facts: Written


def unused(name: str, taken: Sequence[str]) -> str:
    """A name for a new column that leaves the user's columns alone."""
    return unused(f"{name}_", taken) if name in taken else name


def grid_rows(grid: Grid, box: Box) -> pa.Table:
    values, gaps = grid.read(box)
    indices = np.indices(extent(box), np.int64).reshape(len(box), -1)
    columns = {
        axis.name: decode(axis, index + side.start)
        for axis, index, side in zip(grid.model.axes, indices, box, strict=True)
    }
    columns[unused(grid.model.value, list(columns))] = values.ravel()
    columns[unused(FILLED, list(columns))] = gaps.ravel()
    return pa.table(columns)


def own_rows(filler: RowFiller, rows: Rows) -> pa.Table:
    values, gaps = filler(rows)
    cells, name = rows.cells, filler.model.value
    cells = cells.set_column(cells.column_names.index(name), name, pa.array(values))
    return cells.append_column(unused(FILLED, cells.column_names), pa.array(gaps))


def write_table(pieces: Sequence[Task], file: File, spreadsheet: bool = False) -> Written:
    """Each of `pieces` gives an Arrow table with the same columns."""
    with new_file(file) as stream:
        if file.format == "parquet":
            with closing(in_order(pieces)) as tables:
                return _write_parquet(tables, stream, file)
        delimiter = "\t" if file.extension in (".tsv", ".tab") else ","
        encode = partial(_csv_lines, delimiter=delimiter, spreadsheet=spreadsheet)
        with ExitStack() as stack:
            if file.compression:
                stream = stack.enter_context(compr[file.compression](stream, mode="wb"))
            runs = stack.enter_context(closing(in_order([then(p, encode) for p in pieces])))
            return _write_csv(runs, stream, delimiter, spreadsheet)


def _write_parquet(tables: Iterator[pa.Table], stream: IO[bytes], file: File) -> Written:
    from pyarrow import parquet

    table, count = next(tables), 0
    schema = table.schema.remove_metadata()
    # Estimates never repeat, so a dictionary would only be built and thrown away.
    repeating = [field.name for field in schema if not pa.types.is_floating(field.type)]
    with parquet.ParquetWriter(stream, schema, use_dictionary=repeating) as writer:
        while table is not None:
            try:
                writer.write_table(table.cast(schema))
            except (pa.ArrowInvalid, pa.ArrowNotImplementedError) as error:
                cause = f"the input's files differ in a column's type ({error})"
                raise InputError(f"cannot write {file.name}: {cause}") from error
            count += len(table)
            table = next(tables, None)
    return Written(count, schema.names, False)


def _write_csv(
    runs: Iterator[_Lines], stream: IO[bytes], delimiter: str, spreadsheet: bool
) -> Written:
    facts: list[Written] = []
    for run in runs:
        if not facts:
            names, header = pa.array(run.facts.columns), io.StringIO()
            header_csv.writer(header, delimiter=delimiter, lineterminator="\n").writerow(
                (_defused(names) if spreadsheet else names).to_pylist()
            )
            stream.write(codecs.BOM_UTF8 * spreadsheet + header.getvalue().encode())
        stream.write(run.content)
        facts.append(run.facts)
    rows, columns, formulas = zip(*facts, strict=True)
    return Written(sum(rows), columns[0], any(formulas))


def _csv_lines(table: pa.Table, delimiter: str, spreadsheet: bool) -> _Lines:
    from pyarrow import csv

    columns = [_printable(table[name], name) for name in table.column_names]
    if spreadsheet:
        columns = [_defused(column) if is_text(column.type) else column for column in columns]
    table = pa.table(columns, table.column_names)
    for quoting in "none", "needed":  # Arrow's "needed" quotes all text, so it comes second
        sink = pa.BufferOutputStream()
        options = csv.WriteOptions(include_header=False, delimiter=delimiter, quoting_style=quoting)
        try:
            csv.write_csv(table, sink, options)
            break
        except pa.ArrowInvalid:
            if quoting == "needed":
                raise
    formulas = any(_holds_formula(column) for column in columns if is_text(column.type))
    return _Lines(sink.getvalue(), Written(len(table), table.column_names, formulas))


def _printable(column: pa.ChunkedArray, name: str) -> pa.ChunkedArray:
    if pa.types.is_dictionary(column.type):
        column = column.cast(column.type.value_type)
    if pa.types.is_nested(column.type):
        raise InputError(f"CSV cannot hold column {name}, of {column.type}; write Parquet instead")
    if pa.types.is_timestamp(column.type):
        # Without the nine zeros that Arrow prints for whole seconds.
        return pc.replace_substring_regex(column.cast(pa.string()), r"\.0+($|[Z+-])", r"\1")
    return column.cast(pa.string()) if is_text(column.type) else column


def _holds_formula(column: pa.ChunkedArray) -> bool:
    # Few texts sort below "0" or between "=" and "A", and comparing is far cheaper than matching.
    odd = pc.or_(pc.less(column, "0"), pc.and_(pc.greater(column, "<"), pc.less(column, "A")))
    return bool(pc.any(pc.match_substring_regex(column.filter(odd), _FORMULA)).as_py())


def _defused(text: pa.ChunkedArray) -> pa.ChunkedArray:
    return pc.replace_substring_regex(text, f"({_FORMULA})", r"'\1", max_replacements=1)
