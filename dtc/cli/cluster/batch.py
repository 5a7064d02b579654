"""Workers as jobs in a batch queue, around a scheduler in this process."""

import asyncio
import logging
import os
import shlex
import shutil
import signal
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

import dask
import psutil
from distributed import Client
from distributed.core import Status

from dtc.cli.cluster import jobs, tls
from dtc.cli.cluster.request import Request
from dtc.cli.cluster.waiting import await_workers
from dtc.errors import ClusterError, InputError

_REPLACE_SECONDS = 10


def preview(request: Request) -> list[tuple[int, int]]:
    """Show the job script, and return the threads and memory of each worker."""
    job_class = jobs.job_class(request)
    with _prepared(request) as (options, _):
        had_logs = os.path.exists(options["log_directory"])
        job = job_class("tls://SCHEDULER:PORT", name="WORKER", **options)
    if not had_logs:
        os.rmdir(job.log_directory)
    print(f"dtc would submit {request.workers} of this job:\n{job.job_script()}", file=sys.stderr)
    return [(options["cores"], options["memory"])] * request.workers


@contextmanager
def running(request: Request) -> Iterator[None]:
    """However the block ends, the jobs are cancelled."""
    job_class = jobs.job_class(request)
    submit = shlex.split(job_class.submit_command)[0]
    if not shutil.which(submit):
        raise InputError(f"--cluster {request.system} needs the command {submit} on this machine")
    with _unwinding_on_hangup(), _prepared(request) as (options, failure_mark):

        def check() -> None:
            if os.path.exists(failure_mark):
                logs = options["log_directory"]
                raise ClusterError(f"a worker's job failed as it started; see its log in {logs}")

        with (
            jobs.cluster_class(request)(
                job_cls=job_class,
                scheduler_options=_scheduler_options(request),
                silence_logs=logging.ERROR,
                **options,
            ) as cluster,
            Client(cluster) as client,
        ):
            cluster.sync(_submit, cluster, request.workers)
            cluster.loop.add_callback(_replace_ended_jobs, cluster)
            await_workers(client, request, time.monotonic() + request.wait, check)
            yield


@contextmanager
def _prepared(request: Request) -> Iterator[tuple[dict[str, Any], str]]:
    """The jobs' options and failure mark, with a folder that they see and other users do not."""
    shared = jobs.setting(request, "shared-temp-directory") or "."
    shared = os.path.abspath(os.path.expanduser(os.path.expandvars(shared)))
    with (
        tempfile.TemporaryDirectory(prefix=".dtc-run-", dir=shared) as folder,
        dask.config.set(tls.settings_for_run(folder)),
        # The scheduler's web pages have no login, and others use this machine.
        dask.config.set({"distributed.scheduler.http.routes": ["distributed.http.health"]}),
    ):
        failure_mark = os.path.join(folder, "failed")
        yield jobs.job_options(request, tls.configured(*tls.ROLES), failure_mark), failure_mark


def _scheduler_options(request: Request) -> dict[str, Any]:
    options = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    options |= jobs.setting(request, "scheduler-options")
    interface = request.interface or jobs.setting(request, "interface")
    if interface and not {"host", "interface"} & options.keys():
        known = psutil.net_if_addrs()
        if interface not in known:
            raise InputError(f"this machine has no interface {interface}, only {', '.join(known)}")
    return options


async def _submit(cluster: Any, count: int) -> None:
    """Like `cluster.scale`, which only logs a refusal."""
    for _ in range(count):
        cluster.worker_spec.update(cluster.new_worker_spec())
    try:
        await asyncio.shield(
            cluster
        )  # an interrupted submission must still learn the ids to cancel
    except RuntimeError as error:
        said = " ".join(str(error).rpartition("stderr:")[2].split())
        raise ClusterError(f"the queue refused a worker's job: {said or error}") from error


async def _replace_ended_jobs(cluster: Any) -> None:
    """Awaiting a cluster submits the jobs that it lacks. `adapt` does not notice their loss."""
    while cluster.status == Status.running:
        with suppress(RuntimeError):  # the queue may accept the job next time
            await cluster
        await asyncio.sleep(_REPLACE_SECONDS)


@contextmanager
def _unwinding_on_hangup() -> Iterator[None]:
    """A dropped login ends the run as SIGTERM does, unless it is under nohup."""
    with ExitStack() as stack:
        if signal.getsignal(signal.SIGHUP) == signal.SIG_DFL:
            signal.signal(signal.SIGHUP, signal.getsignal(signal.SIGTERM))
            stack.callback(signal.signal, signal.SIGHUP, signal.SIG_DFL)
        yield
