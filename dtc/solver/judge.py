"""Comparing candidates on the TUNE fold."""

from typing import NamedTuple

import numpy as np

from dtc.model.reducer import Reducer
from dtc.solver.pilot import Pilot

_WORTHWHILE = 0.002  # of the squared error
_RESOLVED = 1e-9  # smaller squared errors are rounding


class Judge(NamedTuple):
    values: np.ndarray
    ends: tuple[float, float]

    def errors(self, estimates: np.ndarray) -> np.ndarray:
        """Squared, for each entry."""
        return (estimates - self.values) ** 2

    def reducer(self, pilot: Pilot) -> Reducer:
        """One that gives the pilot's own estimates."""
        noise = float(np.sqrt(pilot.noise))
        return Reducer(
            self.ends, blend=1.0, intercept=pilot.intercept, warp=pilot.warp, noise=noise
        )


def gains(challenger: np.ndarray, holder: np.ndarray) -> bool:
    """Whether the challenger's squared errors are lower by more than chance.

    Where a few huge errors leave that open, absolute errors get a say too.
    """
    if challenger.sum() >= (1 - _WORTHWHILE) * holder.sum() - _RESOLVED * len(holder):
        return False
    squared = _standard_errors(holder - challenger)
    return squared > 1.5 or squared + _standard_errors(np.sqrt(holder) - np.sqrt(challenger)) > 2


def preferred(challenger: np.ndarray, holder: np.ndarray) -> bool:
    """Between equals: the lower squared errors, or within one standard error the lower absolute."""
    squared = _standard_errors(holder - challenger)
    return squared > 0 if abs(squared) > 1 else np.sqrt(challenger).sum() < np.sqrt(holder).sum()


def leads(challenger: np.ndarray, holder: np.ndarray) -> bool:
    """Whether both its squared and its absolute errors are lower, by chance or not."""
    lower = challenger.sum() < (1 - _WORTHWHILE) * holder.sum()
    return bool(lower and np.sqrt(challenger).sum() < np.sqrt(holder).sum())


def _standard_errors(differences: np.ndarray) -> float:
    """How many of them the mean difference lies from 0."""
    return float(differences.sum() / (np.sqrt((differences**2).sum()) or 1))
