"""The least that each feature must do, with nothing of dtc around it. Each gives its seconds."""

import io
import sys
import time
from contextlib import ExitStack
from unittest import mock

import numpy as np
import zarr
from matplotlib.figure import Figure
from measuring import run, timed
from numba.core.dispatcher import Dispatcher
from pyarrow import parquet
from zarr.codecs import BloscCodec, Crc32cCodec

_LIBRARIES = "import dask.threaded, numba, pyarrow.parquet, pyarrow.compute, zarr"
_FIRST_KERNEL = "numba.core.registry.cpu_target.target_context.refresh()"
_CLUSTER = """import distributed as d
with d.LocalCluster(n_workers={0}, threads_per_worker=1, host="127.0.0.1",
                    dashboard_address="127.0.0.1:0") as cluster, d.Client(cluster) as client:
    client.run(exec, {1!r})
"""


def with_kernel_time(action):
    """The time that `action` takes, and how much of it is inside compiled kernels."""
    spent = 0.0

    def clocked(kernel):
        def call(*arguments):
            nonlocal spent
            start = time.perf_counter()
            result = kernel(*arguments)
            spent += time.perf_counter() - start
            return result

        return call

    with ExitStack() as stack:
        for module in [m for name, m in sys.modules.items() if name.startswith("dtc.")]:
            for name, member in list(vars(module).items()):
                if isinstance(member, Dispatcher) and "_nrt" not in member.targetoptions:
                    stack.enter_context(mock.patch.object(module, name, clocked(member)))
        return timed(action)[1], spent


def sorting(table_path, folder):
    """Read a Parquet table, sort it by cell, and store its columns."""

    def action():
        table = parquet.read_table(table_path, use_threads=False)
        *coords, values = (column.to_numpy() for column in table.columns)
        order = np.argsort(np.ravel_multi_index(coords, [c.max() + 1 for c in coords]))
        _store([column[order] for column in (*coords, values)], folder)

    return timed(action)[1]


def table_copy(path, added, folder):
    """Read a Parquet table, and write it with `added` columns of numbers."""
    table, reading = timed(lambda: parquet.read_table(path, use_threads=False))
    for number in range(added):
        table = table.append_column(str(number), [np.random.default_rng(0).random(len(table))])
    return reading + timed(lambda: parquet.write_table(table, folder / "copy.parquet"))[1]


def zarr_reading(root):
    paths = _array_paths(root)
    return timed(lambda: [zarr.open_array(path)[:] for path in paths])[1]


def zarr_writing(root, folder):
    arrays = [zarr.open_array(path)[:] for path in _array_paths(root)]
    return timed(lambda: _store(arrays, folder))[1]


def _array_paths(root):
    members = zarr.open_group(root, mode="r").members(max_depth=None)
    return [root / name for name, member in members if isinstance(member, zarr.Array)]


def _store(arrays, folder):
    group = zarr.open_group(folder / "bare.zarr", mode="w")
    for number, array in enumerate(arrays):
        codecs = [BloscCodec(cname="lz4", clevel=3, shuffle="shuffle"), Crc32cCodec()]
        chunks = (max(min(len(array), 2**20), 1), *array.shape[1:])
        group.create_array(str(number), data=array, chunks=chunks, compressors=codecs)


def drawing(page):
    """Draw one straight line on as many axes as the `page` has."""

    def action():
        for svg in page.read_text().split("<svg")[1:]:
            figure = Figure(layout="constrained")
            for axes in figure.subplots(1, svg.count('id="axes_'), squeeze=False)[0]:
                axes.plot([0, 1])
            figure.savefig(io.StringIO(), format="svg")

    return timed(action)[1]


def start_up(workers, plotting):
    """A process that loads the libraries, and with `workers` a cluster that does too."""
    loading = f"{_LIBRARIES}; {_FIRST_KERNEL}" + "; import matplotlib.figure" * plotting
    program = f"{loading}\n{_CLUSTER.format(workers, loading) if workers else ''}"
    return min(run(sys.executable, "-c", program).seconds for _ in range(2))
