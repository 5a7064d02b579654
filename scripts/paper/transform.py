"""A logistic map raises the CP rank of a rank-3 tensor, and leaves its sign rank at 4 or less."""

from bisect import bisect_left
from functools import cache, partial
from itertools import count, product

import numpy as np
from scipy.special import expit
from tensorly import cp_to_tensor
from tensorly.decomposition import parafac

import dtc

from . import showing

_SIDE, _TOLERATED, _SIGN_RANK = 30, 0.1, 4


def tasks(mode, _files):
    return [partial(_ranks, *run) for run in product(mode.slopes, range(mode.draws))]


def numerical_rank(tensor):
    """The lowest rank at which 25 sweeps of ALS, as in the paper, come within 10% of `tensor`."""

    @cache
    def suffices(rank):
        fitted = parafac(tensor, rank, 25, init="random", tol=1e-5, random_state=0)
        return _relative_error(cp_to_tensor(fitted), tensor) <= _TOLERATED

    enough = next(2**n for n in count() if suffices(2**n))
    return bisect_left(range(enough + 1), True, enough // 2 + 1, key=suffices)


def _ranks(slope, replicate):
    vectors = np.random.default_rng(replicate).standard_normal((3, _SIDE))
    truth = expit(slope * np.einsum("ri,rj,rk->ijk", vectors, vectors, vectors))
    models = {
        "paper": dtc.fit(truth, "paper", _SIGN_RANK, resolution=20),
        "CP": dtc.fit(truth, "cp", _SIGN_RANK),
    }
    errors = {name: _relative_error(model.to_numpy(), truth) for name, model in models.items()}
    return [{"slope": slope, "replicate": replicate, "rank": numerical_rank(truth)} | errors]


def _relative_error(estimate, truth):
    return np.linalg.norm(estimate - truth) / np.linalg.norm(truth)


def show(results, folder):
    means = showing.averaged(results, ["slope"])
    titles = "CP rank for 10% error", f"relative error at rank {_SIGN_RANK}"
    figure, (ranks, errors) = showing.panels(titles, "slope s", None, sharex=True)
    showing.curve(ranks, means, "slope", "rank", "CP")
    for method in "paper", "CP":
        showing.curve(errors, means, "slope", method, method)
    ranks.set_xscale("log")
    ranks.xaxis.set_major_formatter("{x:g}")
    showing.save(figure, folder / "paper-transform.svg")
    return showing.markdown(
        {
            "s": f"{row.slope:g}",
            titles[0]: showing.with_error(row, "rank", 1),
            f"paper, {titles[1]}": showing.with_error(row, "paper", 3),
            f"CP, {titles[1]}": showing.with_error(row, "CP", 3),
        }
        for _, row in means.iterrows()
    )
