"""The modes of a tensor: their names, lengths and labels."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    import pyarrow as pa


class Axis(NamedTuple):
    name: str
    size: int
    labels: pa.Array | None = None  # one per index, all distinct
    base: int = 0  # without labels: what the user's files call index 0


def shape_of(axes: Sequence[Axis]) -> tuple[int, ...]:
    return tuple(axis.size for axis in axes)
