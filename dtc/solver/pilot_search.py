"""Running the pilot to convergence, and choosing its scale, rank and ridge on the TUNE fold."""

from functools import reduce
from typing import NamedTuple

import numpy as np

from dtc.execution.tensor import Tensor
from dtc.model.units import Warp
from dtc.progress import announce
from dtc.solver import pilot as als
from dtc.solver.budget import Budget
from dtc.solver.fitted import Problem
from dtc.solver.holdout import TUNE
from dtc.solver.judge import Judge, gains, leads
from dtc.solver.pilot import Pilot
from dtc.solver.spectral import improved

_LITTLE_FOUND = 0.4  # of the mean's squared error: with more left, a spectral start is tried too
_SKEWED = 1.0  # the skewness from which a root and a logarithm are tried
_MOST_TO_ELIMINATE = 16  # at higher ranks one component more or less hardly matters
_RIDGE_STEP = 1.6
_SIBLINGS = 2


class _Trial(NamedTuple):
    pilot: Pilot
    errors: np.ndarray


def converge(tensor: Tensor, pilot: Pilot, folds: int, budget: Budget, prune: bool) -> Pilot:
    """Run epochs until the last few have hardly changed the misfit."""
    epochs = budget.epochs(pilot.rank)
    for done in range(epochs):
        announce(f"pilot, rank {pilot.rank}", done, epochs)
        pilot = als.epoch(tensor, pilot, folds)
        if prune:
            pilot = als.without_dead_components(tensor, pilot)
        recent = pilot.misfits[-budget.window :]
        settled = np.ptp(recent) <= budget.tolerance * (recent[-1] + 1e-9)
        if settled and pilot.age >= als.SETTLED_AGE and done + 1 >= budget.window:
            break
    return pilot


def search(problem: Problem, judge: Judge) -> Pilot:
    """One setting after another, each starting from the best of the last."""
    best = _grow(problem, judge)
    if problem.budget.thorough and problem.options.rank is None:
        best = _eliminate(problem, judge, best)
    if problem.options.ridge is None:
        best = _tune_ridge(problem, judge, best)
    return best.pilot


def siblings(problem: Problem, pilot: Pilot) -> list[Pilot]:
    """The same fit from other random starts. Their errors differ, and partly cancel in a mean."""
    tensor, like = problem.tensor, (pilot.rank, pilot.warp, pilot.ridge, problem.options.seed)
    starts = [als.start(tensor, *like, 1 + number) for number in range(_SIBLINGS)]
    jobs = [(start, TUNE, problem.budget, True) for start in starts]
    return tensor.each("more pilots", converge, jobs, pilot.rank)


def _grow(problem: Problem, judge: Judge) -> _Trial:
    """Double the rank, on each scale still in the running, until there are components to spare."""
    best, warps, spectral = None, _warps(problem), False
    for rank in problem.budget.ranks:
        trials = _fresh(problem, judge, rank, warps, spectral)
        latest = _best_of(trials)
        if best is None and latest.errors.sum() > _LITTLE_FOUND * judge.errors(np.zeros(1)).sum():
            others = _fresh(problem, judge, rank, warps, spectral=True)
            if spectral := gains(_best_of(others).errors, latest.errors):
                trials, latest = others, _best_of(others)
        # The pilot shrinks what it does not need, so a higher rank has the benefit of the doubt.
        if best and (gains(best.errors, latest.errors) or leads(best.errors, latest.errors)):
            break
        # On large data it must pay for itself, as it also needs more passes than it will get.
        if best and not problem.budget.thorough and latest.errors.sum() > 0.95 * best.errors.sum():
            break
        best = latest
        if latest.pilot.rank < 0.75 * rank:
            break
        warps = [t.pilot.warp for t in trials if t.errors.sum() <= 1.15 * latest.errors.sum()]
    assert best is not None
    return best


