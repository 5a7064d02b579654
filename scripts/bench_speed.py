"""The level kernel beside sgemm, the paper's estimator beside TensorLy, and the time to start.

python scripts/bench_speed.py DATA [kernel] [paper] [start]

DATA holds mrn114.npz and nips.npz.
"""

import argparse
import os
import tempfile
from pathlib import Path
from unittest import mock

import dask
import numpy as np
from measuring import DTC, fastest, header, mrn, nips, row, run
from threadpoolctl import threadpool_limits

import dtc
from dtc.execution.ingest import ingest
from dtc.execution.runner import Runner
from dtc.kernels.ordering import sort_order
from dtc.kernels.stacks import LevelStack
from dtc.kernels.vectors import LANES
from dtc.simulate import SparseCase

LARGE = SparseCase((20_000, 5000, 200), 10_000_000, 0)


def kernel(arguments):
    """Rank 10 on one core, counting 6 × rank flops for an entry at a level."""
    header("kernel", "million entry-levels/s", "GFLOP/s", "sgemm GFLOP/s", "share")
    for name, data in ("MRN-114", mrn(arguments.data).data), ("large sparse", LARGE.observations()):
        rate, sgemm = _kernel_rate(ingest(dtc.observations(data).source, Runner()), 10)
        row(name, rate / 1e6, 60 * rate / 1e9, sgemm / 1e9, f"{60 * rate / sgemm:.1%}")


def _kernel_rate(blocks, rank):
    random, levels = np.random.default_rng(0), np.linspace(0, 1, LANES, dtype=np.float32)
    factors = [[random.random((size, rank, LANES), np.float32) - 0.3] for size in blocks.shape]
    stack, square = (
        LevelStack(factors, sort_order(blocks.shape), gradients=True),
        random.random((1536, 1536), "f4"),
    )
    prepared = [(coords, values.astype(np.float32)) for coords, values in blocks.blocks]

    def one_pass():
        for index, values in prepared:
            stack.add_gradient(index, values, levels, "hinge", 1.0)

    with threadpool_limits(1):
        ours, sgemm = fastest([one_pass, lambda: square @ square], 10)
    return blocks.count * LANES / ours, 2 * len(square) ** 3 / sgemm


def paper(arguments):
    """The paper's estimator at r = 9 and H = 20, warm, on one core, beside one masked CP."""
    header("r = 9", "method", "MAE", "RMSE", "seconds")
    with threadpool_limits(1), dask.config.set(scheduler="synchronous"):
        for name, case in ("MRN-114", mrn(arguments.data)), ("NIPS", nips(arguments.data)):
            methods = {"dtc, paper": _sign_series, "TensorLy parafac": _parafac}
            times = fastest([lambda m=method, c=case: m(c) for method in methods.values()])
            for (label, method), seconds in zip(methods.items(), times, strict=True):
                row(name, label, *case.errors(method(case)), seconds)


def _sign_series(case):
    return dtc.fit(case.data, "paper", rank=9, resolution=20).predict(case.cells)


def _parafac(case):
    import tensorly
    from tensorly.decomposition import parafac

    seen = 1.0 * ~np.isnan(case.data)
    fit = parafac(np.nan_to_num(case.data), 9, 100, "random", mask=seen, tol=0, random_state=0)
    return tensorly.cp_to_tensor(fit)[case.scored]


def start(_):
    """A CSV file of 10,000 rows with no options, as a whole process, before and after compiling."""
    header("command", "seconds")
    with tempfile.TemporaryDirectory() as folder:
        table = Path(folder, "data.csv")
        run(*DTC, "simulate", "sparse", "-o", table, "--shape", "60,40,12", "--entries", 10_000)
        complete = "complete", table, "-o", Path(folder, "filled.csv"), "--overwrite", "--quiet"
        commands = {"first run": complete, "next run": complete, "help": ["--help"]}
        with mock.patch.dict(os.environ, NUMBA_CACHE_DIR=folder):
            for name, command in commands.items():
                row(name, run(*DTC, *command).seconds)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (kernel, paper, start)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("parts", nargs="*", default=list(parts))
    given = parser.parse_args()
    for part in given.parts:
        parts[part](given)
