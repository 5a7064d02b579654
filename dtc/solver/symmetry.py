"""Finding two modes that mirror each other."""

import math
from functools import partial
from itertools import combinations

import numpy as np

from dtc.data.blocks import Block, Blocks, join
from dtc.execution.runner import Runner
from dtc.execution.tensor import scan
from dtc.kernels.cells import below, cell_hashes

_PAIRS = 2**17  # entries sampled to look for mirror cells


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
