"""Which of a table's columns are the modes, and which is the value."""

from __future__ import annotations

from collections.abc import Sequence

import pyarrow as pa

from dtc.data.columns import is_text
from dtc.data.readers import numerals
from dtc.data.readers.reading import Reading
from dtc.data.readers.table import UNNAMED, Table
from dtc.errors import InputError

_LOOK_AT = 2000  # cells of a text column that decide whether it holds numbers


def choose_roles(table: Table, reading: Reading) -> tuple[tuple[str, ...], str]:
    """The modes and the value: as the user says, or else as only one reading allows."""
    modes = tuple(map(table.column, reading.modes or ()))
    named = [name for name in table.columns if not name.startswith(UNNAMED)]
    if reading.value is not None:
        value = table.column(reading.value)
    else:
        value = _only_value(table, [name for name in named if name not in modes], reading)
    if value in modes or len(set(modes)) < len(modes):
        raise InputError(f"a column of {table.name} is named twice among the modes and the value")
    if not modes:
        modes = tuple(name for name in named if name != value)
        _refuse_second_measure(table, modes, value, reading)
    if len(modes) < 2:
        raise InputError(
            f"a long table needs 2 or more columns of labels beside its values, but {table.name} "
            f"has {len(modes)}: {', '.join(modes)}"
        )
    return modes, value


def _only_value(table: Table, columns: Sequence[str], reading: Reading) -> str:
    if (plainly := table.find("value")) in columns:
        return str(plainly)
    if reading.modes and len(columns) == 1:
        return columns[0]
    sample = table.sample()
    if not len(sample):
        raise InputError(f"nothing is observed: {table.name} has no rows")
    numeric = [name for name in columns if _may_be_values(sample[name], reading)]
    if len(numeric) == 1:
        return numeric[0]
    if not numeric:
        raise InputError(
            f"found no column of numbers in {table.name} among {', '.join(columns)}; "
            "name it with --value (value=)"
        )
    shown = ", ".join(numeric[:8]) + (", …" if len(numeric) > 8 else "")
    raise InputError(
        f"{table.name} has several columns of numbers ({shown}); "
        "say which holds the values with --value (value=), or melt it if it is a wide table"
    )


def _may_be_values(column: pa.ChunkedArray, reading: Reading) -> bool:
    """Half is enough: a few typing errors must not hand the role to a column of years."""
    if not is_text(column.type):
        return numerals.is_numeric(column.type) or pa.types.is_null(column.type)
    filled = [cell for cell in _spread(column) if not numerals.looks_missing(cell, reading)]
    if any(cell.strip().isdigit() and not numerals.looks_numeric(cell) for cell in filled):
        return False  # codes with leading zeros
    return 2 * sum(map(numerals.looks_numeric, filled)) >= len(filled)


def _refuse_second_measure(
    table: Table, modes: Sequence[str], value: str, reading: Reading
) -> None:
    """A column of fractions that the other labels already determine is hardly a mode."""
    if len(modes) < 3:
        return
    sample = table.sample()
    measures = [name for name in modes if _holds_fractions(sample[name], reading)]
    for name in measures:
        others = [other for other in modes if other != name]
        if _distinct_rows(sample, others) == _distinct_rows(sample, modes):
            likely = ",".join(mode for mode in modes if mode not in measures)
            raise InputError(
                f"column {name} of {table.name} looks like a measurement, as {value} is, and not "
                f"like labels; name the modes with --modes (modes=), such as {likely}"
            )


def _holds_fractions(column: pa.ChunkedArray, reading: Reading) -> bool:
    if pa.types.is_floating(column.type):
        return any(cell % 1 for cell in column.drop_null().to_pylist())
    return (
        is_text(column.type)
        and _may_be_values(column, reading)
        and any("." in cell or "," in cell for cell in _spread(column))
    )


def _distinct_rows(sample: pa.Table, columns: Sequence[str]) -> int:
    return len(set(zip(*(map(str, sample[name].to_pylist()) for name in columns), strict=True)))


def _spread(column: pa.ChunkedArray) -> list[str]:
    cells = column.drop_null().to_pylist()
    return cells[:: len(cells) // _LOOK_AT + 1]
