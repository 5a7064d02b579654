"""Estimates and their limits at many cells, from rows that are gathered and stacked once."""

from collections.abc import Sequence
from functools import partial
from itertools import product

import numpy as np

from dtc.data.boxes import slabs, swapped
from dtc.execution.runner import Runner
from dtc.kernels.ordering import even_tile
from dtc.kernels.patches import SPAN
from dtc.kernels.squares import cp_values, padded
from dtc.kernels.stacks import LevelStack, stack
from dtc.model.parameters import Parameters
from dtc.model.reducer import Reducer
from dtc.model.tables import PILOT, TRAITS, ModeTables, group_name

BATCH = 2**15  # cells whose scores stay in the cache until they are reduced

Coords = Sequence[np.ndarray]  # by mode


class Scorer:
    """A symmetric model averages each cell with its mirror.

    Every way of asking multiplies the modes in `order`, and so gives the same bits.
    """

    def __init__(
        self, parameters: Parameters, tables: Sequence[ModeTables], order: tuple[int, ...]
    ) -> None:
        self._parameters, self._tables, self._order = parameters, tables, order
        reducer = parameters.reducer
        groups = range(reducer.groups if reducer.blend < 1 else 0)
        self._names = [*map(group_name, groups), *[PILOT] * (reducer.blend > 0)]

    def box(self, ranges: Coords) -> np.ndarray:
        """Θ̂ at every combination of the indices."""
        standard = self._grid(ranges)
        if pair := self._parameters.symmetric:
            own_mirror = np.array_equal(ranges[pair[0]], ranges[pair[1]])
            mirror = standard if own_mirror else self._grid(swapped(ranges, pair))
            standard = (standard + mirror.swapaxes(*pair)) / 2
        return self._restore(standard)

    def fill(self, out: np.ndarray, coords: Coords, coverage: float | None, runner: Runner) -> None:
        """Θ̂ in `out[0]`, and with a `coverage` its limits in the next two rows."""
        pair, names = self._parameters.symmetric, self._names + [TRAITS] * (coverage is not None)
        sides = [coords, swapped(coords, pair)] if pair else [coords]
        wanted = zip(self._tables, *sides, strict=True)
        tables = [mode.covering(columns, names) for mode, *columns in wanted]
        fill = partial(self._fill, tables, self._stacked([t.arrays for t in tables]), coverage)
        runs = [slice(start, start + BATCH) for start in range(0, out.shape[1], BATCH)]
        runner.fetch(
            [
                runner.submit(fill, [[at[run] for at in side] for side in sides], out[:, run])
                for run in runs
            ]
        )

    def _fill(
        self,
        tables: list[ModeTables],
        stacked: "_Stacked",
        coverage: float | None,
        sides: list[Coords],
        out: np.ndarray,
    ) -> None:
        indices = [np.array(list(map(ModeTables.locate, tables, side))) for side in sides]
        middle = _mean([stacked(index) for index in indices])
        out[0] = self._restore(middle)
        if coverage is None:
            return
        reach = np.full(len(middle), np.inf)
        if calibration := self._parameters.calibration:
            traits = (list(map(ModeTables.traits, tables, index)) for index in indices)
            sizes = _mean([calibration.spread(middle, each) for each in traits])
            reach = calibration.factor(coverage) * sizes
        out[1], out[2] = self._restore(middle - reach), self._restore(middle + reach)

    def _grid(self, ranges: Coords) -> np.ndarray:
        """Visits the cells in the order that makes patches for the level kernel."""
        pairs = zip(self._tables, ranges, strict=True)
        stacked = self._stacked([mode.rows(at, self._names) for mode, at in pairs])
        out = np.empty(tuple(map(len, ranges)))
        *rest, leaf = (ordered := out.transpose(self._order)).shape
        tile = even_tile(leaf, SPAN)
        for start, slab in product(range(0, leaf, tile), slabs(rest, BATCH // tile)):
            box = (*slab, slice(start, min(start + tile, leaf)))
            index = np.empty((out.ndim, *ordered[box].shape), np.int32)
            for mode, rows in zip(self._order, np.ogrid[box], strict=True):
                index[mode] = rows
            ordered[box] = stacked(index.reshape(out.ndim, -1)).reshape(index.shape[1:])
        return out

    def _stacked(self, rows: list[dict[str, np.ndarray]]) -> "_Stacked":
        pieces = {name: [[mode[name]] for mode in rows] for name in self._names}
        return _Stacked(self._parameters.reducer, pieces, self._order)

    def _restore(self, standard: np.ndarray) -> np.ndarray:
        restored = self._parameters.units.restore(standard)
        return restored.clip(*self._parameters.bounds, out=restored)


class _Stacked:
    """Rows in the kernels' form. Threads may share it."""

    def __init__(self, reducer: Reducer, pieces: dict[str, list], order: tuple[int, ...]) -> None:
        pilot, self._reducer = pieces.pop(PILOT, None), reducer
        self._pilot = stack(pilot, (padded(pilot[0][0].shape[1]),)) if pilot else None
        self._groups = [LevelStack(group, order) for group in pieces.values()]

    def __call__(self, index: np.ndarray) -> np.ndarray:
        """Θ̂ in standard units, at rows [mode, cell]."""
        values = cp_values(index, *self._pilot) if self._pilot else None
        return self._reducer(values, [group.scores(index) for group in self._groups])


def _mean(sides: list[np.ndarray]) -> np.ndarray:
    return sides[0] if len(sides) == 1 else (sides[0] + sides[1]) / 2
