"""Lee and Wang's estimator: equally spaced levels, free fits of one rank, hard signs."""

import numpy as np

from dtc.execution.tensor import Factors, Tensor
from dtc.kernels.vectors import LANES
from dtc.model.reducer import Reducer
from dtc.model.units import Warp
from dtc.solver import pilot as als
from dtc.solver.budget import paper_resolution
from dtc.solver.fitted import Fitted, Problem
from dtc.solver.holdout import FOLDS, TUNE
from dtc.solver.lbfgs import Effort
from dtc.solver.levels import Group, LevelFit, Settings
from dtc.solver.pilot import Pilot
from dtc.solver.pilot_search import Judge, search

_WIDTH = 1.0
_TOLERANCE = 1.5e-3  # relative gain a pass, below which a level has converged
_MOST_PASSES = 2000
_START_EPOCHS = 4


def fit_paper(problem: Problem) -> Fitted:
    """Standard units are the paper's here: the bounds are −1 and 1."""
    tensor, options = problem.tensor, problem.options
    rank = options.rank or _chosen_rank(problem)
    resolution = options.resolution or paper_resolution(problem.shape, problem.entries, rank)
    levels = np.arange(1 - resolution, resolution) / resolution  # the two ends' signs cancel

    # The start is a rough least-squares fit, less the level. That takes one of the components.
    pilot = als.start(tensor, max(rank - 1, 1), Warp(), 0.1, options.seed)
    for _ in range(_START_EPOCHS):
        pilot = als.epoch(tensor, pilot, FOLDS)
    noise = max(np.sqrt(pilot.misfit), 1 / resolution)
    near = np.abs(problem.sampled[:, None] - levels) < 2 * noise
    curvatures = noise * (near.mean(axis=0) + 0.05)
    whole = Group(levels, levels, np.full(len(levels), 1 / noise), curvatures)

    ridge = options.ridge or 0.0
    summed_ridge = ridge * problem.entries  # the kernel's loss is a sum; the paper's is a mean
    # A level with almost every entry on one side could shave at its tiny loss for ever.
    effort = Effort(problem.budget.memory, _TOLERANCE, negligible=0.04 * noise * problem.entries)
    limits = problem.budget.lane_modes, effort
    settings = Settings(options.loss, _WIDTH, *limits, ridge=summed_ridge, offset=rank > 1)
    jobs = [(pilot, group, settings) for group in whole.by_lanes()]
    groups, losses = zip(*tensor.each("levels", _fit_group, jobs, rank), strict=True)
    reducer = Reducer((-1.0, 1.0), levels.tolist(), [1 / resolution] * len(levels))
    chosen = {"rank": rank, "resolution": resolution, "loss": options.loss, "ridge": ridge}
    chosen["passes"] = 1 + max(map(len, losses))
    history = {f"loss, levels from {LANES * n}": list(enumerate(loss, 2)) for n, loss in enumerate(losses)}
    return Fitted(reducer, None, list(groups), chosen, history)


def _chosen_rank(problem: Problem) -> int:
    """One more than the pilot needs, for the level's offset."""
    judge = Judge(problem.tensor.held_out(TUNE).values, problem.units.ends)
    free = type(problem.options)(seed=problem.options.seed)
    return search(problem.tensor, judge, [Warp()], free, problem.budget).pilot.rank + 1


def _fit_group(
    tensor: Tensor, pilot: Pilot, group: Group, settings: Settings
) -> tuple[Factors, list[float]]:
    fit = LevelFit(tensor, pilot, group, settings, FOLDS)
    fit.run(_MOST_PASSES)
    return fit.factors(), fit.losses
