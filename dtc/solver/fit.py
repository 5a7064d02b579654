"""From blocks to a model: survey the entries, run the estimator, gather the result."""

from collections.abc import Callable

import numpy as np

from dtc.data.blocks import Blocks
from dtc.execution.plan import Plan
from dtc.execution.runner import Runner
from dtc.execution.shard import Preparation
from dtc.execution.tensor import Tensor
from dtc.errors import InputError
from dtc.model.model import Model
from dtc.model.units import Units
from dtc.options import Options
from dtc.solver import holdout
from dtc.solver.anchored import fit_anchored
from dtc.solver.assembly import assemble
from dtc.solver.budget import budget
from dtc.solver.fitted import Problem
from dtc.solver.paper import fit_paper
from dtc.solver.survey import survey_values

_REGROUP_SHARE = 0.02


def fit_blocks(
    observed: Blocks,
    blocks: Blocks,
    options: Options,
    mirror: tuple[int, int] | None,
    runner: Runner,
    plan: Plan,
    spill: str | None,
) -> Model:
    """`blocks` is `observed`, or with `mirror` the same entries at both of their cells."""
    values, paper = survey_values(blocks, runner), options.estimator == "paper"
    low, high = bounds = tuple(map(float, options.bounds or values.range))
    if paper:
        units = Units(low, high, low / 2 + high / 2, (high / 2 - low / 2) or 1.0)
    else:
        units = values.units(*np.clip(values.inliers(), low, high).tolist())

    tensor = Tensor(blocks, runner, plan)
    preparation, pattern = Preparation(units.standardise, None, 1, False), ""
    if not (paper and options.rank):
        folds = holdout.design(blocks, runner, list(map(len, tensor.ids)), options.seed, mirror)
        pattern = folds.describe([axis.name for axis in blocks.axes])
        preparation = Preparation(units.standardise, folds, holdout.FOLDS, folds.share > _REGROUP_SHARE)
    tensor.prepare(preparation)
    problem = Problem(
        tensor,
        blocks.shape,
        blocks.count,
        units,
        units.standardise(values.sampled).astype(np.float64),
        mirror,
        options,
        budget(blocks.shape, blocks.count, options),
    )
    fitted = fit_paper(problem) if paper else fit_anchored(problem)
    return assemble(observed, problem, fitted, (low, high), pattern, spill)
