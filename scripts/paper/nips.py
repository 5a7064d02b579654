"""Table S1: held-out error on the NIPS word counts against the rank."""

from functools import partial
from itertools import product

import numpy as np

from . import published, splits


def tasks(mode, files):
    counts = files.nips_of_table()
    others = [("overall mean", 0, np.nanmean), ("default", 0, splits.fitted)]
    runs = product(splits.by_rank(mode.ranks) + others, range(mode.splits))
    return [partial(splits.errors, counts, published.HIDDEN, *run) for run in runs]


def show(results, _folder):
    return splits.table(splits.averaged(results), published.NIPS)
