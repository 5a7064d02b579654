"""Lee and Wang's estimator: equally spaced levels, free fits of one rank, hard signs."""

import numpy as np

from dtc.execution.tensor import Factors, Tensor
from dtc.kernels.vectors import LANES
from dtc.model.reducer import Reducer
from dtc.model.units import Warp
from dtc.options import Options
from dtc.solver import pilot as als
from dtc.solver.budget import paper_resolution
from dtc.solver.fitted import Fitted, Problem
from dtc.solver.geometry import Group, Settings
from dtc.solver.holdout import FOLDS, TUNE
from dtc.solver.judge import Judge
from dtc.solver.lbfgs import Effort
from dtc.solver.levels import LevelFit
from dtc.solver.pilot import Pilot
from dtc.solver.pilot_search import search

_TOLERANCE = 3e-3  # relative gain a pass, below which a level has converged
_MOST_PASSES = 1000
_WORK = 3e6  # entries × rank, below which there is time to converge more tightly


def fit_paper(problem: Problem) -> Fitted:
    """Standard units are the paper's here: the bounds are −1 and 1."""
    tensor, options, entries = problem.tensor, problem.options, problem.budget.entries
    rank = options.rank or _chosen_rank(problem)
    resolution = options.resolution or paper_resolution(tensor.rows, entries, rank)
    levels = np.arange(1 - resolution, resolution) / resolution  # the two ends' signs cancel

    spare = _WORK / (entries * rank)
    starts = range(problem.budget.starts(3 * rank))
    epochs = int(np.clip(8 * spare, 8, 20))
    jobs = [(max(rank - 1, 1), epochs, options.seed, start) for start in starts]
    pilots = tensor.each("start", _rough_pilot, jobs, rank)
    noise = max(min(pilot.misfit for pilot in pilots) ** 0.5, 1 / resolution)
    near = np.abs(problem.sampled[:, None] - levels) < 2 * noise
    whole = Group(
        levels, levels, np.full(len(levels), 1.5 / noise), noise * (near.mean(axis=0) + 0.05)
    )

    # A level with almost every entry on one side could shave at its tiny loss for ever.
    negligible = 0.04 * noise * entries
    effort = Effort(problem.budget.memory, _TOLERANCE / np.clip(spare, 1, 60), negligible)
    ridge = options.ridge or 0.0
    summed_ridge = ridge * entries  # the kernel's loss is a sum; the paper's is a mean
    settings = Settings(
        options.loss, problem.budget.lane_modes, effort, ridge=summed_ridge, offset=rank > 1
    )
    fits = [(pilots, group, settings) for group in whole.by_lanes()]
    groups, losses = zip(*tensor.each("levels", _fit_group, fits, rank), strict=True)

    reducer = Reducer((-1.0, 1.0), levels.tolist(), [1 / resolution] * len(levels))
    chosen = {"rank": rank, "resolution": resolution, "loss": options.loss, "ridge": ridge}
    chosen["passes"] = 1 + max(map(len, losses))
    history = {
        f"loss, levels from {LANES * n}": list(enumerate(loss, 2)) for n, loss in enumerate(losses)
    }
    return Fitted(reducer, None, list(groups), chosen, history)


def _rough_pilot(tensor: Tensor, rank: int, epochs: int, *seed: int) -> Pilot:
    """Each level starts at this, less the level, which takes the last of its components."""
    pilot = als.start(tensor, rank, Warp(), 0.1, *seed)
    for _ in range(epochs):
        pilot = als.epoch(tensor, pilot, FOLDS)
    return pilot


def _chosen_rank(problem: Problem) -> int:
    """One more than the pilot needs, for the level's offset."""
    judge = Judge(problem.tensor.held_out(TUNE).values, problem.units.ends)
    return (
        search(problem._replace(options=Options("cp", seed=problem.options.seed)), judge).rank + 1
    )


def _fit_group(
    tensor: Tensor, pilots: list[Pilot], group: Group, settings: Settings
) -> tuple[Factors, list[float]]:
    """Each level keeps the start from which it reached the lowest loss."""
    fits = [LevelFit(tensor, pilot, group, settings, FOLDS) for pilot in pilots]
    for fit in fits:
        fit.run(_MOST_PASSES)
    winners = np.argmin([fit.lane_losses for fit in fits], axis=0)
    masks = [winners == number for number in range(len(fits))]
    return fits[0].combine(masks, [fit.factors() for fit in fits]), fits[0].losses
