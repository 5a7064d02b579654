"""A source's axes and number of observations, found without keeping its entries."""

from collections.abc import Sequence
from typing import Any

from dtc.data import checks, tasks
from dtc.data.axes import Axis
from dtc.data.labels import merge
from dtc.data.source import Entries, Source

Glance = tuple[checks.Extent, Any]  # and the part's labels


def survey(source: Source) -> tuple[tuple[Axis, ...], int]:
    glances = tasks.compute([tasks.then(part, glance) for part in source.parts], source.in_memory)
    return axes_of(source, glances), sum(extent.observed for extent, _ in glances)


def glance(entries: Entries) -> Glance:
    return checks.clean(entries)[1], entries.labels or [None] * len(entries.coords)


def axes_of(source: Source, glances: Sequence[Glance]) -> tuple[Axis, ...]:
    extents, labels = zip(*glances, strict=True)
    checks.check_whole(source, extents)
    found = [None if sets[0] is None else merge(sets) for sets in zip(*labels, strict=True)]
    return checks.settle_axes(source, extents, found)
