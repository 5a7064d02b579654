"""From blocks to a model: survey the entries, run the estimator, gather the result."""

from collections.abc import Callable
from typing import Any

import numpy as np

from dtc.data.blocks import Blocks
from dtc.execution.plan import Job, Plan
from dtc.execution.runner import Runner
from dtc.execution.shard import Preparation
from dtc.execution.tensor import Tensor
from dtc.kernels.ordering import is_dense
from dtc.model.model import Model
from dtc.model.parameters import Parameters
from dtc.model.units import Units
from dtc.options import Options
from dtc.solver import holdout
from dtc.solver.anchored import fit_anchored
from dtc.solver.assembly import tables_of
from dtc.solver.budget import budget, job
from dtc.solver.fitted import Problem, Tested
from dtc.solver.paper import fit_paper
from dtc.solver.preview import preview
from dtc.solver.survey import survey_values

_REGROUP_SHARE = 0.02
_TESTED_KEPT = 20_000


def fit_blocks(
    observed: Blocks,
    blocks: Blocks,
    options: Options,
    mirror: tuple[int, int] | None,
    runner: Runner,
    planner: Callable[[Job], Plan],
    spill: str | None,
) -> Model:
    """`blocks` is `observed`, or with `mirror` the same entries at both of their cells."""
    tensor = Tensor(blocks, runner)
    plan = planner(job(tensor.rows, blocks.count, len(blocks), len(blocks.shards), options))
    plan.check()
    plan = runner.remember(plan)

    values, paper = survey_values(blocks, runner), options.estimator == "paper"
    low, high = map(float, values.range if options.bounds is None else options.bounds)
    if paper:
        units = Units(low, high, low / 2 + high / 2, (high / 2 - low / 2) or 1.0)
    else:
        units = values.units(*np.clip(values.inliers(tensor.rows), low, high).tolist())

    limits, pattern = budget(tensor.rows, blocks.count, options), ""
    if paper and options.rank:  # nothing is left to choose
        tensor.prepare(plan, Preparation(units.standardise))
    else:
        folds = holdout.design(blocks, runner, tensor.rows, options.seed, mirror)
        pattern = folds.describe([axis.name for axis in blocks.axes])
        regroup = folds.share > _REGROUP_SHARE and not is_dense(blocks.shape, blocks.count)
        split = folds.of, holdout.FOLDS, regroup, limits.stride
        tensor.prepare(plan, Preparation(units.standardise, *split))

    sampled = units.standardise(values.sampled).astype(np.float64)
    problem = Problem(tensor, units, sampled, options, limits)
    fitted = fit_paper(problem) if paper else fit_anchored(problem)

    summary = {
        "estimator": options.estimator,
        "entries": observed.count,
        "chosen": fitted.chosen | {"symmetric": mirror and list(mirror)},
        "held_out": fitted.tested and _held_out(fitted.tested, problem, pattern),
    }
    estimator = units, (low, high), fitted.reducer, mirror, fitted.calibration
    parameters = Parameters(observed.value, *estimator, summary, fitted.history)
    samples = {
        "tested": _sample(fitted.tested, units) if fitted.tested else {},
        "preview": preview(observed, tensor),
    }
    return Model(observed.axes, parameters, tables_of(tensor, fitted, spill), samples)


def _held_out(tested: Tested, problem: Problem, pattern: str) -> dict[str, Any]:
    estimates = {"model": tested.model, "pilot": tested.pilot, "mean": problem.sampled.mean()}
    errors, scale = {}, problem.units.spread
    for name, estimate in estimates.items():
        misses = np.abs(estimate - tested.observed.astype(np.float64))
        mae, rmse = float(misses.mean()), float(np.sqrt((misses**2).mean()))
        errors[name] = {"mae": scale * mae, "rmse": scale * rmse}
    return {"entries": len(tested.observed), "pattern": pattern, "errors": errors}


def _sample(tested: Tested, units: Units) -> dict[str, np.ndarray]:
    kept = np.s_[:: -(-len(tested.observed) // _TESTED_KEPT)]
    return {
        "coords": np.ascontiguousarray(tested.coords.T[kept]),
        "observed": units.restore(tested.observed[kept]),
        "model": units.restore(tested.model[kept]),
        "pilot": units.restore(tested.pilot[kept]),
        "spread": units.spread * tested.spread[kept],
    }
