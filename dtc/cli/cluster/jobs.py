"""What dask-jobqueue is told about a worker's job. It quotes nothing, so that is done here."""

import math
import os
import re
import shlex
import signal
import sys
from typing import Any

import dask
from distributed import Security
from distributed.deploy.spec import ProcessInterface

from dtc.cli.cluster.request import Request, seconds, size
from dtc.errors import InputError

_LOGS = "dtc-logs"  # relative, because a directive cannot hold every path
_LONGEST_STAGGER = 300  # seconds


def cluster_class(request: Request) -> Any:
    handler = signal.getsignal(signal.SIGINT)
    try:
        import cryptography  # noqa: F401
        import dask_jobqueue
    except ImportError as error:
        raise InputError(
            f"--cluster {request.system} needs {error.name}: install dtc with its hpc extra"
        ) from error
    finally:
        signal.signal(signal.SIGINT, handler)  # the import makes Ctrl-C exit with 0
    return getattr(dask_jobqueue, f"{str(request.system).upper()}Cluster")


def job_class(request: Request) -> Any:
    class Job(cluster_class(request).job_cls):  # type: ignore[misc]
        async def close(self) -> None:
            await super().close()
            await ProcessInterface.close(self)  # a cluster asserts that its jobs say they closed

    return Job


def setting(request: Request, name: str) -> Any:
    """From the user's or the site's jobqueue configuration."""
    return dask.config.get(f"jobqueue.{request.system}.{name}", None)


def job_options(request: Request, security: Security, failure_mark: str) -> dict[str, Any]:
    """One worker in each job. A job that fails creates the file `failure_mark`."""
    memory = request.memory or setting(request, "memory")
    if not memory:
        raise InputError(f"--cluster {request.system} needs --memory-limit, such as 4GiB a worker")
    walltime = _walltime(request)
    payer = "project" if request.system in ("lsf", "sge") else "account"
    words = {
        "queue": request.queue,
        payer: request.account,
        "interface": request.interface,
        "log_directory": setting(request, "log-directory") or _LOGS,
    }
    for name, word in words.items():
        if word is not None and not re.fullmatch(r"[\w@%+=:,./][\w@%+=:,./-]*", word):
            raise InputError(f"a job script cannot hold {word!r} as its {name.replace('_', ' ')}")
    on_exit = f"[ $? = 0 ] || touch {shlex.quote(failure_mark)}"
    return words | {
        "job_name": "dtc-worker",
        "processes": 1,
        "cores": request.threads or setting(request, "cores") or 1,
        "memory": size(memory, f"jobqueue.{request.system}.memory"),
        "walltime": _clock(walltime, request),
        "python": setting(request, "python") or shlex.quote(sys.executable),
        "protocol": "tls://",
        "job_script_prologue": [
            f"trap {shlex.quote(on_exit)} EXIT",
            *setting(request, "job-script-prologue"),
        ],
        "worker_extra_args": [
            *map(shlex.quote, _worker_arguments(walltime, security)),
            *setting(request, "worker-extra-args"),
        ],
    }


def _worker_arguments(walltime: int, security: Security) -> list[str]:
    # Workers retire one by one before their jobs end, handing what they hold to the others.
    stagger = min(walltime // 8, _LONGEST_STAGGER)
    arguments = ["--lifetime", f"{walltime - 2 * stagger}s", "--lifetime-stagger", f"{stagger}s"]
    arguments += ["--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    files = security.get_tls_config_for_role("worker")
    for name in "ca_file", "cert", "key":
        if files[name]:
            arguments += [f"--tls-{name.replace('_', '-')}", os.path.abspath(files[name])]
    return arguments


def _walltime(request: Request) -> int:
    """In seconds, rounded up to the whole minutes that Slurm and LSF count in."""
    time = request.walltime
    if time is None:
        text = str(setting(request, "walltime"))
        if request.system == "lsf" and text.count(":") == 1:
            text += ":00"
        time = seconds(text, f"jobqueue.{request.system}.walltime")
    return 60 * math.ceil(time / 60)


def _clock(walltime: int, request: Request) -> str:
    hours, minutes = divmod(walltime // 60, 60)
    return f"{hours:02}:{minutes:02}" + ("" if request.system == "lsf" else ":00")
