"""Modes' factors laid end to end, as the kernels take them."""

from collections.abc import Sequence

import numpy as np

from dtc.kernels.levels import Pattern, level_pass
from dtc.kernels.losses import CODES
from dtc.kernels.vectors import LANES, aligned_zeros

Pieces = Sequence[np.ndarray]  # consecutive rows of one mode's factor


def stack(modes: Sequence[Pieces], row_shape: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray]:
    """All the rows, padded with zeros to `row_shape`, and where each mode's start and end."""
    firsts = np.cumsum([0] + [sum(map(len, pieces)) for pieces in modes])
    stacked, row = aligned_zeros((firsts[-1], *row_shape)), 0
    for piece in (piece for pieces in modes for piece in pieces):
        stacked[row : row + len(piece), : piece.shape[1]] = piece
        row += len(piece)
    return stacked, firsts


class LevelStack:
    """Sixteen levels' factors, ready for passes over any number of blocks.

    A mode's rows are [row, component, lane], or [row, component] if all lanes share them. `order`
    lists the modes as the entries are sorted, slowest first.
    """

    def __init__(self, modes: Sequence[Pieces], order: Sequence[int]) -> None:
        rank = modes[0][0].shape[1]
        self.own = [mode for mode in order if modes[mode][0].ndim == 3]
        common = [mode for mode in order if mode not in self.own]
        ones = [np.ones((1, rank, LANES), np.float32)]  # the mid mode, if only the leaf has lanes
        self._factors, self._firsts = stack([*(modes[k] for k in self.own), ones], (rank, LANES))
        self._shared, shared_firsts = stack([modes[mode] for mode in common], (rank,))
        self._shared_modes = np.array([common, shared_firsts[:-1]], np.int64).T.copy()
        self._own_modes = np.array([self.own, self._firsts[:-2]], np.int64).T.copy()
        self._scratch = aligned_zeros((3, rank, LANES))
        self._gradient: np.ndarray | None = None

    def add_gradient(
        self, index: np.ndarray, values: np.ndarray, levels: np.ndarray, loss: str, width: float
    ) -> np.ndarray:
        """Add a block's share to `gradients`, and return its loss in each lane."""
        if self._gradient is None:
            self._gradient = aligned_zeros(self._factors.shape)
        no_scores = np.empty((0, LANES), np.float32)
        return self._run(index, values, levels, CODES[loss], width, self._gradient, no_scores)

    def gradients(self) -> dict[int, np.ndarray]:
        """By mode, for the modes that have lanes."""
        assert self._gradient is not None
        parts = np.split(self._gradient, self._firsts[1:-1])
        return dict(zip(self.own, parts, strict=False))

    def scores(self, index: np.ndarray) -> np.ndarray:
        """[entry, lane]"""
        out, unused = np.empty((index.shape[1], LANES), np.float32), np.zeros(LANES, np.float32)
        self._run(index, np.empty(len(out), np.float32), unused, 0, 1.0, self._factors, out)
        return out

    def _run(
        self,
        index: np.ndarray,
        values: np.ndarray,
        levels: np.ndarray,
        loss_code: int,
        width: float,
        gradient: np.ndarray,
        out: np.ndarray,
    ) -> np.ndarray:
        if len(self.own) > 1:
            mid, mid_first = index[self.own[-2]], self._firsts[-4]
        else:
            mid, mid_first = np.zeros(len(values), np.int32), self._firsts[-2]
        leaf, leaf_first = index[self.own[-1]], self._firsts[-3]
        heads = self._own_modes[:-2]
        pattern = Pattern(index, self._shared_modes, heads, mid, mid_first, leaf, leaf_first)
        tables = self._factors, self._shared, levels
        return level_pass(
            pattern, values, *tables, loss_code, float(width), self._scratch, gradient, out
        )
