"""What a reader hands to ingest: independent parts, and what it knows of the whole."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

if TYPE_CHECKING:
    import pyarrow as pa
    from dask.delayed import Delayed

PART_ENTRIES = 2**21  # readers aim for this many entries a part: it bounds a task's memory


class Entries(NamedTuple):
    """One part's observations. A NaN value is a gap: it names a cell but observes nothing."""

    coords: Sequence[np.ndarray]  # one integer array per mode
    values: np.ndarray  # in the source's own numeric type
    # Per mode, the distinct labels that this part's coords point into; None for plain indices.
    labels: Sequence[pa.Array | None] | None = None


@dataclass(frozen=True)
class Source:
    """Observations that have not been read yet."""

    parts: Sequence[Callable[[], Entries] | Delayed]  # each is picklable and may run twice
    modes: tuple[str, ...]
    nbytes: int  # roughly, once read
    value: str = "value"
    shape: tuple[int, ...] | None = None  # None: as far as the indices or labels reach
    labels: Sequence[pa.Array | None] | None = None  # of plain indices, when known beforehand
    base: int | None = 0  # the first index; None: 0 if any index is 0, otherwise 1
    in_memory: bool = False  # the parts hold this process's arrays, so they are read here
    gaps_may_be_zeros: bool = False  # one distinct value is then ambiguous, and refused
    paths: tuple[str, ...] = ()  # the files read, which workers must see and outputs must spare
    token: str | None = None  # changes when the data or the way to read it does; None: no resume
