"""The level kernel on sparse entries. Loads and stores bound its speed.

Entries that differ in the leaf alone go through as a group, which touches its head and mid rows
once. A batch is a run of groups of one size.
"""

from typing import Any

from dtc.kernels.jit import step, template
from dtc.kernels.ordering import GROUP
from dtc.kernels.vectors import LANES, ahead, opaque, prefetch, registers

BATCH = 8  # entries scored before any is spread: their latencies overlap, and their rows stay near
_NEAR = 32  # leaves that lie within so many rows of each other are in the cache already


@step
def next_batch(mid_rows: Any, limit: int) -> tuple[int, int]:
    """The size of the first group, and how many entries lie in a row of such groups."""
    count, limit = 1, min(limit, BATCH)
    while count < min(GROUP, limit) and mid_rows[count] == mid_rows[0]:
        count += 1
    size, second, third = count, min(1, count - 1), min(2, count - 1)
    while size + count <= limit:
        rows = ahead(mid_rows, size)
        if (rows[second] ^ rows[0]) | (rows[third] ^ rows[0]) | (rows[count - 1] ^ rows[0]):
            break
        size += count
    return count, size


@step
def _leaves(leaves: Any, rows: Any, count: int, stride: int) -> Any:
    """A group's leaf rows. Looked up once, as LLVM cannot know that no store moves them."""
    return (
        ahead(leaves, rows[0] * stride),
        ahead(leaves, rows[min(1, count - 1)] * stride),
        ahead(leaves, rows[min(2, count - 1)] * stride),
        ahead(leaves, rows[count - 1] * stride),
    )


@template
def _score(count: int, batch: Any, factors: Any, z: Any) -> None:
    size, mid_rows, leaf_rows, _ = batch
    head, mids, leaves, rank, stride = factors
    sums = registers(GROUP, LANES)
    for first in range(0, size, count):
        mid = ahead(mids, mid_rows[first] * stride)
        leaf = _leaves(leaves, ahead(leaf_rows, first), count, stride)
        for e in range(count):
            sums[e] = 0
        for r in range(rank):
            fibre = head[r] * mid[r]
            for e in range(count):
                sums[e] = sums[e] + fibre * leaf[e][r]
        for e in range(count):
            z[first + e] = sums[e]


@template
def _spread(count: int, batch: Any, factors: Any, dz: Any) -> None:
    size, mid_rows, leaf_rows, left = batch
    head, mids, leaves, rank, stride = factors
    far = left >= 2 * size and abs(leaf_rows[size] - leaf_rows[0]) > _NEAR
    coming_rows = ahead(leaf_rows, size * far)
    slopes = registers(GROUP, LANES)
    for first in range(0, size, count):
        mid = ahead(mids, mid_rows[first] * stride)
        leaf = _leaves(leaves, ahead(leaf_rows, first), count, stride)
        coming = _leaves(leaves, ahead(coming_rows, first), count, stride)
        for e in range(count):
            slopes[e] = dz[first + e]
        r = 0
        while r < rank:
            h, m, d = head[r], mid[r], opaque(rank + r)
            pull = slopes[0] * leaf[0][r]
            for e in range(1, count):
                pull = pull + slopes[e] * leaf[e][r]
            head[d] = head[d] + pull * m
            mid[d] = mid[d] + pull * h
            fibre = h * m
            for e in range(count):
                leaf[e][d] = leaf[e][d] + slopes[e] * fibre
                prefetch(ahead(coming[e], r))
                prefetch(ahead(coming[e], d))
            r = opaque(r + 1)


def _unrolled(phase: Any) -> Any:
    """`phase`, with a copy for each size of group."""

    @step
    def by_count(count: int, batch: Any, factors: Any, z: Any) -> None:
        if count == 4:
            phase(4, batch, factors, z)
        elif count == 3:
            phase(3, batch, factors, z)
        elif count == 2:
            phase(2, batch, factors, z)
        else:
            phase(1, batch, factors, z)

    return by_count


score, spread = _unrolled(_score), _unrolled(_spread)
