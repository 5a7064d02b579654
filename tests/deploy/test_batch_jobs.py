"""`--cluster slurm` and its kin, with scripts in place of the batch system's commands."""

import os
import shlex
import signal
import stat
import subprocess
import sys
import time
from functools import partial
from itertools import pairwise
from pathlib import Path

import dask
import psutil
import pytest
from distributed import default_client

from dtc import ClusterError, InputError
from dtc.cli.cluster import batch

SIZE = ["--memory-limit=3GiB", "--threads=2"]
LOOPBACK = next(
    name
    for name, addresses in psutil.net_if_addrs().items()
    if any(each.address == "127.0.0.1" for each in addresses)
)
SLURM = ["--cluster=slurm", f"--interface={LOOPBACK}", *SIZE]


@pytest.fixture
def script(connected, capsys):
    def shown(*words):
        with connected("--dry-run", *SIZE, *words):
            return capsys.readouterr().err.partition("\n")[2]

    return shown


@pytest.fixture
def slurm(program):
    """Numbers its jobs, and notes which are cancelled. `then` is what happens to a job."""

    def install(then=""):
        number = 'mkdir -p jobs; n=1; until mkdir "jobs/$n" 2>/dev/null; do ((n++)); done'
        program("sbatch", f'{number}\ncp "$1" "jobs/$n/script"\n{then}\necho "Submitted job $n"')
        program("scancel", 'touch "jobs/$1/cancelled"')

    return install


RUN = 'bash "jobs/$n/script" >"jobs/$n/log" 2>&1 &'


def cancelled():
    return [(job / "cancelled").exists() for job in sorted(Path("jobs").iterdir())]


@pytest.mark.parametrize(
    ("system", "directives"),
    [
        ("slurm", ["-p long", "-A lab", "-t 26:30:00", "--mem=3G", "--cpus-per-task=2"]),
        ("pbs", ["-q long", "-A lab", "-l walltime=26:30:00", "-l select=1:ncpus=2:mem=3072MB"]),
        ("lsf", ["-q long", '-P "lab"', "-W 26:30", "-n 2"]),
        ("sge", ["-q long", "-P lab", "-l h_rt=26:30:00"]),
    ],
)
def test_a_job_script_keeps_paths_whole(script, program, monkeypatch, system, directives):
    monkeypatch.setattr(sys, "executable", str(program("my python", r"printf '%s\n' " + '"$@"')))
    text = script(f"--cluster={system}", "--queue=long", "--account=lab", "--walltime=26.5h")
    assert set(directives) <= {line.partition(" ")[2] for line in text.splitlines()}

    words = subprocess.check_output(["bash", "-c", text], text=True).splitlines()
    value = dict(pairwise(words))
    assert (value["--nthreads"], value["--memory-limit"]) == ("2", "3.00GiB")
    assert value["--protocol"] == "tls://"
    for name in "--tls-ca-file", "--tls-cert", "--tls-key":
        assert Path(value[name]).parents[1] == Path.cwd()


@pytest.mark.parametrize(("walltime", "limit"), [("1s", 60), ("10m", 600), ("2d", 172800)])
def test_workers_retire_before_the_walltime(script, walltime, limit):
    words = shlex.split(script("--cluster=slurm", f"--walltime={walltime}"), comments=True)
    lifetime, stagger = (
        int(words[words.index(name) + 1][:-1]) for name in ("--lifetime", "--lifetime-stagger")
    )
    assert limit / 2 < lifetime - stagger < lifetime + stagger < limit


def test_the_sites_settings_are_kept(script):
    site = {"walltime": "04:00", "job-script-prologue": ["module load python"], "queue": "night"}
    with dask.config.set({f"jobqueue.lsf.{name}": value for name, value in site.items()}):
        lines = script("--cluster=lsf").splitlines()
    assert {"#BSUB -W 04:00", "#BSUB -q night", "module load python"} <= set(lines)


@pytest.mark.parametrize("option", ["--queue", "--account", "--interface"])
@pytest.mark.parametrize("text", ["a\ntouch pwned", "a --exclusive", "$(touch pwned)"])
def test_text_cannot_become_a_command_or_a_directive(script, option, text):
    with pytest.raises(InputError, match="cannot hold"):
        script("--cluster=slurm", f"{option}={text}")


def test_ctrl_c_keeps_its_meaning(script, monkeypatch):
    for name in [name for name in sys.modules if name.startswith("dask_jobqueue")]:
        monkeypatch.delitem(sys.modules, name)
    handler = signal.getsignal(signal.SIGINT)
    script("--cluster=slurm")
    assert signal.getsignal(signal.SIGINT) is handler


def test_a_worker_joins_over_tls_is_replaced_and_is_cancelled(connected, slurm, monkeypatch):
    slurm(then=RUN)
    monkeypatch.setattr(batch, "_REPLACE_SECONDS", 0.1)
    with (
        dask.config.set({"distributed.deploy.lost-worker-timeout": "0.1s"}),
        pytest.raises(KeyboardInterrupt),
        connected(*SLURM, "--wait=2m"),
    ):
        client = default_client()
        (first,) = client.nthreads()
        assert first.startswith("tls://127.0.0.1:")
        (key,) = Path().glob(".dtc-run-*/tls.pem")
        assert [stat.S_IMODE(path.stat().st_mode) for path in (key, key.parent)] == [0o600, 0o700]
        client.retire_workers([first], close_workers=True)
        deadline = time.monotonic() + 120
        while not client.nthreads().keys() - {first}:
            assert time.monotonic() < deadline
            time.sleep(0.1)
        raise KeyboardInterrupt
    assert cancelled() == [True, True]
    assert not key.parent.exists()


def test_jobs_that_stay_pending_are_cancelled(connected, slurm):
    slurm()
    with pytest.raises(ClusterError, match="0 of 3"), connected(*SLURM, "--workers=3", "--wait=1s"):
        pass
    assert cancelled() == [True] * 3


def test_a_job_that_fails_ends_the_wait(connected, slurm):
    slurm(then=RUN)
    with (
        dask.config.set({"jobqueue.slurm.python": "false"}),
        pytest.raises(ClusterError, match="see its log in dtc-logs"),
        connected(*SLURM, "--wait=1m"),
    ):
        pass


def test_a_refusal_is_passed_on_and_accepted_jobs_are_cancelled(connected, slurm):
    slurm(then='((n == 1)) || { echo "sbatch: error: too many jobs" >&2; exit 1; }')
    with pytest.raises(ClusterError, match=r"too many jobs$"), connected(*SLURM, "--workers=2"):
        pass
    assert cancelled() == [True, False]


def test_a_machine_without_the_batch_system(connected, monkeypatch):
    monkeypatch.setenv("PATH", os.getcwd())
    with pytest.raises(InputError, match="needs the command sbatch"), connected(*SLURM):
        pass


def test_an_interface_that_this_machine_lacks(connected, slurm):
    slurm()
    with pytest.raises(InputError, match="no interface ib9"), connected(*SLURM, "--interface=ib9"):
        pass


def test_a_dropped_login_cancels_the_jobs(slurm):
    slurm(then="kill -HUP $PPID; sleep 1")
    Path("in.tns").write_text("1 1 1 1.0\n2 2 2 2.0\n")
    command = ["dtc", "ingest", "in.tns", "-o", "out.zarr", *SLURM, "--wait=1m"]
    unignored = partial(
        signal.signal, signal.SIGHUP, signal.SIG_DFL
    )  # the tests may be under nohup
    assert subprocess.run(command, preexec_fn=unignored).returncode == 143
    assert cancelled() == [True]
    assert not list(Path().glob(".dtc-run-*"))
