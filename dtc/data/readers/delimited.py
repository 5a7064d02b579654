"""CSV and TSV files. Every cell is read as text, so that labels stay as they were typed."""

from __future__ import annotations

import csv as strict_csv
from collections.abc import Sequence
from functools import partial, reduce
from itertools import islice
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from dtc.data.readers import text
from dtc.data.readers.files import File
from dtc.data.readers.header import Layout, find_layout, records
from dtc.data.readers.reading import Reading
from dtc.data.readers.table import UNNAMED, Table, same_columns, with_folder_keys
from dtc.data.readers.text import Span, Text
from dtc.errors import InputError

_SAMPLE_BYTES = 2**18


class _Piece(NamedTuple):
    span: Span
    layout: Layout

    @property
    def delimiter(self) -> str:
        return self.layout.delimiter

    def read(self, columns: Sequence[str]) -> pa.Table:
        content = self.span.read()
        try:
            cells = self.parse(content)
        except pa.ArrowInvalid as error:
            self._find_fault()
            raise InputError(f"{self.span.text.file.name}: {error}") from error
        if b'"' in content and content.count(b'"') % 2:
            self._find_fault()  # an open quote would swallow the rows after it
        return with_folder_keys(cells, self.span.text.file).select(columns)

    def parse(self, content: bytes, uneven: Any = None) -> pa.Table:
        names = self.layout.names
        quoted = b'"' in content
        cells = csv.read_csv(
            pa.BufferReader(content or b"\n"),
            csv.ReadOptions(column_names=names, use_threads=False, block_size=2**22),
            csv.ParseOptions(
                delimiter=self.delimiter,
                newlines_in_values=quoted,
                invalid_row_handler=uneven or partial(_skip_blank, delimiter=self.delimiter),
            ),
            csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.string()),
                null_values=[""],
                strings_can_be_null=True,
            ),
        )
        return _without_blank_rows(cells)

    def place(self, row: int) -> str:
        first, lines = self.span.lines()
        found = next(islice(records(lines, self.delimiter), row, None), None)
        return f"{self.span.text.file.name}, line {first + (found.first if found else row)}"

    def _find_fault(self) -> None:
        first, lines = self.span.lines()
        width, name = len(self.layout.names), self.span.text.file.name
        reader = strict_csv.reader(lines, delimiter=self.delimiter, strict=True)
        number = first
        try:
            for cells in reader:
                if len(cells) != width and any(cell.strip() for cell in cells):
                    raise InputError(
                        f"{name}, line {number}: {len(cells)} cells, where the table has {width} "
                        f"columns: {lines[number - first].strip()[:80]!r}"
                    )
                number = first + reader.line_num
        except strict_csv.Error as error:
            raise InputError(f"{name}, line {number}: a quote is not closed ({error})") from error


def open_delimited(files: Sequence[File], reading: Reading) -> Table:
    texts = [Text(file, reading.encoding) for file in files]
    layouts = {each: layout for each in texts if (layout := find_layout(each, reading))}
    if not layouts:
        raise InputError(f"{files[0].name} is empty")
    first, model = next(iter(layouts.items()))
    cut = text.spans(list(layouts), [layout.start for layout in layouts.values()])
    pieces = []
    for (each, layout), spans in zip(layouts.items(), cut, strict=True):
        names = same_columns(layout.names, each.file, model.names, first.file)
        if layout.multiline and len(spans) > 1:
            spans = text.between(each, _starts_outside_quotes(each, layout.start))
        pieces += [_Piece(span, layout._replace(names=names)) for span in spans]
    sample = _sample(pieces)
    columns = tuple(
        name
        for name in sample.column_names
        if not name.startswith(UNNAMED) or sample[name].null_count < len(sample)
    )
    return Table(first.file.name, columns, pieces, lambda: sample, text.rough_size(files))


def _sample(pieces: Sequence[_Piece]) -> pa.Table:
    for piece in pieces:
        opening = piece.span._replace(stop=piece.span.start + _SAMPLE_BYTES)
        try:
            cells = piece.parse(opening.read(), uneven=lambda _: "skip")
        except pa.ArrowInvalid:
            cells = piece.read(piece.layout.names)
        if len(cells):
            break
    return with_folder_keys(cells, piece.span.text.file)


def _starts_outside_quotes(source: Text, start: int) -> list[int]:
    """Where cells hold line breaks, only counting quotes from the top tells where rows begin."""
    starts = []
    with source.open(start) as stream:
        while content := stream.read(text.SPAN_BYTES):
            starts.append(start)
            start += len(content)
            quotes = content.count(b'"')
            while line := stream.readline():
                start += len(line)
                if (quotes := quotes + line.count(b'"')) % 2 == 0:
                    break
    return starts


def _skip_blank(row: csv.InvalidRow, delimiter: str) -> str:
    return "error" if row.text.replace(delimiter, "").replace('""', "").strip() else "skip"


def _without_blank_rows(cells: pa.Table) -> pa.Table:
    """Spreadsheets save an empty row as its delimiters alone."""
    blanks = []
    for column in cells.columns:
        blanks.append(pc.or_kleene(pc.is_null(column), pc.utf8_is_space(column)))
        if not pc.any(blanks[-1]).as_py():
            return cells
    return cells.filter(pc.invert(reduce(pc.and_, blanks)))
