"""Worker processes on this machine, which listen on loopback only."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

from distributed import Client, LocalCluster
from distributed.system import MEMORY_LIMIT

from dtc.cli.cluster.request import Request


def preview(request: Request) -> list[tuple[int, int]]:
    """The threads and memory of each worker."""
    memory = request.memory or MEMORY_LIMIT // request.workers
    return [(request.threads or 1, memory)] * request.workers


@contextmanager
def running(request: Request) -> Iterator[None]:
    threads, memory = preview(request)[0]
    with (
        LocalCluster(
            n_workers=request.workers,
            threads_per_worker=threads,
            memory_limit=memory,
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
            silence_logs=logging.ERROR,
        ) as cluster,
        Client(cluster) as client,
    ):
        yield
        # A heartbeat that the closing scheduler cuts off would be logged with a traceback.
        client.run(logging.disable, on_error="ignore")
