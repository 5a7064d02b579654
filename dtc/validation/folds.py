"""Splitting blocks into what a fit may see and what it is scored on, without copying them."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import NamedTuple

import numpy as np

from dtc.data.blocking import sample
from dtc.data.blocks import Block, Blocks, Outline, Readable, join
from dtc.errors import InputError
from dtc.execution.runner import Runner
from dtc.execution.tensor import scan
from dtc.kernels.cells import cell_hashes

_MOST_SCORED = 250_000  # of a fold's entries; a sample this large pins the error down
_OWN_HASHES = 2**40  # added to the seed, so that a fit's inner folds are independent of these


class Folds(NamedTuple):
    """A cell's fold is a hash of its indices, so its repeats and its mirror share it."""

    number: int
    along: tuple[int, ...]  # the modes that the hash ignores, so that whole fibres share a fold
    mirror: tuple[int, int] | None
    seed: int

    def __call__(self, coords: np.ndarray) -> np.ndarray:
        hashes = cell_hashes(coords, self.seed + _OWN_HASHES, self.mirror, self.along)
        return hashes % np.uint64(self.number)


class _Kept(NamedTuple):
    block: Readable
    folds: Folds
    hidden: int

    def read(self) -> Block:
        block = self.block.read()
        return block.where(self.folds(block.coords) != self.hidden)


def split(blocks: Blocks, folds: Folds, hidden: int, runner: Runner) -> tuple[Blocks, Block]:
    """All but the fold `hidden`, read through a filter; and that fold, or a sample of it."""
    look = partial(_split_block, folds, hidden, _MOST_SCORED * folds.number / blocks.count)
    outlines, tests = zip(*scan(blocks, runner, look, _chained), strict=True)
    test, left = join(tests), [n for n, outline in enumerate(outlines) if outline]
    if not left or not len(test.values):
        units = "fibres" if folds.along else "cells"
        raise InputError(f"too few {units} are observed for {folds.number} folds")
    training = replace(
        blocks,
        blocks=[_Kept(blocks.blocks[n], folds, hidden) for n in left],
        outlines=[outlines[n] for n in left],
        shard_starts=np.unique(np.searchsorted(left, blocks.shard_starts)).tolist(),
    )
    return training, test


def _split_block(
    folds: Folds, hidden: int, share: float, block: Block
) -> list[tuple[Outline | None, Block]]:
    is_hidden = folds(block.coords) == hidden
    outline = None if is_hidden.all() else block.where(~is_hidden).outline()
    return [(outline, sample(block.where(is_hidden), share))]


def _chained(lists: Sequence[list]) -> list:
    return list(chain.from_iterable(lists))
