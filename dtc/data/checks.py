"""What every source must satisfy, and the axes that its parts add up to."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from dtc.data.axes import Axis
from dtc.data.source import Entries, Source
from dtc.errors import InputError

if TYPE_CHECKING:
    import pyarrow as pa

MAX_ORDER = 32


class Extent(NamedTuple):
    """What one part says about the whole."""

    observed: int
    dtype: np.dtype
    value_range: list[float]  # empty if nothing is observed
    index_ranges: list[list[int]]  # by mode, gaps included; each empty if the part is
    labelled: list[bool]


def clean(entries: Entries) -> tuple[Entries, Extent]:
    """The part without its gaps, and its extent with them."""
    values = np.asarray(entries.values)
    if values.dtype.kind not in "biuf" or values.dtype.itemsize > 8:
        raise InputError(f"values must be real numbers of at most 64 bits, not {values.dtype}")
    values = values.astype(values.dtype.newbyteorder("="), copy=False)
    coords = [np.asarray(column) for column in entries.coords]
    index_ranges = [_range(column) for column in coords]
    if not (finite := np.isfinite(values)).all():
        if infinite := np.count_nonzero(np.isinf(values)):
            raise InputError(f"the data has {infinite:,} or more infinite values; gaps must be NaN")
        coords, values = [column[finite] for column in coords], values[finite]
    labelled = [labels is not None for labels in entries.labels or [None] * len(coords)]
    extent = Extent(len(values), values.dtype, _range(values), index_ranges, labelled)
    return Entries(coords, values, entries.labels), extent


def _range(values: np.ndarray) -> list:
    return [values.min().item(), values.max().item()] if len(values) else []


def check_whole(source: Source, extents: Sequence[Extent]) -> None:
    if not 2 <= len(source.modes) <= MAX_ORDER:
        raise InputError(f"a tensor needs 2 to {MAX_ORDER} modes, not {len(source.modes)}")
    ends = {end for extent in extents for end in extent.value_range}
    if not ends:
        raise InputError("nothing is observed: every value is missing")
    if len(ends) == 1 and source.gaps_may_be_zeros:
        raise InputError(
            f"every stored value is {ends.pop():g}, so it is unclear whether unlisted cells are"
            ' zeros or gaps; say which with absent="zero" or absent="missing" (--absent)'
        )


def settle_axes(
    source: Source,
    extents: Sequence[Extent],
    found: Sequence[pa.Array | None],
    tied: tuple[int, int] | None = None,
) -> tuple[Axis, ...]:
    """The axes, given the labels `found` in the parts. `tied` modes get the same, if they may."""
    ends = {
        mode: [end for extent in extents for end in extent.index_ranges[mode]]
        for mode, labels in enumerate(found)
        if labels is None
    }
    base = source.base
    if base is None:
        base = 0 if any(min(indices) <= 0 for indices in ends.values()) else 1
    axes = []
    for mode, (name, labels) in enumerate(zip(source.modes, found, strict=True)):
        if labels is not None:
            axes.append(Axis(name, len(labels), labels))
            continue
        low, high = min(ends[mode]), max(ends[mode])
        size = int(source.shape[mode]) if source.shape else min(high + 1 - base, 2**63 - 1)
        if low < base or high >= base + size:
            raise InputError(
                f"index {low if low < base else high} is out of range for mode {name},"
                f" which runs from {base} to {base + size - 1}"
            )
        axes.append(Axis(name, size, source.labels[mode] if source.labels else None, base))
    if tied and source.shape is None:
        size, labels = _common(*(axes[mode] for mode in tied))
        for mode in tied:
            axes[mode] = axes[mode]._replace(size=size, labels=labels)
    return tuple(axes)


def _common(a: Axis, b: Axis) -> tuple[int, pa.Array | None]:
    if a.labels is None or b.labels is None:
        return max(a.size, b.size), None
    if a.labels.type != b.labels.type:
        raise InputError(f"symmetric modes {a.name} and {b.name} have unlike labels")
    from dtc.data.labels import merge

    return len(labels := merge([a.labels, b.labels])), labels


def merge_labels(parts: Sequence[Sequence[pa.Array | None]]) -> list[pa.Array | None]:
    """By mode, all the labels that the parts have."""
    from dtc.data.labels import merge

    return [None if sets[0] is None else merge(sets) for sets in zip(*parts, strict=True)]


def check_mirrored(axes: Sequence[Axis], pair: tuple[int, int]) -> None:
    a, b = (axes[mode] for mode in pair)
    if not a.matches(b):
        raise InputError(f"symmetric modes {a.name} and {b.name} differ in length or labels")


def mode_pair(pair: Sequence[int | str], names: Sequence[str]) -> tuple[int, int]:
    """Two different modes, given by number or by name."""
    numbers = {name: mode for mode, name in enumerate(names)} | {k: k for k in range(len(names))}
    modes = {numbers.get(mode, -1) for mode in pair}
    if len(modes) != 2 or -1 in modes:
        raise InputError(f"symmetric must name two different modes of {names}, not {tuple(pair)}")
    return min(modes), max(modes)
