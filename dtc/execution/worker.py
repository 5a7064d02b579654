"""What runs on a worker around each task."""

import ctypes
import platform
from functools import cache
from importlib import metadata
from typing import Any

import fsspec
from threadpoolctl import threadpool_limits

from dtc.errors import ClusterError
from dtc.execution.graph import Call
from dtc.version import VERSION

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


def own_versions() -> str:
    """Dask only warns of mismatches, and does not look at these."""
    return f"dtc {VERSION}, {_library_versions()}"


@cache
def _library_versions() -> str:
    return ", ".join(f"{name} {metadata.version(name)}" for name in ("numba", "numpy", "zarr"))


def compare_versions(client: str, worker: str, who: str) -> None:
    if worker != client:
        raise ClusterError(f"mismatched versions: {who} has {worker}; the client has {client}")


def run_call(versions: str, call: Call, *inputs: Any) -> Any:
    compare_versions(versions, own_versions(), "a worker")  # it may have joined since the job began
    _tune_worker()
    return call(*inputs)


@cache
def _tune_worker() -> None:
    threadpool_limits(1, "blas")  # its rounding must not depend on the worker's size
    if platform.libc_ver()[0] == "glibc":
        # Dask's nanny has every array over 128 KiB mapped afresh, and the page faults then cost
        # more than the work on a block. These are the values to which glibc itself would drift.
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_THRESHOLD, 2**25)
        libc.mallopt(_M_TRIM_THRESHOLD, 2**26)


def first_unseen(paths: list[str]) -> str | None:
    for path in paths:
        fs, inner = fsspec.url_to_fs(path)
        fs.invalidate_cache()
        if not fs.exists(inner):
            return path
    return None
