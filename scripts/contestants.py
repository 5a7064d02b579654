"""One fit by a Python library, as a process of its own, which loads only that library.

python contestants.py LIBRARY SETTINGS_AS_JSON

Reads data.npy (NaN in the gaps) or data.tns, and cells.npy, and writes estimates.npy.
"""

import json
import logging
import os
import sys

import numpy as np

DATA = "data.npy" if os.path.exists("data.npy") else "data.tns"


def cp_at(cells, factors):
    return np.prod([f[rows] for f, rows in zip(factors, cells, strict=True)], axis=0).sum(axis=1)


def dtc(cells, **options):
    import dtc

    return dtc.fit(DATA, **options).predict(cells)


def tensorly(cells, rank, iterations):
    from tensorly.decomposition import parafac

    data = np.load(DATA)
    seen, filled = 1.0 * ~np.isnan(data), np.nan_to_num(data, nan=np.nanmean(data))
    weights, factors = parafac(filled, rank, iterations, "random", mask=seen, tol=0, random_state=0)
    return cp_at(cells, [factors[0] * weights, *factors[1:]])


def pyttb(cells, rank, iterations, rate=None):
    """L-BFGS-B under a mask; or for a list of entries Adam, on samples of the entries alone."""
    import pyttb as ttb
    from pyttb.gcp import optimizers
    from pyttb.gcp.fg_setup import Objectives

    logging.disable()  # it would warn of a copy in every iteration
    np.random.seed(0)
    if DATA.endswith(".npy"):
        dense = np.load(DATA)
        data, solver = ttb.tensor(np.nan_to_num(dense)), optimizers.LBFGSB(maxiter=iterations)
        how = {"mask": ttb.tensor(1.0 * ~np.isnan(dense))}
    else:
        import pandas as pd

        listed = pd.read_csv(DATA, sep=" ", header=None, engine="pyarrow").to_numpy()
        data = ttb.sptensor(listed[:, :-1].astype(int) - 1, listed[:, -1:], copy=False)
        solver = optimizers.Adam(rate, epoch_iters=250, max_iters=iterations // 250, printitn=0)
        start = [np.random.uniform(0, 2 * (0.5 / rank) ** (1 / 3), (n, rank)) for n in data.shape]
        how = {"sampler": _EntrySampler(), "init": start}
    fit = ttb.gcp_opt(data, rank, Objectives.GAUSSIAN, solver, printitn=0, **how)[0]
    first, *rest = fit.factor_matrices
    return cp_at(cells, [first * fit.weights, *rest])


class _EntrySampler:
    """pyttb's own samplers take the cells that are not listed for zeros."""

    crng = np.array([], int)  # the samples to correct for that: none

    def function_sample(self, data, count=100_000):
        picked = np.random.randint(data.nnz, size=count)
        return data.subs[picked], data.vals[picked, 0], np.full(count, data.nnz / count)

    def gradient_sample(self, data):
        return self.function_sample(data, 20_000)


if __name__ == "__main__":
    library = {each.__name__: each for each in (dtc, tensorly, pyttb)}[sys.argv[1]]
    np.save("estimates.npy", library(np.load("cells.npy"), **json.loads(sys.argv[2])))
