#!/usr/bin/env python3
"""Run dtc on a real Slurm, under a real Kubernetes API server and operator, and over TLS.

Needs root on Debian, and micromamba for Kubernetes. It tests the last commit, installs into a
temporary folder, and runs in namespaces of its own, so nothing is reachable or left behind.
"""

import argparse
from importlib import import_module
from pathlib import Path

from rehearsal import sandbox, workload

TARGETS = ("tls", "slurm", "kubernetes")


def install(args: argparse.Namespace, tools: Path) -> None:
    sandbox.install_dtc(tools, "hpc,s3", "dask-kubernetes", "moto[server]")
    slurm = ["slurmctld", "slurmd", "slurm-client", "munge"]
    sandbox.install_debian(tools, "iproute2", "openssl", "bubblewrap", *slurm)
    if "kubernetes" in args.only and not (tools / "conda").exists():
        packages = ["kubernetes-server", "kubernetes-client", "etcd"]
        sandbox.run(
            "micromamba", "create", "-y", "-p", tools / "conda", "-c", "conda-forge", *packages
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=TARGETS, default=TARGETS)
    args = sandbox.enter(parser, install)
    workload.local_result()
    for target in args.only:
        import_module(f"rehearsal.{target}").rehearse()


if __name__ == "__main__":
    main()
