"""Running the pilot to convergence, and choosing its rank, scale and ridge on the TUNE fold."""

from collections.abc import Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np

from dtc.execution.tensor import Tensor
from dtc.model.reducer import Reducer
from dtc.model.units import Warp
from dtc.options import Options
from dtc.progress import announce
from dtc.solver import pilot as als
from dtc.solver.budget import Budget
from dtc.solver.holdout import TUNE
from dtc.solver.pilot import K, Pilot

_MOST_TO_ELIMINATE = 16  # at higher ranks one component more or less hardly matters
_RIDGE_STEPS = 4
_WORTHWHILE = 0.002
_RESOLVED = 1e-9  # smaller squared errors are rounding
_SKEWED = 1.0


class Judge(NamedTuple):
    """Scores estimates on the TUNE fold."""

    values: np.ndarray
    ends: tuple[float, float]

    def errors(self, estimates: np.ndarray) -> np.ndarray:
        return (estimates - self.values) ** 2

    def reducer(self, pilot: Pilot) -> Reducer:
        noise = float(np.sqrt(pilot.noise))
        return Reducer(self.ends, blend=1.0, intercept=pilot.intercept, warp=pilot.warp, noise=noise)


class Trial(NamedTuple):
    pilot: Pilot
    errors: np.ndarray  # squared, for each entry of the TUNE fold


def gains(challenger: np.ndarray, holder: np.ndarray) -> bool:
    """Whether the squared errors are lower by more than chance.

    Where a few huge errors leave that open, absolute errors get a say too.
    """
    if challenger.sum() >= (1 - _WORTHWHILE) * holder.sum() - _RESOLVED * len(holder):
        return False
    squared = _significance(holder - challenger)
    if abs(squared) > 1.5:
        return squared > 0
    return squared + _significance(np.sqrt(holder) - np.sqrt(challenger)) > 2


def _significance(saved: np.ndarray) -> float:
    if len(saved) < 2 or not saved.any():
        return 0.0
    return float(saved.mean() / np.sqrt((saved**2).mean() / len(saved)))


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
        if pilot.age >= als.SETTLED_AGE and done + 1 >= budget.window and settled:
            break
    return pilot


def warps(sampled: np.ndarray, low: float, options: Options) -> list[Warp]:
    """The scales worth trying for standard values like `sampled`, which start at `low`."""
    above = sampled - low
    typical = np.median(above[above > 0]) if above.any() else 1.0
    skewed = (sampled**3).mean() > _SKEWED and len(np.unique(sampled)) > 2
    kinds = [options.scale or "linear"]
    if options.scale is None and options.estimator == "anchored" and skewed:
        kinds += ["root", "log"]
    found = []
    for kind in kinds:
        warp = Warp(kind, low - (0.25 * float(typical) if kind == "log" else 0))
        warped = warp.forward(sampled)
        found.append(warp._replace(centre=float(warped.mean()), spread=float(warped.std()) or 1.0))
    return found


def search(
    tensor: Tensor, judge: Judge, scales: Sequence[Warp], options: Options, budget: Budget
) -> Trial:
    """One setting at a time: the scale at the lowest rank, then the rank, then the ridge."""
    ridge = 1.0 if options.ridge is None else options.ridge

    def tried(starts: list[Pilot]) -> list[Trial]:
        jobs = [(pilot, judge, budget, options.rank is None) for pilot in starts]
        trials = tensor.each("pilot", _try, jobs, starts[0].rank)
        if K.get("v"): print("  ", [(t.pilot.warp.kind, t.pilot.rank, t.pilot.ridge, t.pilot.age, round(float(t.errors.mean()), 5), round(float(np.sqrt(t.errors).mean()), 5), round(float(t.pilot.risk), 6)) for t in trials])
        return trials

    # The pilot shrinks what it does not need, so a higher rank stands unless it is shown worse.
    best = None
    for rank in budget.ranks:
        # A rank that the user has set may leave no slack, and then local minima are common.
        seeds = range(budget.starts(rank) if options.rank else 1)
        starts = [als.start(tensor, rank, w, ridge, options.seed, n) for w in scales for n in seeds]
        found = tried(starts)
        trials = [min(found[n : n + len(seeds)], key=_risk) for n in range(0, len(found), len(seeds))]
        latest = _best_of(trials)
        if best and gains(best.errors, latest.errors):
            break
        best, worse = latest, 1.15 * latest.errors.sum()
        scales = [trial.pilot.warp for trial in trials if trial.errors.sum() <= worse]
        if latest.pilot.rank < 0.75 * rank:
            break
    assert best is not None
    if not budget.thorough:
        return best

    while options.rank is None and 1 < best.pilot.rank <= _MOST_TO_ELIMINATE:
        (smaller,) = tried([als.without_weakest(tensor, best.pilot)])
        if _risk(smaller) > _risk(best) or gains(best.errors, smaller.errors):
            break
        best = smaller

    factors = (0.625, 1.6) if options.ridge is None else ()
    for _ in range(_RIDGE_STEPS if factors else 0):
        holder = best
        best = _best_of([holder, *tried([holder.pilot._replace(ridge=holder.pilot.ridge * f) for f in factors])])
        if best.errors.sum() >= 0.99 * holder.errors.sum():
            break
        factors = (best.pilot.ridge / holder.pilot.ridge,)
    return best


def siblings(
    tensor: Tensor, pilot: Pilot, options: Options, budget: Budget
) -> list[Pilot]:
    """The same fit from other random starts. Their errors differ, and partly cancel in a mean."""
    starts = (als.start(tensor, pilot.rank, pilot.warp, pilot.ridge, options.seed, n) for n in (1, 2))
    jobs = [(start, TUNE, budget, True) for start in starts]
    return tensor.each("more pilots", converge, jobs, pilot.rank)


def _risk(trial: Trial) -> float:
    return trial.pilot.risk


def _best_of(trials: list[Trial]) -> Trial:
    """The first, unless another is better by more than chance."""
    return reduce(lambda best, trial: trial if gains(trial.errors, best.errors) else best, trials)


def _try(tensor: Tensor, pilot: Pilot, judge: Judge, budget: Budget, prune: bool) -> Trial:
    pilot = converge(tensor, pilot, TUNE, budget, prune)
    estimates = judge.reducer(pilot).from_pilot(tensor.pilot_values(pilot.factors, TUNE))
    return Trial(pilot, judge.errors(estimates))
