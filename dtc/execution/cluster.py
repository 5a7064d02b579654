"""Tasks on a `distributed` cluster, with its failures turned into errors that name a cause."""

from __future__ import annotations

import sys
import time
import uuid
from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import dask
from dask.utils import funcname, parse_timedelta

from dtc.errors import ClusterError, StorageError
from dtc.execution.graph import Call, Node
from dtc.execution.worker import compare_versions, first_unseen, own_versions, run_call

if TYPE_CHECKING:
    from distributed import Client

_HISTORY = 4000  # tasks that the scheduler may remember before their history is cut
_POLL_SECONDS = 1


class Worker(NamedTuple):
    threads: int
    memory: int  # bytes


def active_client() -> Client | None:
    """The client that Dask's own collections would use here."""
    if "distributed" not in sys.modules:
        return None
    from dask.base import get_scheduler
    from distributed import Client

    client = getattr(get_scheduler(), "__self__", None)
    return client if isinstance(client, Client) else None


def compute_delayed(part: Any) -> Any:
    """Stands for a Dask `Delayed` in a task. A cluster computes it as a graph of its own."""
    return part.compute(scheduler=active_client() or "synchronous")


class Cluster:
    remote = True

    def __init__(self, client: Client) -> None:
        from dtc.execution.stranded import FreeStrandedTasks

        self._client, self._job, self._sent, self._remembered = client, uuid.uuid4().hex, 0, 0
        self._patience = parse_timedelta(dask.config.get("dtc.worker-timeout", "20s"))
        with _naming_failures():
            self._addresses = self._await_workers()
            described = client.scheduler_info(n_workers=-1)["workers"].values()
            self._check_versions()
            client.register_plugin(FreeStrandedTasks())
        from distributed.system import MEMORY_LIMIT

        self.workers = [Worker(w["nthreads"], w["memory_limit"] or MEMORY_LIMIT) for w in described]
        self.threads = max(1, sum(worker.threads for worker in self.workers))
        self._last_count = time.monotonic()

    @property
    def overgrown(self) -> bool:
        return self._remembered > _HISTORY * len(self._addresses)

    def forget(self) -> None:
        self._remembered = 0

    def check_visible(self, paths: dict[str, str]) -> None:
        """`paths` maps what to look for to what to call it."""
        with _naming_failures():
            unseen = self._client.run(first_unseen, list(paths), on_error="ignore")
        for worker, path in unseen.items():
            if path:
                raise StorageError(
                    f"worker {worker} cannot see {paths[path]}; inputs, outputs and the working"
                    " folder (--workdir) must be on storage that all workers share"
                )

    def start(self, nodes: list[Node], targets: list[Node]) -> list[Any]:
        # Small data travels in the graph on purpose: scattered data would die with its worker.
        quiet = {"distributed.admin.large-graph-warning-threshold": "1TB"}
        with _naming_failures():
            if time.monotonic() - self._last_count > _POLL_SECONDS:
                self._addresses = self._await_workers()
            for node in nodes:
                if node.call and node.call.function is compute_delayed:
                    node.result, node.call = self._client.compute(node.call.arguments[0]), None
            keys = {node: self._key(node.call) for node in nodes if node.call}
            with dask.config.set(quiet):
                wanted = self._client.get(self._graph(keys), [keys[n] for n in targets], sync=False)
            self._remembered += len(keys)
        return wanted

    def wait(self, results: list[Any]) -> None:
        from distributed import wait

        with _naming_failures():
            while True:
                try:
                    with self._client.as_current():  # it need not be the default client
                        wait(results, timeout=_POLL_SECONDS)
                    finished = True
                except TimeoutError:
                    finished = False
                for future in results:
                    if future.status in ("error", "cancelled"):
                        future.result()
                if finished:
                    return
                self._addresses = self._await_workers()

    def gather(self, results: list[Any]) -> list[Any]:
        collect = partial(self._client.gather, results, asynchronous=True)
        with _naming_failures():
            while True:
                try:  # a result may be lost with the last worker just before it is collected
                    return self._client.sync(collect, callback_timeout=60)
                except TimeoutError:
                    self._await_workers()

    def _key(self, call: Call) -> str:
        self._sent += 1
        return f"{funcname(call.function).strip('_')}-{self._job}{self._sent:x}"

    def _graph(self, keys: dict[Node, str]) -> Any:
        from dask.highlevelgraph import HighLevelGraph, MaterializedLayer
        from dask.task_spec import Task, TaskRef

        tasks, homes, urgent, versions = {}, {}, {}, own_versions()
        for node, key in keys.items():
            inputs = [TaskRef(keys[n] if n.call else n.result.key) for n in node.inputs]
            tasks[key] = Task(key, run_call, versions, node.call, *inputs)
            urgent[key] = int(node.urgent)
            if node.home is not None:
                homes[key] = self._addresses[int(node.home * len(self._addresses))]
        hints = {"workers": homes.get, "allow_other_workers": True, "priority": urgent.get}
        layer = MaterializedLayer(tasks, annotations=hints)
        return HighLevelGraph({self._job: layer}, {self._job: set()})

    def _await_workers(self) -> list[str]:
        deadline = time.monotonic() + self._patience
        while not (workers := self._client.nthreads()):
            if time.monotonic() > deadline:
                raise ClusterError(
                    f"the cluster has had no workers for {self._patience:g} s; start some, or"
                    " wait longer by setting dtc.worker-timeout in Dask's configuration"
                )
            time.sleep(0.2)
        self._last_count = time.monotonic()
        return sorted(workers)

    def _check_versions(self) -> None:
        for worker, versions in self._client.run(own_versions, on_error="return").items():
            if isinstance(versions, ImportError):
                raise ClusterError(f"worker {worker} cannot import dtc: {versions}")
            if isinstance(versions, str):
                compare_versions(own_versions(), versions, f"worker {worker}")


@contextmanager
def _naming_failures() -> Iterator[None]:
    from distributed import KilledWorker
    from distributed.client import ClosedClientError
    from distributed.comm import CommClosedError

    try:
        yield
    except KilledWorker as error:
        raise ClusterError(
            f"workers died again and again in task {error.task}, most likely for lack of memory"
        ) from error
    except (CancelledError, ClosedClientError, CommClosedError, ConnectionError) as error:
        raise ClusterError("the connection to the scheduler was lost") from error
