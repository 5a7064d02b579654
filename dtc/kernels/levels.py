"""The level kernel: scores, loss and every mode's MTTKRP for 16 levels, in one pass over a block.

    z = Σ_r Π_k A_k[i_k, r]        loss = Σ |y − π| · F(z · sgn(y − π))

Factors are [row, component, lane], all modes stacked, and each lane is one level π. Any order is
treated as order 3: the `leaf` mode, the `mid` mode, and the product of the rest, the head, which is
formed again only when it changes. Loads and stores bound the speed, so entries that differ in the
leaf alone go through as a group, which touches its head and mid rows once. The order of the
entries affects only speed and rounding; `ordering.py` makes a good one.
"""

from typing import Any, NamedTuple

import numpy as np

from dtc.kernels.jit import kernel, step
from dtc.kernels.losses import weighted_losses
from dtc.kernels.ordering import GROUP
from dtc.kernels.vectors import LANES, ahead, raw, registers, slots

BATCH = 32  # entries scored before any is spread, so that their latencies overlap


class Pattern(NamedTuple):
    """Where each entry's rows stand in the stacked factors."""

    rows: np.ndarray  # int32 [mode, entry]
    shared: np.ndarray  # [n, 2]: (mode, first row) of the modes that all lanes have in common
    heads: np.ndarray  # [n, 2]: the same, for the other head modes
    mid: np.ndarray  # int32 [entry]
    mid_first: int
    leaf: np.ndarray
    leaf_first: int


@step
def _leaves(stack: Any, rows: Any, first: int, count: int, rank: int) -> Any:
    """A group's leaf rows. Looked up once, as LLVM cannot know that no store moves them."""
    return (
        ahead(stack, rows[first] * rank),
        ahead(stack, rows[first + min(1, count - 1)] * rank),
        ahead(stack, rows[first + min(2, count - 1)] * rank),
        ahead(stack, rows[first + count - 1] * rank),
    )


@step
def _score(count: int, batch: Any, factors: Any, _: Any, z: Any) -> None:
    size, mid_rows, leaf_rows, rank = batch
    head, mids, leaves = factors
    sums = registers(GROUP, LANES)
    for first in range(0, size, count):
        mid = ahead(mids, mid_rows[first] * rank)
        leaf = _leaves(leaves, leaf_rows, first, count, rank)
        for e in range(count):
            sums[e] = 0
        for r in range(rank):
            fibre = head[r] * mid[r]
            for e in range(count):
                sums[e] = sums[e] + fibre * leaf[e][r]
        for e in range(count):
            z[first + e] = sums[e]


@step
def _spread(count: int, batch: Any, factors: Any, gradients: Any, dz: Any) -> None:
    size, mid_rows, leaf_rows, rank = batch
    head, mids, leaves = factors
    d_head, d_mids, d_leaves = gradients
    slopes = registers(GROUP, LANES)
    for first in range(0, size, count):
        mid, d_mid = ahead(mids, mid_rows[first] * rank), ahead(d_mids, mid_rows[first] * rank)
        leaf = _leaves(leaves, leaf_rows, first, count, rank)
        d_leaf = _leaves(d_leaves, leaf_rows, first, count, rank)
        for e in range(count):
            slopes[e] = dz[first + e]
        for r in range(rank):
            h, m = head[r], mid[r]
            pull = slopes[0] * leaf[0][r]
            for e in range(1, count):
                pull = pull + slopes[e] * leaf[e][r]
            d_head[r] = d_head[r] + pull * m
            d_mid[r] = d_mid[r] + pull * h
            fibre = h * m
            for e in range(count):
                d_leaf[e][r] = d_leaf[e][r] + slopes[e] * fibre


