"""The observed tensor as the solver sees it: passes over shards, summed piece by piece.

Factors are lists, by mode, of pieces of rows. A piece is an array, or a handle to one on a worker.
"""

import copy
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any

import numpy as np

from dtc.data.blocks import Block, Blocks, Readable, join
from dtc.execution.plan import Plan
from dtc.execution.rows import Partial, add_partials, cut, footprint, merge_rows, rows_in
from dtc.execution.runner import FAN_IN, Runner
from dtc.execution.shard import LOSS, Preparation, Shard, Transform
from dtc.kernels.ordering import sort_order
from dtc.progress import announce

Factors = list[list[Any]]

_FULLEST = 96  # rows of each mode that are remembered as having the most entries
_SMALL_RESULT = 2**22  # bytes that are cheaper to send whole than to cut up with more tasks


def scan(
    blocks: Blocks, runner: Runner, look: Callable[[Block], Any], combine: Callable[[list], Any]
) -> Any:
    """`combine` over what `look` finds in each block."""
    found = [
        runner.submit(_scan, stored, look, combine, home=_middle(number, len(blocks.shards)))
        for number, stored in enumerate(blocks.shards)
    ]
    return runner.fetch(runner.reduce(combine, found, urgent=True))


def _scan(blocks: Sequence[Readable], look: Callable[[Block], Any], combine: Callable) -> Any:
    return combine([look(block.read()) for block in blocks])


def _middle(number: int, count: int) -> float:
    return (number + 0.5) / count


