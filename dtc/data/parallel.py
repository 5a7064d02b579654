"""Running independent tasks on the Dask scheduler in use, with few results in hand at a time."""

from __future__ import annotations

import os
import sys
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

from dtc.progress import announce

Task = Any  # a picklable callable without arguments, or a Delayed


def then(task: Task, step: Callable[[Any], Any]) -> Task:
    """The task that applies `step` to the result of `task`."""
    if not _is_delayed(task):
        return partial(_chain, task, step)
    import dask

    return dask.delayed(step)(task)


def delayed(task: Task) -> Any:
    import dask

    return task if _is_delayed(task) else dask.delayed(task)()


def in_order(tasks: Sequence[Task], stage: str | None = None, here: bool = False) -> Iterator[Any]:
    """Each task's result in turn. With `here`, the tasks run on this process's threads."""
    if not tasks:
        return
    client = None if here else _active_client()
    threads = sum(client.nthreads().values()) if client else os.cpu_count()
    ahead = min(threads or 1, 16) + 1  # these results may all be in memory at once
    pending: deque[Any] = deque()
    with ThreadPoolExecutor(ahead - 1) as pool:
        try:
            for done in range(len(tasks)):
                for task in tasks[done + len(pending) : done + ahead]:
                    pending.append(client.compute(delayed(task)) if client else _start(pool, task))
                yield pending.popleft().result()
                if stage:
                    announce(stage, done + 1, len(tasks))
        finally:
            for future in pending:
                future.cancel()


def _start(pool: ThreadPoolExecutor, task: Task) -> Any:
    return pool.submit(task.compute if _is_delayed(task) else task)


def _active_client() -> Any:
    if "distributed" not in sys.modules:
        return None
    try:
        return sys.modules["distributed"].default_client()
    except ValueError:
        return None


def _is_delayed(task: Task) -> bool:
    return hasattr(task, "__dask_graph__")


def _chain(task: Callable[[], Any], step: Callable[[Any], Any]) -> Any:
    return step(task())
