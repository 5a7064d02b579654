"""L-BFGS in 16 independent lanes, each with its own step length and stop.

There is no line search, since the lanes must share their passes. Each pass tries one step in every
lane; a lane whose loss does not fall stays where it is and shortens its step, but still learns the
curvature from the attempt. The recursion runs on inner products, so a pass is one round trip.
"""

from collections import deque
from typing import Any, NamedTuple, Protocol

import numpy as np

from dtc.kernels.vectors import LANES

_ONES = np.ones(LANES)
_WINDOW = 8  # passes over which progress is judged


class Effort(NamedTuple):
    memory: int  # past steps that are kept
    tolerance: float  # a lane has converged once a pass gains less than this share of its loss,
    negligible: float = 0.0  # counting this on top of its loss


class Objective(Protocol):
    """A function of a vector, scaled so that minus its gradient is about Newton's step."""

    def evaluate(self, point: Any) -> tuple[Any, Any]:
        """The terms of each lane's loss, for `dots` to fetch, and the gradient."""

    def combine(self, scales: list[np.ndarray], vectors: list[Any]) -> Any: ...

    def dots(self, left: list[Any], right: list[Any], also: Any) -> tuple[np.ndarray, Any]: ...


class Lbfgs:
    def __init__(self, objective: Objective, start: Any, effort: Effort, active: np.ndarray):
        self._effort, self.moved = effort, np.zeros(LANES, bool)
        self.point, self.active, self.passes = start, active.copy(), 1
        terms, self._gradient = objective.evaluate(start)
        products, terms = objective.dots([self._gradient], [self._gradient], terms)
        self.loss: np.ndarray = np.sum(terms, axis=0)
        self._recent = deque([self.loss], _WINDOW + 1)
        self._steps: list[Any] = []  # s and y, oldest first
        self._changes: list[Any] = []
        self._sy = self._yy = np.zeros((0, 0, LANES))
        self._gs = self._gy = np.zeros((0, LANES))
        self._gg, self._scale, self._length = products[0, 0], _ONES, _ONES
        self.active &= self._gg > 0

    def step(self, objective: Objective) -> None:
        """One pass."""
        basis = [self._gradient, *self._steps, *self._changes]
        weights = self._direction() * np.where(self.active, self._length, 0)
        slope = (weights * np.vstack([self._gg, self._gs, self._gy])).sum(axis=0)
        step = objective.combine(list(weights), basis)
        del basis
        self._make_room()
        trial = objective.combine([_ONES, _ONES], [self.point, step])
        terms, gradient = objective.evaluate(trial)
        change = objective.combine([_ONES, -_ONES], [gradient, self._gradient])
        self._steps.append(step)
        self._changes.append(change)
        products, terms = objective.dots(
            [change, gradient], [*self._steps, *self._changes, gradient], terms
        )

        loss = np.sum(terms, axis=0)
        rise = loss - self.loss
        accepted = self.active & (rise <= 1e-4 * np.minimum(slope, 0))
        if (accepted == self.active).all():
            self.point, self._gradient = trial, gradient
        else:
            self.point = objective.combine([_ONES, accepted], [self.point, step])
            self._gradient = objective.combine([accepted, ~accepted], [gradient, self._gradient])
        self._learn(products, accepted)
        self.moved |= accepted
        with np.errstate(all="ignore"):  # twice the parabola's step: the new curvature also cuts it
            shrink = np.clip(np.nan_to_num(-slope / (rise - slope)), 0.2, 0.8)
        self._length = np.minimum(self._length * np.where(accepted, 4, shrink), 1)
        self.loss, self.passes = np.where(accepted, loss, self.loss), self.passes + 1
        self._recent.append(self.loss)
        if len(self._recent) > _WINDOW:
            _, tolerance, negligible = self._effort
            small = _WINDOW * tolerance * (self.loss + negligible)
            # A lane that is still overshooting has not converged, however little it has gained.
            overshot = ~(rise <= small) & (self._length > 1e-4)
            self.active &= (self._recent[0] - self.loss > small) | overshot

    def _direction(self) -> np.ndarray:
        """The two-loop recursion, as weights on the gradient, the steps and the changes."""
        count = len(self._steps)
        curvature = np.einsum("iil->il", self._sy)
        usable = curvature > 1e-8 * np.einsum("iil->il", self._yy)
        rho = usable / np.where(usable, curvature, 1)
        alpha, on_steps = np.zeros((2, count, LANES))
        for i in reversed(range(count)):
            alpha[i] = rho[i] * (self._gs[i] - (self._sy[i] * alpha).sum(axis=0))
        for i in range(count):
            along = self._scale * (self._gy[i] - (self._yy[i] * alpha).sum(axis=0))
            on_steps[i] = alpha[i] - rho[i] * (along + (self._sy[:, i] * on_steps).sum(axis=0))
        return -np.vstack([self._scale, on_steps, -self._scale * alpha])

    def _make_room(self) -> None:
        if len(self._steps) == self._effort.memory:
            del self._steps[0], self._changes[0]
            self._sy, self._yy = self._sy[1:, 1:], self._yy[1:, 1:]

    def _learn(self, products: np.ndarray, accepted: np.ndarray) -> None:
        count = len(self._steps)
        (ys, yy), (gs, gy) = products[:, :-1].reshape(2, 2, count, LANES)
        grown = np.zeros((2, count, count, LANES))
        grown[:, :-1, :-1] = self._sy, self._yy
        self._sy, self._yy = grown
        self._sy[:, -1], self._yy[:, -1], self._yy[-1] = ys, yy, yy
        self._gs, self._gy = gs - ~accepted * ys, gy - ~accepted * yy
        self._gg = np.where(accepted, products[1, -1], self._gg)
        curved = (ys[-1] > 0) & (yy[-1] > 0)
        scale = np.where(curved, ys[-1] / np.where(curved, yy[-1], 1), self._scale)
        # A flat stretch must not fling a lane away.
        self._scale = np.minimum(scale, 10 * self._scale)
