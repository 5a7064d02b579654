"""Ingest as tasks: a sample sort from a source's parts into blocks.

Parts are parsed, sampled for the blocks' boundaries, split at those boundaries, and gathered block
by block. Between the stages the entries wait in a staging folder, or without one in memory.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from dtc import storage
from dtc.data import blocking, checks, store
from dtc.data.axes import Axis, shape_of
from dtc.data.blocks import Block, Blocks, Outline, index_type, join
from dtc.data.source import Entries, Source
from dtc.data.tasks import is_delayed
from dtc.execution.cluster import compute_delayed
from dtc.execution.parcels import Shelf, park, unpack
from dtc.execution.runner import Runner


def ingest(
    source: Source,
    runner: Runner,
    staging: str | None = None,
    draft: storage.Draft | None = None,
    *,
    block_entries: int | None = None,
    tied: tuple[int, int] | None = None,
    halve: bool = False,
) -> Blocks:
    """Blocks in memory, or in `draft`, which is then committed. `tied` modes get the same axis."""

    def staged(name: str) -> str | None:
        return staging and f"{staging}/{name}"

    def parse(number: int) -> Any:
        return runner.submit(_parse, _part(source, number, runner), staged(f"part-{number}"))

    parsed = runner.map("reading", parse, len(source.parts))
    extents, parts = [extent for extent, _ in parsed], [part for _, part in parsed]
    checks.check_whole(source, extents)
    axes = _axes(source, extents, parts, runner, tied)
    shape, count = shape_of(axes), sum(extent.observed for extent in extents)
    dtype = np.result_type(*{extent.dtype for extent in extents if extent.observed})
    parts = [part for extent, part in parsed if extent.observed]
    del parsed
    encoding = runner.submit(_Encoding, axes, dtype, transient=True)

    block_count, shard_count = blocking.counts(count, shape, block_entries)
    firsts = np.empty((len(shape), 0), index_type(shape))
    if block_count > 1:
        share = block_count * blocking.SAMPLES_PER_BLOCK / count
        samples = runner.map(
            "sampling", lambda n: runner.submit(_sample, parts[n], encoding, share), len(parts)
        )
        firsts = blocking.splitters(join(samples), shape, block_count)

    def split(number: int) -> Any:
        part, parts[number] = parts[number], None  # in memory, this frees it
        return runner.submit(_split, part, encoding, firsts, staged(f"split-{number}"))

    tallies, shelves = zip(*runner.map("splitting", split, len(parts)), strict=True)
    ranges = np.flatnonzero(totals := np.sum(tallies, axis=0)).tolist()
    if draft:
        sizes = totals[ranges].tolist()
        allot = partial(store.allot, draft, sizes, len(shape), index_type(shape), dtype)
        runner.fetch(runner.submit(allot))
    arrange = partial(blocking.arrange, shape=shape, entries=count, halve=halve)

    def gather(number: int) -> Any:
        pieces = [
            s[ranges[number]] for s, n in zip(shelves, tallies, strict=True) if n[ranges[number]]
        ]
        return runner.submit(_gather, pieces, arrange, draft and draft.url, number)

    outlines, blocks = zip(*runner.map("sorting", gather, len(ranges)), strict=True)
    starts = sorted({len(blocks) * shard // shard_count for shard in range(shard_count + 1)})
    path = draft.path if draft else None
    result = Blocks(axes, source.value, dtype, blocks, outlines, starts, path)
    if draft:
        store.commit(draft, result)
    return result


def measure(source: Source, runner: Runner) -> tuple[tuple[Axis, ...], int]:
    """The axes and the number of entries, for the price of one reading."""
    found = [runner.submit(_measure, _part(source, n, runner)) for n in range(len(source.parts))]
    extents = [runner.item(pair, 0) for pair in found]
    labels = runner.reduce(
        checks.merge_labels, [runner.item(pair, 1) for pair in found], urgent=True
    )
    del found
    extents, labels = runner.fetch((extents, labels))
    checks.check_whole(source, extents)
    return checks.settle_axes(source, extents, labels), sum(extent.observed for extent in extents)


def _part(source: Source, number: int, runner: Runner) -> Any:
    part = source.parts[number]
    return runner.submit(compute_delayed, part) if is_delayed(part) else part


def _measure(part: Entries | Callable[[], Entries]) -> tuple[checks.Extent, Any]:
    extent, entries = _parse(part, None)
    return extent, entries.labels or [None] * len(entries.coords)


class _Encoding:
    def __init__(self, axes: tuple[Axis, ...], dtype: np.dtype) -> None:
        self.axes, self.dtype, self.shape = axes, dtype, shape_of(axes)

    def __call__(self, part: Any) -> Block:
        return blocking.encode(unpack(part), self.axes, self.dtype)


def _parse(part: Entries | Callable[[], Entries], url: str | None) -> tuple[checks.Extent, Any]:
    entries, extent = checks.clean(part() if callable(part) else part)
    if not url:
        return extent, entries
    coords = list(map(_narrowed, entries.coords, extent.index_ranges))
    return extent, park(url, entries._replace(coords=coords))


def _narrowed(indices: np.ndarray, ends: Sequence[int]) -> np.ndarray:
    """In the fewest bytes that hold `ends`, since staging costs by the byte."""
    return indices.astype(np.result_type(np.uint8, *map(np.min_scalar_type, ends)), copy=False)


def _sample(part: Any, encoding: _Encoding, share: float) -> Block:
    return blocking.sample(encoding(part), share)


def _split(part: Any, encoding: _Encoding, firsts: np.ndarray, url: str | None) -> tuple[Any, Any]:
    pieces = blocking.split(encoding(part), encoding.shape, firsts)
    tally = np.array([len(piece.values) for piece in pieces])
    if not url:
        return tally, pieces
    ends = [max(encoding.shape) - 1]
    return tally, Shelf(url, [Block(_narrowed(coords, ends), values) for coords, values in pieces])


def _gather(
    pieces: list[Any], arrange: Callable[[list[Block]], Block], url: str | None, number: int
) -> tuple[Outline, Any]:
    block = arrange([unpack(piece) for piece in pieces])
    if not url:
        return block.outline(), block
    stored = store.StoredBlock(url, number, len(block.values))
    stored.write(block)
    return block.outline(), stored


def _axes(
    source: Source,
    extents: Sequence[checks.Extent],
    parts: Sequence[Any],
    runner: Runner,
    tied: tuple[int, int] | None,
) -> tuple[Axis, ...]:
    found = [None] * len(source.modes)
    if labelled := [part for part, e in zip(parts, extents, strict=True) if any(e.labelled)]:
        own = [runner.submit(_labels_of, part) for part in labelled]
        merged = runner.submit(
            checks.merge_labels, [runner.reduce(checks.merge_labels, own, urgent=True)]
        )
        del own
        found = runner.fetch(merged)
    return checks.settle_axes(source, extents, found, tied)


def _labels_of(part: Any) -> Any:
    return unpack(part).labels
