"""Real processes die, stall and disagree; the result is the same bits or a named cause."""

import json
import os
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from types import SimpleNamespace

import dask
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster

import dtc
from dtc.data.store import open_store
from dtc.execution import checkpoint
from dtc.progress import listening

NEVER = ("never", 0, 0, "SIGKILL")


def run(interruption, *command):
    script = Path(__file__).parent.with_name("interrupted.py")
    arguments = [sys.executable, script, *map(str, (*interruption, *command))]
    return subprocess.run(arguments, capture_output=True, text=True, timeout=240)


def tasks_in(finished):
    assert finished.returncode == 0, finished.stderr
    return int(finished.stdout.split()[-1])


@pytest.fixture
def fit_command(store, quick, tmp_path):
    return ["fit", store, "-o", tmp_path / "m.zarr", *(f"--{k}={v}" for k, v in quick.items())]


@contextmanager
def separate_cluster(folder):
    """A scheduler and a worker in processes of their own. Gives the address and the scheduler."""
    file = folder / f"scheduler-{time.monotonic_ns()}.json"
    common = ["--scheduler-file", file, "--host", "127.0.0.1", "--no-dashboard"]
    common += ["--dashboard-address", "127.0.0.1:0"]
    commands = ["scheduler", "--port", "0"], ["worker", "--nthreads", "1", "--no-nanny"]
    processes = [
        subprocess.Popen([sys.executable, "-m", "dask", *c, *common], stderr=subprocess.DEVNULL)
        for c in commands
    ]
    try:
        for _ in range(600):
            if file.exists() and file.read_text().endswith("}"):
                break
            time.sleep(0.1)
        yield json.loads(file.read_text())["address"], processes[0]
    finally:
        for process in processes:
            process.kill()
            process.wait()


def test_workers_killed_added_and_retired_change_no_bit(store, quick, expected, client, tmp_path):
    def pids():
        return client.run(os.getpid)

    events = {
        3: lambda: os.kill(next(iter(pids().values())), signal.SIGKILL),
        6: lambda: (client.cluster.scale(3), client.wait_for_workers(3)),
        9: lambda: client.retire_workers([next(iter(pids()))]),
        11: lambda: [os.kill(pid, signal.SIGKILL) for pid in pids().values()],  # all at once
    }

    def disturb(stage, done, total):
        if stage == "levels" and done in events:
            events.pop(done)()

    config = {"dtc.strategy": "blocks", "dtc.checkpoint-seconds": 1}
    with dask.config.set(config), listening(disturb):
        model = dtc.fit(store, **quick, workdir=tmp_path)
    assert not events
    assert np.array_equal(model.to_numpy(), expected)


@pytest.mark.parametrize(("name", "code"), [("SIGKILL", -9), ("SIGINT", 130)])
def test_a_stopped_client_resumes(fit_command, expected, tmp_path, name, code):
    from_scratch = tasks_in(run(NEVER, *fit_command))
    stopped = run(("levels", 8, 0, name), *fit_command, "--overwrite")
    assert stopped.returncode == code
    assert np.array_equal(dtc.load(tmp_path / "m.zarr").to_numpy(), expected)  # the earlier output

    assert tasks_in(run(NEVER, *fit_command, "--overwrite")) < 0.8 * from_scratch
    assert np.array_equal(dtc.load(tmp_path / "m.zarr").to_numpy(), expected)
    assert [path.name for path in tmp_path.iterdir()] == ["m.zarr"]


def test_a_killed_scheduler_is_named_and_the_job_resumes(fit_command, expected, tmp_path):
    with separate_cluster(tmp_path) as (address, scheduler):
        lost = run(("levels", 2, scheduler.pid, "SIGKILL"), *fit_command, "--scheduler", address)
    assert lost.returncode == 75 and "scheduler" in lost.stderr
    assert list(tmp_path.glob("*.dtc-work/fit-*/state"))
    with separate_cluster(tmp_path) as (address, _):
        tasks_in(run(NEVER, *fit_command, "--scheduler", address))
    assert np.array_equal(dtc.load(tmp_path / "m.zarr").to_numpy(), expected)


@pytest.mark.parametrize("stop", ["pilot, rank 3", "levels", "refitting", "final levels"])
def test_the_default_estimator_resumes_from_any_stage(store, tmp_path, monkeypatch, stop):
    options = {"rank": 3, "resolution": 4, "ridge": 1, "anchor": 2}
    # This clock ticks when it is read, so every other step is saved, however fast the machine is.
    monkeypatch.setattr(checkpoint, "time", SimpleNamespace(monotonic=count().__next__))

    def interrupt(stage, done, total):
        if stage == stop and (done > 2 or total == 1):
            raise KeyboardInterrupt

    with dask.config.set({"dtc.strategy": "blocks", "dtc.checkpoint-seconds": 3}):
        with listening(interrupt), pytest.raises(KeyboardInterrupt):
            dtc.fit(store, **options, workdir=tmp_path)
        assert list(tmp_path.glob("fit-*/state"))
        other = dtc.fit(store, **options, seed=1, workdir=tmp_path)
        resumed = dtc.fit(store, **options, workdir=tmp_path)
    assert np.array_equal(resumed.to_numpy(), dtc.fit(store, **options).to_numpy())
    assert np.array_equal(other.to_numpy(), dtc.fit(store, **options, seed=1).to_numpy())


