"""Counts and networks, where a cell that is not listed is a true zero."""

import math
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from dtc.data.labels import merge, positions
from dtc.data.parallel import in_order
from dtc.data.source import PART_ENTRIES, Entries, Source
from dtc.errors import InputError

MAX_ZERO_FILLED_CELLS = 10**9


def with_zeros(source: Source) -> Source:
    """`source` with a zero observed at each cell that it does not list. Reads it, here and now."""
    if source.shape:
        _check_grid(source.shape)
    coords, values, labels = _gather(source)
    plain = [index for index, names in zip(coords, labels, strict=True) if names is None]
    base = source.base
    if base is None:
        base = int(all(index.all() for index in plain))
    coords = [
        index - base if names is None else index
        for index, names in zip(coords, labels, strict=True)
    ]
    shape = source.shape or tuple(int(index.max(initial=0)) + 1 for index in coords)
    _check_grid(shape)
    for mode, index, size in zip(source.modes, coords, shape, strict=True):
        if len(outside := index[(index < 0) | (index >= size)]):
            raise InputError(
                f"index {outside[0] + base} is out of range for {mode}, of size {size}"
            )
    cells = np.ravel_multi_index(coords, shape)
    order = np.argsort(cells, kind="stable")
    cells, values = cells[order], values[order]
    starts = range(0, math.prod(shape), PART_ENTRIES)
    cuts = np.searchsorted(cells, starts[1:])
    runs = zip(starts, np.split(cells, cuts), np.split(values, cuts), strict=True)
    base = base if plain else 0
    return replace(
        source,
        parts=[partial(_run_with_zeros, shape, base, *run) for run in runs],
        nbytes=math.prod(shape) * (4 * len(shape) + values.itemsize),
        shape=shape,
        labels=source.labels or labels,
        base=base,
        in_memory=True,
    )


def _gather(source: Source) -> tuple[list[np.ndarray], np.ndarray, list[Any]]:
    parts: list[Entries] = list(in_order(source.parts, here=source.in_memory))
    coords, labels = [], []
    for mode in range(len(source.modes)):
        own = [part.labels[mode] for part in parts if part.labels]
        merged = merge(own) if own and own[0] is not None else None
        indices = [part.coords[mode] for part in parts]
        if merged is not None:
            indices = [positions(names, merged)[at] for names, at in zip(own, indices, strict=True)]
        coords.append(np.concatenate(indices, dtype=np.int64))
        labels.append(merged)
    return coords, np.concatenate([part.values for part in parts]), labels


def _run_with_zeros(
    shape: tuple[int, ...], base: int, start: int, cells: np.ndarray, values: np.ndarray
) -> Entries:
    unlisted = np.ones(min(PART_ENTRIES, math.prod(shape) - start), bool)
    unlisted[cells - start] = False
    zeros = start + np.flatnonzero(unlisted)
    coords = np.unravel_index(np.concatenate([cells, zeros]), shape)
    return Entries([index + base for index in coords], np.pad(values, (0, len(zeros))))


def _check_grid(shape: tuple[int, ...]) -> None:
    if (cells := math.prod(shape)) > MAX_ZERO_FILLED_CELLS:
        raise InputError(
            f"absent='zero' would observe all {cells:,} cells, over the limit of "
            f"{MAX_ZERO_FILLED_CELLS:,}; list a sample of the zeros among the entries instead"
        )
