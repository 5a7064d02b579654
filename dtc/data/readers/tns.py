"""Coordinate lists as text: FROSTT's .tns, with or without Tensor Toolbox's `sptensor` header."""

from __future__ import annotations

import codecs
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import pyarrow as pa
from pyarrow import csv

from dtc.data.readers import text
from dtc.data.readers.files import File
from dtc.data.readers.reading import Reading
from dtc.data.readers.table import Rows, Table, check_distinct
from dtc.data.readers.text import Span, Text
from dtc.errors import InputError

_COMMENT = "#%"


class _Layout(NamedTuple):
    start: int  # of the first entry, in bytes
    width: int
    separator: str
    shape: tuple[int, ...] | None
    promised: int | None


class _Piece(NamedTuple):
    span: Span
    columns: tuple[str, ...]
    order: int
    separator: str
    promised: int | None  # the header's number of entries, when this is the whole file
    reading: Reading

    @property
    def delimiter(self) -> str:
        return self.separator

    def read(self, columns: Sequence[str]) -> pa.Table:
        content = self.span.read()
        try:
            cells = self._parse(content, self.separator, pa.int64(), pa.float64())
        except pa.ArrowInvalid:
            rows = Rows(self._parse_loosely(content), self)
            indices = [rows.indices(name, 0, None) for name in self.columns[: self.order]]
            values = [rows.values(name, self.reading) for name in self.columns[self.order :]]
            cells = pa.table([*indices, *values], self.columns)
        if self.promised not in (None, len(cells)):
            name = self.span.text.file.name
            raise InputError(
                f"{name} has {len(cells)} entries, but its header says {self.promised}"
            )
        return cells.select(columns)

    def place(self, row: int) -> str:
        return f"{self.span.text.file.name}, line {self._entries()[row][0]}"

    def _parse(
        self, content: bytes | pa.Buffer, separator: str, index: pa.DataType, value: pa.DataType
    ) -> pa.Table:
        kinds = {name: index if at < self.order else value for at, name in enumerate(self.columns)}
        return csv.read_csv(
            pa.BufferReader(content),
            csv.ReadOptions(column_names=self.columns, use_threads=False),
            csv.ParseOptions(delimiter=separator, quote_char=False),
            csv.ConvertOptions(column_types=kinds, null_values=[]),
        )

    def _parse_loosely(self, content: bytes) -> pa.Table:
        """For comments, aligned columns, and numbers in other spellings."""
        import pyarrow.compute as pc

        tidy = pa.array([content.removeprefix(codecs.BOM_UTF8)], pa.large_binary())
        for pattern, replacement in (
            (f"[{_COMMENT}][^\r\n]*", ""),
            ("[ \t]{2,}|\t", " "),
            (" ?[\r\n] ?", "\n"),
        ):
            tidy = pc.replace_substring_regex(tidy, pattern, replacement)
        try:
            return self._parse(tidy[0].as_py().strip() + b"\n", " ", pa.string(), pa.string())
        except pa.ArrowInvalid as error:
            for number, fields in self._entries():
                if len(fields) != len(self.columns):
                    raise InputError(
                        f"{self.span.text.file.name}, line {number}: {len(fields)} fields, "
                        f"where the first entry has {len(self.columns)}"
                    ) from error
            raise InputError(f"{self.span.text.file.name}: {error}") from error

    def _entries(self) -> list[tuple[int, list[str]]]:
        first, lines = self.span.lines()
        return [(at, fields) for at, line in enumerate(lines, first) if (fields := _fields(line))]


def open_tns(
    files: Sequence[File], reading: Reading, modes: tuple[str, ...] | None = None
) -> tuple[Table, Reading]:
    """The files as one table, and `reading` with what their headers add.

    A query gives the `modes` of its model, and then needs no values.
    """
    texts = [Text(file, reading.encoding) for file in files]
    found = {each: layout for each in texts if (layout := _layout(each))}
    if not found:
        raise InputError(f"{files[0].name} lists no entries")
    name, first = next((each.file.name, layout) for each, layout in found.items())
    for each, layout in found.items():
        if (layout.width, layout.shape) != (first.width, first.shape):
            raise InputError(f"{name} and {each.file.name} differ in their order or shape")
    if first.shape:
        if reading.shape not in (None, first.shape) or reading.base == 0:
            raise InputError(f"the header of {name} gives shape {first.shape}, counted from 1")
        reading = replace(reading, shape=first.shape, base=1)
    modes = modes or reading.mode_names(first.width - 1, name)
    if first.width - len(modes) not in (0, 1):
        raise InputError(f"{name} has {first.width} fields a line, for {len(modes)} modes")
    columns = (*modes, reading.value or "value")[: first.width]
    check_distinct(columns, name)
    cut = text.spans(list(found), [layout.start for layout in found.values()])
    pieces = [
        _Piece(
            span,
            columns,
            len(modes),
            layout.separator,
            layout.promised if len(own) == 1 else None,
            reading,
        )
        for layout, own in zip(found.values(), cut, strict=True)
        for span in own
    ]
    table = Table(
        name, columns, pieces, pa.schema([]).empty_table, text.rough_size(files), positional=True
    )
    return table, reading


def _layout(source: Text) -> _Layout | None:
    entries, start = [], 0
    for number, raw in enumerate(source.opening(2**18), 1):
        if fields := _fields(line := raw.decode("utf-8-sig")):
            entries.append((number, start, line, fields))
        start += len(raw)
        if len(entries) == 5:
            break
    if not entries and source.file.size > 2**18:
        raise InputError(f"{source.file.name} has no entry in its first 256 KiB")
    shape = count = None
    if entries and entries[0][3] == ["sptensor"]:
        try:
            (order,), shape, (count,) = (tuple(map(int, entry[3])) for entry in entries[1:4])
        except ValueError:
            order = None
        if shape is None or order != len(shape):
            raise InputError(
                f"{source.file.name}, line {entries[0][0]}: sptensor must be followed by "
                "lines that give the order, the shape and the number of entries"
            )
        entries = entries[4:]
    if not entries:
        return None
    number, start, line, fields = entries[0]
    if len(fields) < 2 or not fields[0].lstrip("+-")[:1].isdigit():
        raise InputError(
            f"{source.file.name}, line {number}: expected indices and a value with spaces "
            f"between them, not {line.strip()[:60]!r}"
        )
    width = len(shape) + 1 if shape else len(fields)
    return _Layout(start, width, "\t" if "\t" in line else " ", shape, count)


def _fields(line: str) -> list[str]:
    for mark in _COMMENT:
        line = line.partition(mark)[0]
    return line.split()
