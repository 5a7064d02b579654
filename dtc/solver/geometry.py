"""Where a group of levels starts, and the coordinates in which it moves.

The optimiser works in whitened coordinates u, in which each row's curvature is about 1:
a row is start + Q (u / √(count · slope + anchor)), where Q diagonalises its mode's E[x xᵀ].
"""

from typing import Any, NamedTuple

import numpy as np

from dtc.execution.rows import Partial
from dtc.kernels import lanewise
from dtc.kernels.vectors import LANES, aligned_zeros
from dtc.solver.lbfgs import Effort
from dtc.solver.pilot import Pilot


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


class Geometry(NamedTuple):
    """Of one mode; the arrays end in the lanes."""

    scales: np.ndarray  # from the pilot's components to the start's
    offset: np.ndarray  # the start's last component, if it has one
    axes: np.ndarray  # Q
    slope: np.ndarray
    floor: np.ndarray
    anchor: np.ndarray


def geometry_of(pilot: Pilot, group: Group, settings: Settings) -> list[Geometry]:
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
        geometry.append(Geometry(*(np.ascontiguousarray(a, np.float32) for a in arrays)))
    return geometry


def _start(geometry: Geometry, pilot_rows: np.ndarray, lanes: slice) -> np.ndarray:
    scales, offset, rank = geometry.scales[:, lanes], geometry.offset[:, lanes], pilot_rows.shape[1]
    rows = aligned_zeros((len(pilot_rows), rank + len(offset), scales.shape[1]))
    np.multiply(pilot_rows[:, :, None], scales, out=rows[:, :rank])
    rows[:, rank:] = offset
    return rows


def shared_rows(geometry: Geometry, pilot_rows: np.ndarray) -> np.ndarray:
    return _start(geometry, pilot_rows, slice(1))[:, :, 0]


def _whiten(geometry: Geometry, rows: np.ndarray, counts: np.ndarray) -> np.ndarray:
    out = aligned_zeros(rows.shape)
    lanewise.whiten(out, rows, counts, geometry.slope, geometry.floor)
    return out


def level_rows(geometry: Geometry, point: Any, pilot_rows: Any, counts: Any) -> np.ndarray:
    rows = _start(geometry, pilot_rows, slice(None))
    lanewise.add_product(rows, _whiten(geometry, point, counts), geometry.axes)
    return rows


def whitened_gradient(geometry: Geometry, sums: Partial, point: Any, counts: Any) -> tuple:
    """The gradient with respect to `point`, and the anchor's loss."""
    moved = _whiten(geometry, point, counts)
    gradient = moved * geometry.anchor
    loss = lanewise.dot(gradient, moved) / 2
    lanewise.add_product(gradient, sums.terms, geometry.axes.transpose(1, 0, 2).copy())
    return _whiten(geometry, gradient, counts), loss
