"""Waiting for a cluster, for a bounded time."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from distributed import Client

from dtc.cli.cluster.request import Request
from dtc.errors import ClusterError, DtcError
from dtc.progress import announce

_POLL_SECONDS = 0.25


def ticks(deadline: float) -> Iterator[None]:
    """Yields at once, and then again and again until `deadline` on the monotonic clock."""
    yield
    while time.monotonic() < deadline:
        time.sleep(_POLL_SECONDS)
        yield


def await_workers(
    client: Client, request: Request, deadline: float, check: Callable[[], None] = lambda: None
) -> None:
    """A job is planned for the workers that it starts with. `check` runs while there are none."""
    for _ in ticks(deadline):
        present = len(client.nthreads())
        announce("waiting for workers", min(present, request.workers), request.workers)
        if present >= request.workers:
            return
        if not present:
            check()
    raise ClusterError(
        f"{present} of {request.workers} workers joined in {request.wait:g} s;"
        " allow longer with --wait, or ask for fewer with --workers"
    )


@contextmanager
def blaming_lost_scheduler(client: Client) -> Iterator[None]:
    """Its loss can surface as any error, and must not pass for one that a retry cannot mend."""
    try:
        yield
    except Exception as error:
        if isinstance(error, DtcError) or client.status == "running":
            raise
        raise ClusterError("the connection to the scheduler was lost") from error
