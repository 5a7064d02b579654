"""A model's estimates for the rows of a query table, streamed from files to a file."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

import pyarrow as pa

from dtc import storage
from dtc.data.axes import Axis
from dtc.data.readers import Reading, files, open_table
from dtc.data.readers.queries import encode_rows, query_columns
from dtc.data.readers.table import Rows, Table
from dtc.data.readers.tns import open_tns
from dtc.errors import InputError
from dtc.model.intervals import check_coverage
from dtc.output import publish
from dtc.output.tables import Written, unused, write_table

if TYPE_CHECKING:
    from dtc.model.model import Model


def predict_to(
    model: Model,
    query: Sequence[str],
    output: storage.Path,
    reading: Reading,
    *,
    coverage: float | None = None,
    unseen: str = "error",
    overwrite: bool = False,
    spreadsheet: bool = False,
) -> Written:
    """Write the query's rows, in their order, with `estimate`, and `low` and `high` if asked."""
    if coverage is not None:
        check_coverage(coverage)
    file = publish.output_file(output, publish.TABLES)
    found = files.find(query)
    publish.check_output(file, overwrite, [*query, *(each.url for each in found)])
    table, reading = _open_query(found, reading, model.axes)
    axes = model.axes
    if reading.base is not None:
        axes = tuple(axis._replace(base=reading.base) for axis in axes)
    if reading.modes and len(reading.modes) != len(axes):
        raise InputError(f"the model has {len(axes)} modes, but modes lists {len(reading.modes)}")
    if table.positional:
        columns = table.columns[: len(axes)]
    else:
        columns = tuple(map(table.column, reading.modes or ())) or query_columns(axes, table)
    step = partial(_answer, model, axes, columns, coverage, unseen)
    return write_table(table.tasks(step), file, spreadsheet)


def _open_query(
    found: list[files.File], reading: Reading, axes: Sequence[Axis]
) -> tuple[Table, Reading]:
    if found[0].format == "tns":
        return open_tns(found, reading, tuple(axis.name for axis in axes))
    if (table := open_table(found, reading)) is None:
        raise InputError(f"a query is a CSV, Parquet or .tns table, which {found[0].name} is not")
    return table, reading


def _answer(
    model: Model,
    axes: Sequence[Axis],
    columns: Sequence[str],
    coverage: float | None,
    unseen: str,
    rows: Rows,
) -> pa.Table:
    coords = encode_rows(axes, rows, columns, unseen)
    cells, answers = rows.cells, model.answers(coords, coverage)
    for name, answer in zip(("estimate", "low", "high"), answers, strict=False):
        cells = cells.append_column(unused(name, cells.column_names), pa.array(answer))
    return cells
