"""How much to try. It follows from the data's size and the options, never from the machines."""

import math
from typing import NamedTuple

from dtc.execution.plan import Job
from dtc.kernels.ordering import sort_order
from dtc.kernels.vectors import LANES
from dtc.options import Options

_RANKS = (8, 16, 32, 64)
_THOROUGH_ENTRIES = 2_000_000  # up to here, each setting is tried in a fit of its own
_UNHURRIED_ENTRIES = 2**19  # beyond this, each further step must gain more to be worth its time
_PASS_WORK = 2e8  # entries × rank, beyond which no rank above 8 is tried
_PILOT_WORK = 2e11
_SAMPLED_ENTRIES = 80  # for each row
_START_WORK = 1e6
_LEVEL_WORK = 1e8
_LONG_ROWS, _THIN_ENTRIES = 100_000, 1000  # a mode is shared if longer, with fewer entries a row


class Budget(NamedTuple):
    ranks: tuple[int, ...]  # to try in turn, while each gains on the last
    thorough: bool
    entries: int
    order: int
    rows: int
    tolerance: float  # the pilot has converged once its misfit varies by less than this
    window: int  # over so many epochs
    passes: int  # of the anchored levels, at most
    gain: float  # in held-out error, below which further passes are not worth their time
    lane_modes: tuple[int, ...]
    memory: int  # of L-BFGS
    most_epochs: int
    ridge_steps: int  # tried beyond the first ridge

    @property
    def stride(self) -> int:
        """One entry in so many is enough for the pilot's first epochs; 0 if that saves little."""
        stride = self.entries // (_SAMPLED_ENTRIES * self.rows)
        return stride if stride >= 3 and not self.thorough else 0

    def epochs(self, rank: int) -> int:
        """Fewer at high ranks, which cost more and have no use for the last digit."""
        visits = self.entries * self.order
        work = visits * (600 + rank**2) + self.rows * 3 * rank**3
        allowed = min(_PILOT_WORK, 200 * visits * (600 + 16**2))
        return int(min(max(allowed / work, 30), self.most_epochs))

    def starts(self, cost: int) -> int:
        """Small problems have the worst local minima. `cost` is the rank of a pilot as dear."""
        return min(max(int(_START_WORK / (self.entries * cost)), 1), 3)

    def resolutions(self, rank: int) -> tuple[int, ...]:
        """To try in turn. Finer levels help most where there is little noise."""
        work = (self.entries + 10 * self.rows) * (rank + 1)
        affordable = [h for h in (8, 16, 32) if self.thorough and h * work <= _LEVEL_WORK]
        return tuple(affordable[-2:]) or (8,)


def budget(rows: tuple[int, ...], entries: int, options: Options) -> Budget:
    """`rows` counts, for each mode, the rows that have entries."""
    # No tensor has a rank above the first; with the second, there are as many unknowns as entries.
    useful = min(math.prod(rows) // max(rows), max(entries // sum(rows), 4))
    affordable = [rank for rank in _RANKS if rank <= max(_RANKS[0], _PASS_WORK / entries)]
    ranks = tuple(sorted({min(rank, useful) for rank in affordable}))
    order = sort_order(rows)
    thin = [length > _LONG_ROWS and entries < _THIN_ENTRIES * length for length in rows]
    shared = [mode for mode in order if thin[mode] and options.estimator == "anchored"]
    lane_modes = tuple(mode for mode in order if mode not in shared) or order[-1:]
    thorough = entries <= _THOROUGH_ENTRIES
    haste = max(entries / _UNHURRIED_ENTRIES, 1)
    return Budget(
        (options.rank,) if options.rank else ranks,
        thorough,
        entries=entries,
        order=len(rows),
        rows=sum(rows),
        tolerance=3e-4 * haste**2 if thorough else 0.01,
        window=4 if thorough else 2,
        most_epochs=200 if thorough else 12,
        ridge_steps=int(4 / haste) if thorough else 0,
        passes=128 if thorough else 16,
        # A rank that is searched for comes out higher, and needs more passes.
        gain=5e-4 * haste**2 if thorough else 0.02 if options.rank else 0.005,
        lane_modes=lane_modes,
        memory=6 if sum(rows[mode] for mode in lane_modes) < 20_000 else 2,
    )


def paper_resolution(rows: tuple[int, ...], entries: int, rank: int) -> int:
    """H ≈ t^(−1/2) balances the terms of the paper's error bound."""
    t = max(rows) * rank * len(rows) * math.log(entries + 1) / entries
    return min(max(round(t**-0.5), 8), 64)


def job(rows: tuple[int, ...], entries: int, blocks: int, shards: int, options: Options) -> Job:
    limits = budget(rows, entries, options)
    rank = max(limits.ranks)
    levels = {
        "anchored": 2 * (options.resolution or max(limits.resolutions(rank))),
        "paper": 2 * (options.resolution or paper_resolution(rows, entries, rank)) - 1,
        "cp": 0,
    }[options.estimator]
    lane_modes = limits.lane_modes if levels else ()
    vectors = 2 * limits.memory + 5
    return Job(entries, rows, blocks, shards, rank, lane_modes, vectors, -(-levels // LANES))
