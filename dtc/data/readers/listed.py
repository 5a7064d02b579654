"""Arrays that list some of their cells: `sparse`, SciPy and MatrixMarket."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from dtc.data.readers.dense import refuse_nan_beside_zeros
from dtc.data.readers.reading import Reading, value_type
from dtc.data.source import PART_ENTRIES, Entries, Source


def from_sparse(array: Any, reading: Reading, name: str, base: int = 0) -> Source:
    """Stored entries are the observations, zeros and repeats too."""
    array = array.asformat("coo")
    modes = reading.mode_names(array.ndim, name)
    values = array.data.astype(value_type(array.dtype, name), copy=False)
    zero_fill = bool(getattr(array, "fill_value", 0) == 0)
    if zero_fill:
        refuse_nan_beside_zeros(values, reading)
    coords = [index.astype(np.int64) + base for index in array.coords] if base else array.coords
    return Source(
        _parts(coords, values, reading),
        modes,
        nbytes=values.nbytes + 4 * len(modes) * len(values),
        value=reading.value or "value",
        shape=reading.shape or tuple(array.shape),
        base=base,
        in_memory=True,
        gaps_may_be_zeros=zero_fill and reading.absent is None,
    )


def with_gaps(values: np.ndarray, reading: Reading) -> np.ndarray:
    """`values` with NaN for each sentinel."""
    if reading.missing and (gaps := reading.gaps(values)).any():
        return np.where(gaps, np.nan, values)
    return values


def _parts(coords: Sequence[np.ndarray], values: np.ndarray, reading: Reading) -> list[Any]:
    runs = [slice(at, at + PART_ENTRIES) for at in range(0, max(1, len(values)), PART_ENTRIES)]
    return [partial(_run, [index[run] for index in coords], values[run], reading) for run in runs]


def _run(coords: Sequence[np.ndarray], values: np.ndarray, reading: Reading) -> Entries:
    return Entries([index.astype(np.int64) for index in coords], with_gaps(values, reading))
