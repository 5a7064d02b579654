"""What the benchmarks share: clocks, memory, the real data sets and their splits."""

import os
import subprocess
import sys
import time
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import numpy as np
import psutil

DTC = [sys.executable, "-m", "dtc"]


class Run(NamedTuple):
    seconds: float
    peaks: list[int]  # resident bytes: the process itself, then its children, largest first
    output: str

    @property
    def memory(self):
        return " + ".join(f"{peak / 2**20:.0f}" for peak in self.peaks if peak > 2**26) + " MiB"


def run(*command, cwd=None):
    """Time a whole process, and watch its memory and that of its children."""
    start, peaks = time.perf_counter(), {}
    process = psutil.Popen(list(map(str, command)), stdout=subprocess.PIPE, text=True, cwd=cwd)
    while True:
        with suppress(psutil.Error):
            for member in process, *process.children(recursive=True):
                peaks[member.pid] = max(peaks.get(member.pid, 0), _peak(member))
        with suppress(subprocess.TimeoutExpired):
            output = process.communicate(timeout=0.05 if time.perf_counter() < start + 2 else 0.25)[
                0
            ]
            break
    seconds = time.perf_counter() - start
    if process.returncode:
        raise SystemExit(f"{command} failed with status {process.returncode}")
    own = peaks.pop(process.pid, 0)
    return Run(seconds, [own, *sorted(peaks.values(), reverse=True)], output)


def _peak(process):
    """Linux keeps the high-water mark, which sampling would miss."""
    with suppress(OSError, IndexError):
        status = Path(f"/proc/{process.pid}/status").read_text()
        return 1024 * int(status.split("VmHWM:")[1].split()[0])
    return process.memory_info().rss


@contextmanager
def on_workers(count):
    """A client of single-threaded local workers. Dask uses it only where it is named."""
    from distributed import Client, LocalCluster

    on_loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with mock.patch.dict(os.environ):  # the nanny sets thread limits, which would skew commands
        cluster = LocalCluster(n_workers=count, threads_per_worker=1, **on_loopback)
    with cluster, closing(Client(cluster, set_as_default=False)) as client:
        yield client


def timed(action):
    start = time.perf_counter()
    return action(), time.perf_counter() - start


def fastest(actions, repeats=3):
    """The best time of each action. They take turns, so that a busy moment is shared out."""
    return np.min([[timed(action)[1] for action in actions] for _ in range(repeats)], axis=0)


class Case(NamedTuple):
    data: np.ndarray  # with NaN in the gaps
    truth: np.ndarray
    scored: np.ndarray

    @property
    def cells(self):
        return np.nonzero(self.scored)

    def errors(self, estimates):
        """MAE and RMSE of estimates at `cells`."""
        misses = np.abs(estimates - self.truth[self.scored])
        return misses.mean(), np.sqrt((misses**2).mean())


def hidden(truth, mask):
    return Case(np.where(mask, np.nan, truth), truth, mask & ~np.isnan(truth))


def fifth(truth):
    return hidden(truth, np.random.default_rng(0).random(truth.shape) < 0.2)


def mrn(folder, both_mirrors=False):
    case = fifth(np.load(Path(folder, "mrn114.npz"))["values"].astype(float))
    if not both_mirrors:
        return case
    upper = case.scored & np.triu(np.ones((68, 68), bool), 1)[:, :, None]
    return hidden(case.truth, upper | upper.transpose(1, 0, 2))


def nips(folder):
    return fifth(np.log1p(np.load(Path(folder, "nips.npz"))["table_counts"].astype(float)))


def hangzhou(folder, rate):
    """The split that transdim uses, in which 0 means missing."""
    from scipy.io import loadmat

    counts = loadmat(Path(folder, "hangzhou.mat"))["tensor"].astype(float)
    counts = counts.transpose(0, 2, 1) if rate == 0.7 else counts
    kept = np.round(np.random.RandomState(1000).rand(*counts.shape) + 0.5 - rate) == 1
    return hidden(np.where(counts > 0, counts, np.nan), ~kept)


def row(*cells):
    """One line of a Markdown table."""
    shown = (f"{cell:.4g}" if isinstance(cell, float) else str(cell) for cell in cells)
    print("|", " | ".join(shown), "|", flush=True)


def header(*names):
    print()
    row(*names)
    row(*["---"] * len(names))
