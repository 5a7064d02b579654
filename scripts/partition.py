#!/usr/bin/env python3
"""Cut one of two workers off the network midway, and compare the result with a local run's.

The scheduler, each worker and the client have a network namespace each. Needs root on Debian.
It tests the last commit, and leaves nothing behind.
"""

import argparse
import time
from pathlib import Path

from rehearsal import sandbox, workload
from rehearsal.sandbox import Host, Process, check, until


def install(_: argparse.Namespace, tools: Path) -> None:
    sandbox.install_dtc(tools)
    sandbox.install_debian(tools, "iproute2")


def main() -> None:
    sandbox.enter(argparse.ArgumentParser(description=__doc__), install)
    workload.local_result()
    address = "tcp://scheduler:8786"
    scheduler = Process("scheduler", *Host("scheduler").prefix, "dask", "scheduler")
    hosts = {name: Host(name) for name in ("kept", "lost")}
    workers = [
        Process(name, *host.prefix, "dask", "worker", address, "--nthreads=1", f"--name={name}")
        for name, host in hosts.items()
    ]
    run = workload.Run("partition")
    where = ["--scheduler", address, "--workers=2", "--wait=1m"]
    client = Process("client", "dtc", *run.words, *where, env=workload.SETTINGS)

    run.await_midway()
    hosts["lost"].cut_off()
    cut = time.monotonic()
    check("a worker is cut off midway, and still runs", client.poll() is workers[1].poll() is None)
    removal = f"Remove worker addr: tcp://{hosts['lost'].address}:"
    until(lambda: removal in scheduler.log.read_text(), "the scheduler to notice", 600)
    print(f"the scheduler gave it up after {time.monotonic() - cut:.0f} s")
    check("the run ends with the local bits", client.ends_with(0) and run.matches_local())
    print(f"the run ended {time.monotonic() - cut:.0f} s after the cut")


if __name__ == "__main__":
    main()
