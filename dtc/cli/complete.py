import argparse

from dtc.cli import arguments, cluster
from dtc.cli.fit import add_job_arguments, dry_run
from dtc.cli.summary import Summary

PURPOSE = "fill the gaps in a table or an array"
EXAMPLE = "dtc complete sales.csv -o filled.csv --modes store,item,week --value units"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    arguments.add_input(parser)
    arguments.add_output(parser, "OUTPUT", "ending in .csv .tsv .parquet .npy .zarr or .nc")
    parser.add_argument(
        "--fill",
        choices=("grid", "rows"),
        default="grid",
        help="every combination of labels (default), or only a table's own empty values",
    )
    parser.add_argument("--denoise", action="store_true", help="estimate observed cells too")
    arguments.add_spreadsheet(parser)
    add_job_arguments(parser)


def run(args: argparse.Namespace) -> Summary:
    options = arguments.fit_options(args)
    data = arguments.read_input(args)

    from dtc.api.completing import Completion

    job = Completion.checked(data, args.output, args.denoise, args.fill, args.overwrite)
    with cluster.connected(args):
        if args.dry_run:
            return dry_run(args, data)
        model, table = job.run(options, arguments.workdir(args), args.spreadsheet)
        summary = Summary().fit(model).wrote(args.output, table)
    if job.file.format == "npy" and data.table and not data.table.positional:
        summary.note(".npy holds no labels: each mode is in the sorted order of its labels")
    return summary
