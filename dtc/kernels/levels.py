"""The level kernel: scores, loss and every mode's MTTKRP for 16 levels, in one pass over a block.

    z = Σ_r Π_k A_k[i_k, r]        loss = Σ |y − π| · F(z · sgn(y − π))

Factors are [row, component, lane], all modes stacked, and each lane is one level π. Any order is
treated as order 3: the `leaf` mode, the `mid` mode, and the product of the rest, the head, which is
formed again only when it changes. A head's entries go through in dense patches where that pays, and
otherwise in groups. Their order affects only speed and rounding; `ordering.py` makes a good one.
"""

from typing import Any, NamedTuple

import numpy as np

from dtc.kernels import groups, patches
from dtc.kernels.jit import kernel, step
from dtc.kernels.losses import Loss, weighted_losses
from dtc.kernels.vectors import LANES, ahead, aligned_zeros, raw, slots

_RETRY = 2048  # entries that go through in groups before a patch is looked for again
_SHORT_SUM = 128  # entries whose losses are summed in float32


class Pattern(NamedTuple):
    """Where each entry's rows stand in the stacked factors."""

    rows: np.ndarray  # int32 [mode, entry]
    shared: np.ndarray  # [n, 2]: (mode, first row) of the modes that all lanes have in common
    heads: np.ndarray  # [n, 2]: the same, for the other head modes
    mid: np.ndarray  # int32 [entry]
    mid_first: int
    leaf: np.ndarray
    leaf_first: int


def scratch_for(rank: int) -> np.ndarray:
    """Room for a head row, its gradient and one more row, then for a patch."""
    return aligned_zeros((3 * rank + patches.FIBRES * (rank + 1) + patches.CELLS, LANES))


@step
def _alike(rows: Any, first: int, count: int) -> bool:
    differences = 0
    for e in range(1, count):
        differences |= rows[first + e] ^ rows[first]
    return differences == 0


@step
def _head_product(
    pattern: Pattern, entry: int, skip: int, table: np.ndarray, shared: np.ndarray, product: Any
) -> None:
    """Multiply `product` by the entry's row in every head mode but number `skip`."""
    rank = shared.shape[1]
    for k in range(len(pattern.shared)):
        row = pattern.shared[k, 1] + pattern.rows[pattern.shared[k, 0], entry]
        for r in range(rank):
            product[r] = product[r] * shared[row, r]
    for k in range(len(pattern.heads)):
        if k != skip:
            row = pattern.heads[k, 1] + pattern.rows[pattern.heads[k, 0], entry]
            for r in range(rank):
                product[r] = product[r] * slots(table, LANES)[row * table.shape[1] * rank + r]


@step
def _head_end(pattern: Pattern, start: int) -> int:
    """The first entry after `start` with another head."""
    end, shared = len(pattern.leaf), len(pattern.shared)
    for k in range(shared + len(pattern.heads) - 1, -1, -1):  # the fastest mode ends it soonest
        mode = pattern.shared[k, 0] if k < shared else pattern.heads[k - shared, 0]
        rows = ahead(raw(pattern.rows), mode * len(pattern.leaf))
        stop = start + 1
        while stop + 15 <= end and _alike(rows, stop - 1, 16):
            stop += 15
        while stop < end and rows[stop] == rows[start]:
            stop += 1
        end = stop
    return end


@kernel
def level_pass(
    pattern: Pattern,
    values: np.ndarray,
    table: np.ndarray,
    shared: np.ndarray,
    levels: np.ndarray,
    loss_code: int,
    width: float,
    scratch: np.ndarray,
    out: np.ndarray,
) -> np.ndarray:
    """Add to the gradients and return each lane's loss; or, if `out` has rows, write scores there.

    `table[row, 0]` is a row, and `table[row, 1]` its gradient, which caches then fetch with it.
    """
    rank, scoring = table.shape[2], len(out) > 0
    stack, stride, head = slots(table, LANES), table.shape[1] * rank, slots(scratch, LANES)
    mid_start, leaf_start = pattern.mid_first * stride, pattern.leaf_first * stride
    factors = head, ahead(stack, mid_start), ahead(stack, leaf_start), rank, stride
    d_row, products = ahead(head, 2 * rank), ahead(head, 3 * rank)
    ends, cells = np.empty(patches.FIBRES, np.int64), np.empty(2 * patches.SPAN, np.float32)
    room = patches.Room(
        raw(ends), products, ahead(products, patches.FIBRES * (rank + 1)), raw(cells)
    )
    z, ones = room.z, np.ones(groups.BATCH, np.float32)
    loss = Loss(loss_code, width, slots(levels, LANES)[0])
    total, recent, unsummed = np.zeros(LANES), np.zeros(LANES, np.float32), 0

    stop = 0
    while stop < len(values):
        first, end, retry = stop, _head_end(pattern, stop), stop
        for r in range(rank):
            head[r], head[rank + r] = 1, 0
        _head_product(pattern, first, -1, table, shared, head)

        while stop < end:
            start, patch = stop, (0, 0, 0)
            mid_rows, leaf_rows = ahead(raw(pattern.mid), start), ahead(raw(pattern.leaf), start)
            given, scores = ahead(raw(values), start), ahead(slots(out, LANES), start)
            if start >= retry:
                patch = patches.find(mid_rows, leaf_rows, end - start, rank, room)
                retry = start if patch[0] else start + _RETRY
            if patch[0]:
                stop += ends[patch[0] - 1]
                patches.score(patch, mid_rows, factors, room)
                if scoring:
                    patches.pick(patch, leaf_rows, room, scores)
                    continue
                summed = patches.losses(patch, leaf_rows, given, loss, room)
                patches.spread(patch, mid_rows, factors, room)
            else:
                count, size = groups.next_batch(mid_rows, end - start)
                stop += size
                batch = size, mid_rows, leaf_rows, len(values) - start
                groups.score(count, batch, factors, scores if scoring else z)
                if scoring:
                    continue
                summed = weighted_losses(loss, given, raw(ones), size, z)
                groups.spread(count, batch, factors, z)

            slots(recent, LANES)[0] = slots(recent, LANES)[0] + summed
            unsummed += stop - start
            if unsummed >= _SHORT_SUM or stop == len(values):
                for lane in range(LANES):
                    total[lane] += recent[lane]
                slots(recent, LANES)[0], unsummed = 0, 0

        for k in range(0 if scoring else len(pattern.heads)):
            for r in range(rank):
                d_row[r] = head[rank + r]
            _head_product(pattern, first, k, table, shared, d_row)
            at = (pattern.heads[k, 1] + pattern.rows[pattern.heads[k, 0], first]) * stride + rank
            for r in range(rank):
                stack[at + r] = stack[at + r] + d_row[r]
    cells[0] = 0  # keeps the array alive while `room` points into it
    return total
