"""From an estimator's factors, wherever they lie, to a model's tables."""

from functools import partial
from typing import Any

import numpy as np

from dtc import storage
from dtc.execution.tensor import Factors, Tensor
from dtc.model import saving
from dtc.model.tables import IDS, PILOT, TRAITS, ModeTables, group_name
from dtc.solver.fitted import Fitted


def tables_of(tensor: Tensor, fitted: Fitted, spill: str | None) -> list[ModeTables]:
    """Tables too large for the client are written by the workers to `spill`, and read on demand."""
    named: dict[str, Factors] = {group_name(n): group for n, group in enumerate(fitted.groups)}
    if fitted.pilot:
        named |= {PILOT: fitted.pilot.factors, TRAITS: fitted.pilot.traits}
    sums = tensor.runner.fetch({name: tensor.map(_sum_rows, rows) for name, rows in named.items()})
    averages, size = [], 0
    for mode, ids in enumerate(tensor.ids):
        rows = {name: np.sum(sums[name][mode], axis=0) / len(ids) for name in named}
        if fitted.pilot:
            rows[TRAITS] = np.array([0, fitted.pilot.prior_leverage(mode)])
        averages.append({name: row.astype(np.float32)[None] for name, row in rows.items()})
        size += len(ids) * sum(row.nbytes for row in averages[-1].values())

    if size <= saving.IN_MEMORY_BYTES or not spill:
        named, spill = tensor.runner.fetch(named), None
    tables = []
    for mode, ids in enumerate(tensor.ids):
        arrays: dict[str, Any] = {IDS: ids}
        for name, average in averages[mode].items():
            if spill:
                arrays[name] = _stored(tensor, spill, name, mode, named[name][mode], average)
            else:
                arrays[name] = np.concatenate([*named[name][mode], average])
        tables.append(ModeTables(arrays))
    return tables


def _sum_rows(rows: np.ndarray) -> np.ndarray:
    return rows.sum(axis=0, dtype=np.float64)


def _stored(
    tensor: Tensor, url: str, name: str, mode: int, pieces: list[Any], average: np.ndarray
) -> storage.StoredArray:
    runner, name = tensor.runner, f"{name}_{mode}"
    runner.fetch(runner.submit(_create, url, name, (len(tensor.ids[mode]) + 1, *average.shape[1:])))
    tails = [average[:0]] * (len(pieces) - 1) + [average]
    write = partial(_write_piece, f"{url}/{name}")
    starts = np.cumsum([0, *tensor.sizes[mode][:-1]]).tolist()
    runner.fetch(tensor.map_mode(mode, write, starts, pieces, tails))
    return storage.StoredArray(f"{url}/{name}")


def _create(url: str, name: str, shape: tuple[int, ...]) -> None:
    import zarr

    saving.create_table(zarr.open_group(url, mode="a"), name, shape, np.float32)


def _write_piece(url: str, start: int, rows: np.ndarray, tail: np.ndarray) -> None:
    storage.write(url, slice(start, start + len(rows) + len(tail)), np.concatenate([rows, tail]))
