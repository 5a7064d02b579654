import argparse

from dtc.cli import arguments, cluster
from dtc.cli.summary import Summary

PURPOSE = "estimate the cells that a query lists"
EXAMPLE = "dtc predict model.zarr query.csv -o estimates.csv --coverage 0.9"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("model", metavar="MODEL.zarr", help="from dtc fit")
    add("query", nargs="+", metavar="QUERY", help="CSV, Parquet or .tns, with a column per mode")
    arguments.add_output(parser, "OUTPUT", "ending in .csv .tsv or .parquet")
    add("--coverage", type=float, metavar="P", help="add low and high for a new observation")
    add(
        "--unseen",
        choices=("error", "average"),
        default="error",
        help="for a label that the model has never seen: stop (default), or use the average row",
    )
    arguments.add_spreadsheet(parser)
    add = parser.add_argument_group("how to read the query").add_argument
    add("--modes", metavar="A,B,C", help="its columns, in the order of the model's modes")
    arguments.add_text_options(add, base="its first index (default: that of the model's data)")
    cluster.add_arguments(parser)


def run(args: argparse.Namespace) -> Summary:
    from dtc import storage
    from dtc.api.predicting import predict_to
    from dtc.data.readers import Reading
    from dtc.model.model import load

    reading = Reading.of(**arguments.stated(args, Reading))
    model = load(args.model)
    storage.check_target(args.output, args.overwrite, [args.model])
    with cluster.connected(args):
        table = predict_to(
            model,
            args.query,
            args.output,
            reading,
            coverage=args.coverage,
            unseen=args.unseen,
            overwrite=args.overwrite,
            spreadsheet=args.spreadsheet,
        )
    summary = Summary().tensor("Model of", model.axes, model.value, model.summary["entries"])
    return summary.wrote(args.output, table)
