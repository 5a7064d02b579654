"""The modes of a tensor: their names, lengths and labels."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from dtc import storage

if TYPE_CHECKING:
    import pyarrow as pa
    import zarr


class Axis(NamedTuple):
    name: str
    size: int
    labels: pa.Array | None = None  # one per index, all distinct
    base: int = 0  # without labels: what the user's files call index 0

    def matches(self, other: Axis) -> bool:
        """Whether each index means the same thing on both axes."""
        if self.labels is None or other.labels is None:
            return self.labels is other.labels and self.size == other.size
        return self.labels.equals(other.labels)


def shape_of(axes: Sequence[Axis]) -> tuple[int, ...]:
    return tuple(axis.size for axis in axes)


def save_axes(axes: Sequence[Axis], group: zarr.Group, url: str) -> list[dict[str, Any]]:
    """Write the labels into the group at `url`, and return the rest for its attributes."""
    for mode, axis in enumerate(axes):
        if axis.labels is not None:
            storage.put(group, url, f"labels_{mode}", _to_arrow_stream(axis.labels))
    return [
        {"name": name, "size": int(size), "base": int(base), "labelled": labels is not None}
        for name, size, labels, base in axes
    ]


def load_axes(described: Sequence[dict[str, Any]], url: str) -> tuple[Axis, ...]:
    return tuple(
        Axis(
            axis["name"],
            axis["size"],
            _from_arrow_stream(f"{url}/labels_{mode}") if axis["labelled"] else None,
            axis["base"],
        )
        for mode, axis in enumerate(described)
    )


def _to_arrow_stream(labels: pa.Array) -> np.ndarray:
    # Arrow's own format keeps every type of label exactly; Zarr's types do not.
    import pyarrow as pa

    table, sink = pa.table({"label": labels}), pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema) as writer:
        writer.write_table(table)
    return np.frombuffer(sink.getvalue(), np.uint8)


def _from_arrow_stream(url: str) -> pa.Array:
    import pyarrow as pa

    content = pa.py_buffer(storage.StoredArray(url)[:])
    return pa.ipc.open_stream(content).read_all()["label"].combine_chunks()
