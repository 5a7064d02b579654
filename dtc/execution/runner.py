"""Runs a job's tasks: at once, on Dask's threads, or on a cluster, with the same results."""

import operator
from collections.abc import Callable, Sequence
from typing import Any, Protocol
from weakref import WeakValueDictionary

import dask
from dask.system import CPU_COUNT

from dtc.execution.checkpoint import Checkpoint
from dtc.execution.graph import Node, Ref, bind, waiting
from dtc.execution.parcels import park, unpack
from dtc.progress import announce

FAN_IN = 4


class Backend(Protocol):
    threads: int
    remote: bool

    @property
    def overgrown(self) -> bool:
        """Whether it remembers so many finished tasks that their history should be cut."""

    def start(self, nodes: list[Node], targets: list[Node]) -> list[Any]:
        """Begin to run `nodes`, and return the `result` for each of `targets`."""

    def wait(self, results: list[Any]) -> None: ...

    def gather(self, results: list[Any]) -> list[Any]: ...

    def forget(self) -> None:
        """Note that the history has been cut."""


class Threads:
    """Dask's threaded scheduler, or its synchronous one if the user has chosen that."""

    remote = overgrown = False

    def __init__(self, serial: bool = False) -> None:
        serial |= dask.config.get("scheduler", None) in ("sync", "synchronous", "single-threaded")
        self.threads = 1 if serial else dask.config.get("num_workers", None) or CPU_COUNT

    def start(self, nodes: list[Node], targets: list[Node]) -> list[Any]:
        from dask.local import get_sync
        from dask.task_spec import DataNode, Task, TaskRef
        from dask.threaded import get

        def given(node: Node) -> Any:
            return TaskRef(node.number) if node.call else DataNode(None, node.result)

        graph = {n.number: Task(n.number, n.call, *map(given, n.inputs)) for n in nodes if n.call}
        keys = [node.number for node in targets]
        if self.threads == 1 or len(nodes) == 1:
            return list(get_sync(graph, keys))
        return list(get(graph, keys, num_workers=self.threads))

    def wait(self, results: list[Any]) -> None:
        pass

    def gather(self, results: list[Any]) -> list[Any]:
        return results

    def forget(self) -> None:
        pass


class Runner:
    """Runs each task as it is submitted. This is the runner inside a task.

    Arguments and answers may nest results in lists, tuples and dicts. A plain value is accepted
    wherever a result is. Tasks must not change their arguments, and may run twice.
    """

    threads, remote = 1, False

    def submit(self, function: Callable[..., Any], *arguments: Any, **hints: Any) -> Any:
        return function(*arguments)

    def fetch(self, wanted: Any) -> Any:
        return wanted

    def remember(self, value: Any) -> Any:
        """`value`, or in a resumed job what it was the first time."""
        return self.fetch(value)

    def item(self, result: Any, key: Any) -> Any:
        if isinstance(result, Ref):
            return self.submit(operator.getitem, result, key, home=result.node.home, urgent=True)
        return result[key]

    def reduce(
        self, combine: Callable[[list[Any]], Any], results: Sequence[Any], **hints: Any
    ) -> Any:
        """Combine results in a tree whose shape depends on their number alone."""
        results = list(results)
        while len(results) > 1:
            results = [
                self.submit(combine, results[start : start + FAN_IN], **hints)
                for start in range(0, len(results), FAN_IN)
            ]
        return results[0]

    def map(self, stage: str, start: Callable[[int], Any], count: int) -> list[Any]:
        """Fetch `start(0)`, `start(1)`, …, in waves, between which a checkpoint can be taken."""
        wave, answers = 8 * self.remember(self.threads), []
        for first in range(0, count, wave):
            announce(stage, first, count)
            answers += self.fetch([start(n) for n in range(first, min(first + wave, count))])
        announce(stage, count, count)
        return answers


class DaskRunner(Runner):
    """Defers tasks until something is fetched, then runs all those whose handles are alive."""

    def __init__(self, backend: Backend, checkpoint: Checkpoint | None = None) -> None:
        self._backend, self._checkpoint = backend, checkpoint
        self.threads, self.remote = backend.threads, backend.remote
        self._submitted = 0
        self._handles: WeakValueDictionary[int, Ref] = WeakValueDictionary()
        # A client that has just released a future holds its next message back for 10 ms.
        # So futures are released after the next graph has been sent.
        self._retained: list[Any] = []

    def submit(self, function: Callable[..., Any], *arguments: Any, **hints: Any) -> Ref:
        number = self._submitted = self._submitted + 1
        if self._checkpoint and number in self._checkpoint.saved:
            function, arguments = unpack, (self._checkpoint.parcel(number),)
        ref = self._handles[number] = Ref(Node(number, *bind(function, arguments), **hints))
        return ref

    def fetch(self, wanted: Any) -> Any:
        if self._checkpoint and self._checkpoint.replaying:
            return self._checkpoint.replay()
        live = [ref.node for ref in self._handles.values()]
        self._run(live)
        call, nodes = bind(lambda value: value, (wanted,))
        answer = call(*self._backend.gather([node.result for node in nodes]))
        due = self._checkpoint is not None and self._checkpoint.record(answer)
        if due or self._backend.overgrown:
            self._save([node for node in live if not node.transient])
        return answer

    def _run(self, nodes: list[Node]) -> None:
        targets = [node for node in nodes if node.call is not None]
        if not targets:
            return
        tasks = waiting(targets)
        results = self._backend.start(tasks, targets)
        if self.remote:
            known = [*nodes, *(given for task in tasks for given in task.inputs)]
            self._retained = [*results, *(node.result for node in known)]
        self._backend.wait(results)
        for node, result in zip(targets, results, strict=True):
            node.call, node.inputs, node.result = None, [], result

    def _save(self, nodes: list[Node]) -> None:
        """Store the results, and make the stored copies their origin in place of their history."""
        if checkpoint := self._checkpoint:
            nodes, kept = [n for n in nodes if n.number not in checkpoint.saved], nodes
            origins: list[Any] = [checkpoint.parcel(node.number) for node in nodes]
            writes = [
                Node(-node.number, *bind(park, (origin.url, Ref(node))), home=node.home)
                for node, origin in zip(nodes, origins, strict=True)
            ]
            self._run(writes)
            checkpoint.commit({node.number for node in kept})
        else:  # without a working folder the job is small, and the scheduler can hold the copies
            origins = self._backend.gather([node.result for node in nodes])
        if self.remote:
            for node, origin in zip(nodes, origins, strict=True):
                node.call, node.result = bind(unpack, (origin,))[0], None
            self._backend.forget()
