"""From the levels' scores and the pilot's value at a cell to the estimate there."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from dtc.kernels.lanewise import add_soft_signs
from dtc.kernels.vectors import LANES
from dtc.model.units import Warp

_HARD = 1e30  # a gain that leaves only the sign


class Reducer(NamedTuple):
    """blend · pilot + (1 − blend) · (middle + Σ ½ width · sign), all in standard units."""

    ends: tuple[float, float]
    levels: Sequence[float] = ()
    widths: Sequence[float] = ()  # of the bin that each level stands for
    softness: float = 0.0  # the score at which a sign reaches ±1; 0 for hard signs
    blend: float = 0.0
    intercept: float = 0.0  # of the pilot
    warp: Warp = Warp()
    noise: float = 0.0  # of the pilot, on its own scale

    @property
    def groups(self) -> int:
        return -(-len(self.levels) // LANES)

    def from_pilot(self, values: np.ndarray) -> np.ndarray:
        return np.clip(self.warp.mean(values + np.float64(self.intercept), self.noise), *self.ends)

    def from_signs(self, groups: Sequence[np.ndarray]) -> np.ndarray:
        """`groups` holds each group of levels' scores, as [entry, lane]."""
        out = np.full(len(groups[0]), sum(self.ends) / 2)
        gain = np.float32(1 / self.softness if self.softness else _HARD)
        weights = np.zeros((self.groups, LANES), np.float32)
        weights.flat[: len(self.widths)] = self.widths
        for scores, of_group in zip(groups, weights / 2, strict=True):
            add_soft_signs(out, scores, of_group, gain)
        return out

    def __call__(self, pilot: np.ndarray | None, groups: Sequence[np.ndarray]) -> np.ndarray:
        if pilot is None or self.blend == 0:
            return self.from_signs(groups)
        if self.blend == 1:
            return self.from_pilot(pilot)
        return self.blend * self.from_pilot(pilot) + (1 - self.blend) * self.from_signs(groups)
