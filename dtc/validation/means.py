"""The baselines that any model must beat."""

from functools import partial

import numpy as np

from dtc.data.blocks import Block, Blocks
from dtc.execution.runner import Runner
from dtc.execution.tensor import scan
from dtc.kernels.cells import Directory


def mean_estimates(training: Blocks, coords: np.ndarray, runner: Runner) -> dict[str, np.ndarray]:
    """At each cell, the mean of its slice of each mode, and the overall mean.

    Only the slices that `coords` touch are summed, so long modes cost no memory.
    """
    rows, slots = zip(*(np.unique(column, return_inverse=True) for column in coords), strict=True)
    tallies = scan(training, runner, partial(_tally, list(map(Directory, rows))), _added)
    overall = tallies[0][0].sum() / training.count
    estimates = {}
    for axis, (sums, counts), slot in zip(training.axes, tallies, slots, strict=True):
        means = np.where(counts > 0, sums / np.maximum(counts, 1), overall)
        estimates[f"mean by {axis.name}"] = means[slot]
    return estimates | {"overall mean": np.full(coords.shape[1], overall)}


def _tally(directories: list[Directory], block: Block) -> list[np.ndarray]:
    """By mode, the sum and the count of each wanted slice, and last of all the others."""
    tallies = []
    for directory, column in zip(directories, block.coords, strict=True):
        slots, length = directory.find(column), len(directory.rows) + 1
        tallies.append(np.array([np.bincount(slots, w, length) for w in (block.values, None)]))
    return tallies


def _added(parts: list[list[np.ndarray]]) -> list[np.ndarray]:
    return [np.sum(tallies, axis=0) for tallies in zip(*parts, strict=True)]
