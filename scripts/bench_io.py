"""Time each reader and writer against the bare library call, in CPU seconds on one thread.

python scripts/bench_io.py [--entries 4000000]
"""

import argparse
import tempfile
import time
from functools import partial
from pathlib import Path

import dask
import numpy as np
import pyarrow as pa
import scipy.io
import xarray as xr
import zarr
from pyarrow import csv, parquet

import dtc
from dtc.data import tasks
from dtc.output import publish
from dtc.output.arrays import write_array
from dtc.output.filling import Filled, Grid
from dtc.output.tables import write_table


def seconds(action, repeats=3):
    def once():
        start = time.process_time()
        action()
        return time.process_time() - start

    return min(once() for _ in range(repeats))


def read(path):
    return tasks.compute(dtc.observations(path).source.parts)


def listed(array):
    """Readers of dense files must also find the observed cells."""
    seen = ~np.isnan(array)
    return np.nonzero(seen), array[seen]


def encoded(table):
    """Readers of tables must also turn labels into indices."""
    return [table[name].dictionary_encode() for name in table.column_names[:-1]]


class ReadyGrid(Grid):
    """A grid whose estimates cost nothing, so that only the writing is timed."""

    def read(self, box):
        return Filled(np.ascontiguousarray(DENSE[box]), None)


def readers(folder, table, dense):
    plain = csv.WriteOptions(include_header=False, delimiter=" ")
    indices = table.select([1, 2, 3]).add_column(0, "i", table["item"])
    csv.write_csv(indices, folder / "a.tns", plain)
    csv.write_csv(table, folder / "a.csv", csv.WriteOptions(quoting_style="none"))
    commas = (folder / "a.csv").read_bytes().replace(b",", b";").replace(b".", b",")
    (folder / "commas.csv").write_bytes(commas)
    (folder / "na.csv").write_bytes(
        (folder / "a.csv").read_bytes().replace(b"5\n", b"5\nx,1,1,NA\n")
    )
    parquet.write_table(table, folder / "a.parquet")
    np.save(folder / "a.npy", dense)
    np.savez(folder / "a.npz", dense)
    scipy.io.savemat(folder / "a.mat", {"v": dense})
    zarr.save_array(folder / "a.zarr", dense)
    xr.DataArray(dense, name="v").to_netcdf(folder / "a.nc", engine="h5netcdf")
    unnamed, spaces = (
        csv.ReadOptions(autogenerate_column_names=True),
        csv.ParseOptions(delimiter=" "),
    )
    european = None, csv.ParseOptions(delimiter=";"), csv.ConvertOptions(decimal_point=",")
    bare = {
        "a.tns": lambda path: csv.read_csv(path, unnamed, spaces),
        "a.csv": lambda path: encoded(csv.read_csv(path)),
        "na.csv": lambda path: encoded(csv.read_csv(path)),
        "commas.csv": lambda path: encoded(csv.read_csv(path, *european)),
        "a.parquet": lambda path: encoded(parquet.read_table(path)),
        "a.npy": lambda path: listed(np.load(path)),
        "a.npz": lambda path: listed(np.load(path)["arr_0"]),
        "a.mat": lambda path: listed(scipy.io.loadmat(path)["v"]),
        "a.zarr": lambda path: listed(zarr.open_array(path)[:]),
        "a.nc": lambda path: listed(xr.load_dataarray(path, engine="h5netcdf").values),
    }
    for name, call in bare.items():
        yield f"read {name}", partial(read, folder / name), partial(call, folder / name)


def writers(folder, table, dense):
    def output(name):
        return publish.output_file(folder / name, publish.ANY)

    pieces = [partial(table.slice, start, 2**20) for start in range(0, len(table), 2**20)]
    for name, call in ("b.csv", csv.write_csv), ("b.parquet", parquet.write_table):
        ours = partial(write_table, pieces, output(name))
        yield f"write {name}", ours, partial(call, table, folder / f"bare-{name}")

    blocks = dtc.ingest(dense, folder / "store.zarr")
    corners = np.ix_(*([0, size - 1] for size in dense.shape))
    sparse = np.full(dense.shape, np.nan)
    sparse[corners] = np.arange(8).reshape(2, 2, 2)
    grid = ReadyGrid(blocks, dtc.fit(sparse, estimator="cp", rank=1), denoise=False)
    dataset = xr.DataArray(dense, name="v").to_dataset()
    bare = {
        "b.npy": lambda path: np.save(path, dense),
        "b.zarr": lambda path: dataset.to_zarr(path, mode="w", consolidated=False),
        "b.nc": lambda path: dataset.to_netcdf(path, engine="h5netcdf"),
    }
    for name, call in bare.items():
        ours = partial(write_array, grid, output(name), None)
        yield f"write {name}", ours, partial(call, folder / f"bare-{name}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--entries", type=int, default=4_000_000)
    count = parser.parse_args().entries
    pa.set_cpu_count(1)
    dask.config.set(scheduler="synchronous")
    random = np.random.default_rng(0)
    users = pa.array([f"user{number}" for number in range(20_000)])
    TABLE = pa.table(
        {
            "user": users.take(random.integers(len(users), size=count)),
            "item": random.integers(1, 5000, count),
            "week": random.integers(1, 200, count),
            "value": random.normal(size=count).round(4),
        }
    )
    DENSE = random.normal(size=(count // 20_000, 200, 100))
    DENSE[random.random(DENSE.shape) < 0.2] = np.nan
    print(f"{count:,} entries or cells\n{'':<18}{'dtc, s':>8}{'bare, s':>9}{'ratio':>7}")
    with tempfile.TemporaryDirectory() as name:
        for cases in readers, writers:
            for title, ours, bare in cases(Path(name), TABLE, DENSE):
                mine, theirs = seconds(ours), seconds(bare)
                print(f"{title:<18}{mine:>8.3f}{theirs:>9.3f}{mine / theirs:>7.2f}", flush=True)
