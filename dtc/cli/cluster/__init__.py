"""Where a command runs: this process's threads, local processes, a scheduler, or a batch queue."""

import argparse
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module

from dtc.cli.cluster.request import Request, add_arguments

__all__ = ["add_arguments", "connected"]


@contextmanager
def connected(args: argparse.Namespace) -> Iterator[None]:
    """Make the cluster that `args` ask for the one in use, with all its workers present."""
    request = Request.of(args)
    if request is None:
        yield
        return
    import dask

    launcher = import_module(f"{__name__}.{request.launcher}")
    settings: dict[str, object] = {"dtc.worker-timeout": request.wait}
    if getattr(args, "dry_run", False) and request.launcher != "existing":
        settings["dtc.planned-workers"] = launcher.preview(request)
        with dask.config.set(settings):
            yield
        return
    with dask.config.set(settings), launcher.running(request):
        yield
