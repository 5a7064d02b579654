"""Options that several commands share. They carry the names of the Python keywords."""

from __future__ import annotations

import argparse
from collections.abc import Callable
from dataclasses import fields
from typing import TYPE_CHECKING, Any

from dtc.options import ESTIMATORS, LOSSES, SCALES, Options

if TYPE_CHECKING:
    from dtc.data.readers import Observations
    from dtc.data.readers.files import File


def add_input(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "input",
        nargs="+",
        metavar="INPUT",
        help="files, a folder, a glob or a URL: .csv .tsv .parquet .tns .mtx .npy .npz .zarr "
        ".nc .mat .RData .rds, or a store from dtc ingest",
    )
    add = parser.add_argument_group("how to read it").add_argument
    add("--modes", metavar="A,B,C", help="a table's columns of labels, or names for the modes")
    add("--value", metavar="COLUMN", help="a table's column of values")
    add("--variable", metavar="NAME", help="the array to read, in a file of several")
    add("--missing", action="append", metavar="X", help="a value that means a gap; may repeat")
    add("--absent", choices=("missing", "zero"), help="what the cells are that are not listed")
    add("--shape", type=listing(int), metavar="I,J,K", help="the sizes, for a list of indices")
    add("--decimal", choices=(".", ","), metavar="MARK", help="the decimal mark, . or ,")
    add_text_options(add, base="the first index, for a list of indices")


def add_text_options(add: Callable[..., Any], base: str) -> None:
    add("--base", type=int, choices=(0, 1), help=base)
    add("--delimiter", type=_delimiter, metavar="CHAR", help="between cells, if not , ; tab or |")
    add("--encoding", metavar="NAME", help="of text files, such as cp1252 (default: utf-8)")


def add_output(parser: argparse.ArgumentParser, metavar: str, meaning: str) -> None:
    parser.add_argument("-o", "--output", required=True, metavar=metavar, help=meaning)
    parser.add_argument("--overwrite", action="store_true", help="replace an existing output")


def add_spreadsheet(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--spreadsheet",
        action="store_true",
        help="write CSV for a spreadsheet: marked as UTF-8, with ' before text like =A1",
    )


def add_workdir(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--workdir",
        metavar="PATH",
        help="for blocks and checkpoints, where all workers see it (default: OUTPUT.dtc-work)",
    )


def add_fit_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group(
        "the fit (what is not given is chosen from the data)"
    ).add_argument
    add("--estimator", choices=ESTIMATORS, help=f"default: {Options.estimator}")
    add("--rank", type=int, metavar="R", help="the CP rank")
    add("--resolution", type=int, metavar="H", help="about half the number of levels")
    add("--loss", choices=LOSSES, help=f"of each level (default: {Options.loss})")
    add("--ridge", type=float, metavar="X", help="the pilot's ridge, or the paper's lambda")
    add("--anchor", type=float, metavar="X", help="how firmly each level is held to the pilot")
    add("--scale", choices=SCALES, help="on which the pilot is fitted")
    add("--bounds", type=listing(float), metavar="LOW,HIGH", help="of the possible values")
    add("--symmetric", type=_pair, metavar="A,B", help="two modes that mirror each other, or none")
    add("--seed", type=int, metavar="N", help=f"default: {Options.seed}")


def stated(args: argparse.Namespace, options: type) -> dict[str, Any]:
    """The fields of the dataclass `options` that the command line gives."""
    given = {field.name: getattr(args, field.name, None) for field in fields(options)}
    return {name: value for name, value in given.items() if value is not None}


def fit_options(args: argparse.Namespace) -> Options:
    return Options(**stated(args, Options))


def read_input(args: argparse.Namespace) -> Observations:
    from dtc.data.readers import Reading, observations

    return observations(args.input, **stated(args, Reading))


def zarr_output(args: argparse.Namespace, data: Observations) -> File:
    """The checked path for a store or a model."""
    from dtc.output import publish

    file = publish.output_file(args.output, publish.FOLDER)
    publish.check_output(file, args.overwrite, data.paths)
    return file


def workdir(args: argparse.Namespace) -> str:
    return args.workdir or f"{args.output.rstrip('/')}.dtc-work"


def listing(kind: Callable[[str], Any]) -> Callable[[str], tuple[Any, ...]]:
    def parse(text: str) -> tuple[Any, ...]:
        try:
            return tuple(kind(item.strip()) for item in text.split(","))
        except ValueError:
            raise argparse.ArgumentTypeError(f"{text!r} is not numbers between commas") from None

    return parse


def mode_list(text: str) -> tuple[int | str, ...]:
    """Modes by number or by name."""
    return listing(lambda mode: int(mode) if mode.isdecimal() else mode)(text)


def _pair(text: str) -> Any:
    if text.lower() == "none":
        return False
    return mode_list(text)


def _delimiter(text: str) -> str:
    return "\t" if text in ("tab", "\\t") else text
