"""Prediction intervals: a model of each cell's error size, calibrated by split conformal."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from dtc.errors import InputError

NOISE, LEVERAGE = range(2)  # a row's traits: its log noise relative to all rows', and its doubt
Traits = Sequence[np.ndarray] | np.ndarray  # [mode][entry, trait]
_KNOTS = 6
_MOST_SCORES = 4096


class Spread(NamedTuple):
    """log E|error| as a sum: a broken line in the estimate, each row's noise, the rows' doubt."""

    knots: Sequence[float]
    weights: Sequence[float]

    @classmethod
    def fit(cls, estimates: np.ndarray, traits: Traits, errors: np.ndarray) -> "Spread":
        """Gamma regression, drawn toward one flat line and the pilot's own account of its doubt."""
        knots = np.unique(np.quantile(estimates, 1 - np.linspace(1, 0.05, _KNOTS) ** 1.5))
        units, typical = np.eye(len(knots) + len(traits) + 1), float(np.abs(errors).mean()) + 1e-9
        features = np.column_stack([_log_size(knots, unit, estimates, traits) for unit in units])
        sizes = np.abs(errors) + 0.02 * typical
        prior = np.array([math.log(typical)] * len(knots) + [0.25] * len(traits) + [0.5])
        bends = np.diff(units[: len(knots)], axis=0)
        stiffness = 10 * bends.T @ bends + np.diag([0.1] * len(knots) + [20] * len(traits) + [40])
        curvature, weights = features.T @ features + stiffness, prior
        for _ in range(30):
            pull = features.T @ np.minimum(sizes * np.exp(-features @ weights) - 1, 10)
            weights = weights + 0.5 * np.linalg.solve(
                curvature, pull - stiffness @ (weights - prior)
            )
        weights[-1] = max(weights[-1], 0.25)  # held-out cells seldom lie in the very thinnest rows
        return cls(knots.tolist(), weights.tolist())

    def __call__(self, estimates: np.ndarray, traits: Traits) -> np.ndarray:
        return np.exp(_log_size(self.knots, self.weights, estimates, traits))


def _log_size(knots: Any, weights: Any, estimates: np.ndarray, traits: Traits) -> np.ndarray:
    *of_noise, of_doubt = map(float, weights[len(knots) :])
    of_rows = of_doubt * np.log1p(sum(mode[:, LEVERAGE] for mode in traits))
    for weight, mode in zip(of_noise, traits, strict=True):
        of_rows += weight * mode[:, NOISE]
    return np.interp(estimates, knots, weights[: len(knots)]) + of_rows


class Calibration(NamedTuple):
    spread: Spread
    scores: Sequence[float]  # |error| / spread on cells that nothing else used: sorted quantiles
    cells: int  # how many there were

    @classmethod
    def of(cls, spread: Spread, scores: np.ndarray) -> "Calibration":
        kept = min(len(scores), _MOST_SCORES)
        ranks = -(-np.arange(1, kept + 1) * len(scores) // kept)
        return cls(spread, np.sort(scores)[ranks - 1].tolist(), len(scores))

    def factor(self, coverage: float) -> float:
        """Infinite if too few cells were held out to vouch for `coverage`."""
        rank = math.ceil(coverage * (self.cells + 1))
        if rank > self.cells:
            return math.inf
        return self.scores[-(-rank * len(self.scores) // self.cells) - 1]


def check_coverage(coverage: float) -> None:
    if not 0 < coverage < 1:
        raise InputError(f"coverage must lie between 0 and 1, like 0.9, not {coverage!r}")
