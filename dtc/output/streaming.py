"""Results in order, from the scheduler in use, with only a few in hand at a time."""

from collections.abc import Generator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from dtc.data.tasks import Task, is_delayed
from dtc.execution.cluster import Cluster, active_client, compute_delayed
from dtc.execution.runner import DaskRunner, Threads
from dtc.progress import announce

WRITING = "writing"
_MOST_IN_A_WAVE = 8  # two waves of results may be in this process's memory


def in_order(
    tasks: Sequence[Task], stage: str = WRITING, *, here: bool = False, small: bool = False
) -> Generator[Any, None, None]:
    """Each task's result in turn. The next wave of tasks runs while this one's are consumed.

    With `here` the tasks run on this process's threads. Results that are `small` need no limit.
    """
    client = None if here else active_client()
    runner = DaskRunner(Cluster(client) if client else Threads())
    width = 8 * runner.threads if small else min(runner.threads, _MOST_IN_A_WAVE)

    def wave(first: int) -> list[Any]:
        return runner.fetch(
            [
                runner.submit(compute_delayed, task) if is_delayed(task) else runner.submit(task)
                for task in tasks[first : first + width]
            ]
        )

    announce(stage, 0, len(tasks))
    with ThreadPoolExecutor(1) as background:
        results = wave(0)
        for first in range(width, len(tasks), width):
            coming = background.submit(wave, first)
            yield from results
            announce(stage, first, len(tasks))
            results = coming.result()
        yield from results
    announce(stage, len(tasks), len(tasks))
