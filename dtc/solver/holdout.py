"""Which cells are held out, chosen to resemble the data's own gaps.

A cell's fold follows from a hash of its indices, so repeats and mirror cells stay together and no
worker needs a list. Settings are chosen on the TUNE fold; errors and intervals come from TEST.
"""

import math
from functools import partial
from typing import NamedTuple

import numpy as np

from dtc.data.blocks import Block, Blocks
from dtc.execution.runner import Runner
from dtc.execution.tensor import scan
from dtc.kernels.cells import below, cell_hashes

TRAIN, TUNE, TEST = range(3)
FOLDS = 3

_SHARE = 0.1  # of the entries in each held-out fold
_MOST = 50_000  # entries in each: enough to know an error to half a per cent
_SKETCH = 2**18  # distinct hashes are counted exactly up to about this many
_FEWEST_FIBRES = 100


class Holdout(NamedTuple):
    share: float
    seed: int
    mirror: tuple[int, int] | None
    along: tuple[int, ...] = ()  # gaps run the whole length of these modes
    in_fibres: float = 0.0  # the part of the gaps, and so of each fold, that does so

    def of(self, coords: np.ndarray) -> np.ndarray:
        folds = self._folds(coords, self.share * (1 - self.in_fibres))
        if self.along:
            of_fibre = self._folds(coords, self.share * self.in_fibres, self.along)
            folds = np.where(of_fibre, of_fibre, folds)
        return folds

    def describe(self, names: list[str]) -> str:
        if not self.along:
            return "random cells"
        fibres = f"whole fibres along {' and '.join(names[mode] for mode in self.along)}"
        return (
            fibres if self.in_fibres == 1 else f"{fibres} ({self.in_fibres:.0%}) and random cells"
        )

    def _folds(self, coords: np.ndarray, share: float, along: tuple[int, ...] = ()) -> np.ndarray:
        hashes = cell_hashes(coords, self.seed + 2, self.mirror, along)
        return below(hashes, share).view(np.uint8) + below(hashes, 2 * share).view(np.uint8)


def design(
    blocks: Blocks, runner: Runner, rows: tuple[int, ...], seed: int, mirror: tuple[int, int] | None
) -> Holdout:
    """Holds out fibres if the observed ones are so full that chance cannot explain the empty."""
    holdout = Holdout(min(_SHARE, _MOST / blocks.count), seed, mirror)
    modes = range(len(blocks.shape))
    while len(holdout.along) < len(modes) - 2:
        tried = [(*holdout.along, k) for k in modes if k not in (*holdout.along, *(mirror or ()))]
        cells, *counts = _count_distinct(blocks, runner, [(), *tried])
        found = []
        for along, seen in zip(tried, counts, strict=True):
            length = math.prod(rows[k] for k in along)
            fibres = math.prod(rows[k] for k in modes if k not in along)
            empty, fill = fibres - seen, min(cells / (seen * length), 1)
            gaps = fibres * length - cells
            by_chance = fibres * (1 - fill) ** length
            if length > 1 and seen >= _FEWEST_FIBRES and fill >= 0.25 and empty > 5 * by_chance + 2:
                found.append((min(empty * length / gaps, 1) if gaps > 0 else 0, along))
        part, along = max(found, default=(0, ()))
        if part < max(0.25, 0.8 * holdout.in_fibres):
            break
        holdout = holdout._replace(along=along, in_fibres=1.0 if part > 0.9 else round(part, 2))
    return holdout


def _count_distinct(blocks: Blocks, runner: Runner, dropped: list[tuple[int, ...]]) -> list[float]:
    """How many distinct cells remain when each set of modes is dropped."""
    cells = math.prod(blocks.shape)
    most = [min(blocks.count, cells // math.prod(blocks.shape[k] for k in m)) for m in dropped]
    shares = [min(_SKETCH / count, 1) for count in most]
    sketches = scan(blocks, runner, partial(_sketch, dropped, shares), _merge_sketches)
    return [max(len(sketch), 1) / share for sketch, share in zip(sketches, shares, strict=True)]


def _sketch(dropped: list[tuple[int, ...]], shares: list[float], block: Block) -> list[np.ndarray]:
    hashes = (cell_hashes(block.coords, 1, ignored=modes) for modes in dropped)
    return [_distinct(h[below(h, share)]) for h, share in zip(hashes, shares, strict=True)]


def _merge_sketches(parts: list[list[np.ndarray]]) -> list[np.ndarray]:
    return [_distinct(np.concatenate(sketches)) for sketches in zip(*parts, strict=True)]


def _distinct(hashes: np.ndarray) -> np.ndarray:
    hashes = np.sort(hashes)  # np.unique would use a hash table, which is several times slower
    return np.concatenate([hashes[:1], hashes[1:][hashes[1:] != hashes[:-1]]])
