"""The anchored levels: their places, anchor, stop, softness and blend, chosen on the TUNE fold."""

from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from dtc.execution.tensor import Factors, Tensor
from dtc.model.reducer import Reducer
from dtc.solver.budget import Budget
from dtc.solver.fitted import Problem
from dtc.solver.geometry import Group, Settings
from dtc.solver.holdout import TUNE
from dtc.solver.judge import Judge, gains, preferred
from dtc.solver.lbfgs import Effort
from dtc.solver.levels import WIDTH, LevelFit, Position
from dtc.solver.pilot import Pilot

_ANCHORS = (2.0, 30.0)  # stopping early gives the strengths between
_SOFTNESSES = (0.25, 0.5, 0.7, 1.0, 1.4, 2.0)
_STOPS = (1, 3, 4, 5, 6, 8, 11, 16, 23, 32, 45, 64, 90, 128)  # passes after which to judge a fit
_REACH = 2.5  # mean residuals between a level and a score of 1, at the start
_TOLERANCE = 1e-5
_MOST_FURTHER_PASSES = 4


class Recipe(NamedTuple):
    """All that is needed to fit the levels again."""

    levels: Group
    settings: Settings
    reducer: Reducer
    passes: int = 1
    # If so few entries were held out that a further step takes them in, where to take it from.
    positions: list[Position] | None = None

    @property
    def chosen(self) -> dict[str, Any]:
        return {
            "resolution": len(self.reducer.levels) // 2,
            "loss": self.settings.loss,
            "anchor": self.settings.anchor,
            "passes": self.passes,
            "softness": self.reducer.softness,
            "blend": self.reducer.blend,
        }


class Trial(NamedTuple):
    recipe: Recipe
    groups: list[Factors]
    errors: np.ndarray
    path: list[tuple[int, float]]  # the mean squared error after so many passes


def search(problem: Problem, pilot: Pilot, judge: Judge) -> Trial:
    tensor, options, budget = problem.tensor, problem.options, problem.budget
    values, reducer = tensor.pilot_values(pilot.factors, TUNE), judge.reducer(pilot)

    def best_for(resolution: int, anchors: tuple[float, ...]) -> Trial:
        levels, widths = _place(2 * resolution, problem.sampled, judge, reducer, values)
        placed = reducer._replace(levels=levels.levels.tolist(), widths=widths.tolist())
        settings = Settings(options.loss, budget.lane_modes, Effort(budget.memory, _TOLERANCE))
        recipes = [Recipe(levels, settings._replace(anchor=a), placed) for a in anchors]
        jobs = [(pilot, recipe, judge, values, budget) for recipe in recipes]
        return reduce(_better, tensor.each("levels", _try, jobs, pilot.rank))

    first, *finer = [options.resolution] if options.resolution else budget.resolutions(pilot.rank)
    anchors = _ANCHORS if budget.thorough else _ANCHORS[:1]
    best = best_for(first, anchors if options.anchor is None else (float(options.anchor),))
    for resolution in finer:
        best = _better(best, best_for(resolution, (best.recipe.settings.anchor,)))
    alone = judge.errors(reducer.from_pilot(values))
    if gains(best.errors, alone):
        return best
    # The levels add nothing that chance does not explain, so they stay at their start, unused.
    unused = Recipe(
        best.recipe.levels, best.recipe.settings, best.recipe.reducer._replace(blend=1.0)
    )
    return best._replace(recipe=unused, errors=alone)


def fit_levels(tensor: Tensor, pilot: Pilot, recipe: Recipe, folds: int) -> list[Factors]:
    jobs = [(pilot, recipe, number, folds) for number in range(len(recipe.levels.by_lanes()))]
    return tensor.each("final levels", _fit_group, jobs, pilot.rank)


