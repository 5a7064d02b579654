"""The machines and the working folder that one job has."""

import hashlib
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

import dask
import fsspec
import psutil
from threadpoolctl import threadpool_limits

from dtc import storage
from dtc.errors import InputError
from dtc.execution.checkpoint import Checkpoint
from dtc.execution.cluster import Cluster, Worker, active_client
from dtc.execution.plan import Job, Plan, chosen_strategy
from dtc.execution.runner import Backend, DaskRunner, Threads


class Session:
    """Creates the working folder only when something is first put there."""

    def __init__(self, workdir: storage.Path | None, inline: bool) -> None:
        client, self._threads = None if inline else active_client(), Threads(serial=inline)
        self.cluster = Cluster(client) if client else None
        self.resumable = workdir is not None
        self._root = None if workdir is None else storage.absolute(workdir)
        self._owns_root = (
            self._root is None or self._root.endswith(".dtc-work") or not _exists(self._root)
        )
        self._folders: list[str] = []
        self._shared = False

    def folder(self, purpose: str, *identity: Any) -> str:
        """A place that only the same work by the same code will find again."""
        self._root = self._root or tempfile.mkdtemp(prefix="dtc-")
        if self.cluster and not self._shared:
            probe = f"{self._root}/probe-{os.urandom(8).hex()}"
            storage.write_whole(probe, b"")
            try:
                self.cluster.check_visible({probe: self._root})
            finally:
                storage.remove(probe)
            self._shared = True
        digest = hashlib.sha256(repr((identity, _code_digest())).encode()).hexdigest()
        self._folders.append(f"{self._root}/{purpose}-{digest[:24]}")
        return self._folders[-1]

    def runner(self, checkpoint: str | None = None, here: bool = False) -> DaskRunner:
        """`here` keeps the tasks in this process even if there is a cluster."""
        backend: Backend = self._threads if here or not self.cluster else self.cluster
        return DaskRunner(backend, Checkpoint(checkpoint) if checkpoint else None)

    def plan(self, job: Job, stored: bool) -> Plan:
        if imagined := dask.config.get("dtc.planned-workers", None):
            return Plan(job, [Worker(*w) for w in imagined], "cluster", chosen_strategy(), True)
        if self.cluster:
            return Plan(job, self.cluster.workers, "cluster", chosen_strategy(), stored)
        memory = psutil.virtual_memory().total
        if stored:  # what stays in memory is then a choice, and a container's limit bears on it
            from distributed.system import memory_limit

            memory = memory_limit()
        machine = Worker(self._threads.threads, memory)
        return Plan(job, [machine], "threads", chosen_strategy(), stored)

    def spare(self, folder: str) -> None:
        self._folders.remove(folder)

    def clean(self) -> None:
        for folder in self._folders:
            storage.remove(folder)
        if self._root and self._owns_root and "://" not in self._root:
            with suppress(OSError):  # another job's files keep it
                os.rmdir(self._root)


@contextmanager
def session(workdir: storage.Path | None, inline: bool = False) -> Iterator[Session]:
    """Working files outlive the block only if it fails in a way that running again can mend.

    An `inline` session stays on the calling thread, as a fit must that is itself a task.
    """
    current = Session(workdir, inline)
    try:
        with threadpool_limits(1, "blas"):  # Dask supplies the threads
            yield current
    except BaseException as error:
        if isinstance(error, InputError) or not current.resumable:
            current.clean()
        raise
    current.clean()


def _exists(url: str) -> bool:
    fs, path = fsspec.url_to_fs(url)
    return fs.exists(path)


@cache
def _code_digest() -> str:
    """Replaying a checkpoint is sound only for the code that wrote it."""
    package, digest = Path(__file__).parent.parent, hashlib.sha256()
    for layer in "data", "kernels", "execution", "solver", "model":
        for file in sorted((package / layer).glob("*.py")):
            digest.update(file.read_bytes())
    return digest.hexdigest()
