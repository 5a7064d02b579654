"""A scheduler that someone else has started. It is left running."""

import json
import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from distributed import Client, Security
from distributed.comm import get_address_host_port, parse_address
from distributed.comm.core import CommClosedError, FatalCommClosedError
from distributed.utils import silence_logging_cmgr

from dtc.cli.cluster import tls
from dtc.cli.cluster.request import Request
from dtc.cli.cluster.waiting import await_workers, blaming_lost_scheduler, ticks
from dtc.errors import ClusterError, InputError

# One attempt to connect. A client also takes this long to give up on a scheduler that it has lost.
_ATTEMPT_SECONDS = 10


@contextmanager
def running(request: Request) -> Iterator[None]:
    deadline = time.monotonic() + request.wait
    with (
        silence_logging_cmgr(logging.CRITICAL),  # a lost scheduler is one line, not tracebacks
        _connect(request, deadline) as client,
        blaming_lost_scheduler(client),
    ):
        await_workers(client, request, deadline)
        yield


def _connect(request: Request, deadline: float) -> Client:
    """The scheduler may still be starting, and its file may still be that of an earlier one."""
    problem = f"no scheduler wrote {request.scheduler_file} in {request.wait:g} s"
    for _ in ticks(deadline):
        if not (address := request.scheduler or _address_in(request.scheduler_file or "")):
            continue
        security = _security_for(address)
        try:
            return Client(address, security=security, timeout=min(request.wait, _ATTEMPT_SECONDS))
        except FatalCommClosedError as error:
            raise InputError(
                f"TLS with the scheduler {address} failed: it and this client need certificates"
                f" from one authority ({error.__cause__ or error})"
            ) from error
        except CommClosedError:
            problem = f"the scheduler {address} hung up; it may require tls:// and a certificate"
        except OSError:
            problem = f"cannot reach the scheduler {address} after {request.wait:g} s"
    raise ClusterError(problem)


def _address_in(file: str) -> str | None:
    with suppress(FileNotFoundError, json.JSONDecodeError):  # not written yet, or not all of it
        try:
            return json.loads(Path(file).read_bytes())["address"]
        except (KeyError, TypeError, UnicodeError, IsADirectoryError) as error:
            raise InputError(f"{file} is not a Dask scheduler file") from error
    return None


def _security_for(address: str) -> Security:
    try:
        get_address_host_port(address)
    except ValueError as error:
        raise InputError(f"{address} is not an address like tls://HOST:8786") from error
    if parse_address(address)[0] in ("tls", "wss"):
        return tls.configured("client")
    security = Security()
    if security.require_encryption:
        raise InputError(f"Dask's configuration requires encryption, but {address} is not tls://")
    return security
