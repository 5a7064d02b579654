"""A single-node Slurm runs both routes: `--cluster slurm` and the sbatch script."""

import os
import re
import signal
import subprocess

import psutil

from rehearsal.sandbox import REPOSITORY, Process, check, folder, run, until
from rehearsal.tls import demands_certificate
from rehearsal.workload import SETTINGS, Run, store

_CONFIGURATION = """\
ClusterName=rehearsal
SlurmctldHost=node
SlurmUser=root
AuthInfo=cred_expire=10
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU_Memory
SchedulerParameters=sched_interval=1,batch_sched_delay=0
SlurmdParameters=config_overrides
MinJobAge=3600
NodeName=node CPUs=4 RealMemory=16000
PartitionName=main Nodes=node Default=YES State=UP
"""
# Slows every task while a file exists, so that a run outlasts its first jobs on any machine.
_BRAKE = """\
import os, time

def dask_setup(worker):
    submit = worker.executor.submit

    def slowly(*task):
        submit(time.sleep, 0.2 * os.path.exists({file!r}))
        return submit(*task)

    worker.executor.submit = slowly
"""


def rehearse() -> None:
    daemons = _start()
    os.chdir(store().parent)
    _queued_workers()
    _queue_failures()
    _worker_lifetimes()
    _fixed_allocation()
    for daemon in reversed(daemons):
        daemon.stop()


def _start() -> list[Process]:
    home = folder("slurm")
    (home / "slurm.conf").write_text(_CONFIGURATION.format(folder=home))
    (home / "cgroup.conf").write_text("CgroupPlugin=cgroup/v1\n")  # v2 needs systemd
    os.environ["SLURM_CONF"] = str(home / "slurm.conf")
    os.mkdir("/run/munge")
    key = home / "munge.key"
    run("mungekey", "--create", f"--keyfile={key}")
    munge = ["munged", "--foreground", "--force", f"--key-file={key}", f"--seed-file={home}/seed"]
    daemons = [Process("munged", *munge)]
    until(lambda: os.path.exists("/run/munge/munge.socket.2"), "munged")
    daemons.append(Process("slurmctld", "slurmctld-wlm", "-D"))
    daemons.append(Process("slurmd", "slurmd-wlm", "-D", "-d", "/usr/sbin/slurmstepd-wlm"))
    sinfo = ["sinfo", "--noheader", "--format=%T"]
    until(lambda: b"idle" in subprocess.run(sinfo, capture_output=True).stdout, "the node", 60)
    print(run("sinfo", "--version").strip())
    return daemons


def _jobs(states: str = "pending,running,completing") -> set[str]:
    return set(run("squeue", "--noheader", "--format=%i", f"--states={states}").split())


def _leaves_nothing() -> bool:
    until(lambda: not _jobs(), "the queue to empty", 60)
    return not list(store().parent.glob(".dtc-run-*"))


def _is_private() -> bool:
    """Whether every Dask port that others can reach needs a key that only we can read."""
    ports = [
        found.laddr
        for found in psutil.net_connections()
        if found.status == "LISTEN" and found.laddr.ip != "127.0.0.1"
        if not re.match("slurm|srun", psutil.Process(found.pid).name())
    ]
    (private,) = store().parent.glob(".dtc-run-*")
    modes = [path.stat().st_mode for path in (private, *private.glob("tls.*"))]
    hidden = not any(mode & 0o077 for mode in modes)
    return hidden and len(ports) >= 3 and all(demands_certificate("node", at.port) for at in ports)


def _queued(name: str, job: Run, *options: str, **env: str) -> Process:
    where = ["--cluster=slurm", "--workers=2", "--memory-limit=1GiB"]
    return Process(f"slurm-{name}", "dtc", *job.words, *where, *options, env=SETTINGS | env)


