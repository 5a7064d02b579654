"""Time every feature through every interface, as a multiple of its yardstick.

python scripts/bench_features.py [--cases NAME ...] [--features NAME ...] [--ways NAME ...]

On several cores the yardstick is divided among them, as if all of the work could be shared. A
command's yardstick also has the time to load the libraries, and to start any workers.
"""

import argparse
import math
import tempfile
from collections.abc import Callable
from contextlib import ExitStack
from functools import cache, partial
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

WAYS = "one-thread", "threads", "cluster", "command", "command-cluster"
_MOST_DENSE_CELLS = 10**8
_REPEATS = "fit-logistic", "fit-psi", "evaluate"
_QUERIES = 4_000_000


class Case(NamedTuple):
    shape: tuple[int, ...]
    entries: int
    rank: int
    skewed: bool = False
    brief: bool = True  # whether to leave out the features that only repeat the fit

    def table(self, entries, seed):
        """Cells in no order, and a saturating function of a tensor of rank 6, with noise."""
        random, fixed = np.random.default_rng(seed), np.random.default_rng(0)
        if self.skewed or entries > math.prod(self.shape):
            power = 3 if self.skewed else 1
            coords = [(side * random.random(entries) ** power).astype(int) for side in self.shape]
        else:
            cells = random.choice(math.prod(self.shape), entries, replace=False)
            coords = np.unravel_index(cells, self.shape)
        factors = [fixed.normal(1, 0.7, (side, 6)).astype("f4") for side in self.shape]
        signal = math.prod(map(np.ndarray.__getitem__, factors, coords)).sum(axis=1)
        values = np.tanh((signal - signal.mean()) / signal.std()) + random.normal(0, 0.1, entries)
        return pa.table([*coords, values], [*(f"mode_{k}" for k in range(len(coords))), "value"])


CASES = {
    "small": Case((37, 29, 23), 12_000, 2, brief=False),
    "matrix": Case((9000, 2500), 1_500_000, 12, skewed=True),
    "dense": Case((190, 150, 95), 2_500_000, 24),
    "sparse": Case((60_000, 3000, 90), 12_000_000, 6, skewed=True, brief=False),
    "order-4": Case((310, 140, 45, 21), 3_000_000, 16),
    "order-5": Case((23, 17, 11, 7, 5), 40_000, 64),
    "order-6": Case((19, 15, 13, 11, 9, 7), 2_200_000, 4),
}


class Feature(NamedTuple):
    name: str
    call: Callable
    command: list | None = None
    yardstick: Callable | None = None  # gives seconds on one core; by default the call's kernels'
    reads: Callable = float  # seconds to read the store
    files: Callable = float  # seconds to read and write what only the command does
    shared: bool = True  # whether cores can share the work


