import argparse

from dtc.cli import arguments
from dtc.cli.summary import Summary

PURPOSE = "write a web page on how far a model can be trusted"
EXAMPLE = "dtc report model.zarr -o report.html"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL.zarr", help="from dtc fit")
    arguments.add_output(parser, "REPORT.html", "one page, which needs no other file")


def run(args: argparse.Namespace) -> Summary:
    from dtc.data.readers.files import file_system
    from dtc.model.model import load
    from dtc.report import write_report

    file_system(args.model)  # names a missing extra
    model = load(args.model)
    write_report(model, args.output, args.overwrite, [args.model])
    return Summary().fit(model, "Model of").wrote(args.output)
