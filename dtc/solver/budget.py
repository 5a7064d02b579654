"""How much to try. It follows from the data's size and the options, never from the machines."""

import math
from typing import NamedTuple

from dtc.execution.plan import Job
from dtc.kernels.ordering import sort_order
from dtc.kernels.vectors import LANES
from dtc.options import Options

RANKS = (4, 8, 16, 32, 64)

_THOROUGH_ENTRIES = 2_000_000  # up to here, each setting is tried in a fit of its own
_PASS_WORK = 2e8  # entries × rank, beyond which no rank above 8 is tried
_LONG_ROWS, _THIN_ENTRIES = 100_000, 100  # a mode is shared if longer, with fewer entries a row


class Budget(NamedTuple):
    ranks: tuple[int, ...]  # to try in turn, while each gains on the last
    thorough: bool
    epochs: int  # of the pilot, at most
    passes: int  # of the anchored levels, at most
    lane_modes: tuple[int, ...]
    memory: int  # of L-BFGS


def budget(shape: tuple[int, ...], entries: int, options: Options) -> Budget:
    rows, order = [min(size, entries) for size in shape], sort_order(shape)
    # No tensor has a rank above the first; the pilot prunes what the second leaves in excess.
    useful = min(math.prod(rows) // max(rows), max(2 * entries // sum(rows), 4))
    highest = min(useful, max(8, int(_PASS_WORK / entries)))
    ranks = tuple(dict.fromkeys(min(rank, useful) for rank in RANKS[1:] if rank < 2 * highest))
    ranks = tuple(rank for rank in ranks if rank <= max(highest, 8)) or (highest,)
    thin = [length > _LONG_ROWS and entries < _THIN_ENTRIES * length for length in rows]
    shared = [mode for mode in order if thin[mode] and options.estimator == "anchored"]
    lane_modes = tuple(mode for mode in order if mode not in shared) or order[-1:]
    thorough = entries <= _THOROUGH_ENTRIES
    return Budget(
        (options.rank,) if options.rank else ranks,
        thorough,
        epochs=200 if thorough else 12,
        passes=128 if thorough else 8,
        lane_modes=lane_modes,
        memory=8 if sum(rows[mode] for mode in lane_modes) < 20_000 else 2,
    )


def paper_resolution(shape: tuple[int, ...], entries: int, rank: int) -> int:
    """H ≈ t^(−1/2) balances the terms of the paper's error bound."""
    t = min(max(shape), entries) * rank * len(shape) * math.log(entries + 1) / entries
    return min(max(round(t**-0.5), 8), 64)


def job(shape: tuple[int, ...], entries: int, blocks: int, shards: int, options: Options) -> Job:
    limits = budget(shape, entries, options)
    rank = max(limits.ranks)
    levels = {
        "anchored": 2 * (options.resolution or LANES // 2),
        "paper": 2 * (options.resolution or paper_resolution(shape, entries, rank)) - 1,
        "cp": 0,
    }[options.estimator]
    rows = tuple(min(size, entries) for size in shape)
    lane_modes = limits.lane_modes if levels else ()
    vectors = 2 * limits.memory + 5
    return Job(entries, rows, blocks, shards, rank, lane_modes, vectors, -(-levels // LANES))
