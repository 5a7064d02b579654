"""One look at all the entries, for what must be known before any fit: values, gaps, symmetry."""

import math
from functools import partial
from itertools import combinations
from typing import NamedTuple

import numpy as np

from dtc.data.blocking import sample
from dtc.data.blocks import Block, Blocks, join
from dtc.execution.runner import Runner
from dtc.execution.tensor import scan
from dtc.kernels.cells import below, cell_hashes
from dtc.model.units import Units

_VALUES = 2**16  # sampled for quantiles and moments
_TAIL = 16  # values kept from each end; at most so many can be outliers
_PAIRS = 2**17  # entries sampled to look for mirror cells
_OUTLYING = 2  # a gap this many times the range of all other values cuts off outliers


class Values(NamedTuple):
    sampled: np.ndarray
    tails: np.ndarray  # the lowest and highest, sorted

    @property
    def range(self) -> tuple[float, float]:
        return float(self.tails[0]), float(self.tails[-1])

    def units(self, low: float, high: float) -> Units:
        """Units in which the values, held between `low` and `high`, have mean 0 and variance 1."""
        if high <= low:
            return Units(low, low, low, 1.0)
        unit = (np.clip(self.sampled, low, high) - low) / (high - low)  # safe from overflow
        spread = max(float(unit.std()), 1e-3)
        return Units(low, high, low + float(unit.mean()) * (high - low), spread * (high - low))

    def inliers(self) -> tuple[float, float]:
        """The range without the few values that lie far beyond all the others."""
        few = min(_TAIL - 1, len(self.sampled) // 20 + 1, (len(self.tails) - 2) // 3)
        for cut in range(2 * few, 0, -1):
            for lows in range(max(cut - few, 0), min(cut, few) + 1):
                highs = cut - lows
                low, high = self.tails[lows], self.tails[-1 - highs]
                gaps = [low - self.tails[lows - 1]] if lows else []
                gaps += [self.tails[-highs] - high] if highs else []
                if high > low and min(gaps) > _OUTLYING * (high - low):
                    return float(low), float(high)
        return self.range


def survey_values(blocks: Blocks, runner: Runner) -> Values:
    found = scan(blocks, runner, partial(_values_in, _VALUES / blocks.count), _merge_values)
    return found._replace(sampled=np.sort(found.sampled) if len(found.sampled) else found.tails)


def _values_in(share: float, block: Block) -> Values:
    return Values(sample(block, share).values.astype(float), _tails(block.values).astype(float))


def _merge_values(parts: list[Values]) -> Values:
    sampled, tails = map(np.concatenate, zip(*parts, strict=True))
    return Values(sampled, _tails(tails))


def _tails(values: np.ndarray) -> np.ndarray:
    if len(values) > 2 * _TAIL:
        lowest = np.partition(values, _TAIL)[:_TAIL]
        values = np.concatenate([lowest, np.partition(values, -_TAIL)[-_TAIL:]])
    return np.sort(values)


def find_symmetry(blocks: Blocks, runner: Runner) -> tuple[int, int] | None:
    """Two modes whose mirror cells, wherever both are seen, hold exactly the same values."""
    for pair in combinations(range(len(blocks.shape)), 2):
        if blocks.axes[pair[0]].matches(blocks.axes[pair[1]]):
            look = partial(_off_diagonal, pair, _PAIRS / blocks.count)
            if _mirrors_agree(scan(blocks, runner, look, join), pair):
                return pair
    return None


def _off_diagonal(pair: tuple[int, int], share: float, block: Block) -> Block:
    picked = below(cell_hashes(block.coords, 0, pair), share)
    return block.where(picked & (block.coords[pair[0]] != block.coords[pair[1]]))


def _mirrors_agree(block: Block, pair: tuple[int, int]) -> bool:
    cells, upper = cell_hashes(block.coords, 1, pair), block.coords[pair[0]] < block.coords[pair[1]]
    _, above, beneath = np.intersect1d(cells[upper], cells[~upper], return_indices=True)
    seen = block.values[upper][above]
    if not len(seen) or not np.array_equal(seen, block.values[~upper][beneath]):
        return False
    # Agreement on the commonest value, such as 0 in a sparse network, proves little.
    commonest = np.unique(seen, return_counts=True)[1].max()
    return len(seen) - commonest >= max(20, math.sqrt(len(seen)) / 4)
