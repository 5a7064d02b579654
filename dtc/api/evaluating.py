"""`evaluate`: cross-validation of estimators and ranks, beside simple baselines."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from contextvars import copy_context
from dataclasses import replace
from functools import partial
from numbers import Integral
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from dtc import storage
from dtc.api.fitting import blocks_of, fitted, mirror_of
from dtc.data.blocks import Block, Blocks
from dtc.errors import InputError
from dtc.execution.session import session
from dtc.options import Options
from dtc.output.streaming import in_order
from dtc.progress import announce, listening
from dtc.validation.folds import Folds, split
from dtc.validation.means import mean_estimates

if TYPE_CHECKING:
    import pandas as pd

_MOST_IN_A_TASK = 2**20  # entries; such fits run side by side, each whole on one thread


class _Score(NamedTuple):
    """Of one method on one fold."""

    method: str
    rank: int | None
    fitted_rank: int | None
    mae: float
    rmse: float


def evaluate(
    data: Any,
    folds: int = 5,
    *,
    estimators: str | Iterable[str] | None = None,
    ranks: int | Iterable[int | None] | None = None,
    along: int | str | Iterable[int | str] | None = None,
    workdir: storage.Path | None = None,
    **options: Any,
) -> pd.DataFrame:
    """Hide each fold in turn, fit the rest, and measure the error on what was hidden.

    estimators, ranks: every combination is fitted, and "cp" at each rank. A rank of None is chosen.
    along: modes, by name or number. Whole fibres along them are hidden, in place of random cells.
    options: any others of `fit`.

    Each method and rank has a row, with the mean over the folds of `mae`, `rmse` and `fitted_rank`
    and the standard errors `mae_se` and `rmse_se`. The frame's `attrs` say what was hidden.
    """
    if not isinstance(folds, Integral) or folds < 2:
        raise InputError(f"folds must be a whole number, 2 or more, not {folds!r}")
    common = Options(**options)
    candidates = _candidates(common, _several(estimators), _several(ranks))
    with session(workdir) as current:
        blocks = blocks_of(current, data, common)
        # Mirror cells are hidden together even from estimators that do not look for symmetry.
        mirror = mirror_of(current, blocks, replace(common, estimator="anchored"))
        names = [axis.name for axis in blocks.axes]
        rule = Folds(folds, _fibre_modes(_several(along), names, mirror), mirror, common.seed)
        runner = current.runner(here=blocks.path is None)
        splits, baselines = [], []
        for hidden in range(folds):
            announce("splitting into folds", hidden, folds)
            training, test = split(blocks, rule, hidden, runner)
            splits.append((training, test))
            for method, estimates in mean_estimates(training, test.coords, runner).items():
                baselines.append(_Score(method, None, None, *_errors(estimates, test)))
        jobs = [(*pair, candidate) for candidate in candidates for pair in splits]
        if blocks.count <= _MOST_IN_A_TASK:
            tasks = [partial(_scored, *job, inline=True) for job in jobs]
            scores = list(in_order(tasks, "cross-validation"))
        else:
            scores = _in_turn(jobs, workdir)
    table = _summarised(scores + baselines)
    table.attrs = {
        "folds": int(folds),
        "along": [names[mode] for mode in rule.along],
        "symmetric": [names[mode] for mode in mirror or ()],
        "entries": blocks.count,
        "scored": sum(len(test.values) for _, test in splits),
    }
    return table


def _several(given: Any) -> list[Any]:
    if given is None:
        return []
    return list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]


def _candidates(common: Options, estimators: list[str], ranks: list[int | None]) -> list[Options]:
    asked = [replace(common, estimator=name) for name in estimators] or [common]
    if all(options.estimator != "cp" for options in asked):
        asked.append(replace(common, estimator="cp", ridge=None))  # the paper's λ is no CP ridge
    every = (replace(options, rank=rank) for options in asked for rank in ranks or [common.rank])
    return list({(options.estimator, options.rank): options for options in every}.values())


def _fibre_modes(
    along: Sequence[int | str], names: list[str], mirror: tuple[int, int] | None
) -> tuple[int, ...]:
    for mode in along:
        if mode not in names and mode not in range(len(names)):
            raise InputError(f"along must name modes among {', '.join(names)}, not {mode!r}")
    modes = {names.index(mode) if isinstance(mode, str) else int(mode) for mode in along}
    if len(modes) > len(names) - 2:
        raise InputError("along must leave two modes: nothing can be said of a wholly hidden slice")
    if mirror and len(modes.intersection(mirror)) == 1:
        a, b = (names[mode] for mode in mirror)
        raise InputError(
            f"{a} and {b} are symmetric, so a fibre along one would show through the other;"
            " hide along another mode, or pass symmetric=False (--symmetric none)"
        )
    return tuple(sorted(modes))


def _in_turn(jobs: Sequence[tuple], workdir: storage.Path | None) -> list[_Score]:
    """Each fit has all the workers."""
    outside = copy_context()
    scores: list[_Score] = []

    def relay(stage: str, done: float, total: float) -> None:
        outside.copy().run(announce, f"fit {len(scores) + 1} of {len(jobs)}, {stage}", done, total)

    with listening(relay):
        for job in jobs:
            scores.append(_scored(*job, workdir=workdir))
    return scores


def _scored(training: Blocks, test: Block, options: Options, **how: Any) -> _Score:
    with fitted(training, options, **how) as (_, model):
        errors = _errors(model.estimate(test.coords), test)
        return _Score(options.estimator, options.rank, model.summary["chosen"]["rank"], *errors)


def _errors(estimates: np.ndarray, test: Block) -> tuple[float, float]:
    sizes = np.abs(estimates - test.values)
    return sizes.mean(), np.hypot.reduce(sizes) / math.sqrt(len(sizes))


def _summarised(scores: list[_Score]) -> pd.DataFrame:
    import pandas as pd

    by_fold = pd.DataFrame(scores).astype({"rank": "Int64", "fitted_rank": float})
    return by_fold.groupby(["method", "rank"], sort=False, dropna=False, as_index=False).agg(
        fitted_rank=("fitted_rank", "mean"),
        mae=("mae", "mean"),
        mae_se=("mae", "sem"),
        rmse=("rmse", "mean"),
        rmse_se=("rmse", "sem"),
    )
