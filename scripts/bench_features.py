"""Time every feature through every interface, as a multiple of its yardstick.

python scripts/bench_features.py [--cases NAME ...] [--features NAME ...] [--ways NAME ...]

On several cores the yardstick is divided among them, as if all of the work could be shared. A
command's yardstick also has the time that Python needs to load the libraries.
"""

import argparse
import math
import tempfile
from collections.abc import Callable
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import NamedTuple

import dask
import numpy as np
import pyarrow as pa
import yardsticks
from dask.system import CPU_COUNT
from measuring import DTC, header, on_workers, row, run, timed
from pyarrow import parquet
from threadpoolctl import threadpool_limits

import dtc
from dtc.report import write_report

_MOST_DENSE_CELLS = 10**8
_QUERIES = 4_000_000


class Case(NamedTuple):
    shape: tuple[int, ...]
    entries: int
    rank: int
    skewed: bool = False

    def table(self, entries, seed):
        """Cells in no order, and a saturating function of a tensor of rank 6 with noise."""
        random, cells = np.random.default_rng(seed), math.prod(self.shape)
        if self.skewed or entries > cells:
            power = 3 if self.skewed else 1
            coords = [(side * random.random(entries) ** power).astype(int) for side in self.shape]
        else:
            coords = np.unravel_index(random.choice(cells, entries, replace=False), self.shape)
        fixed = np.random.default_rng(0)
        rows = (
            fixed.normal(1, 0.7, (n, 6)).astype("f4")[c]
            for n, c in zip(self.shape, coords, strict=True)
        )
        signal = math.prod(rows).sum(axis=1)
        values = np.tanh((signal - signal.mean()) / signal.std()) + random.normal(0, 0.1, entries)
        return pa.table([*coords, values], [*(f"mode_{k}" for k in range(len(coords))), "value"])


CASES = {
    "small": Case((37, 29, 23), 12_000, 2),
    "matrix": Case((9000, 2500), 1_500_000, 12, skewed=True),
    "dense": Case((170, 110, 95), 1_600_000, 24),
    "sparse": Case((60_000, 3000, 90), 12_000_000, 6, skewed=True),
    "order-4": Case((310, 140, 45, 21), 3_000_000, 16),
    "order-5": Case((33, 21, 15, 11, 7), 250_000, 64),
    "order-6": Case((19, 15, 13, 11, 9, 7), 1_000_000, 4),
}


class Feature(NamedTuple):
    name: str
    call: Callable
    yardstick: Callable  # gives seconds on one core
    command: list | None = None
    shared: bool = True  # whether cores can share the work, and so whether a cluster bears on it
    files: Callable = float  # seconds for what only the command reads and writes


def features(case, folder):
    table, query, store = folder / "data.parquet", folder / "query.parquet", folder / "store.zarr"
    saved, output, page = folder / "model.zarr", folder / "output.zarr", folder / "report.html"
    parquet.write_table(case.table(case.entries, 1), table)
    cells = case.table(min(4 * case.entries, _QUERIES), 2).drop_columns("value")
    parquet.write_table(cells, query)
    at, shape = [column.to_numpy() for column in cells.columns], ",".join(map(str, case.shape))
    data = dtc.observations(table, shape=case.shape)
    dtc.ingest(data, store)
    model = dtc.fit(store, rank=case.rank)
    model.save(saved)

    def computing(name, call, command=None, **more):
        return Feature(name, call, partial(yardsticks.kernels, call), command, **more)

    def zarr_time(direction):
        return lambda: yardsticks.zarr_round_trip(saved, folder)[direction]

    ingest = partial(dtc.ingest, data, output, overwrite=True)
    command = ["ingest", table, "--shape", shape, "-o", output]
    yield Feature("ingest", ingest, partial(yardsticks.sorting, table, folder), command)
    for name in "anchored", "logistic", "psi", "paper", "cp":
        option = "loss" if name in ("logistic", "psi") else "estimator"
        fit = partial(dtc.fit, store, rank=case.rank, **{option: name})
        command = ["fit", store, "--rank", case.rank, f"--{option}", name, "-o", output]
        yield computing(f"fit {name}", fit, command, files=zarr_time(1))
    for name, added, options in ("predict", 1, []), ("interval", 3, ["--coverage", 0.9]):
        command = ["predict", saved, query, *options, "-o", folder / "output.parquet"]
        copying = partial(yardsticks.table_copy, query, added, folder)
        yield computing(name, partial(getattr(model, name), at), command, files=copying)
    if math.prod(case.shape) <= _MOST_DENSE_CELLS:
        yield computing("dense output", model.to_numpy)
        complete = partial(dtc.complete, store, rank=case.rank)
        command = ["complete", store, "--rank", case.rank, "-o", folder / "output.npy"]
        yield computing("complete", lambda: np.asarray(complete()), command)
    yield Feature("save", partial(model.save, output, True), zarr_time(1), shared=False)
    yield Feature("load", partial(dtc.load, saved), zarr_time(0), ["info", saved], shared=False)
    evaluate = partial(dtc.evaluate, store, 2, ranks=case.rank)
    yield computing("evaluate", evaluate, ["evaluate", store, "--folds", 2, "--ranks", case.rank])
    report, command = partial(write_report, model, page, True), ["report", saved, "-o", page]
    yield Feature(
        "report", report, lambda: yardsticks.drawing(page.read_text()), command, False, zarr_time(0)
    )


