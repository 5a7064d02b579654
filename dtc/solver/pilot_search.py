"""Running the pilot to convergence, and choosing its rank, scale and ridge on the TUNE fold."""

from collections.abc import Sequence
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

_SETTLING = 6  # epochs before the ridge has its full strength and convergence can be judged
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


def gains(challenger: np.ndarray, holder: np.ndarray, margin: float = 0.0) -> bool:
    """Whether the errors are lower by more than `margin` of the holder's, and than chance."""
    if len(holder) < 2:
        return False
    saved = holder - challenger
    return bool(saved.mean() > max(margin * holder.mean(), K.get("se", 1) * saved.std() / np.sqrt(len(saved))))


def converge(tensor: Tensor, pilot: Pilot, folds: int, epochs: int, prune: bool) -> Pilot:
    """Run epochs until the last few have hardly changed the misfit."""
    misfits = []
    tolerance = K.get("ptol", 1e-3) if epochs > 12 else 0.01
    for done in range(epochs):
        announce(f"pilot, rank {pilot.rank}", done, epochs)
        pilot = als.epoch(tensor, pilot, folds)
        if prune:
            pilot = als.without_dead_components(tensor, pilot)
        misfits.append(pilot.misfit)
        recent = misfits[-4:] if epochs > 12 else misfits[-2:]
        if pilot.epochs >= _SETTLING and len(recent) > 1 and np.ptp(recent) <= tolerance * (len(recent) - 1) * (recent[-1] + 1e-8):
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
    prune, ridge = options.rank is None, 1.0 if options.ridge is None else options.ridge

    def tried(starts: list[Pilot]) -> list[Trial]:
        jobs = [(pilot, judge, budget.epochs, prune) for pilot in starts]
        return tensor.each("pilot", _try, jobs, starts[0].rank)

    def fresh(rank: int, warp: Warp) -> Pilot:
        return als.start(tensor, rank, warp, ridge, options.seed)

    def best_of(holder: Trial, challengers: list[Trial]) -> Trial:
        for challenger in challengers:
            holder = challenger if gains(challenger.errors, holder.errors) else holder
        return holder

    best = None
    for rank in budget.ranks:
        first, *others = tried([fresh(rank, warp) for warp in scales])
        latest = best_of(first, others)
        if K.get("v"): print("  rank", rank, [(t.pilot.warp.kind, t.pilot.rank, t.pilot.epochs, round(t.errors.mean(), 5)) for t in [first, *others]])
        worthwhile = best is None or gains(latest.errors, best.errors, 0.01)
        best = best_of(best or latest, [latest])
        if not worthwhile or latest.pilot.rank < 0.7 * rank:
            break
        scales = [t.pilot.warp for t in (first, *others) if t.errors.mean() <= 1.15 * latest.errors.mean()] or [latest.pilot.warp]
    assert best is not None
    if options.ridge is None and budget.thorough:
        factors = (0.5, 2.0)
        for _ in range(4):
            holder, pilot = best, best.pilot
            trials = tried([pilot._replace(ridge=pilot.ridge * f) for f in factors])
            if K.get("v"): print("  ridge", [(t.pilot.ridge, t.pilot.rank, t.pilot.epochs, round(t.errors.mean(), 5)) for t in trials])
            best = best_of(holder, trials)
            if best is holder:
                break
            factors = (best.pilot.ridge / pilot.ridge,)
    return best


def _try(tensor: Tensor, pilot: Pilot, judge: Judge, epochs: int, prune: bool) -> Trial:
    pilot = converge(tensor, pilot, TUNE, epochs, prune)
    estimates = judge.reducer(pilot).from_pilot(tensor.pilot_values(pilot.factors, TUNE))
    return Trial(pilot, judge.errors(estimates))