def _unrolled(phase: Any) -> Any:
    """`phase`, with a copy for each constant count, which unrolls its loops over a group."""

    @step
    def by_count(count: int, batch: Any, factors: Any, gradients: Any, z: Any) -> None:
        if count == 4:
            phase(4, batch, factors, gradients, z)
        elif count == 3:
            phase(3, batch, factors, gradients, z)
        elif count == 2:
            phase(2, batch, factors, gradients, z)
        else:
            phase(1, batch, factors, gradients, z)

    return by_count


_score_groups, _spread_groups = _unrolled(_score), _unrolled(_spread)


@step
def _alike(rows: Any, first: int, count: int) -> bool:
    differences = 0
    for e in range(1, count):
        differences |= rows[first + e] ^ rows[first]
    return differences == 0


@step
def _leading_groups(mid_rows: Any, limit: int) -> tuple[int, int]:
    """The size of the first group, and how many entries lie in a row of such groups."""
    count = 1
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
def _head_product(
    pattern: Pattern, entry: int, skip: int, factors: Any, shared: np.ndarray, product: Any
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
                product[r] = product[r] * factors[row * rank + r]


@step
def _head_end(pattern: Pattern, start: int) -> int:
    """The first entry after `start` with another head."""
    end, shared = len(pattern.leaf), len(pattern.shared)
    for k in range(shared + len(pattern.heads)):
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
    factors: np.ndarray,
    shared: np.ndarray,
    levels: np.ndarray,
    loss_code: int,
    width: float,
    scratch: np.ndarray,
    gradient: np.ndarray,
    out: np.ndarray,
) -> np.ndarray:
    """Add to `gradient` and return each lane's loss; or, if `out` has rows, write the scores there.

    `scratch` has room for three factor rows.
    """
    rank, scoring = factors.shape[1], len(out) > 0
    stack, d_stack = slots(factors, LANES), slots(gradient, LANES)
    head = slots(scratch, LANES)
    d_head, d_row = ahead(head, rank), ahead(head, 2 * rank)
    mid_start, leaf_start = pattern.mid_first * rank, pattern.leaf_first * rank
    parts = head, ahead(stack, mid_start), ahead(stack, leaf_start)
    d_parts = d_head, ahead(d_stack, mid_start), ahead(d_stack, leaf_start)
    scores, pi = registers(BATCH, LANES), slots(levels, LANES)[0]
    loss, recent, unsummed = np.zeros(LANES), np.zeros(LANES, np.float32), 0

    stop = 0
    while stop < len(values):
        first, end = stop, _head_end(pattern, stop)
        for r in range(rank):
            head[r], d_head[r] = 1, 0
        _head_product(pattern, first, -1, stack, shared, head)

        while stop < end:
            start = stop
            mid_rows, leaf_rows = ahead(raw(pattern.mid), start), ahead(raw(pattern.leaf), start)
            count, size = _leading_groups(mid_rows, min(BATCH, end - start))
            stop = start + size
            batch = size, mid_rows, leaf_rows, rank

            _score_groups(count, batch, parts, d_parts, scores)
            if scoring:
                for entry in range(size):
                    slots(out, LANES)[start + entry] = scores[entry]
                continue

            summed = weighted_losses(loss_code, width, ahead(raw(values), start), pi, size, scores)
            slots(recent, LANES)[0] = slots(recent, LANES)[0] + summed
            unsummed += size
            if unsummed >= 4 * BATCH or stop == len(values):  # float32 carries short sums only
                for lane in range(LANES):
                    loss[lane] += recent[lane]
                slots(recent, LANES)[0], unsummed = 0, 0
            _spread_groups(count, batch, parts, d_parts, scores)

        for k in range(0 if scoring else len(pattern.heads)):
            for r in range(rank):
                d_row[r] = d_head[r]
            _head_product(pattern, first, k, stack, shared, d_row)
            at = (pattern.heads[k, 1] + pattern.rows[pattern.heads[k, 0], first]) * rank
            for r in range(rank):
                d_stack[at + r] = d_stack[at + r] + d_row[r]
    return loss
