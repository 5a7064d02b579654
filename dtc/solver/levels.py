"""The fit of a group of 16 levels, each started from the pilot.

    Σ |y − π| · F(Z · sgn(y − π))  +  ½ anchor · ‖factors − start‖²  +  ridge · ‖Z‖²_F

The optimiser works in whitened coordinates u, in which each row's curvature is about 1:
a row is start + Q (u / √(count · slope + anchor)), where Q diagonalises its mode's E[x xᵀ].
"""

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from dtc.execution.shard import Partial
from dtc.execution.space import Space
from dtc.execution.tensor import Factors, Tensor
from dtc.kernels import lanewise
from dtc.kernels.vectors import LANES, aligned_zeros
from dtc.progress import announce
from dtc.solver.lbfgs import Effort, Lbfgs
from dtc.solver.pilot import Pilot

WIDTH = 1.0  # of the parabola that rounds the corners of the hinge and of ψ


class Group(NamedTuple):
    """Levels, of which one fit takes up to 16. Each starts at gain · (pilot − threshold)."""

    levels: np.ndarray  # π, in standard units
    thresholds: np.ndarray  # π on the pilot's scale
    gains: np.ndarray
    curvatures: np.ndarray  # roughly, the mean second derivative of an entry's loss

    def by_lanes(self) -> list["Group"]:
        starts = range(0, len(self.levels), LANES)
        return [Group(*(values[start : start + LANES] for values in self)) for start in starts]


class Settings(NamedTuple):
    loss: str
    lane_modes: tuple[int, ...]  # the other modes keep the pilot's rows, shared by all levels
    effort: Effort
    anchor: float = 0.0
    ridge: float = 0.0
    offset: bool = True  # whether the levels have a component of their own for the threshold


class _Geometry(NamedTuple):
    """Of one mode; the arrays end in the lanes."""

    scales: np.ndarray  # from the pilot's components to the start's
    offset: np.ndarray  # the start's last component, if it has one
    axes: np.ndarray  # Q
    slope: np.ndarray
    floor: np.ndarray
    anchor: np.ndarray


class Position(NamedTuple):
    """Where a fit has got to, in a form from which another can carry on."""

    geometry: list["_Geometry"]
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
        self._geometry = position.geometry if position else _geometry(pilot, self._group, settings)
        self._shared = {
            mode: tensor.map_mode(mode, partial(_shared_rows, self._geometry[mode]), pieces)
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
            whiten = partial(_whitened_gradient, self._geometry[mode])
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
                partial(_rows, self._geometry[mode]),
                point[mode],
                pieces,
                self._tensor.counts[mode],
            )
            for mode, pieces in enumerate(self._pilot.factors)
        ]


def _geometry(pilot: Pilot, group: Group, settings: Settings) -> list[_Geometry]:
    """Balance each component between the modes that have lanes, and whiten each such mode."""
    own, modes = list(settings.lane_modes), len(pilot.moments)
    sizes = np.sqrt([np.diag(moments.second) for moments in pilot.moments]) + 1e-30
    strength = np.maximum(sizes.prod(axis=0), 1e-12)[:, None] * group.gains
    scales = np.repeat(1 / sizes[:, :, None], LANES, axis=2)
    scales[own] *= strength ** (1 / len(own))
    offset = group.gains * (pilot.intercept - group.thresholds)
    offsets = np.ones((modes, int(settings.offset), LANES))
    offsets[own] = np.maximum(np.abs(offset), 0.5) ** (1 / len(own))
    offsets[own[-1]] *= offset / offsets.prod(axis=0)

    seconds = []  # [mode][lane, component, component]
    for moments, scale, constant in zip(pilot.moments, scales, offsets, strict=True):
        joint = np.block([[moments.second, moments.average[:, None]], [moments.average, 1]])
        column = np.vstack([scale, constant]).T
        rank = column.shape[1]
        seconds.append(joint[:rank, :rank] * column[:, :, None] * column[:, None, :])

    geometry = []
    for mode in range(modes):
        values, axes = np.linalg.eigh(np.prod([*seconds[:mode], *seconds[mode + 1 :]], axis=0))
        values = np.maximum(values.T, 0)
        mean = values.mean(axis=0) + 1e-12
        # The anchor is a little slacker along the directions that matter most to Z.
        anchor = settings.anchor * (values / mean + 1e-3) ** -0.25
        # All modes move at once, so each takes its share of the step.
        slope = group.curvatures * len(own) * (values + 0.01 * mean)
        arrays = scales[mode], offsets[mode], axes.transpose(1, 2, 0), slope, slope + anchor, anchor
        geometry.append(_Geometry(*(np.ascontiguousarray(a, np.float32) for a in arrays)))
    return geometry


def _start(geometry: _Geometry, pilot_rows: np.ndarray, lanes: slice) -> np.ndarray:
    scales, offset, rank = geometry.scales[:, lanes], geometry.offset[:, lanes], pilot_rows.shape[1]
    rows = aligned_zeros((len(pilot_rows), rank + len(offset), scales.shape[1]))
    np.multiply(pilot_rows[:, :, None], scales, out=rows[:, :rank])
    rows[:, rank:] = offset
    return rows


def _shared_rows(geometry: _Geometry, pilot_rows: np.ndarray) -> np.ndarray:
    return _start(geometry, pilot_rows, slice(1))[:, :, 0]


def _whiten(geometry: _Geometry, rows: np.ndarray, counts: np.ndarray) -> np.ndarray:
    out = aligned_zeros(rows.shape)
    lanewise.whiten(out, rows, counts, geometry.slope, geometry.floor)
    return out


def _rows(geometry: _Geometry, point: Any, pilot_rows: Any, counts: Any) -> np.ndarray:
    rows = _start(geometry, pilot_rows, slice(None))
    lanewise.add_product(rows, _whiten(geometry, point, counts), geometry.axes)
    return rows


def _whitened_gradient(geometry: _Geometry, sums: Partial, point: Any, counts: Any) -> tuple:
    """The gradient with respect to `point`, and the anchor's loss."""
    moved = _whiten(geometry, point, counts)
    gradient = moved * geometry.anchor
    loss = lanewise.dot(gradient, moved) / 2
    lanewise.add_product(gradient, sums.terms, geometry.axes.transpose(1, 0, 2).copy())
    return _whiten(geometry, gradient, counts), loss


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
