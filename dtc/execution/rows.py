"""Which rows have entries, how they are cut into pieces, and sums over those pieces."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from dtc.data.blocks import Readable


class Rows(NamedTuple):
    """The rows of one mode that have entries."""

    ids: np.ndarray  # sorted
    counts: np.ndarray


class Partial(NamedTuple):
    """A shard's term of a sum over one piece of rows."""

    terms: np.ndarray
    offsets: np.ndarray | None = None  # of its rows in the piece; None if it has them all


def piece_rows(rows: int) -> int:
    """A mode's factor is kept, and moved, in pieces of this many rows."""
    return 2**13 if rows <= 2**16 else 2**15


def cut(rows: np.ndarray) -> list[np.ndarray]:
    height = piece_rows(len(rows))
    return [rows[start : start + height] for start in range(0, len(rows), height)]


def rows_in(blocks: Sequence[Readable]) -> list[Rows]:
    return merge_rows([[_distinct(column) for column in block.read().coords] for block in blocks])


def _distinct(column: np.ndarray) -> Rows:
    low = int(column.min())
    if int(column.max()) - low > 4 * len(column):
        return Rows(*np.unique(column, return_counts=True))
    counts = np.bincount(column - low)
    ids = np.flatnonzero(counts)
    return Rows(ids + low, counts[ids])


def merge_rows(parts: list[list[Rows]]) -> list[Rows]:
    merged = []
    for mode in zip(*parts, strict=True):
        ids, counts = (np.concatenate(arrays) for arrays in zip(*mode, strict=True))
        distinct, position = np.unique(ids, return_inverse=True)
        merged.append(Rows(distinct.astype(np.int64), np.bincount(position, counts)))
    return merged


def footprint(own: list[Rows], ids: list[np.ndarray]) -> list[dict[int, np.ndarray]]:
    """By mode and piece, the offsets of the rows that a shard touches."""
    touched = []
    for rows, all_ids in zip(own, ids, strict=True):
        positions = np.searchsorted(all_ids, rows.ids).astype(np.int32)
        piece, offset = np.divmod(positions, piece_rows(len(all_ids)))
        pieces, starts = np.unique(piece, return_index=True)
        touched.append(dict(zip(pieces.tolist(), np.split(offset, starts[1:]), strict=True)))
    return touched


def add_partials(key: Any, size: int, parts: list[Any]) -> Partial:
    """Sum `Partial`s, each given alone or under `key` among a shard's other results."""
    partials = [part[key] if isinstance(part, dict) else part for part in parts]
    total = np.zeros((size, *partials[0].terms.shape[1:]), partials[0].terms.dtype)
    for terms, offsets in partials:
        if len(terms) == size:
            total += terms
        else:
            total[offsets] += terms
    return Partial(total)
