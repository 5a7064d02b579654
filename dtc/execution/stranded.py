"""Mends a hang in Dask's scheduler after a cluster has lost all its workers."""

from distributed import Scheduler, SchedulerPlugin


class FreeStrandedTasks(SchedulerPlugin):
    """Dask never gives a new worker the waiting tasks that merely preferred a lost one."""

    name, idempotent = "dtc-free-stranded-tasks", True

    def add_worker(self, scheduler: Scheduler, worker: str) -> None:
        for task in scheduler.unrunnable:
            if task.loose_restrictions:
                task.worker_restrictions = None
