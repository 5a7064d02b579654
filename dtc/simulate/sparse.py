"""A large sparse tensor with skewed rows, made part by part."""

import hashlib
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np

from dtc.data.blocks import Block, index_type, join
from dtc.data.readers import Observations, Reading
from dtc.data.readers.reading import default_modes
from dtc.data.source import Entries, Source
from dtc.errors import InputError
from dtc.kernels.cells import cell_hashes
from dtc.output.streaming import in_order
from dtc.simulate.seeds import generator

_RANK, _FACTOR_MEAN, _STEEPNESS, _SPARSE_NOISE = 5, 0.5, 3, 0.1
_PART_ENTRIES = 2**20
_PROBES = 1024  # cells from which a part's share of repeated draws is estimated
_TABLES, _PROBE, _CELLS, _VALUES = range(4)  # independent random streams


class _Part(NamedTuple):
    """A box of cells, in order of popularity. Boxes do not overlap, so their cells are distinct."""

    number: int
    box: tuple[range, ...]
    entries: int
    vacancy: float  # the chance that one more draw falls on one of its unobserved cells


@dataclass(frozen=True)
class SparseCase:
    """A logistic function of a rank-5 tensor, with noise, at `entries` distinct cells.

    Each index is a random permutation of ⌊d·u²⌋ for a uniform u, so a few rows hold much of the
    data. Memory follows the lengths of the modes and not the number of entries.
    """

    shape: tuple[int, ...] = (20_000, 5_000, 200)
    entries: int = 10_000_000
    seed: int = 0

    def __post_init__(self) -> None:
        object.__setattr__(self, "shape", tuple(map(int, self.shape)))
        if len(self.shape) < 2 or min(self.shape) < 1:
            raise InputError(f"shape must be 2 or more positive lengths, not {self.shape}")
        if not 1 <= self.entries <= (most := math.prod(self.shape) // 2):
            raise InputError(
                f"entries must be from 1 to half of the cells, {most:,}, not {self.entries:,}"
            )
        generator(self.seed)

    def parts(self) -> list[Callable[[], Block]]:
        """Picklable tasks that each make up to about a million of the entries."""
        return [partial(_observed, self, part) for part in self._parts() if part.entries]

    def observations(self) -> Observations:
        """The entries for `dtc.fit` or `dtc.ingest`. The workers make them as they are read."""
        source = Source(
            [partial(_entries, part) for part in self.parts()],
            default_modes(len(self.shape)),
            self.entries * 4 * (len(self.shape) + 1),
            shape=self.shape,
            token=hashlib.sha256(repr(self).encode()).hexdigest(),
        )
        return Observations(source, Reading(), self)

    def truth(self, coords: Sequence[np.ndarray] | np.ndarray) -> np.ndarray:
        """Θ at indices [mode, cell]."""
        factors, order = _tables(self.shape, self.seed)[1], len(self.shape)
        rows = (factor.take(index, axis=0) for factor, index in zip(factors, coords, strict=True))
        z = math.prod(rows, start=np.float32(1)).sum(axis=-1, dtype=np.float64)
        deviation = math.sqrt(
            _RANK * ((1 + _FACTOR_MEAN**2) ** order - _FACTOR_MEAN ** (2 * order))
        )
        return (1 + np.tanh(_STEEPNESS * z / deviation / 2)) / 2

    def test_cells(self, count: int = 100_000) -> Block:
        """Up to `count` cells that were not observed, drawn by the same law, and Θ there."""
        if count < 1:
            raise InputError(f"the number of test cells must be 1 or more, not {count}")
        parts = self._parts()
        shares = _apportion(count, np.array([part.vacancy for part in parts]))
        tasks = [
            partial(_unobserved, self, part, share)
            for part, share in zip(parts, shares, strict=True)
            if share
        ]
        return join(list(in_order(tasks, "drawing test cells")))

    def _parts(self) -> list[_Part]:
        """Each box gets as many entries as it would if distinct cells were drawn from the whole."""
        from scipy.optimize import brentq

        boxes = _boxes(tuple(map(range, self.shape)), self.shape, _PART_ENTRIES / self.entries)
        masses = np.array([_mass(box, self.shape) for box in boxes])
        room = np.array([float(math.prod(map(len, box))) for box in boxes])
        random = generator(self.seed, _PROBE)
        probes = np.array([_draw(box, self.shape, _PROBES, random) for box in boxes])
        widths = (np.sqrt(probes + 1.0) - np.sqrt(probes)) / np.sqrt(self.shape)[:, None]
        chances = widths.prod(axis=1)

        def distinct(draws: float) -> np.ndarray:
            return np.minimum(masses * (-np.expm1(-draws * chances) / chances).mean(axis=1), room)

        def excess(doublings: float) -> float:
            return distinct(self.entries * 2**doublings).sum() - self.entries

        draws = self.entries * 2 ** brentq(excess, -1, 64)
        counts = _apportion(self.entries, distinct(draws))
        vacancies = masses * np.exp(-draws * chances).mean(axis=1)
        return list(map(_Part, range(len(boxes)), boxes, counts, vacancies.tolist()))


def _observed(case: SparseCase, part: _Part) -> Block:
    coords = _cells(case, part, part.entries)
    noise = generator(case.seed, _VALUES, part.number).normal(0, _SPARSE_NOISE, coords.shape[1])
    return Block(coords, (case.truth(coords) + noise).astype(np.float32))


def _unobserved(case: SparseCase, part: _Part, count: int) -> Block:
    coords = _cells(case, part, part.entries + count)[:, part.entries :].copy()
    return Block(coords, case.truth(coords))


def _entries(part: Callable[[], Block]) -> Entries:
    coords, values = part()
    return Entries(list(coords), values)


def _cells(case: SparseCase, part: _Part, count: int) -> np.ndarray:
    """The first `count` distinct cells of a sequence of draws that does not depend on `count`."""
    import pandas as pd

    random, batch = generator(case.seed, _CELLS, part.number), part.entries * 17 // 16 + 4096
    count = min(count, math.prod(map(len, part.box)))
    cells = np.empty((len(case.shape), 0), index_type(case.shape))
    while cells.shape[1] < count:
        cells = np.hstack([cells, _draw(part.box, case.shape, batch, random)])
        cells = cells.compress(~pd.Index(cell_hashes(cells, 0)).duplicated(), axis=1)
    permutations = _tables(case.shape, case.seed)[0]
    return np.array([p[ranks[:count]] for p, ranks in zip(permutations, cells, strict=True)])


def _draw(
    box: Sequence[range], shape: Sequence[int], count: int, random: np.random.Generator
) -> np.ndarray:
    cells = np.empty((len(box), count), index_type(shape))
    for mode, side in enumerate(box):
        roots = random.uniform(math.sqrt(side.start), math.sqrt(side.stop), count)
        cells[mode] = np.clip(roots**2, side.start, side.stop - 1)
    return cells


def _mass(box: Sequence[range], shape: Sequence[int]) -> float:
    """The chance that a draw falls in `box`."""
    sides = zip(box, shape, strict=True)
    return math.prod(math.sqrt(side.stop / d) - math.sqrt(side.start / d) for side, d in sides)


def _boxes(box: tuple[range, ...], shape: Sequence[int], most: float) -> list[tuple[range, ...]]:
    """`box`, halved by mass along its longest side until no piece has more than `most`."""
    mode, side = max(enumerate(box), key=lambda pair: len(pair[1]))
    if _mass(box, shape) <= most or len(side) == 1:
        return [box]
    cut = max(int(((math.sqrt(side.start) + math.sqrt(side.stop)) / 2) ** 2), side.start + 1)
    halves = range(side.start, cut), range(cut, side.stop)
    return [b for h in halves for b in _boxes((*box[:mode], h, *box[mode + 1 :]), shape, most)]


def _apportion(total: int, weights: np.ndarray) -> list[int]:
    ends = np.rint(total * weights.cumsum() / weights.sum()).astype(np.int64)
    return np.diff(ends, prepend=0).tolist()


@lru_cache(1)
def _tables(shape: tuple[int, ...], seed: int) -> tuple[list[np.ndarray], list[np.ndarray]]:
    """Each mode's permutation and factor."""
    random = generator(seed, _TABLES)
    permutations = [random.permutation(np.arange(d, dtype=index_type(shape))) for d in shape]
    return permutations, [
        _FACTOR_MEAN + random.standard_normal((d, _RANK), np.float32) for d in shape
    ]