def tune_reducer(
    reducer: Reducer, scores: list[np.ndarray], values: np.ndarray, judge: Judge
) -> tuple[Reducer, np.ndarray]:
    """The best softness and blend for the levels' `scores` and the pilot's `values`."""
    of_pilot, tuned = reducer.from_pilot(values), []
    for softness in _SOFTNESSES:
        of_signs = reducer._replace(softness=softness).from_signs(scores)
        toward, missed = of_pilot - of_signs, judge.values - of_signs
        blend = float(np.clip((toward * missed).sum() / ((toward**2).sum() + 1e-30), 0, 1))
        errors = judge.errors(of_signs + blend * toward)
        tuned.append((reducer._replace(softness=softness, blend=blend), errors))
    return reduce(lambda best, pair: pair if preferred(pair[1], best[1]) else best, tuned)


def _better(holder: Trial, challenger: Trial) -> Trial:
    return challenger if preferred(challenger.errors, holder.errors) else holder


def _place(
    count: int, sampled: np.ndarray, judge: Judge, reducer: Reducer, values: np.ndarray
) -> tuple[Group, np.ndarray]:
    """A level amid each of `count` bins, and their widths: half equal steps, half quantiles.

    The quantiles are the pilot's and not the data's, which may take just a few values.
    """
    (low, high), warp = judge.ends, reducer.warp
    estimates, grid = np.sort(reducer.from_pilot(values)), np.linspace(0, 1, 257)
    knots = np.union1d(low + grid * (high - low), estimates[:: len(estimates) // len(grid) + 1])
    share_below = np.searchsorted(estimates, knots) / max(len(estimates), 1)
    rising = share_below + (knots - low) / (high - low or 1)
    edges = np.interp(np.linspace(rising[0], rising[-1], count + 1), rising, knots)
    levels, widths = (edges[1:] + edges[:-1]) / 2, np.diff(edges)

    residuals = warp.forward(judge.values) - (values + reducer.intercept)
    noise = np.abs(residuals).mean() if len(residuals) else reducer.noise
    # A level's slope must span its bin, or the estimate climbs in steps.
    reach = np.maximum(_REACH * noise, np.diff(warp.forward(edges))) + 1e-6
    thresholds, typical = warp.forward(levels), sampled[:: len(sampled) // 4096 + 1, None]
    at_corner = np.abs(warp.forward(typical) - thresholds) < 1.5 * reach
    weight_at_corner = (at_corner * np.abs(typical - levels)).mean(axis=0) + 0.01 * widths
    return Group(levels, thresholds, 1 / reach, weight_at_corner / (2 * WIDTH)), widths


def _try(
    tensor: Tensor, pilot: Pilot, recipe: Recipe, judge: Judge, values: np.ndarray, budget: Budget
) -> Trial:
    """Fit until the held-out error has stopped falling, and return the best point on the way."""
    fits = [LevelFit(tensor, pilot, g, recipe.settings, TUNE) for g in recipe.levels.by_lanes()]
    patience, gain = 2 if budget.thorough else 1, budget.gain
    best, path = None, []
    for passes in (stop for stop in _STOPS if stop <= budget.passes):
        positions = [fit.run(passes) for fit in fits]
        groups = [fit.factors() for fit in fits]
        scores = [tensor.level_scores(group, TUNE) for group in groups]
        reducer, errors = tune_reducer(recipe.reducer, scores, values, judge)
        path.append((passes, float(errors.sum() / max(len(errors), 1))))
        if best is None or preferred(errors, best.errors):
            kept = None if budget.thorough else positions
            tuned = Recipe(recipe.levels, recipe.settings, reducer, passes, kept)
            best = Trial(tuned, groups, errors, path)
        del positions, groups
        means = [mean for _, mean in path]
        if len(means) > 3 and min(means[-patience:]) >= (1 - gain) * min(means[:-patience]):
            break
    assert best is not None
    return best


def _fit_group(tensor: Tensor, pilot: Pilot, recipe: Recipe, number: int, folds: int) -> Factors:
    group = recipe.levels.by_lanes()[number]
    position = recipe.positions[number] if recipe.positions else None
    fit = LevelFit(tensor, pilot, group, recipe.settings, folds, position)
    fit.run(_MOST_FURTHER_PASSES if position else recipe.passes, until_moved=position is not None)
    return fit.factors()