def _queued_workers() -> None:
    job = Run("queued")
    command = _queued("interrupted", job)
    job.await_midway()
    check("--cluster slurm: every open port demands the run's private certificate", _is_private())
    command.send_signal(signal.SIGINT)
    check("--cluster slurm: Ctrl-C cancels the jobs", command.ends_with(130), _leaves_nothing())

    command = _queued("killed", job)
    check("--cluster slurm: the same command resumes", job.carries_on())
    command.kill()
    until(lambda: not _jobs(), "the jobs to end by themselves")
    run("rm", "-r", *store().parent.glob(".dtc-run-*"))

    command = _queued("resumed", job)
    check("--cluster slurm: after SIGKILL the jobs end, and it resumes", job.carries_on())
    run("scancel", *(cancelled := _jobs()))
    check(
        "--cluster slurm: both jobs are cancelled midway and replaced; the local bits",
        until(lambda: _jobs() - cancelled, "new jobs"),
        command.ends_with(0) and job.matches_local(),
        _leaves_nothing(),
    )


def _queue_failures() -> None:
    job = Run("failing")
    check(
        "--cluster slurm: sbatch's refusal is passed on",
        _queued("refused", job, "--queue=absent").ends_with(75, "Invalid partition"),
        _leaves_nothing(),
    )
    broken = _queued("broken", job, DASK_JOBQUEUE__SLURM__PYTHON="/absent/python")
    check(
        "--cluster slurm: jobs that cannot start end the wait",
        broken.ends_with(75, "failed as it started"),
        _leaves_nothing(),
    )
    check(
        "--cluster slurm: jobs still pending after --wait are cancelled",
        _queued("pending", job, "--threads=4", "--wait=15s").ends_with(75, "of 2 workers"),
        _leaves_nothing(),
    )


def _worker_lifetimes() -> None:
    job, earlier = Run("outliving"), _jobs("all")
    (brake := folder("slurm") / "brake").touch()
    slow = {"DASK_DISTRIBUTED__WORKER__PRELOAD": repr([_BRAKE.format(file=str(brake))])}
    command = _queued("outliving", job, "--walltime=1m", **slow)
    job.await_midway()
    first = _jobs()
    until(lambda: not first & _jobs(), "the first jobs to end")
    brake.unlink()
    check(
        "--cluster slurm: workers retire before their walltime and are replaced; the local bits",
        first <= _jobs("completed"),
        command.ends_with(0) and job.matches_local(),
        len(_jobs("all") - earlier) > len(first),
        _leaves_nothing(),
    )


def _allocated(name: str, *words: str) -> str:
    script, log = REPOSITORY / "deploy/slurm/dtc.sbatch", folder("logs") / f"sbatch-{name}.log"
    submit = ["sbatch", "--parsable", f"--output={log}", script]
    return run(*submit, *words, env=os.environ | SETTINGS).strip()


def _outcome(number: str) -> tuple[str, ...]:
    """The job's state, restarts and exit code, once it has ended."""
    until(lambda: number not in _jobs(), "the job to end", 900)
    facts = run("scontrol", "show", "job", number)
    return tuple(re.findall(r"\b(?:JobState|Restarts|ExitCode)=(\w+)", facts))


def _fixed_allocation() -> None:
    job = Run("allocated")
    number = _allocated("cancelled", *job.words)
    job.await_midway()
    check("sbatch: every open port demands the run's private certificate", _is_private())
    run("scancel", number)
    check("sbatch: scancel ends it", _outcome(number)[:2] == ("CANCELLED", "0"), _leaves_nothing())

    number = _allocated("resumed", *job.words)
    check("sbatch: submitted again, it resumes", job.carries_on())
    (scheduler,) = (p for p in psutil.process_iter(["cmdline"]) if "scheduler" in p.info["cmdline"])
    scheduler.kill()
    until(lambda: number in _jobs("pending"), "the job to requeue itself")
    check("sbatch: with its scheduler killed, it requeues itself and resumes", job.carries_on())
    run("scontrol", "requeue", number)  # what pre-emption does
    until(lambda: number in _jobs("pending"), "the job to be requeued")
    check(
        "sbatch: requeued by Slurm, it resumes; the local bits",
        job.carries_on(),
        _outcome(number) == ("COMPLETED", "2", "0") and job.matches_local(),
        _leaves_nothing(),
    )
    number = _allocated("bad", "fit", "absent.csv", "-o", "model.zarr")
    check("sbatch: a bad job fails once", _outcome(number) == ("FAILED", "0", "2"))
