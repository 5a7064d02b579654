"""The level kernel on dense entries, as matrix products in each lane. Arithmetic bounds its speed.

A patch is a few fibres of one head, over a short span of leaves. All its cells are computed, and
its gaps weigh nothing. The products go by whole tiles, so they overhang the patch and the rank;
what overhangs is multiplied by zeros, or is not used.
"""

from typing import Any, NamedTuple

from dtc.kernels.jit import has_avx512, part, step
from dtc.kernels.losses import weighted_losses
from dtc.kernels.vectors import LANES, ahead, opaque, registers

FIBRES, SPAN = 12, 72  # at most
# A tile's sums fill the registers of AVX2; AVX-512 needs more to stay busy. The bits are the same.
TALL, _WIDE = 4 if has_avx512() else 3, 2
_TILE = TALL * _WIDE
_PITCH = SPAN + 1  # odd, so that a column of cells spreads over the cache's sets


class Room(NamedTuple):
    """Working space for one patch."""

    ends: Any  # int64 [fibre]: the entry after its last
    products: Any  # vectors [component, fibre]: head row times mid row
    z: Any  # vectors [fibre, leaf]: the scores, and then their derivatives
    cells: Any  # float32 [2, leaf]: one fibre's values, and which of them are seen


CELLS = FIBRES * _PITCH


@step
def find(mid_rows: Any, leaf_rows: Any, limit: int, rank: int, room: Room) -> tuple[int, int, int]:
    """The fibres, first leaf and span of the patch that starts here; no fibres if it would not pay.

    A repeated cell begins another fibre.
    """
    fibres, size, low, high = 0, 0, leaf_rows[0], leaf_rows[0]
    while fibres < FIBRES and size < limit:
        stop, mid = size + 1, mid_rows[size]
        while stop < limit and mid_rows[stop] == mid and leaf_rows[stop] > leaf_rows[stop - 1]:
            stop += 1
        first, last = min(low, leaf_rows[size]), max(high, leaf_rows[stop - 1])
        if last - first >= SPAN:
            break
        room.ends[fibres] = stop
        fibres, size, low, high = fibres + 1, stop, first, last
    cells = _in_tiles(fibres, 3) * _in_tiles(high - low + 1, 3)  # so that all CPUs choose alike
    pays = cells * (rank + 4) < size * (2 * rank + 4)  # about what a cell and an entry cost
    return fibres if pays else 0, low, high - low + 1


@part
def score(patch: Any, mid_rows: Any, factors: Any, room: Room) -> None:
    (fibres, low, span), (head, mids, leaves, rank, stride) = patch, factors
    for fibre in range(fibres):
        mid = ahead(mids, mid_rows[room.ends[fibre] - 1] * stride)
        for r in range(rank):
            room.products[r * FIBRES + fibre] = head[r] * mid[r]
        room.products[rank * FIBRES + fibre] = 0
    for column in range(0, span, _WIDE):
        leaf = ahead(leaves, (low + column) * stride), stride, 1
        for fibre in range(0, fibres, TALL):
            out = ahead(room.z, fibre * _PITCH + column), _PITCH
            _multiply(out, (ahead(room.products, fibre), 1, FIBRES), leaf, rank, False)


@step
def pick(patch: Any, leaf_rows: Any, room: Room, out: Any) -> None:
    """The scores of the cells that are entries."""
    for fibre in range(patch[0]):
        line = ahead(room.z, fibre * _PITCH - patch[1])
        for entry in range(room.ends[fibre - 1] if fibre else 0, room.ends[fibre]):
            out[entry] = line[leaf_rows[entry]]


@step
def losses(patch: Any, leaf_rows: Any, values: Any, loss: Any, room: Room) -> Any:
    (fibres, low, span), summed = patch, loss.levels * 0
    length = _in_tiles(span, TALL)
    targets, seen = room.cells, ahead(room.cells, length)
    for fibre in range(fibres):
        for cell in range(2 * length):
            room.cells[cell] = 0
        for entry in range(room.ends[fibre - 1] if fibre else 0, room.ends[fibre]):
            cell = leaf_rows[entry] - low
            targets[cell], seen[cell] = values[entry], 1
        line = ahead(room.z, fibre * _PITCH)
        summed = summed + weighted_losses(loss, targets, seen, length, line)
    return summed


@part
def spread(patch: Any, mid_rows: Any, factors: Any, room: Room) -> None:
    (fibres, low, span), (head, mids, leaves, rank, stride) = patch, factors
    leaf, dz = ahead(leaves, low * stride), room.z
    for column in range(0, span, TALL):
        for r in range(0, rank, _WIDE):
            d_leaf = ahead(leaf, column * stride + rank + r), stride
            products = ahead(room.products, r * FIBRES), FIBRES, 1
            _multiply(d_leaf, (ahead(dz, column), 1, _PITCH), products, fibres, True)
    pulls, pitch = room.products, rank + 1  # [fibre, component]; the products have served
    for first in range(0, fibres, TALL):
        slopes = ahead(dz, first * _PITCH), _PITCH, 1
        for r in range(0, rank, _WIDE):
            _multiply((ahead(pulls, r), pitch), slopes, (ahead(leaf, r), 1, stride), span, False)
        for fibre in range(first, min(first + TALL, fibres)):
            mid = ahead(mids, mid_rows[room.ends[fibre] - 1] * stride)
            for r in range(rank):
                pull, d = pulls[(fibre - first) * pitch + r], rank + r
                head[d] = head[d] + pull * mid[r]
                mid[d] = mid[d] + pull * head[r]


@step
def _in_tiles(length: int, tile: int) -> int:
    return (length + tile - 1) // tile * tile


@step
def _multiply(out: Any, left: Any, right: Any, terms: int, add: bool) -> None:
    """One tile of out[a, b] = Σ_c left[a, c] · right[b, c], on top of what is there if `add`.

    `out` is (start, step in a). The others are (start, step in a or b, step in c).
    """
    sums, columns = registers(_TILE, LANES), registers(_WIDE, LANES)
    target, x, y = out[0], left[0], right[0]
    for a in range(TALL):
        for b in range(_WIDE):
            sums[a * _WIDE + b] = 0
            if add:
                sums[a * _WIDE + b] = target[a * out[1] + b]
    while terms > 0:
        terms = opaque(terms - 1)
        for b in range(_WIDE):
            columns[b] = y[b * right[1]]
        for a in range(TALL):
            for b in range(_WIDE):
                sums[a * _WIDE + b] = sums[a * _WIDE + b] + x[a * left[1]] * columns[b]
        x, y = ahead(x, left[2]), ahead(y, right[2])
    for a in range(TALL):
        for b in range(_WIDE):
            target[a * out[1] + b] = sums[a * _WIDE + b]
