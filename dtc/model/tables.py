"""A model's factors: for each mode, tables with a row for each index that had entries.

Each table has one more row, the last, which is the average row and serves all other indices.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from dtc.kernels.cells import Directory

IDS, PILOT, TRAITS = "ids", "pilot", "traits"


def group_name(group: int) -> str:
    return f"levels{group}"


class ModeTables:
    """The tables of one mode, each a NumPy array or a `StoredArray`."""

    def __init__(self, arrays: dict[str, Any]) -> None:
        self.arrays = arrays

    def __getstate__(self) -> dict[str, Any]:
        return {"arrays": self.arrays}

    @cached_property
    def _directory(self) -> Directory:
        return Directory(self.arrays[IDS][:])

    def locate(self, indices: np.ndarray) -> np.ndarray:
        return self._directory.find(indices)

    def needed(
        self, indices: np.ndarray, names: Sequence[str]
    ) -> tuple[np.ndarray, dict[str, Any]]:
        """Tables that hold at least the rows for `indices`, and each index's row in them."""
        rows, length = self.locate(indices), len(self.arrays[IDS])
        if all(isinstance(self.arrays[name], np.ndarray) for name in names) and 8 * length < len(
            rows
        ):
            return rows, self.arrays
        distinct, position = np.unique(rows, return_inverse=True)
        return position.astype(np.int32), {name: self.arrays[name][distinct] for name in names}
