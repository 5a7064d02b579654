"""The scales on which values are fitted."""

from typing import NamedTuple

import numpy as np


class Units(NamedTuple):
    """Between the user's values and standard ones, so that a fit is the same in any units."""

    low: float  # values beyond these are fitted as if they were these
    high: float
    centre: float
    spread: float

    def standardise(self, values: np.ndarray) -> np.ndarray:
        standard = np.clip(values.astype(np.float64), self.low, self.high)
        standard -= self.centre
        standard /= self.spread
        return standard.astype(np.float32)

    def restore(self, standard: np.ndarray) -> np.ndarray:
        return self.centre + self.spread * standard.astype(np.float64, copy=False)

    @property
    def ends(self) -> tuple[float, float]:
        """`low` and `high` in standard units."""
        return (self.low - self.centre) / self.spread, (self.high - self.centre) / self.spread


class Warp(NamedTuple):
    """A rising map from standard values to the scale on which the pilot is fitted."""

    kind: str = "linear"
    origin: float = 0.0  # the standard value whose root or logarithm would be that of 0
    centre: float = 0.0
    spread: float = 1.0

    def forward(self, standard: np.ndarray) -> np.ndarray:
        if self.kind == "linear":
            return standard
        above = np.maximum(standard - self.origin, 1e-12)
        return (
            (np.sqrt(above) if self.kind == "root" else np.log(above)) - self.centre
        ) / self.spread

    def mean(self, warped: np.ndarray, noise: float) -> np.ndarray:
        """The mean standard value, where the warped value is `warped` ± `noise`."""
        if self.kind == "linear":
            return warped
        centre, noise = self.centre + self.spread * warped, self.spread * noise
        if self.kind == "root":
            return self.origin + np.maximum(centre, 0) ** 2 + noise**2
        return self.origin + np.exp(np.minimum(centre + noise**2 / 2, 60))
