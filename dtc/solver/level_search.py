"""The anchored levels: where they go, and their anchor, stop, softness and blend, chosen on TUNE."""

from typing import Any, NamedTuple

import numpy as np

from dtc.execution.tensor import Factors, Tensor
from dtc.model.reducer import Reducer
from dtc.solver.budget import Budget
from dtc.solver.fitted import Problem
from dtc.solver.holdout import TUNE
from dtc.solver.lbfgs import Effort
from dtc.solver.levels import Group, LevelFit, Position, Settings
from dtc.solver.pilot import K, Pilot
from dtc.solver.pilot_search import Judge, gains

_WIDTH = 1.0
_TOLERANCE = 1e-5
_SOFTNESSES = (0.25, 0.5, 0.7, 1.0, 1.4, 2.0)
_ANCHORS = (2.0, 30.0)  # the stopping point gives the strengths between
_MOST_FURTHER_PASSES = 4
_STOPS = (1, 3, 4, 5, 6, 8, 11, 16, 23, 32, 45, 64, 90, 128)


class Recipe(NamedTuple):
    """All that is needed to fit the levels again."""

    levels: Group
    settings: Settings
    passes: int
    reducer: Reducer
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
    values = tensor.pilot_values(pilot.factors, TUNE)
    reducer = judge.reducer(pilot)

    def recipe(resolution: int, anchor: float) -> Recipe:
        levels, widths = _place(2 * resolution, problem.sampled, judge, reducer, values)
        settings = Settings(options.loss, _WIDTH, budget.lane_modes, Effort(budget.memory, _TOLERANCE), anchor)
        placed = reducer._replace(levels=levels.levels.tolist(), widths=widths.tolist())
        return Recipe(levels, settings, budget.passes, placed)

    def tried(recipes: list[Recipe]) -> list[Trial]:
        jobs = [(pilot, recipe, judge, values, budget) for recipe in recipes]
        return tensor.each("levels", _try, jobs, pilot.rank)

    resolutions = (options.resolution,) if options.resolution else budget.resolutions(pilot.rank)
    anchors = _ANCHORS if budget.thorough else (K.get("big", _ANCHORS[0]),)
    anchors = anchors if options.anchor is None else (options.anchor,)
    trials = tried([recipe(resolutions[0], anchor) for anchor in anchors])
    best = min(trials, key=lambda trial: trial.errors.sum())
    if K.get("v"):
        for t in trials: print("  ", t.recipe.chosen, round(t.errors.mean(), 5), [(p, round(e, 4)) for p, e in t.path])
    for resolution in resolutions[1:]:
        (finer,) = tried([recipe(resolution, best.recipe.settings.anchor)])
        if finer.errors.sum() >= best.errors.sum():
            break
        best = finer
    alone = judge.errors(reducer.from_pilot(values))
    if gains(best.errors, alone):
        return best
    # The levels add nothing that chance does not explain, so they stay at their start, unused.
    unused = best.recipe._replace(passes=1, reducer=best.recipe.reducer._replace(blend=1.0), positions=None)
    return best._replace(recipe=unused, errors=alone)


def fit_levels(tensor: Tensor, pilot: Pilot, recipe: Recipe, folds: int) -> list[Factors]:
    jobs = [(pilot, recipe, number, folds) for number in range(len(recipe.levels.by_lanes()))]
    return tensor.each("final levels", _fit_group, jobs, pilot.rank)


def _fit_group(tensor: Tensor, pilot: Pilot, recipe: Recipe, number: int, folds: int) -> Factors:
    position = recipe.positions[number] if recipe.positions else None
    fit = LevelFit(tensor, pilot, recipe.levels.by_lanes()[number], recipe.settings, folds, position)
    fit.run(_MOST_FURTHER_PASSES if position else recipe.passes, until_moved=position is not None)
    return fit.factors()


def _place(count: int, sampled: np.ndarray, judge: Judge, reducer: Reducer, values: np.ndarray) -> tuple[Group, np.ndarray]:
    """Bins that are part equal steps and part quantiles of the pilot, with a level amid each."""
    low, high = judge.ends
    warp, estimates = reducer.warp, np.sort(reducer.from_pilot(values))
    grid = np.unique(np.concatenate([np.linspace(low, high, 257), estimates[:: len(estimates) // 256 + 1]]))
    share = np.searchsorted(estimates, grid) / max(len(estimates), 1)
    rising = share + (grid - low) / (high - low or 1)
    edges = np.interp(np.linspace(rising[0], rising[-1], count + 1), rising, grid)
    levels, widths = (edges[1:] + edges[:-1]) / 2, np.diff(edges)

    residuals = warp.forward(judge.values) - (values + reducer.intercept)
    noise = np.abs(residuals).mean() if len(residuals) else reducer.noise
    reach = np.maximum(2.5 * noise, np.diff(warp.forward(edges))) + 1e-6
    thresholds = warp.forward(levels)
    near = np.abs(warp.forward(sampled[:: len(sampled) // 4096 + 1])[:, None] - thresholds) < 1.5 * reach
    distance = np.abs(sampled[:: len(sampled) // 4096 + 1, None] - levels)
    curvatures = K.get("curv", 0.5) * ((near * distance).mean(axis=0) + 0.01 * widths) / _WIDTH
    return Group(levels, thresholds, 1 / reach, curvatures), widths


def _try(tensor: Tensor, pilot: Pilot, recipe: Recipe, judge: Judge, values: np.ndarray, budget: Budget) -> Trial:
    """Fit until the held-out error has stopped falling, and return the best point on the way."""
    fits = [LevelFit(tensor, pilot, group, recipe.settings, TUNE) for group in recipe.levels.by_lanes()]
    best, path = None, []
    for passes in (stop for stop in _STOPS if stop <= recipe.passes):
        positions = [fit.run(passes) for fit in fits]
        groups = [fit.factors() for fit in fits]
        scores = [tensor.level_scores(group, TUNE) for group in groups]
        reducer, errors = tune_reducer(recipe.reducer, scores, values, judge)
        path.append((passes, float(errors.sum() / max(len(errors), 1))))
        if best is None or errors.sum() < best.errors.sum():
            kept = None if budget.thorough else positions
            tuned = recipe._replace(passes=passes, reducer=reducer, positions=kept)
            best = Trial(tuned, groups, errors, path)
        del positions, groups
        patience, gain = (2, 5e-4) if budget.thorough else (1, K.get("lg", 0.02))
        earlier, latest = [e for _, e in path[:-patience]], [e for _, e in path[-patience:]]
        if len(path) > 3 and min(latest) >= (1 - gain) * min(earlier):
            break
    assert best is not None
    return best


def tune_reducer(reducer: Reducer, scores: list[np.ndarray], values: np.ndarray, judge: Judge) -> tuple[Reducer, np.ndarray]:
    of_pilot, tuned = reducer.from_pilot(values), []
    for softness in _SOFTNESSES:
        of_signs = reducer._replace(softness=softness).from_signs(scores)
        toward = of_pilot - of_signs
        blend = float(np.clip(toward @ (judge.values - of_signs) / (toward @ toward + 1e-30), 0, 1))
        tuned.append((reducer._replace(softness=softness, blend=blend), judge.errors(of_signs + blend * toward)))
    return min(tuned, key=lambda pair: pair[1].sum())
