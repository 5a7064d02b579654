import json
import socket
import time
from pathlib import Path

import dask
import pytest
from distributed import LocalCluster, Security, default_client

from dtc import ClusterError, InputError
from dtc.cli.cluster import tls


def start(**options):
    where = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "protocol": "tcp"}
    return LocalCluster(n_workers=1, threads_per_worker=1, processes=False, **where | options)


def certificate(authority, holder):
    files = {"ca-file": authority.tls_ca_file}
    files |= {"client.cert": holder.tls_client_cert, "client.key": holder.tls_client_key}
    return dask.config.set({f"distributed.comm.tls.{name}": text for name, text in files.items()})


@pytest.fixture(scope="module")
def plain():
    with start() as cluster:
        yield cluster


@pytest.fixture(scope="module")
def guarded():
    with start(protocol="tls", security=Security.temporary()) as cluster:
        yield cluster


def test_by_address_file_or_environment(connected, plain):
    address = plain.scheduler_address
    Path("scheduler.json").write_text(json.dumps({"address": address}))
    for words, configured in [
        (["--scheduler", address], None),
        (["--scheduler-file", "scheduler.json"], None),
        (["--workers", "1"], address),
    ]:
        with dask.config.set({"scheduler-address": configured}), connected(*words):
            assert default_client().scheduler.address == address
        assert plain.scheduler.workers


def test_the_wait_for_workers_is_bounded(connected, plain):
    words = ["--scheduler", plain.scheduler_address, "--workers=2", "--wait=2s"]
    with pytest.raises(ClusterError, match="1 of 2 workers"), connected(*words):
        pass


def test_the_wait_for_a_scheduler_is_bounded(connected):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        words = [f"--scheduler=127.0.0.1:{unused.getsockname()[1]}", "--wait=0.3s"]
        with pytest.raises(ClusterError, match="cannot reach"), connected(*words):
            pass


@pytest.mark.parametrize(
    ("content", "error", "message"),
    [
        (None, ClusterError, "no scheduler wrote"),
        ('{"addr', ClusterError, "no scheduler wrote"),
        ("[]", InputError, "not a Dask scheduler file"),
    ],
)
def test_a_scheduler_file_without_an_address(connected, content, error, message):
    if content:
        Path("s.json").write_text(content)
    with pytest.raises(error, match=message), connected("--scheduler-file=s.json", "--wait=0.3s"):
        pass


def test_tls_admits_the_holder_of_the_certificate(connected, guarded):
    ours = guarded.security
    with certificate(ours, ours), connected("--scheduler", guarded.scheduler_address):
        assert default_client().submit(abs, -1).result() == 1


def test_tls_refuses_the_others(connected, guarded):
    words = ["--scheduler", guarded.scheduler_address, "--wait=5s"]
    with pytest.raises(InputError, match="TLS needs a certificate"), connected(*words):
        pass
    theirs = Security.temporary()
    with (
        certificate(theirs, theirs),
        pytest.raises(InputError, match="one authority"),
        connected(*words),
    ):
        pass


def test_required_encryption_is_not_waived(connected, plain):
    with (
        dask.config.set({"distributed.comm.require-encryption": True}),
        pytest.raises(InputError, match="requires encryption"),
        connected("--scheduler", plain.scheduler_address),
    ):
        pass


def test_local_workers_use_the_configured_certificate(connected, awkward_folder):
    with dask.config.set(tls.settings_for_run(awkward_folder)), connected("--workers=1"):
        (worker,) = default_client().nthreads()
    assert worker.startswith("tls://127.0.0.1:")


def test_any_failure_after_the_scheduler_is_lost_is_one_to_retry(connected):
    with (
        start() as cluster,
        pytest.raises(ClusterError, match="scheduler was lost"),
        connected("--scheduler", cluster.scheduler_address, "--wait=2s"),
    ):
        client = default_client()
        cluster.close()
        while client.status == "running":
            time.sleep(0.01)
        raise OSError("Timed out trying to connect")
