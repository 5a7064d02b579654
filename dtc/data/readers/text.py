"""Text files, cut into runs of whole lines that can be read apart."""

from __future__ import annotations

import codecs
import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import IO, NamedTuple

from dtc.data.readers.files import File
from dtc.data.tasks import compute
from dtc.errors import InputError

SPAN_BYTES = 2**25
_STEP = 2**22


class Text(NamedTuple):
    """A file as UTF-8 bytes."""

    file: File
    encoding: str = "utf-8"

    @property
    def _is_utf8(self) -> bool:
        return codecs.lookup(self.encoding).name in ("utf-8", "utf-8-sig")

    @property
    def is_seekable(self) -> bool:
        return self._is_utf8 and not self.file.compression

    @contextmanager
    def open(self, at: int = 0) -> Iterator[IO[bytes]]:
        with self.file.open() as stream:
            if not self._is_utf8:
                import io

                import pyarrow as pa

                recoded = pa.transcoding_input_stream(
                    pa.PythonFile(stream, "r"), self.encoding, "utf-8"
                )
                stream = io.BufferedReader(recoded)
            if self.is_seekable:
                stream.seek(at)
            else:
                for done in range(0, at, _STEP):
                    stream.read(min(_STEP, at - done))
            yield stream

    def opening(self, length: int) -> list[bytes]:
        """The whole lines among about the first `length` bytes, with their line ends."""
        with self.open() as stream:
            content = stream.read(length)
            cut_short = bool(stream.read(1))
        self.decode(content[: content.rfind(b"\n") + 1] if cut_short else content, 1)
        lines = content.splitlines(keepends=True)
        return lines[:-1] if cut_short else lines

    def decode(self, content: bytes, first_line: int) -> str:
        try:
            text = content.decode("utf-8-sig")
            fault = content.find(b"\0")
        except UnicodeDecodeError as error:
            fault = error.start
        if fault >= 0:
            line = first_line + content.count(b"\n", 0, fault)
            raise InputError(
                f"{self.file.name}, line {line}: the text is not {self.encoding}; "
                "name its encoding, as in --encoding cp1252 or --encoding utf-16"
            )
        return text

    def length(self) -> int:
        with self.open() as stream:
            return sum(map(len, iter(partial(stream.read, _STEP), b"")))


class Span(NamedTuple):
    """The lines that begin from byte `start` up to `stop`, or to the end."""

    text: Text
    start: int
    stop: int | None
    aligned: bool  # a line is known to begin at `start`

    def read(self) -> bytes:
        with self._at_first_line() as (stream, first):
            if self.stop is None:
                return stream.read()
            content = stream.read(max(0, self.stop - first))
            return content + stream.readline() if content[-1:] not in b"\n" else content

    def lines(self) -> tuple[int, list[str]]:
        """The number of the first line, and the lines. Slow: for messages and odd files."""
        with self._at_first_line() as (_, first):
            number = 1
        with self.text.open() as stream:
            for done in range(0, first, _STEP):
                number += stream.read(min(_STEP, first - done)).count(b"\n")
        content = self.read()
        self.text.decode(content, number)
        return number, [line.decode("utf-8-sig") for line in content.splitlines(keepends=True)]

    @contextmanager
    def _at_first_line(self) -> Iterator[tuple[IO[bytes], int]]:
        at = self.start if self.aligned else self.start - 1
        with self.text.open(at) as stream:
            yield stream, at if self.aligned else at + len(stream.readline())


def spans(texts: Sequence[Text], starts: Sequence[int]) -> list[list[Span]]:
    """Each text from its start on, in equal spans of at most about SPAN_BYTES."""
    # Only reading a stream tells its length, and each span then reads up to its own start.
    streams = [text for text in texts if not text.is_seekable and text.file.size > SPAN_BYTES // 2]
    lengths = dict(zip(streams, compute([text.length for text in streams]), strict=True))
    result = []
    for text, start in zip(texts, starts, strict=True):
        length = lengths.get(text, text.file.size) - start
        count = max(1, math.ceil(length / (SPAN_BYTES if text.is_seekable else 2 * SPAN_BYTES)))
        result.append(between(text, [start + length * step // count for step in range(count)]))
    return result


def between(text: Text, starts: Sequence[int]) -> list[Span]:
    stops = [*starts[1:], None]
    return [Span(text, a, b, a == starts[0]) for a, b in zip(starts, stops, strict=True)]


def rough_size(files: Sequence[File]) -> int:
    return sum(file.size * (4 if file.compression else 1) for file in files)
