"""The fit of a group of 16 levels, each started from the pilot.

Σ |y − π| · F(Z · sgn(y − π))  +  ½ anchor · ‖factors − start‖²  +  ridge · ‖Z‖²_F
"""

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from dtc.execution.rows import Partial
from dtc.execution.space import Space
from dtc.execution.tensor import Factors, Tensor
from dtc.kernels import lanewise
from dtc.kernels.vectors import LANES, aligned_zeros
from dtc.progress import announce
from dtc.solver.geometry import (
    Geometry,
    Group,
    Settings,
    geometry_of,
    level_rows,
    shared_rows,
    whitened_gradient,
)
from dtc.solver.lbfgs import Lbfgs
from dtc.solver.pilot import Pilot

WIDTH = 1.0  # of the parabola that rounds the corners of the hinge and of ψ


class Position(NamedTuple):
    """Where a fit has got to, in a form from which another can carry on."""

    geometry: list[Geometry]
    point: Factors


class LevelFit(Space):
    def __init__(
        self,
        tensor: Tensor,
        pilot: Pilot,
        group: Group,
        settings: Settings,
        folds: int,
        position: Position | None = None,
    ) -> None:
        super().__init__(tensor)
        self._pilot, self._settings, self._folds = pilot, settings, folds
        self._used = np.arange(LANES) < len(group.levels)
        self._group = Group(*(np.resize(values, LANES) for values in group))
        self._rank = pilot.rank + settings.offset
        self._geometry = (
            position.geometry if position else geometry_of(pilot, self._group, settings)
        )
        self._shared = {
            mode: tensor.map_mode(mode, partial(shared_rows, self._geometry[mode]), pieces)
            for mode, pieces in enumerate(pilot.factors)
            if mode not in settings.lane_modes
        }
        start = position.point if position else self._origin()
        self._optimiser = Lbfgs(self, start, settings.effort, self._used)
        self.losses: list[float] = []  # after each pass

    def run(self, passes: int, until_moved: bool = False) -> Position:
        """Until every lane has converged, or has moved if that is asked, or `passes` are up."""
        optimiser = self._optimiser
        while (
            optimiser.passes < passes
            and (optimiser.active & ~(optimiser.moved & until_moved)).any()
        ):
            announce("levels", optimiser.passes, passes)
            optimiser.step(self)
            self.losses.append(float(optimiser.loss[self._used].sum()))
        return Position(self._geometry, optimiser.point)

    @property
    def lane_losses(self) -> np.ndarray:
        return self._optimiser.loss

    def factors(self) -> Factors:
        return self._factors(self._optimiser.point)

    def evaluate(self, point: Factors) -> tuple[list[Any], Factors]:
        tensor, settings, runner = self._tensor, self._settings, self._tensor.runner
        factors, levels = self._factors(point), self._group.levels.astype(np.float32)
        objective = levels, settings.loss, WIDTH, self._folds
        loss, sums = tensor.gradients(
            factors, settings.lane_modes, 4 * LANES * self._rank, *objective
        )
        terms = [runner.item(loss, 0)]
        gradient: Factors = [[] for _ in factors]
        if settings.ridge:
            grams = [[runner.submit(_gram, piece) for piece in pieces] for pieces in factors]
            terms.append(runner.submit(_ridge_loss, settings.ridge, grams))
        for mode in settings.lane_modes:
            if settings.ridge:
                slope = runner.submit(_ridge_slope, settings.ridge, grams, mode)
                slopes = [slope] * len(sums[mode])
                sums[mode] = tensor.map_mode(mode, _add_ridge, sums[mode], factors[mode], slopes)
            whiten = partial(whitened_gradient, self._geometry[mode])
            both = tensor.map_mode(mode, whiten, sums[mode], point[mode], tensor.counts[mode])
            gradient[mode] = [runner.item(piece, 0) for piece in both]
            terms += [runner.item(piece, 1) for piece in both]
        return terms, gradient

    def _origin(self) -> Factors:
        shapes = [
            [(size, self._rank, LANES) for size in sizes if mode in self._settings.lane_modes]
            for mode, sizes in enumerate(self._tensor.sizes)
        ]
        return self._tensor.map(aligned_zeros, shapes)

    def _factors(self, point: Factors) -> Factors:
        return [
            self._shared.get(mode)
            or self._tensor.map_mode(
                mode,
                partial(level_rows, self._geometry[mode]),
                point[mode],
                pieces,
                self._tensor.counts[mode],
            )
            for mode, pieces in enumerate(self._pilot.factors)
        ]


def _gram(rows: np.ndarray) -> np.ndarray:
    by_lane = np.ascontiguousarray(rows.transpose(2, 0, 1), np.float64)
    return by_lane.transpose(0, 2, 1) @ by_lane


def _ridge_loss(ridge: float, grams: list[list[np.ndarray]]) -> np.ndarray:
    """‖Z‖²_F is the sum of the Hadamard product of the modes' Gram matrices."""
    return ridge * np.prod([np.sum(mode, axis=0) for mode in grams], axis=0).sum(axis=(1, 2))


def _ridge_slope(ridge: float, grams: list[list[np.ndarray]], mode: int) -> np.ndarray:
    others = np.prod(
        [np.sum(pieces, axis=0) for k, pieces in enumerate(grams) if k != mode], axis=0
    )
    return np.ascontiguousarray(2 * ridge * others.transpose(1, 2, 0), np.float32)


def _add_ridge(sums: Partial, rows: np.ndarray, slope: np.ndarray) -> Partial:
    total = sums.terms.copy()
    lanewise.add_product(total, rows, slope)
    return Partial(total)
