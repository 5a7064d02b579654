"""The figures in a report, worked out from a model's sample of held-out cells."""

from typing import NamedTuple

import numpy as np

from dtc.kernels.cells import below, cell_hashes
from dtc.model.intervals import Calibration, Spread
from dtc.model.model import Model

FEWEST_IN_A_SLICE = 5
_MOST_RUNS = 120
_WORST_LISTED = 5


class Errors(NamedTuple):
    """By group of held-out cells."""

    group: np.ndarray
    cells: np.ndarray
    mae: np.ndarray
    bias: np.ndarray  # the mean of estimate − observed

    @classmethod
    def by(cls, groups: np.ndarray, model: Model) -> "Errors":
        errors = model.tested["model"] - model.tested["observed"]
        return cls(*_means_by(groups, np.abs(errors), errors))


def errors_along(model: Model, mode: int) -> tuple[Errors, int]:
    """Errors by run of neighbouring slices, and the length of a run."""
    indices = model.tested["coords"][:, mode]
    runs = min(_MOST_RUNS, max(len(indices) // (2 * FEWEST_IN_A_SLICE), 1))
    length = -(-model.shape[mode] // runs)
    return Errors.by(indices // length, model), length


def worst_slices(model: Model, mode: int) -> Errors:
    """Among those with enough held-out cells to judge."""
    errors = Errors.by(model.tested["coords"][:, mode], model)
    judged = np.flatnonzero(errors.cells >= FEWEST_IN_A_SLICE)
    worst = judged[np.argsort(-errors.mae[judged], kind="stable")[:_WORST_LISTED]]
    return Errors(*(column[worst] for column in errors))


def by_estimate(
    estimates: np.ndarray, values: np.ndarray, most: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The count, mean estimate and mean of `values` in groups from low estimates to high."""
    groups = min(most, max(len(estimates) // 25, 1))
    edges = np.quantile(estimates, np.arange(1, groups) / groups)
    _, cells, middles, means = _means_by(np.searchsorted(edges, estimates), estimates, values)
    return cells, middles, means


class Checked(NamedTuple):
    """Intervals at the cells of the checking half."""

    asked: float
    estimates: np.ndarray
    inside: np.ndarray
    widths: np.ndarray


def check_intervals(model: Model, coverages: list[float]) -> list[Checked]:
    """Calibrate on half of the cells and check on the rest: checking its own cells proves nothing.

    Coverages that so few cells cannot vouch for are left out.
    """
    tested = model.tested
    first = below(cell_hashes(tested["coords"].T, 1, model.symmetric), 0.5)
    if first.all() or not first.any():
        return []
    scores = np.abs(tested["observed"] - tested["model"]) / tested["spread"]
    calibration = Calibration.of(Spread((), ()), scores[first])
    estimates, spreads, checked = tested["model"][~first], tested["spread"][~first], []
    for asked in coverages:
        if np.isfinite(factor := calibration.factor(asked)):
            low, high = np.clip(estimates + np.outer([-factor, factor], spreads), *model.bounds)
            checked.append(Checked(asked, estimates, scores[~first] <= factor, high - low))
    return checked


def _means_by(groups: np.ndarray, *columns: np.ndarray) -> tuple[np.ndarray, ...]:
    names, slots, counts = np.unique(groups, return_inverse=True, return_counts=True)
    return names, counts, *(np.bincount(slots, column) / counts for column in columns)
