"""A shard on its worker: its blocks in the kernels' form, and the passes over them.

A shard numbers only the rows that it touches, so it needs, and gives back, only those.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from dtc.data.blocks import Block, Readable, join
from dtc.execution.rows import Partial, Rows
from dtc.kernels import ordering, squares
from dtc.kernels.cells import Directory, cell_hashes
from dtc.kernels.stacks import LevelStack, Pieces, stack
from dtc.kernels.vectors import LANES, aligned_zeros

LOSS = "loss"

Transform = Callable[[np.ndarray], np.ndarray]


class Preparation(NamedTuple):
    """What the solver wants done to entries as they are read."""

    standardise: Transform  # values to float32
    folds: Transform | None = None  # coords to 0, or to a small held-out fold
    fold_count: int = 1
    regroup: bool = False  # whether so many are held out that the rest need grouping again
    stride: int = 0  # if set, every so-manyth entry is kept at hand, for passes over "0 folds"


class Shard:
    """Holds its blocks if `resident`, and otherwise reads them for each pass."""

    def __init__(
        self,
        order: tuple[int, ...],
        preparation: Preparation,
        blocks: Sequence[Readable],
        rows: list[Rows],
        touched: list[dict[int, np.ndarray]],
        resident: bool,
    ) -> None:
        self._directories = [Directory(mode.ids) for mode in rows]
        self._touched, self._order, self._preparation = touched, order, preparation
        self._streamed: Sequence[Readable] = () if resident else blocks
        self._resident: list[Block] = []
        self._sample: list[Block] = []
        held_out: list[list[Block]] = [[] for _ in range(1, preparation.fold_count)]
        for block in blocks if resident or held_out else ():
            bulk, *rest = self._split(block.read(), preparation.fold_count)
            self._resident += [bulk] * resident
            if preparation.stride:
                self._sample.append(bulk.take(np.arange(0, len(bulk.values), preparation.stride)))
            for fold, part in zip(held_out, rest, strict=True):
                fold.append(part)
        self._held_out = [join(fold) for fold in held_out]

    def __sizeof__(self) -> int:
        blocks = self._resident + self._sample + self._held_out
        rows = sum(len(directory.rows) for directory in self._directories)
        return sum(block.coords.nbytes + block.values.nbytes for block in blocks) + 16 * rows

    def held_out(self, fold: int) -> Block:
        """A fold's cells, by the tensor's own indices, and their standardised values."""
        index, values = self._held_out[fold - 1]
        pairs = zip(self._directories, index, strict=True)
        return Block(np.array([directory.rows[rows] for directory, rows in pairs]), values)

    def equations(
        self, factors: list[Pieces], mode: int, intercept: float, warp: Transform, folds: int
    ) -> dict[Any, Partial]:
        """The least-squares equations of the rows of `mode`, over the first `folds` folds."""
        width = squares.padded(factors[0][0].shape[1])
        table, firsts = stack(self._narrowed(factors), (width,))
        out = aligned_zeros((firsts[mode + 1] - firsts[mode], width + 3, width))
        for index, values in self._blocks(folds):
            squares.add_equations(index, warp(values), table, firsts, float(intercept), mode, out)
        return self._by_piece(mode, out)

    def gradients(
        self, factors: list[Pieces], levels: np.ndarray, loss: str, width: float, folds: int
    ) -> dict[Any, Partial]:
        """Each lane's loss, and its MTTKRP for every mode that has lanes."""
        stacked = LevelStack(self._narrowed(factors), self._order, gradients=True)
        summed = np.zeros(LANES)
        for index, values in self._blocks(folds):
            summed += stacked.add_gradient(index, values, levels, loss, width)
        result: dict[Any, Partial] = {LOSS: Partial(summed)}
        for mode, gradient in stacked.gradients().items():
            result |= self._by_piece(mode, gradient)
        return result

    def fibre_products(self, factors: list[Pieces], mode: int, folds: int) -> dict[Any, Partial]:
        """(YᵀY − its diagonal) · factor, where the rows of Y are the fibres along `mode`."""
        from scipy.sparse import csr_array

        factor = np.concatenate(self._narrowed(factors)[mode])
        out = np.zeros(factor.shape)
        for index, values in self._blocks(folds):
            fibres, fibre_of = np.unique(cell_hashes(index, 0, ignored=[mode]), return_inverse=True)
            tamed = np.clip(values, -3, 3)  # or the few largest would make the eigenvectors
            unfolded = csr_array((tamed, (fibre_of, index[mode])), (len(fibres), len(factor)))
            out += unfolded.T @ (unfolded @ factor) - (unfolded**2).sum(axis=0)[:, None] * factor
        return self._by_piece(mode, out)

    def pilot_values(self, factors: list[Pieces], fold: int) -> np.ndarray:
        table, firsts = stack(self._narrowed(factors), (squares.padded(factors[0][0].shape[1]),))
        return squares.cp_values(self._held_out[fold - 1].coords, table, firsts)

    def level_scores(self, factors: list[Pieces], fold: int) -> np.ndarray:
        stacked = LevelStack(self._narrowed(factors), self._order)
        return stacked.scores(self._held_out[fold - 1].coords)

    def row_values(self, tables: list[Pieces], fold: int) -> np.ndarray:
        """[mode, entry, column]: each held-out entry's row of each mode's table."""
        pairs = zip(self._narrowed(tables), self._held_out[fold - 1].coords, strict=True)
        return np.array([np.concatenate(pieces)[rows] for pieces, rows in pairs])

    def _narrowed(self, factors: list[Pieces]) -> list[Pieces]:
        """The touched rows of the touched pieces, each of which came whole or cut down already."""
        return [
            [
                rows if len(rows) == len(offsets) else rows.take(offsets, axis=0)
                for rows, offsets in zip(pieces, touched.values(), strict=True)
            ]
            for pieces, touched in zip(factors, self._touched, strict=True)
        ]

    def _blocks(self, folds: int) -> Iterator[Block]:
        if not folds:
            yield from self._sample
            return
        yield from self._resident
        for block in self._streamed:
            yield self._split(block.read(), 1)[0]
        yield from self._held_out[: folds - 1]

    def _split(self, block: Block, folds: int) -> list[Block]:
        index = np.empty(block.coords.shape, np.int32)
        for directory, column, out in zip(self._directories, block.coords, index, strict=True):
            directory.find(column, out)
        local = Block(index, self._preparation.standardise(block.values))
        if not self._preparation.folds:
            return [local]
        fold_of = self._preparation.folds(block.coords)
        parts = [local.where(fold_of == fold) for fold in range(folds)]
        if self._preparation.regroup:
            parts[0] = parts[0].take(ordering.regrouped(parts[0].coords, self._order))
        return parts

    def _by_piece(self, mode: int, terms: np.ndarray) -> dict[Any, Partial]:
        pieces, start = {}, 0
        for piece, offsets in self._touched[mode].items():
            pieces[mode, piece] = Partial(terms[start : start + len(offsets)], offsets)
            start += len(offsets)
        return pieces