def _fresh(
    problem: Problem, judge: Judge, rank: int, warps: list[Warp], spectral: bool
) -> list[_Trial]:
    """One trial on each scale, from a new start."""
    tensor, options = problem.tensor, problem.options
    ridge = 1.0 if options.ridge is None else options.ridge
    # A rank that the user has set may leave no slack, and then local minima are common.
    seeds = range(problem.budget.starts(rank) if options.rank else 1)
    starts = [als.start(tensor, rank, w, ridge, options.seed, s) for w in warps for s in seeds]
    if spectral:
        iterations = 8 if problem.budget.thorough else 4
        starts = [improved(tensor, start, TUNE, iterations) for start in starts]
    found = _try_all(problem, judge, starts)
    return [
        min((trial for trial in found if trial.pilot.warp == warp), key=lambda t: t.pilot.risk)
        for warp in warps
    ]


def _eliminate(problem: Problem, judge: Judge, best: _Trial) -> _Trial:
    """Drop the components that only share another's work, which shrinkage is slow to do."""
    while 1 < best.pilot.rank <= _MOST_TO_ELIMINATE:
        (smaller,) = _try_all(problem, judge, [als.without_weakest(problem.tensor, best.pilot)])
        if smaller.pilot.risk > best.pilot.risk or gains(best.errors, smaller.errors):
            break
        best = smaller
    return best


def _tune_ridge(problem: Problem, judge: Judge, best: _Trial) -> _Trial:
    factors = [1 / _RIDGE_STEP, _RIDGE_STEP]
    for _ in range(problem.budget.ridge_steps):
        holder, ridge = best, best.pilot.ridge
        starts = [holder.pilot._replace(ridge=ridge * factor) for factor in factors]
        best = _best_of([holder, *_try_all(problem, judge, starts)])
        if best.errors.sum() >= 0.99 * holder.errors.sum():
            break
        factors = [best.pilot.ridge / ridge]
    return best


def _warps(problem: Problem) -> list[Warp]:
    """The scales worth trying."""
    sampled, options, low = problem.sampled, problem.options, problem.units.ends[0]
    kinds = [options.scale or "linear"]
    skewed = (sampled**3).mean() > _SKEWED and len(np.unique(sampled)) > 2
    if skewed and options.scale is None and options.estimator == "anchored":
        kinds += ["root", "log"]
    above = sampled[sampled > sampled.min()] - low
    typical = float(np.median(above)) if len(above) else 1.0
    warps = []
    for kind in kinds:
        warp = Warp(kind, origin=low - 0.25 * typical * (kind == "log"))
        warped = warp.forward(sampled)
        warps.append(warp._replace(centre=float(warped.mean()), spread=float(warped.std()) or 1.0))
    return warps


def _best_of(trials: list[_Trial]) -> _Trial:
    """The first, unless another is better by more than chance."""
    return reduce(lambda best, trial: trial if gains(trial.errors, best.errors) else best, trials)


def _try_all(problem: Problem, judge: Judge, starts: list[Pilot]) -> list[_Trial]:
    jobs = [(pilot, judge, problem.budget, problem.options.rank is None) for pilot in starts]
    return problem.tensor.each("pilot", _try, jobs, starts[0].rank)


def _try(tensor: Tensor, pilot: Pilot, judge: Judge, budget: Budget, prune: bool) -> _Trial:
    if budget.stride:  # with the ridge that all the entries will call for, so that nothing dies
        rough = pilot._replace(ridge=pilot.ridge / budget.stride)
        rough = converge(tensor, rough, 0, budget._replace(tolerance=3 * budget.tolerance), False)
        pilot = rough._replace(ridge=pilot.ridge)
        budget = budget._replace(tolerance=10 * budget.tolerance)
    pilot = converge(tensor, pilot, TUNE, budget, prune)
    estimates = judge.reducer(pilot).from_pilot(tensor.pilot_values(pilot.factors, TUNE))
    return _Trial(pilot, judge.errors(estimates))
