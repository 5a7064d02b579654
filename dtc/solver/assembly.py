"""From an estimator's factors, wherever they lie, to a `Model`."""

import math
from functools import partial
from typing import Any

import numpy as np

from dtc import storage
from dtc.data.blocks import Blocks
from dtc.execution.shard import PIECE_ROWS
from dtc.execution.tensor import Factors, Tensor
from dtc.model import saving
from dtc.model.model import Model
from dtc.model.parameters import Parameters
from dtc.model.tables import IDS, PILOT, TRAITS, ModeTables, group_name
from dtc.solver.fitted import Fitted, Problem
from dtc.solver.preview import preview

_TESTED_KEPT = 20_000


def assemble(
    blocks: Blocks,
    problem: Problem,
    fitted: Fitted,
    bounds: tuple[float, float],
    pattern: str,
    spill: str | None,
) -> Model:
    """A model too large for the client is written by the workers to `spill`, and read on demand."""
    units, tested, held_out = problem.units, {}, None
    if fitted.tested:
        observed = fitted.tested["observed"]
        estimates = {"model": fitted.tested["model"], "pilot": fitted.tested["pilot"]}
        estimates["mean"] = problem.sampled.mean()
        errors = {name: _errors(units.spread * (e - observed)) for name, e in estimates.items()}
        held_out = {"entries": len(observed), "pattern": pattern, "errors": errors}
        kept = np.s_[:: -(-len(observed) // _TESTED_KEPT)]
        tested = {name: units.restore(fitted.tested[name][kept]) for name in ("observed", "model", "pilot")}
        tested["coords"] = np.ascontiguousarray(fitted.tested["coords"].T[kept])
        tested["spread"] = units.spread * fitted.tested["spread"][kept]
    summary = {
        "estimator": problem.options.estimator,
        "entries": blocks.count,
        "chosen": fitted.chosen | {"symmetric": problem.mirror and list(problem.mirror)},
        "held_out": held_out,
    }
    parameters = Parameters(
        blocks.value, units, bounds, fitted.reducer, problem.mirror, fitted.calibration, summary, fitted.history
    )
    samples = {"tested": tested, "preview": preview(blocks, problem.tensor)}
    return Model(blocks.axes, parameters, _tables(problem.tensor, fitted, spill), samples)


def _errors(differences: np.ndarray) -> dict[str, float]:
    largest = float(np.abs(differences).max()) or 1.0  # the squares of extreme values overflow
    rmse = largest * math.sqrt(np.mean((differences / largest) ** 2))
    return {"mae": float(np.abs(differences).mean()), "rmse": rmse}


def _tables(tensor: Tensor, fitted: Fitted, spill: str | None) -> list[ModeTables]:
    named: dict[str, Factors] = {group_name(n): group for n, group in enumerate(fitted.groups)}
    if fitted.pilot:
        named |= {PILOT: fitted.pilot.factors, TRAITS: fitted.pilot.traits}
    summed = tensor.runner.fetch({name: tensor.map(_sum_rows, table) for name, table in named.items()})
    averages = [
        {name: (sum(summed[name][mode]) / len(ids)).astype(np.float32)[None] for name in named}
        for mode, ids in enumerate(tensor.ids)
    ]
    for mode, average in enumerate(averages if fitted.pilot else ()):
        average[TRAITS][0] = 0, fitted.pilot.prior_leverage(mode)  # type: ignore[union-attr]
    size = sum(len(ids) * row.nbytes for ids, rows in zip(tensor.ids, averages, strict=True) for row in rows.values())
    if spill and size > saving.IN_MEMORY_BYTES:
        finish = partial(_stored, tensor, spill)
    else:
        named, finish = tensor.runner.fetch(named), _joined
    return [
        ModeTables({IDS: ids} | {name: finish(name, mode, named[name][mode], averages[mode][name]) for name in named})
        for mode, ids in enumerate(tensor.ids)
    ]


def _sum_rows(rows: np.ndarray) -> np.ndarray:
    return rows.sum(axis=0, dtype=np.float64)


def _joined(name: str, mode: int, pieces: list[Any], average: np.ndarray) -> Any:
    return np.concatenate([*pieces, average])


def _stored(tensor: Tensor, url: str, name: str, mode: int, pieces: list[Any], average: np.ndarray) -> Any:
    runner, name, shape = tensor.runner, f"{name}_{mode}", (len(tensor.ids[mode]) + 1, *average.shape[1:])
    runner.fetch(runner.submit(_create, url, name, shape))
    tails = [average[:0]] * (len(pieces) - 1) + [average]
    write = partial(_write_piece, f"{url}/{name}")
    runner.fetch(tensor.map_mode(mode, write, range(len(pieces)), pieces, tails))
    return storage.StoredArray(f"{url}/{name}")


def _create(url: str, name: str, shape: tuple[int, ...]) -> None:
    import zarr

    saving.create_table(zarr.open_group(url, mode="a"), name, shape, np.float32)


def _write_piece(url: str, number: int, rows: np.ndarray, tail: np.ndarray) -> None:
    start = number * PIECE_ROWS
    storage.write(url, slice(start, start + len(rows) + len(tail)), np.concatenate([rows, tail]))
