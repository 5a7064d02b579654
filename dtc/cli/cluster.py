"""Where a command runs: on this process's threads, local worker processes, or a scheduler."""

import argparse
import logging
from collections.abc import Iterator
from contextlib import contextmanager

from dtc.errors import ClusterError, InputError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("where to run (default: this process's threads)")
    where = group.add_mutually_exclusive_group()
    where.add_argument("--scheduler", metavar="ADDRESS", help="a running Dask scheduler")
    where.add_argument("--workers", type=int, metavar="N", help="start N local worker processes")
    group.add_argument("--memory-limit", metavar="SIZE", help="per local worker, such as 1GiB")


@contextmanager
def connected(args: argparse.Namespace) -> Iterator[None]:
    """Make the cluster that `args` ask for the one in use."""
    if args.memory_limit and args.workers is None:
        raise InputError("--memory-limit applies to the processes that --workers starts")
    if args.workers is not None and args.workers < 1:
        raise InputError(f"--workers must be 1 or more, not {args.workers}")
    if args.scheduler is None and args.workers is None:
        yield
        return
    from dask.utils import parse_bytes
    from distributed import Client, LocalCluster

    if args.scheduler:
        try:
            client = Client(args.scheduler)
        except (OSError, ValueError) as error:
            raise ClusterError(f"cannot reach the scheduler {args.scheduler}: {error}") from error
        with client:
            yield
        return
    try:
        memory_limit = parse_bytes(args.memory_limit) if args.memory_limit else "auto"
    except ValueError as error:
        raise InputError(
            f"--memory-limit needs a size like 1GiB, not {args.memory_limit}"
        ) from error
    with (
        LocalCluster(
            n_workers=args.workers,
            threads_per_worker=1,
            memory_limit=memory_limit,
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
            silence_logs=logging.ERROR,
        ) as cluster,
        Client(cluster),
    ):
        yield
