"""Modes' factors laid end to end, as the kernels take them."""

from collections.abc import Sequence

import numpy as np

from dtc.kernels.levels import Pattern, level_pass, scratch_for
from dtc.kernels.losses import CODES
from dtc.kernels.patches import TALL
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
    lists the modes as the entries are sorted, slowest first. Scores alone need no `gradients`.
    """

    def __init__(
        self, modes: Sequence[Pieces], order: Sequence[int], gradients: bool = False
    ) -> None:
        rank = modes[0][0].shape[1]
        self.own = [mode for mode in order if modes[mode][0].ndim == 3]
        common = [mode for mode in order if mode not in self.own]
        # The mid mode, if only the leaf has lanes; and rows for a patch to overhang.
        ones = [np.ones((TALL + 1, rank, LANES), np.float32)]
        lanes = [*(modes[mode] for mode in self.own), ones]
        table, self._firsts = stack(lanes, ((1 + gradients) * rank, LANES))
        self._table = table.reshape(len(table), -1, rank, LANES)
        self._shared, shared_firsts = stack([modes[mode] for mode in common], (rank,))
        self._shared_modes = np.array([common, shared_firsts[:-1]], np.int64).T.copy()
        self._own_modes = np.array([self.own, self._firsts[:-2]], np.int64).T.copy()

    def add_gradient(
        self, index: np.ndarray, values: np.ndarray, levels: np.ndarray, loss: str, width: float
    ) -> np.ndarray:
        """Add a block's share to `gradients`, and return its loss in each lane."""
        assert self._table.shape[1] == 2
        no_scores = np.empty((0, LANES), np.float32)
        return self._run(index, values, levels, CODES[loss], width, no_scores)

    def gradients(self) -> dict[int, np.ndarray]:
        """By mode, for the modes that have lanes."""
        parts = np.split(self._table[:, 1], self._firsts[1:-1])
        return {mode: part.copy() for mode, part in zip(self.own, parts, strict=False)}

    def scores(self, index: np.ndarray) -> np.ndarray:
        """[entry, lane]"""
        out, unused = np.empty((index.shape[1], LANES), np.float32), np.zeros(LANES, np.float32)
        self._run(index, np.empty(len(out), np.float32), unused, 0, 1.0, out)
        return out

    def _run(
        self,
        index: np.ndarray,
        values: np.ndarray,
        levels: np.ndarray,
        loss_code: int,
        width: float,
        out: np.ndarray,
    ) -> np.ndarray:
        if len(self.own) > 1:
            mid, mid_first = index[self.own[-2]], self._firsts[-4]
        else:
            mid, mid_first = np.zeros(len(values), np.int32), self._firsts[-2]
        leaf, leaf_first = index[self.own[-1]], self._firsts[-3]
        heads = self._own_modes[:-2]
        pattern = Pattern(index, self._shared_modes, heads, mid, mid_first, leaf, leaf_first)
        tables, scratch = (self._table, self._shared, levels), scratch_for(self._table.shape[2])
        return level_pass(pattern, values, *tables, loss_code, float(width), scratch, out)
