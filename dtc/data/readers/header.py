"""Finding the delimiter and the header in the first lines of a CSV file."""

from __future__ import annotations

import csv
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from dtc.data.readers.numerals import looks_missing, looks_numeric
from dtc.data.readers.reading import Reading
from dtc.data.readers.table import UNNAMED, check_distinct, find_column
from dtc.data.readers.text import Text
from dtc.errors import InputError

_DELIMITERS = ",;\t|"
_OPENING_BYTES = 2**18
_RECORDS = 500


class Layout(NamedTuple):
    delimiter: str
    names: tuple[str, ...]  # one per field of a row
    start: int  # of the first row, in bytes
    multiline: bool  # some cell holds a line break


class Record(NamedTuple):
    first: int  # line, counted from 0
    stop: int
    cells: list[str]


def records(lines: Sequence[str], delimiter: str) -> Iterator[Record]:
    """The rows that are not blank."""
    reader, first = csv.reader(lines, delimiter=delimiter), 0
    try:
        for cells in reader:
            if any(cell.strip() for cell in cells):
                yield Record(first, reader.line_num, cells)
            first = reader.line_num
    except csv.Error:  # a cell too long to be real: an open quote, which the reader reports
        return


def find_layout(text: Text, reading: Reading) -> Layout | None:
    """None for a file with nothing in it."""
    raw = text.opening(_OPENING_BYTES)
    lines = [line.decode("utf-8-sig") for line in raw]
    parsed = {
        mark: list(islice(records(lines, mark), _RECORDS))
        for mark in reading.delimiter or _DELIMITERS
    }
    delimiter = max(parsed, key=lambda mark: _regularity(parsed[mark]))
    rows = parsed[delimiter]
    if not rows and text.file.size < _OPENING_BYTES and not "".join(lines).strip():
        return None
    width = _usual_width(rows)
    body = [row for row in rows if len(row.cells) == width]
    used = [at for at in range(width) if any(row.cells[at].strip() for row in body)]
    header = next((row for row in rows if width and _names_all(row.cells, used)), None)
    if header is None:
        raise InputError(
            f"{text.file.name}: found no header over columns separated by commas, semicolons, "
            "tabs or bars; name another separator with --delimiter"
        )
    place = f"{text.file.name}, line {header.first + 1}"
    given = [" ".join(cell.split()) for cell in header.cells]
    data = [name for name in given if looks_numeric(name)]
    if used[-1] > 1 and looks_missing(given[used[-1]], reading):
        data.append(given[used[-1]])
    if data and not (reading.value and find_column(reading.value, given, text.file.name)):
        raise InputError(
            f"{place}: expected a header, but {data[0]!r} looks like data; "
            "dtc reads long tables: a row of column names, then one row per cell"
        )
    if any(given[width:]):
        raise InputError(f"{place}: the header names {len(given)} columns, but rows have {width}")
    given = (given + [""] * width)[:width]
    names = tuple(name or f"{UNNAMED}{at}" for at, name in enumerate(given))
    check_distinct(names, place)
    multiline = any(row.stop - row.first > 1 for row in rows if row.first > header.first)
    return Layout(delimiter, names, sum(map(len, raw[: header.stop])), multiline)


def _usual_width(rows: Sequence[Record]) -> int:
    """Of rows with several cells. Ties go to the later rows, as titles come first."""
    widths = Counter(len(row.cells) for row in reversed(rows) if len(row.cells) > 1)
    return widths.most_common(1)[0][0] if widths else 0


def _regularity(rows: Sequence[Record]) -> tuple[bool, int, int]:
    """Decimal commas also split rows evenly, but into two cells, and not the header."""
    width = _usual_width(rows)
    count = sum(len(row.cells) == width for row in rows)
    return width > 2 and 2 * count > len(rows), count, width


def _names_all(cells: Sequence[str], used: Sequence[int]) -> bool:
    """Whether every column in use has a name here. R and pandas give row names none."""
    needed = used[1:] if used[0] == 0 and len(used) > 2 else used
    return len(cells) > used[-1] and all(cells[at].strip() for at in needed)
