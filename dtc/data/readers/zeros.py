"""Counts and networks, where a cell that is not listed is a true zero."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from dtc.data import checks, tasks
from dtc.data.axes import shape_of
from dtc.data.blocking import encode
from dtc.data.blocks import join
from dtc.data.boxes import swapped
from dtc.data.source import PART_ENTRIES, Entries, Source
from dtc.errors import InputError

MAX_ZERO_FILLED_CELLS = 10**9


def with_zeros(source: Source, symmetric: Sequence[int | str] | None) -> Source:
    """`source` with a zero observed at each cell that it does not list. Reads it, here and now.

    Of `symmetric` modes, a cell whose mirror is listed is no zero: it is left as a gap.
    """
    if source.shape:
        _check_grid(source.shape)
    parts = tasks.compute(source.parts, source.in_memory)
    extents = [checks.clean(part)[1] for part in parts]
    checks.check_whole(source, extents)
    labels = checks.merge_labels([part.labels or [None] * len(source.modes) for part in parts])
    pair = checks.mode_pair(symmetric, source.modes) if symmetric else None
    axes = checks.settle_axes(source, extents, labels, pair)
    if pair:
        checks.check_mirrored(axes, pair)
    _check_grid(shape := shape_of(axes))
    dtype = np.result_type(*{part.values.dtype for part in parts})
    coords, values = join([encode(part, axes, dtype) for part in parts])
    cells = np.ravel_multi_index(tuple(coords), shape)
    order = np.argsort(cells, kind="stable")
    cells, values = cells[order], values[order]
    mirrors = np.sort(np.ravel_multi_index(swapped(coords, pair), shape)) if pair else cells[:0]
    base = max(axis.base for axis in axes)
    runs = []
    for start in range(0, math.prod(shape), PART_ENTRIES):
        own, other = (
            slice(*at.searchsorted([start, start + PART_ENTRIES])) for at in (cells, mirrors)
        )
        runs.append(partial(_run, shape, base, start, cells[own], values[own], mirrors[other]))
    return replace(
        source,
        parts=runs,
        nbytes=math.prod(shape) * (4 * len(shape) + values.itemsize),
        shape=shape,
        labels=[axis.labels for axis in axes],
        base=base,
        in_memory=True,
    )


def _run(
    shape: tuple[int, ...],
    base: int,
    start: int,
    cells: np.ndarray,
    values: np.ndarray,
    mirrors: np.ndarray,
) -> Entries:
    unlisted = np.ones(min(PART_ENTRIES, math.prod(shape) - start), bool)
    unlisted[cells - start] = unlisted[mirrors - start] = False
    zeros = start + np.flatnonzero(unlisted)
    coords = np.unravel_index(np.concatenate([cells, zeros]), shape)
    return Entries([index + base for index in coords], np.pad(values, (0, len(zeros))))


def _check_grid(shape: tuple[int, ...]) -> None:
    if (cells := math.prod(shape)) > MAX_ZERO_FILLED_CELLS:
        raise InputError(
            f"absent='zero' would observe all {cells:,} cells, over the limit of "
            f"{MAX_ZERO_FILLED_CELLS:,}; list a sample of the zeros among the entries instead"
        )
