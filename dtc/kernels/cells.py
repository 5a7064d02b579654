"""Integer work on cells: hashing, look-up and splitting."""

from collections.abc import Sequence

import numpy as np

from dtc.kernels.jit import kernel


def cell_hashes(
    coords: np.ndarray,
    seed: int,
    mirror: tuple[int, int] | None = None,
    ignored: Sequence[int] = (),
    values: np.ndarray | None = None,
) -> np.ndarray:
    """A uint64 for each entry, from its indices outside the `ignored` modes and its value if given.

    Mirror cells get the same hash.
    """
    keys = np.random.SeedSequence(seed).generate_state(len(coords) + 1, np.uint64) | np.uint64(1)
    keys[list(ignored)] = 0
    if values is None:
        hashes = np.full(coords.shape[1], keys[-1])
    else:
        hashes = values.astype(np.float64).view(np.uint64)
    _hash(np.ascontiguousarray(coords), keys, *(mirror or (0, 0)), hashes)
    return hashes


def below(hashes: np.ndarray, share: float) -> np.ndarray:
    """Picks about `share` of the distinct hashes."""
    return hashes <= np.uint64(min(int(share * 2**64), 2**64 - 1))


@kernel
def _hash(coords: np.ndarray, keys: np.ndarray, low: int, high: int, hashes: np.ndarray) -> None:
    for start in range(0, len(hashes), 2048):  # stays in the first-level cache
        part, stop = hashes[start : start + 2048], start + 2048
        for mode in range(len(coords)):
            own, other = (
                coords[mode, start:stop],
                coords[low + high - mode if mode in (low, high) else mode, start:stop],
            )
            for entry in range(len(part) if keys[mode] else 0):
                pair = own[entry], other[entry]
                part[entry] += keys[mode] * np.uint64(min(pair) if mode == low else max(pair))
        for entry in range(len(part)):
            mixed = (part[entry] ^ (part[entry] >> np.uint64(32))) * np.uint64(0xD6E8FEB86659FD93)
            part[entry] = (mixed ^ (mixed >> np.uint64(32))) * np.uint64(0xD6E8FEB86659FD93)


class Directory:
    """Finds indices among a mode's sorted, distinct `rows`, in memory that follows their number."""

    def __init__(self, rows: np.ndarray) -> None:
        self.rows = rows.astype(np.int64)
        span = int(self.rows[-1] - self.rows[0])
        self._shift = (span // (4 * len(rows) + 2**16)).bit_length()
        pages = (self.rows - self.rows[0]) >> self._shift
        self._starts = np.concatenate([[0], np.cumsum(np.bincount(pages))]).astype(np.int32)

    def find(self, wanted: np.ndarray, out: np.ndarray | None = None) -> np.ndarray:
        """Each index's position in `rows`, or len(rows) if it is not there."""
        out = np.empty(len(wanted), np.int32) if out is None else out
        _find(self.rows, self._starts, self._shift, np.ascontiguousarray(wanted), out)
        return out


@kernel
def _find(
    rows: np.ndarray, starts: np.ndarray, shift: int, wanted: np.ndarray, out: np.ndarray
) -> None:
    lowest, highest = rows[0], rows[-1]
    for entry in range(len(wanted)):
        index, found = wanted[entry], len(rows)
        if lowest <= index <= highest:
            page = np.uint64((index - lowest) >> shift)
            low, high = starts[page], starts[page + np.uint64(1)]
            while high - low > 1:
                middle = (low + high) // 2
                low, high = (middle, high) if rows[middle] <= index else (low, middle)
            if high > low and (shift == 0 or rows[low] == index):
                found = low
        out[entry] = found


@kernel
def find_ranges(coords: np.ndarray, order: np.ndarray, splitters: np.ndarray) -> np.ndarray:
    """How many of the sorted `splitters` are not above each cell, comparing modes in `order`."""
    ranges = np.empty(coords.shape[1], np.int32)
    for entry in range(len(ranges)):
        low, high = 0, splitters.shape[1]
        while low < high:
            middle, k = (low + high) // 2, 0
            while k < len(order) - 1 and coords[order[k], entry] == splitters[order[k], middle]:
                k += 1
            above = coords[order[k], entry] >= splitters[order[k], middle]
            low, high = low + above * (middle + 1 - low), middle + above * (high - middle)
        ranges[entry] = low
    return ranges
