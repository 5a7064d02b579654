"""The default estimator, and the pilot alone: choose on TUNE, measure on TEST, then use all."""

from typing import NamedTuple

import numpy as np

from dtc.execution.tensor import Factors, Tensor
from dtc.kernels.vectors import LANES
from dtc.model.intervals import Calibration, Spread
from dtc.model.reducer import Reducer
from dtc.solver.fitted import Fitted, Problem
from dtc.solver.holdout import FOLDS, TEST, TUNE
from dtc.solver.level_search import Recipe, choose_levels, fit_levels
from dtc.solver.pilot import Pilot
from dtc.solver.pilot_search import Judge, converge, search, warps

_FEWEST_TESTED = 5


class _Stage(NamedTuple):
    """The model, fitted to the first few folds."""

    pilot: Pilot
    groups: list[Factors]
    reducer: Reducer

    def estimates(self, tensor: Tensor, fold: int) -> tuple[np.ndarray, np.ndarray]:
        """The model's and the pilot's."""
        values = tensor.pilot_values(self.pilot.factors, fold)
        scores = [tensor.level_scores(group, fold) for group in self.groups]
        return self.reducer(values, scores), self.reducer.from_pilot(values)


def fit_anchored(problem: Problem) -> Fitted:
    tensor, options, budget = problem.tensor, problem.options, problem.budget
    tune, test = tensor.held_out(TUNE), tensor.held_out(TEST)
    judge = Judge(tune.values, problem.units.ends)
    scales = warps(problem.sampled, judge.ends[0], options)
    pilot = search(tensor, judge, scales, options, budget).pilot
    stage, recipe = _Stage(pilot, [], judge.reducer(pilot)), None
    history: dict[str, list] = {}
    if options.estimator == "anchored":
        recipe, groups, history = choose_levels(problem, pilot, judge)
        stage = _Stage(pilot, groups, recipe.reducer)

    calibration = tested = None
    if min(len(tune.values), len(test.values)) >= _FEWEST_TESTED:
        estimates, _ = stage.estimates(tensor, TUNE)
        spread = Spread.fit(estimates, tensor.row_values(pilot.traits, TUNE), tune.values - estimates)
        if budget.thorough:  # the folds are large enough for the test to be unfair without TUNE
            stage = _refit(problem, judge, stage.pilot, recipe, TEST)
        estimates, of_pilot = stage.estimates(tensor, TEST)
        sizes = spread(estimates, tensor.row_values(stage.pilot.traits, TEST))
        calibration = Calibration.of(spread, np.abs(test.values - estimates) / sizes)
        tested = {"coords": test.coords, "observed": test.values, "model": estimates, "pilot": of_pilot, "spread": sizes}

    pilot = stage.pilot
    del stage
    groups = []
    pilot, groups, reducer = _refit(problem, judge, pilot, recipe, FOLDS)
    chosen = {"rank": pilot.rank, "ridge": pilot.ridge, "scale": pilot.warp.kind}
    if recipe:
        chosen |= recipe.chosen
    return Fitted(reducer, pilot, groups, chosen, history, calibration, tested)


def _refit(problem: Problem, judge: Judge, pilot: Pilot, recipe: Recipe | None, folds: int) -> _Stage:
    epochs = 20 if problem.budget.thorough else 1
    pilot = converge(problem.tensor, pilot, folds, epochs, prune=False)
    reducer = judge.reducer(pilot)
    if not recipe:
        return _Stage(pilot, [], reducer)
    reducer = recipe.reducer._replace(intercept=reducer.intercept, noise=reducer.noise)
    return _Stage(pilot, fit_levels(problem.tensor, pilot, recipe, folds), reducer)
