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

    @property
    def is_stored(self) -> bool:
        return not all(isinstance(array, np.ndarray) for array in self.arrays.values())

    @cached_property
    def _directory(self) -> Directory:
        return Directory(self.arrays[IDS][:])

    def locate(self, indices: np.ndarray) -> np.ndarray:
        return self._directory.find(indices)

    def traits(self, rows: np.ndarray) -> np.ndarray:
        return self.arrays[TRAITS].take(rows, axis=0)

    def rows(self, indices: np.ndarray, names: Sequence[str]) -> dict[str, np.ndarray]:
        """The named tables' row for each of `indices`."""
        distinct, position = np.unique(self.locate(indices), return_inverse=True)
        return {name: self.arrays[name][distinct][position] for name in names}

    def covering(self, columns: Sequence[np.ndarray], names: Sequence[str]) -> "ModeTables":
        """The named tables in memory, cut down to the indices in `columns` if those are few."""
        if not self.is_stored and len(self.arrays[IDS]) < len(columns[0]):
            return self
        ids = np.unique(np.concatenate(columns))
        return ModeTables({IDS: ids} | self.rows(ids, names))
