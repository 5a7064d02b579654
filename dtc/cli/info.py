import argparse

from dtc.cli import arguments, cluster
from dtc.cli.summary import Summary

PURPOSE = "describe a model, a store, or a data file as dtc reads it"
EXAMPLE = "dtc info model.zarr"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    arguments.add_input(parser)
    cluster.add_arguments(parser)


def run(args: argparse.Namespace) -> Summary:
    from dtc.data.readers import stored_kind

    path = args.input[0]
    kind = stored_kind(args.input) or "data"
    summary = Summary().add(kind.capitalize(), " ".join(args.input), kind=kind)
    if kind == "model":
        from dtc.model.model import load

        return summary.fit(load(path), "Of")
    data = arguments.read_input(args)
    if data.store:
        from dtc.data.store import open_store

        blocks = open_store(path)
        return summary.tensor("Holds", blocks.axes, blocks.value, blocks.count)
    from dtc.execution.ingest import measure
    from dtc.execution.session import session

    with cluster.connected(args), session(None) as current:
        axes, count = measure(data.source, current.runner(here=data.source.in_memory))
    return summary.tensor("Holds", axes, data.source.value, count)
