import argparse

from dtc.cli import arguments, cluster
from dtc.cli.summary import Summary

PURPOSE = "read data once into a store, to fit it many times"
EXAMPLE = "dtc ingest 'events/*.parquet' -o events.zarr --value count"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    arguments.add_input(parser)
    arguments.add_output(parser, "STORE.zarr", "where to write the store")
    arguments.add_workdir(parser)
    cluster.add_arguments(parser)


def run(args: argparse.Namespace) -> Summary:
    data = arguments.read_input(args)
    arguments.zarr_output(args, data)

    from dtc.api.fitting import ingest

    with cluster.connected(args):
        blocks = ingest(
            data, args.output, overwrite=args.overwrite, workdir=arguments.workdir(args)
        )
    return Summary().tensor("Read", blocks.axes, blocks.value, blocks.count).wrote(args.output)
