"""The default estimator, and the pilot alone: choose on TUNE, measure on TEST, then use all."""

from typing import NamedTuple

import numpy as np

from dtc.execution.tensor import Factors, Tensor
from dtc.model.intervals import Calibration, Spread
from dtc.model.reducer import Reducer
from dtc.solver import level_search, pilot_search
from dtc.solver.fitted import Fitted, Problem, Tested
from dtc.solver.holdout import FOLDS, TEST, TUNE
from dtc.solver.judge import Judge, leads
from dtc.solver.level_search import Recipe
from dtc.solver.pilot import Pilot, averaged

_FEWEST_TESTED = 5
_MISSED_SHARE = 0.045  # of the entries: if TUNE has more, a test without them would be unfair
_PILOT_MATTERS = 0.3  # the blend from which it pays to average several pilots


class _Stage(NamedTuple):
    """The model, fitted to the first few folds."""

    pilots: list[Pilot]  # the levels start from the first; the blend takes their average
    recipe: Recipe | None
    groups: list[Factors]

    def reducer(self, judge: Judge, pilot: Pilot) -> Reducer:
        alone = judge.reducer(pilot)
        if not self.recipe:
            return alone
        return self.recipe.reducer._replace(intercept=alone.intercept, noise=alone.noise)

    def estimates(self, tensor: Tensor, judge: Judge, fold: int) -> tuple[np.ndarray, np.ndarray]:
        """The model's and the pilot's."""
        pilot = averaged(tensor, self.pilots)
        values, reducer = tensor.pilot_values(pilot.factors, fold), self.reducer(judge, pilot)
        scores = [tensor.level_scores(group, fold) for group in self.groups]
        return reducer(values, scores), reducer.from_pilot(values)


def fit_anchored(problem: Problem) -> Fitted:
    tensor, budget = problem.tensor, problem.budget
    tune, test = tensor.held_out(TUNE), tensor.held_out(TEST)
    judge = Judge(tune.values, problem.units.ends)
    stage, history = _choose(problem, judge)

    calibration = tested = None
    if min(len(tune.values), len(test.values)) >= _FEWEST_TESTED:
        estimates, _ = stage.estimates(tensor, judge, TUNE)
        traits = tensor.row_values(stage.pilots[0].traits, TUNE)
        spread = Spread.fit(estimates, traits, tune.values - estimates)
        if len(tune.values) > _MISSED_SHARE * budget.entries:
            stage = _refit(problem, stage, TEST)
        estimates, of_pilot = stage.estimates(tensor, judge, TEST)
        sizes = spread(estimates, tensor.row_values(stage.pilots[0].traits, TEST))
        calibration = Calibration.of(spread, np.abs(test.values - estimates) / sizes)
        tested = Tested(*test, estimates, of_pilot, sizes)

    stage = stage._replace(groups=[])  # frees them
    stage = _refit(problem, stage, FOLDS)
    pilot = averaged(tensor, stage.pilots)
    chosen = {"rank": pilot.rank, "ridge": pilot.ridge, "scale": pilot.warp.kind}
    if stage.recipe:
        chosen |= stage.recipe.chosen | {"pilots": len(stage.pilots)}
    reducer = stage.reducer(judge, pilot)
    return Fitted(reducer, pilot, stage.groups, chosen, history, calibration, tested)


def _choose(problem: Problem, judge: Judge) -> tuple[_Stage, dict[str, list]]:
    tensor, options, budget = problem.tensor, problem.options, problem.budget
    pilot = pilot_search.search(problem, judge)
    history = {"pilot: misfit by epoch": list(enumerate(pilot.misfits, 1))}
    if options.estimator == "cp":
        return _Stage([pilot], None, []), history

    best = level_search.search(problem, pilot, judge)
    history["levels: held-out error by pass"] = best.path
    stage = _Stage([pilot], best.recipe, best.groups)
    if budget.thorough and options.rank is None and best.recipe.reducer.blend > _PILOT_MATTERS:
        pilots = [pilot, *pilot_search.siblings(problem, pilot)]
        mean = averaged(tensor, pilots)
        reducer, values = stage.reducer(judge, mean), tensor.pilot_values(mean.factors, TUNE)
        errors = judge.errors(reducer.from_pilot(values))
        if reducer.blend < 1:
            scores = [tensor.level_scores(group, TUNE) for group in best.groups]
            reducer, errors = level_search.tune_reducer(reducer, scores, values, judge)
        if leads(errors, best.errors):
            stage = _Stage(pilots, best.recipe._replace(reducer=reducer), best.groups)
    return stage, history


def _refit(problem: Problem, stage: _Stage, folds: int) -> _Stage:
    """The same choices on more entries. The pilots carry on from where they are."""
    tensor = problem.tensor
    budget = problem.budget._replace(most_epochs=10 if problem.budget.thorough else 1)
    jobs = [(pilot, folds, budget, False) for pilot in stage.pilots]
    pilots, recipe = stage.pilots, stage.recipe
    all_in_lanes = len(budget.lane_modes) == len(tensor.rows)
    # Levels that carry on, own all their rows and need no blending have no more use for the pilot.
    if not (recipe and recipe.positions and recipe.reducer.blend == 0 and all_in_lanes):
        pilots = tensor.each("refitting", pilot_search.converge, jobs, pilots[0].rank)
    groups = level_search.fit_levels(tensor, pilots[0], recipe, folds) if recipe else []
    return _Stage(pilots, recipe, groups)
