from __future__ import annotations

import argparse
from typing import TYPE_CHECKING

from dtc.cli import arguments, cluster
from dtc.cli.summary import Summary
from dtc.options import Options

if TYPE_CHECKING:
    from dtc.data.readers import Observations

PURPOSE = "fit a model and save it"
EXAMPLE = "dtc fit ratings.tns -o model.zarr --workers 4"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    arguments.add_input(parser)
    arguments.add_output(parser, "MODEL.zarr", "where to save the model")
    add_job_arguments(parser)


def add_job_arguments(parser: argparse.ArgumentParser) -> None:
    """Of every command that runs one fit."""
    arguments.add_fit_options(parser)
    arguments.add_workdir(parser)
    parser.add_argument("--dry-run", action="store_true", help="print the plan, and do not fit")
    cluster.add_arguments(parser)


def run(args: argparse.Namespace) -> Summary:
    options = arguments.fit_options(args)
    data = arguments.read_input(args)
    arguments.zarr_output(args, data)

    from dtc.api.fitting import fitted

    with cluster.connected(args):
        if args.dry_run:
            return dry_run(args, data)
        with fitted(data, options, arguments.workdir(args)) as (_, model):
            model.save(args.output, overwrite=args.overwrite)
            return Summary().fit(model).wrote(args.output)


def dry_run(args: argparse.Namespace, data: Observations) -> Summary:
    from dtc.api.fitting import plan

    options = arguments.stated(args, Options)
    return Summary().plan(plan(data, workdir=arguments.workdir(args), **options))
