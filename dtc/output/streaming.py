"""Results in order, from the scheduler in use, with only a few in hand at a time."""

from collections import deque
from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from dtc.data.tasks import Task, is_delayed
from dtc.execution.cluster import Cluster, active_client, compute_delayed
from dtc.execution.runner import DaskRunner, Runner, Threads
from dtc.progress import announce

WRITING = "writing"
_AHEAD = 2  # results fetched while the one before is consumed


def in_order(
    tasks: Sequence[Task], stage: str = WRITING, *, here: bool = False
) -> Generator[Any, None, None]:
    """Each task's result in turn. With `here`, the tasks run on this process's threads."""
    client = None if here else active_client()
    backend: Any = Cluster(client) if client else Threads()
    results = _in_waves(tasks, DaskRunner(backend))
    background = ThreadPoolExecutor(1)
    try:
        coming = deque(background.submit(next, results, None) for _ in range(_AHEAD))
        for done in range(len(tasks)):
            announce(stage, done, len(tasks))
            yield coming.popleft().result()
            coming.append(background.submit(next, results, None))
        announce(stage, len(tasks), len(tasks))
    finally:
        background.shutdown(cancel_futures=True)  # waits, so no task writes after a clean-up


def _in_waves(tasks: Sequence[Task], runner: Runner) -> Iterator[Any]:
    """One task per thread at a time. Results wait on their workers until their turn comes."""
    for first in range(0, len(tasks), runner.threads):
        wave = deque(
            runner.submit(compute_delayed, task) if is_delayed(task) else runner.submit(task)
            for task in tasks[first : first + runner.threads]
        )
        while wave:
            yield runner.fetch(wave.popleft())