def steady(measure):
    """The best of a few runs, if they are quick."""
    times = [measure()]
    while sum(times) < 1.5 and len(times) < 4:
        times.append(measure())
    return min(times)


@contextmanager
def in_python(setting):
    def measure(feature, bare, cores):
        with setting():
            return steady(lambda: timed(feature.call)[1]), bare / cores

    yield measure


@contextmanager
def on_cluster():
    with on_workers(CPU_COUNT) as client:
        with dask.config.set(scheduler=client):
            dtc.fit(np.eye(30) + 1)  # the workers load their kernels
        with in_python(partial(dask.config.set, scheduler=client)) as measure:
            yield lambda feature, *rest: feature.shared and measure(feature, *rest)


@contextmanager
def as_command(workers):
    start_up, plotting = (
        yardsticks.start_up(workers, also) for also in ("pass", "import matplotlib.figure")
    )

    def measure(feature, bare, cores):
        if not feature.command or (workers and not feature.shared):
            return None
        options = ["--workers", workers] * bool(workers) + ["--overwrite"] * (
            "-o" in feature.command
        )
        loading = plotting if feature.name == "report" else start_up
        seconds = run(*DTC, *feature.command, *options, "--quiet").seconds
        return seconds, loading + feature.files() + bare / cores

    yield measure


WAYS = {
    "one-thread": partial(in_python, partial(dask.config.set, scheduler="synchronous")),
    "threads": partial(in_python, partial(dask.config.set, scheduler="threads")),
    "cluster": on_cluster,
    "command": partial(as_command, 0),
    "command-cluster": partial(as_command, CPU_COUNT),
}


def main():
    from contextlib import ExitStack

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--features", nargs="+", default=[""], help="parts of their names")
    parser.add_argument("--ways", nargs="+", choices=WAYS, default=list(WAYS))
    given = parser.parse_args()
    with ExitStack() as stack, threadpool_limits(1):
        ways = {name: stack.enter_context(WAYS[name]()) for name in given.ways}
        header("case", "feature", "yardstick, s", *ways)
        for name in given.cases:
            with tempfile.TemporaryDirectory() as folder:
                for feature in features(CASES[name], Path(folder)):
                    if any(part in feature.name for part in given.features):
                        row(name, feature.name, *_ratios(feature, ways))


def _ratios(feature, ways):
    if feature.name == "report":
        feature.call()
    yield (bare := steady(feature.yardstick))
    for name, measure in ways.items():
        found = measure(feature, bare, CPU_COUNT if feature.shared and name != "one-thread" else 1)
        yield f"{found[0] / found[1]:.2f} ({found[0]:.2f} s)" if found else ""


if __name__ == "__main__":
    main()
