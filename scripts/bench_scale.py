"""Tensors larger than their workers: time, peak memory, accuracy and scaling.

python scripts/bench_scale.py FOLDER [many] [long] [growth] [passes]

FOLDER needs 25 GB. The generated Parquet files are kept there for the next run.
"""

import argparse
from pathlib import Path

import dask
import numpy as np
from measuring import DTC, fastest, header, on_workers, row, run

import dtc
from dtc.simulate import SparseCase

SHAPE, LONG_SHAPE = (20_000, 5000, 200), (2_000_000, 200_000, 1000)


def fit(folder, case, workers, memory, estimator="anchored"):
    """From Parquet to a saved model, as a whole process. Gives the run and its MAE."""
    shape = ",".join(map(str, case.shape))
    files, model = folder / f"{shape}-{case.entries}", folder / "model.zarr"
    if not files.exists():
        run(*DTC, "simulate", "sparse", "-o", files, "--shape", shape, "--entries", case.entries)
    options = ["--shape", shape, "--rank", 8, "--estimator", estimator, "--overwrite"]
    cluster = ["--workers", workers, "--memory-limit", memory]
    ran, cells = run(*DTC, "fit", files, "-o", model, *options, *cluster), case.test_cells()
    mae = np.abs(dtc.load(model).predict(cells.coords) - cells.values).mean()
    row(
        shape, f"{case.entries:,}", estimator, f"{workers} × {memory}", ran.seconds, ran.memory, mae
    )


def columns():
    header("shape", "entries", "estimator", "workers", "seconds", "client + workers", "MAE")


def many(folder):
    columns()
    for estimator in "anchored", "cp":
        fit(folder, SparseCase(SHAPE, 200_000_000, 0), 2, "1GiB", estimator)


def long(folder):
    columns()
    for estimator in "anchored", "cp":
        fit(folder, SparseCase(LONG_SHAPE, 100_000_000, 0), 2, "2GiB", estimator)


def growth(folder):
    """A tenth of `many`, and one worker beside two."""
    columns()
    fit(folder, SparseCase(SHAPE, 20_000_000, 0), 2, "1GiB")
    for workers in 1, 2:
        fit(folder, SparseCase(SHAPE, 50_000_000, 0), workers, "4GiB")


def passes(folder):
    """One level pass over resident blocks, beside the same kernel calls made directly."""
    from concurrent.futures import ThreadPoolExecutor

    from dtc.execution.session import session
    from dtc.execution.shard import Preparation
    from dtc.execution.tensor import Tensor
    from dtc.kernels.stacks import LevelStack
    from dtc.kernels.vectors import LANES
    from dtc.options import Options
    from dtc.solver.budget import job

    case, rank = SparseCase(SHAPE, 50_000_000, 0), 9
    blocks = dtc.ingest(case.observations(), folder / "passes.zarr", overwrite=True)
    random, levels = np.random.default_rng(0), np.linspace(0, 1, LANES, dtype=np.float32)
    factors = [[random.random((size, rank, LANES), np.float32) / 2] for size in SHAPE]
    loaded = [blocks.read(number) for number in range(len(blocks))]
    loaded = [(coords, values.astype(np.float32)) for coords, values in loaded]

    def bare(share):
        stack = LevelStack(factors, (0, 2, 1), gradients=True)
        for index, values in share:
            stack.add_gradient(index, values, levels, "hinge", 1.0)

    def compare(name, threads):
        with session(None) as current, ThreadPoolExecutor(threads) as pool:
            needs = job(SHAPE, blocks.count, len(blocks), len(blocks.shards), Options(rank=rank))
            tensor = Tensor(blocks, current.runner())
            tensor.prepare(current.plan(needs, stored=False), Preparation(np.float32))
            cuts = [np.cumsum(sizes)[:-1] for sizes in tensor.sizes]
            pieces = [np.split(rows, at) for (rows,), at in zip(factors, cuts, strict=True)]
            placed = tensor.map(np.array, pieces)

            def blockwise():
                objective = levels, "hinge", 1.0, 1
                loss, _ = tensor.gradients(placed, (0, 1, 2), 4 * LANES * rank, *objective)
                tensor.runner.fetch(loss)

            shares = [loaded[first::threads] for first in range(threads)]
            ours, theirs = fastest([blockwise, lambda: list(pool.map(bare, shares))], 5)
            row(name, ours, theirs, ours / theirs)
            return ours

    header("one pass, 50M entries", "seconds", "bare kernel", "ratio")
    for count in 1, 2:
        with dask.config.set(num_workers=count):
            compare(f"{count} thread(s)", count)
    for count in 1, 2:
        with on_workers(count) as client, dask.config.set(scheduler=client):
            compare(f"{count} worker(s)", count)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (many, long, growth, passes)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("parts", nargs="*", default=list(parts))
    arguments = parser.parse_args()
    arguments.folder.mkdir(exist_ok=True)
    for name in arguments.parts:
        parts[name](arguments.folder)
