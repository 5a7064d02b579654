"""One look at all the values, for their units and their outliers."""

import math
from collections.abc import Sequence
from functools import partial
from itertools import product
from typing import NamedTuple

import numpy as np

from dtc.data.blocking import sample
from dtc.data.blocks import Block, Blocks, join
from dtc.execution.runner import Runner
from dtc.execution.tensor import scan
from dtc.model.units import Units

_VALUES = 2**16  # sampled for quantiles and moments
_TAIL = 16  # values kept from each end; at most so many can be outliers
_OUTLYING = 2  # a gap this many times the range of all other values cuts off outliers


class Values(NamedTuple):
    sampled: np.ndarray
    tails: Block  # the lowest and highest entries, sorted by value

    @property
    def range(self) -> tuple[float, float]:
        return float(self.tails.values[0]), float(self.tails.values[-1])

    def units(self, low: float, high: float) -> Units:
        """Units in which the values, held between `low` and `high`, have mean 0 and variance 1."""
        if high <= low:
            return Units(low, low, low, 1.0)
        unit = (np.clip(self.sampled, low, high) - low) / (high - low)  # safe from overflow
        spread = max(float(unit.std()), 1e-3)
        return Units(low, high, low + float(unit.mean()) * (high - low), spread * (high - low))

    def inliers(self, rows: Sequence[int]) -> tuple[float, float]:
        """The range without the few scattered values that lie far beyond all the others."""
        coords, tails = self.tails
        few = min(_TAIL - 1, len(self.sampled) // 20 + 1, (len(tails) - 2) // 3)
        for lows, highs in sorted(product(range(few + 1), repeat=2), key=sum, reverse=True)[:-1]:
            low, high = tails[lows], tails[-1 - highs]
            gaps = [low - tails[lows - 1]] if lows else []
            gaps += [tails[-highs] - high] if highs else []
            outlying = np.delete(coords, np.s_[lows : len(tails) - highs], axis=1)
            far = high > low and min(gaps) > _OUTLYING * (high - low)
            if far and not _share_a_row(outlying, rows):
                return float(low), float(high)
        return self.range


def _share_a_row(coords: np.ndarray, rows: Sequence[int]) -> bool:
    """Whether chance would seldom put so many in one row. They are then one giant's real values."""
    for indices, length in zip(coords, rows, strict=True):
        together = int(np.unique(indices, return_counts=True)[1].max())
        if math.comb(len(indices), together) < 0.05 * length ** (together - 1):
            return True
    return False


def survey_values(blocks: Blocks, runner: Runner) -> Values:
    sampled, tails = scan(
        blocks, runner, partial(_values_in, _VALUES / blocks.count), _merge_values
    )
    return Values(np.sort(sampled) if len(sampled) else tails.values, tails)


def _values_in(share: float, block: Block) -> Values:
    return Values(sample(block, share).values.astype(float), _tails(block))


def _merge_values(parts: list[Values]) -> Values:
    sampled, tails = zip(*parts, strict=True)
    return Values(np.concatenate(sampled), _tails(join(tails)))


def _tails(block: Block) -> Block:
    coords, values = block.coords, block.values.astype(float, copy=False)
    picked = np.arange(len(values))
    if len(values) > 2 * _TAIL:
        # The ends of a thinned copy bound the true ends, which spares sorting the bulk.
        thinned = np.sort(values[:: max(len(values) // 4096, 1)])
        low, high = thinned[_TAIL - 1], thinned[-_TAIL]
        ties = (np.flatnonzero(values == low)[:_TAIL], np.flatnonzero(values == high)[-_TAIL:])
        picked = np.union1d(np.flatnonzero((values < low) | (values > high)), np.concatenate(ties))
    picked = picked[np.argsort(values[picked], kind="stable")]
    return Block(coords, values).take(np.delete(picked, np.s_[_TAIL:-_TAIL]))
