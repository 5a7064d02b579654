"""The options that say where to run, checked against each other."""

from __future__ import annotations

import argparse
import math
import re
from dataclasses import dataclass

from dtc.errors import InputError

QUEUES = ("slurm", "pbs", "lsf", "sge")

_SHAPE = ("threads", "memory_limit")
_JOB = ("walltime", "queue", "account", "interface")
# Each launcher is a module here with running(request), and preview(request) if it starts workers.
_APPLICABLE = {"existing": (), "local": _SHAPE, "batch": _SHAPE + _JOB}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group(
        "where to run (default: DASK_SCHEDULER_ADDRESS if set, else this process's threads)"
    )
    add = group.add_mutually_exclusive_group().add_argument
    add("--scheduler", metavar="ADDRESS", help="a running Dask scheduler")
    add("--scheduler-file", metavar="FILE", help="the file that such a scheduler writes")
    add("--cluster", choices=("local", *QUEUES), help="start workers here, or as batch jobs")
    add = group.add_argument
    add("--workers", type=int, metavar="N", help="to start, or with a scheduler to wait for")
    add("--threads", type=int, metavar="N", help="of each worker that is started (default: 1)")
    add("--memory-limit", metavar="SIZE", help="of each worker that is started, such as 4GiB")
    add("--wait", metavar="TIME", help="for the cluster (default: 20s, or 1h in a batch queue)")
    add = parser.add_argument_group("batch jobs (default: Dask's jobqueue settings)").add_argument
    add("--walltime", metavar="TIME", help="of each job, such as 2h; ended jobs are replaced")
    add("--queue", metavar="NAME", help="the queue or partition")
    add("--account", metavar="NAME", help="the account or project to charge")
    add("--interface", metavar="NAME", help="the network to use, such as ib0")


@dataclass(frozen=True)
class Request:
    launcher: str
    workers: int
    wait: float  # seconds
    scheduler: str | None = None
    scheduler_file: str | None = None
    system: str | None = None  # one of QUEUES
    threads: int | None = None
    memory: int | None = None  # bytes
    walltime: float | None = None  # seconds
    queue: str | None = None
    account: str | None = None
    interface: str | None = None

    @staticmethod
    def of(args: argparse.Namespace) -> Request | None:
        """None stands for this process's threads."""
        import dask

        for name in "scheduler", "scheduler_file":
            if getattr(args, name) == "":  # as from an unset shell variable
                raise InputError(f"{_flag(name)} is empty")
        for name in "workers", "threads":
            if (count := getattr(args, name)) is not None and count < 1:
                raise InputError(f"{_flag(name)} must be 1 or more, not {count}")
        scheduler = args.scheduler
        if not (scheduler or args.scheduler_file or args.cluster):
            scheduler = dask.config.get("scheduler-address", None)
        launcher = _launcher(args, scheduler)
        if launcher is None:
            return None
        wait = args.wait or dask.config.get("dtc.worker-timeout", None)
        return Request(
            launcher,
            args.workers or 1,
            seconds(wait or ("1h" if launcher == "batch" else "20s"), "--wait"),
            scheduler,
            args.scheduler_file,
            args.cluster if launcher == "batch" else None,
            args.threads,
            size(args.memory_limit, "--memory-limit") if args.memory_limit else None,
            seconds(args.walltime, "--walltime") if args.walltime else None,
            args.queue,
            args.account,
            args.interface,
        )


def seconds(time: str | float, name: str) -> float:
    """A time with units, or [D-]H:MM:SS. Batch systems disagree on what 30 and 1:30 mean."""
    from dask.utils import parse_timedelta

    found = 0.0
    if not isinstance(time, str):
        found = time
    elif clock := re.fullmatch(r"(?:(\d+)-)?(\d+):(\d\d):(\d\d)", time):
        parts = map(int, clock.groups("0"))
        found = sum(part * unit for part, unit in zip(parts, (86400, 3600, 60, 1), strict=True))
    elif re.fullmatch(r"\d+(\.\d+)? ?(s|m|h|d|(second|minute|hour|day)s?)", time):
        found = parse_timedelta(time)
    if not 0 < found < math.inf:
        raise InputError(f"{name} needs a time like 90s, 30m, 2h or 02:00:00, not {time}")
    return found


def size(text: str | int, name: str) -> int:
    from dask.utils import parse_bytes

    try:
        found = parse_bytes(text)
    except (ValueError, OverflowError):
        found = 0
    if found < 2**20:
        raise InputError(f"{name} needs a size like 4GiB, not {text}")
    return found


def _launcher(args: argparse.Namespace, scheduler: str | None) -> str | None:
    """Which launcher is meant. An option that it would ignore is refused."""
    launcher = None
    if scheduler or args.scheduler_file:
        launcher = "existing"
    elif args.cluster in QUEUES:
        launcher = "batch"
    elif args.cluster or args.workers:
        launcher = "local"
    for name in _SHAPE + _JOB:
        if getattr(args, name) is None or name in _APPLICABLE.get(launcher or "", ()):
            continue
        if name in _JOB:
            raise InputError(f"{_flag(name)} applies to --cluster {', '.join(QUEUES)}")
        if scheduler and not args.scheduler:
            raise InputError(
                f"{_flag(name)} cannot change the workers at DASK_SCHEDULER_ADDRESS;"
                " --cluster local starts others here"
            )
        if launcher:
            raise InputError(f"{_flag(name)} cannot change the workers of a running cluster")
        raise InputError(f"{_flag(name)} applies to the processes that --workers starts")
    return launcher


def _flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"