def features(case, folder):
    table, query, store = folder / "data.parquet", folder / "query.parquet", folder / "store.zarr"
    saved, output, page = folder / "model.zarr", folder / "output.zarr", folder / "report.html"
    parquet.write_table(case.table(case.entries, 1), table)
    cells = case.table(min(4 * case.entries, _QUERIES), 2).drop_columns("value")
    parquet.write_table(cells, query)
    at, shape = [column.to_numpy() for column in cells.columns], ",".join(map(str, case.shape))
    data, rank = dtc.observations(table, shape=case.shape), case.rank
    dtc.ingest(data, store)
    model = dtc.fit(store, rank=rank)
    model.save(saved)
    entries, reading = (partial(yardsticks.zarr_reading, path) for path in (store, saved))
    writing = partial(yardsticks.zarr_writing, saved, folder)

    ingest = partial(dtc.ingest, data, output, overwrite=True)
    command = ["ingest", table, "--shape", shape, "-o", output]
    yield Feature("ingest", ingest, command, partial(yardsticks.sorting, table, folder))
    for name in "anchored", "logistic", "psi", "paper", "cp":
        option = "loss" if name in ("logistic", "psi") else "estimator"
        fit = partial(dtc.fit, store, rank=rank, **{option: name})
        command = ["fit", store, "--rank", rank, f"--{option}", name, "-o", output]
        yield Feature(f"fit-{name}", fit, command, reads=entries, files=writing)
    for name, added, options in ("predict", 1, []), ("interval", 3, ["--coverage", 0.9]):
        command = ["predict", saved, query, *options, "-o", folder / "output.parquet"]
        copying = partial(yardsticks.table_copy, query, added, folder)
        yield Feature(name, partial(getattr(model, name), at), command, files=copying)
    if math.prod(case.shape) <= _MOST_DENSE_CELLS:
        yield Feature("dense", model.to_numpy)
        command = ["complete", store, "--rank", rank, "-o", folder / "output.npy"]
        yield Feature(
            "complete", lambda: np.asarray(dtc.complete(store, rank=rank)), command, reads=entries
        )
    yield Feature("save", partial(model.save, output, True), None, writing, shared=False)
    yield Feature("load", partial(dtc.load, saved), ["info", saved], reading, shared=False)
    command = ["evaluate", store, "--folds", 2, "--ranks", rank]
    yield Feature("evaluate", partial(dtc.evaluate, store, 2, ranks=rank), command, reads=entries)
    report, drawing = partial(write_report, model, page, True), partial(yardsticks.drawing, page)
    yield Feature(
        "report", report, ["report", saved, "-o", page], drawing, files=reading, shared=False
    )


def steady(measure):
    """The best of a few runs, if they are quick."""
    found = [measure()]
    while len(found) < 4 and np.max(np.sum(found, axis=0)) < 3 / len(found):
        found.append(measure())
    return np.min(found, axis=0)


def ratios(feature, ways, client, start_up):
    """The yardstick on one core, and then each way's multiple of its own yardstick."""
    with dask.config.set(scheduler="synchronous"):
        alone, bare = steady(partial(yardsticks.with_kernel_time, feature.call))
        bare = steady(feature.yardstick) if feature.yardstick else bare + feature.reads()
    yield bare
    share = bare / CPU_COUNT if feature.shared else bare
    for way in ways:
        workers = CPU_COUNT * way.endswith("cluster")
        if (workers and not feature.shared) or ("command" in way and not feature.command):
            yield ""
        elif way == "one-thread":
            yield f"{alone / bare:.2f}"
        elif "command" in way:
            options = ["--workers", workers] * bool(workers)
            options += ["--overwrite"] * ("-o" in feature.command)
            seconds = run(*DTC, *feature.command, *options, "--quiet").seconds
            least = start_up(workers, feature.name == "report") + feature.files() + share
            yield f"{seconds / least:.2f}"
        else:
            with dask.config.set(scheduler=client if workers else "threads"):
                yield f"{steady(lambda: timed(feature.call)[1]) / share:.2f}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--features", nargs="+", help="as the table names them")
    parser.add_argument("--ways", nargs="+", choices=WAYS, default=WAYS)
    given, start_up = parser.parse_args(), cache(yardsticks.start_up)
    with ExitStack() as stack, threadpool_limits(1):
        client = "cluster" in given.ways and stack.enter_context(on_workers(CPU_COUNT))
        if client:
            with dask.config.set(scheduler=client):
                dtc.evaluate(
                    CASES["small"].table(2000, 0), 2, ranks=2
                )  # loads the workers' kernels
        header("case", "feature", "yardstick, s", *given.ways)
        for name in given.cases:
            with tempfile.TemporaryDirectory() as folder:
                for feature in features(CASES[name], Path(folder)):
                    usual = not (CASES[name].brief and feature.name in _REPEATS)
                    if feature.name in given.features if given.features else usual:
                        row(name, feature.name, *ratios(feature, given.ways, client, start_up))


if __name__ == "__main__":
    main()