class Tensor:
    """Finds the rows that have entries. Passes can begin after `prepare`."""

    def __init__(self, blocks: Blocks, runner: Runner) -> None:
        self.runner, self.order = runner, sort_order(blocks.shape)
        self._homes = [_middle(n, len(blocks.shards)) for n in range(len(blocks.shards))]
        self._shards = self._per_shard(list, blocks.shards)
        self._rows = self._per_shard(rows_in, self._shards)
        merged = runner.fetch(runner.reduce(merge_rows, self._rows, urgent=True))
        self.ids = [mode.ids for mode in merged]
        self.rows = tuple(map(len, self.ids))
        self.fullest = [m.ids[np.argsort(-m.counts, kind="stable")[:_FULLEST]] for m in merged]
        self.sizes = [[len(piece) for piece in cut(ids)] for ids in self.ids]
        self.counts = self.map(
            partial(np.asarray, dtype=np.float32), [cut(m.counts) for m in merged], transient=True
        )
        ids = runner.submit(list, self.ids, transient=True)
        self._footprints = self._per_shard(footprint, self._rows, [ids] * len(self._homes))
        del ids
        # By shard, mode and piece: how many rows are touched.
        self._touched = runner.fetch(self._per_shard(_lengths, self._footprints))

    def prepare(self, plan: Plan, preparation: Preparation) -> None:
        self._plan = plan
        resident = map(self._plan.is_resident, range(len(self._homes)))
        build = partial(Shard, self.order, preparation)
        self._shards = self._per_shard(build, self._shards, self._rows, self._footprints, resident)
        self._rows = []

    def home(self, mode: int, piece: int) -> float:
        """Pieces of the cut mode then lie with the shards that touch them."""
        pieces = len(self.sizes[mode])
        if pieces > 1:
            return _middle(piece, pieces)
        return _middle(self.order.index(mode), len(self.order))

    def map_mode(self, mode: int, function: Callable, *pieces: Sequence[Any], **hints: Any) -> list:
        """`function` of each piece of one mode, where that piece lives."""
        return [
            self.runner.submit(function, *arguments, home=self.home(mode, number), **hints)
            for number, arguments in enumerate(zip(*pieces, strict=True))
        ]

    def map(self, function: Callable, *factors: Factors, **hints: Any) -> Factors:
        modes = enumerate(zip(*factors, strict=True))
        return [self.map_mode(mode, function, *pieces, **hints) for mode, pieces in modes]

    def equations(
        self, factors: Factors, mode: int, intercept: float, warp: Transform, folds: int
    ) -> list[Any]:
        """The `Partial` sums, over all shards, of the least-squares equations of `mode`."""
        results = self._over_shards(Shard.equations, factors, mode, intercept, warp, folds)
        return self._sum_pieces(results, mode, whole=len(self.sizes[mode]) == 1)

    def fibre_products(self, factors: Factors, mode: int, folds: int) -> list[Any]:
        results = self._over_shards(Shard.fibre_products, factors, mode, folds)
        return self._sum_pieces(results, mode, whole=len(self.sizes[mode]) == 1)

    def gradients(
        self, factors: Factors, modes: Sequence[int], row_bytes: int, *objective: Any
    ) -> tuple[Any, Factors]:
        """The `Partial` sums of the loss and of the gradients of `modes`; see `Shard.gradients`."""
        results = self._over_shards(Shard.gradients, factors, *objective)
        whole = row_bytes * sum(len(self.ids[mode]) for mode in modes) < _SMALL_RESULT
        sums = [
            self._sum_pieces(results, k, whole) if k in modes else [] for k in range(len(factors))
        ]
        return self._sum(results, range(len(results)), LOSS, len(objective[0]), whole), sums

    def held_out(self, fold: int) -> Block:
        return join(
            self.runner.fetch([self.runner.submit(Shard.held_out, s, fold) for s in self._shards])
        )

    def pilot_values(self, factors: Factors, fold: int) -> np.ndarray:
        return np.concatenate(
            self.runner.fetch(self._over_shards(Shard.pilot_values, factors, fold))
        )

    def level_scores(self, factors: Factors, fold: int) -> np.ndarray:
        return np.concatenate(
            self.runner.fetch(self._over_shards(Shard.level_scores, factors, fold))
        )

    def row_values(self, tables: Factors, fold: int) -> np.ndarray:
        found = self.runner.fetch(self._over_shards(Shard.row_values, tables, fold))
        return np.concatenate(found, axis=1)

    def each(self, stage: str, fit: Callable, jobs: Sequence[tuple], rank: int) -> list[Any]:
        """`fit(tensor, *job)` for independent jobs, each whole in a task or block-wise."""
        whole = self._plan.whole_jobs(len(jobs), rank)
        held = self._shards, self._footprints, self.counts
        local = copy.copy(self)  # a task gets the handles as arguments, so that Dask resolves them
        local.runner, local._shards, local._footprints, local.counts = Runner(), [], [], []

        def start(number: int) -> Any:
            home = _middle(number % self.runner.threads, min(whole, self.runner.threads))
            return self.runner.submit(_fit_whole, local, held, fit, jobs[number], home=home)

        results = self.runner.map(stage, start, whole) if whole else []
        for number in range(whole, len(jobs)):
            announce(stage, number, len(jobs))
            results.append(fit(self, *jobs[number]))
        announce(stage, len(jobs), len(jobs))
        return results

    def _per_shard(self, function: Callable, *arguments: Iterable[Any]) -> list[Any]:
        """Results that the blocks alone can give again, and that checkpoints therefore omit."""
        return [
            self.runner.submit(function, *given, home=home, transient=True)
            for home, *given in zip(self._homes, *arguments, strict=True)
        ]

    def _over_shards(self, method: Callable, factors: Factors, *arguments: Any) -> list[Any]:
        results = []
        for number, home in enumerate(self._homes):
            rows = [
                [self._rows_for(number, mode, p, pieces[p]) for p in self._touched[number][mode]]
                for mode, pieces in enumerate(factors)
            ]
            results.append(
                self.runner.submit(method, self._shards[number], rows, *arguments, home=home)
            )
        return results

    def _rows_for(self, number: int, mode: int, piece: int, rows: Any) -> Any:
        """A task that picks out the shard's rows is needed only where the rest would travel."""
        home = self.home(mode, piece)
        stay = self._worker(home) == self._worker(self._homes[number])
        if stay or self._touched[number][mode][piece] == self.sizes[mode][piece]:
            return rows
        return self.runner.submit(_take, rows, self._footprints[number], mode, piece, home=home)

    def _sum_pieces(self, results: list[Any], mode: int, whole: bool) -> list[Any]:
        sums = []
        for piece, size in enumerate(self.sizes[mode]):
            shards = [n for n, touched in enumerate(self._touched) if piece in touched[mode]]
            sums.append(self._sum(results, shards, (mode, piece), size, whole))
        return sums

    def _sum(
        self, results: list[Any], shards: Sequence[int], key: Any, size: int, whole: bool
    ) -> Partial:
        """Tasks that pick `key` out of the results are needed only where those would travel."""
        terms = []
        for start in range(0, len(shards), FAN_IN):
            run = shards[start : start + FAN_IN]
            stay = self._worker(self._homes[run[0]]) == self._worker(self._homes[run[-1]])
            as_is = len(shards) > 1 and (whole or stay)
            terms += [results[n] if as_is else self.runner.item(results[n], key) for n in run]
        return self.runner.reduce(partial(add_partials, key, size), terms, urgent=True)

    def _worker(self, home: float) -> int:
        return int(home * len(self._plan.workers))


def _lengths(touched: list[dict[int, np.ndarray]]) -> list[dict[int, int]]:
    return [{piece: len(offsets) for piece, offsets in mode.items()} for mode in touched]


def _take(rows: np.ndarray, touched: list[dict], mode: int, piece: int) -> np.ndarray:
    return rows.take(touched[mode][piece], axis=0)


def _fit_whole(tensor: Tensor, held: tuple, fit: Callable, job: tuple) -> Any:
    tensor = copy.copy(tensor)
    tensor._shards, tensor._footprints, tensor.counts = held
    return fit(tensor, *job)