def test_a_checkpoint_of_other_data_is_not_used_and_a_corrupt_one_is_named(quick, tmp_path):
    data = np.random.default_rng(0).random((9, 8, 7))

    def interrupt(stage, done, total):
        if stage == "levels" and done > 3:
            raise KeyboardInterrupt

    with dask.config.set({"dtc.strategy": "blocks", "dtc.checkpoint-seconds": 0}):
        with listening(interrupt), pytest.raises(KeyboardInterrupt):
            dtc.fit(data, **quick, workdir=tmp_path)
        changed = data.copy()
        changed[0, 0, 0] = 0.5
        beside = dtc.fit(changed, **quick, workdir=tmp_path)
        assert np.array_equal(beside.to_numpy(), dtc.fit(changed, **quick).to_numpy())
        for result in tmp_path.glob("fit-*/result-*"):
            result.write_bytes(result.read_bytes()[:-1] + b"?")
        with pytest.raises(dtc.StorageError, match="corrupt"):
            dtc.fit(data, **quick, workdir=tmp_path)


def test_ingest_resumes_and_a_half_written_store_is_named(tmp_path):
    random = np.random.default_rng(0)
    for number in range(24):
        table = pd.DataFrame(random.integers(30, size=(200, 3)), columns=list("ijk"))
        table.assign(y=random.random(200)).to_parquet(tmp_path / f"{number}.parquet")
    with separate_cluster(tmp_path) as (address, _):
        command = [
            "ingest",
            tmp_path / "*.parquet",
            "--modes=i,j,k",
            "--value=y",
            "--scheduler",
            address,
        ]
        from_scratch = tasks_in(run(NEVER, *command, "-o", tmp_path / "whole"))
        assert run(("splitting", 16, 0, "SIGKILL"), *command, "-o", tmp_path / "s").returncode == -9
        with pytest.raises(dtc.StorageError, match="half written"):
            dtc.fit(tmp_path / "s")
        assert tasks_in(run(NEVER, *command, "-o", tmp_path / "s")) < 0.5 * from_scratch
    assert open_store(tmp_path / "s").token == open_store(tmp_path / "whole").token


def test_a_cluster_reports_damage_unseen_paths_and_other_versions(client, tmp_path):
    dtc.ingest(np.eye(9), tmp_path / "s")
    with pytest.raises(dtc.StorageError, match=r"cannot see memory://private.*--workdir"):
        dtc.fit(tmp_path / "s", workdir="memory://private")  # each process has its own
    next(tmp_path.glob("s/*/coords/c/0/0/0")).unlink()
    with pytest.raises(dtc.StorageError, match="is lost"):
        dtc.fit(tmp_path / "s")
    client.run(
        exec,
        "from dtc.execution import worker; worker.VERSION = '0.0.1'",
        workers=list(client.nthreads())[:1],
    )
    with pytest.raises(dtc.ClusterError, match=r"mismatched versions: worker .* has dtc 0\.0\.1"):
        dtc.fit(np.eye(9))


def test_a_cluster_without_workers_is_named(store, quick):
    on_loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    config = {"dtc.worker-timeout": "1s", "dtc.strategy": "blocks"}
    with (
        LocalCluster(n_workers=0, **on_loopback) as cluster,
        Client(cluster) as client,
        dask.config.set(config),
    ):
        with pytest.raises(dtc.ClusterError, match="no workers"):
            dtc.fit(store, **quick)
        cluster.scale(1)
        client.wait_for_workers(1)
        leave = listening(lambda stage, done, total: stage == "levels" and cluster.scale(0))
        with leave, pytest.raises(dtc.ClusterError, match="no workers"):
            dtc.fit(store, **quick)


def test_a_full_disk_is_named_and_spares_the_earlier_output(store, tmp_path):
    # In a mount namespace of its own, the script can have a disk of 1 MiB.
    script = f"""
        set -e
        mount -t tmpfs -o size=1m tmpfs .; cd "$PWD"
        dtc() {{ {sys.executable} -m dtc "$@" --quiet; }}
        dtc fit {store} -o m.zarr --estimator cp --rank 1
        head -c 2M /dev/zero > ballast 2>/dev/null || true
        dtc fit {store} -o m.zarr --estimator cp --rank 2 --overwrite || echo "exit $?"
        {sys.executable} -c 'import dtc; print(dtc.load("m.zarr"))'; ls m.zarr | wc -l
    """
    isolated = ["unshare", "--map-root-user", "--mount", "sh", "-c"]
    if sys.platform != "linux" or subprocess.run([*isolated, "true"]).returncode:
        pytest.skip("needs mount namespaces")
    ran = subprocess.run([*isolated, script], cwd=tmp_path, capture_output=True, text=True)
    assert "No space left on device" in ran.stderr and "Traceback" not in ran.stderr
    assert ran.stdout.splitlines()[-3:] == [
        "exit 74",
        "<dtc.Model cp, rank 1, shape (22, 15, 10)>",
        "2",
    ]
