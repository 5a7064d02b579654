"""Work that has not been done yet: a picklable callable without arguments, or a Dask Delayed."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

Task = Any


def is_delayed(task: Task) -> bool:
    return hasattr(task, "__dask_graph__")


def then(task: Task, step: Callable[[Any], Any]) -> Task:
    """The task that applies `step` to the result of `task`."""
    if not is_delayed(task):
        return partial(_chain, task, step)
    import dask

    return dask.delayed(step)(task)


def compute(tasks: Sequence[Task], here: bool = False) -> tuple[Any, ...]:
    """All the results at once, from the scheduler in use or, with `here`, from local threads."""
    if not tasks:
        return ()
    import dask

    lazy = [task if is_delayed(task) else dask.delayed(task)() for task in tasks]
    return dask.compute(*lazy, scheduler="threads" if here else None)


def _chain(task: Callable[[], Any], step: Callable[[Any], Any]) -> Any:
    return step(task())
