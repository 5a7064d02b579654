import argparse
from typing import Any

from dtc.cli import arguments, cluster
from dtc.cli.summary import Summary
from dtc.errors import InputError

PURPOSE = "make a tensor whose truth is known"
EXAMPLE = "dtc simulate bands -o bands.npy --size 40 --seen 0.3 --truth truth.npy"

_OF_MODELS, _OF_SPARSE = ("size", "seen"), ("shape", "entries", "test_cells")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "name",
        choices=("blocks", "bands", "max", "min", "sparse"),
        metavar="NAME",
        help="one of the paper's models (blocks, bands, max, min), or sparse",
    )
    arguments.add_output(
        parser, "OUTPUT", "ending in .npy .tns .csv .tsv .parquet, or a folder for Parquet files"
    )
    add("--truth", metavar="PATH", help="also write the values without noise")
    add("--seed", type=int, default=0, metavar="N", help="default: 0")
    add = parser.add_argument_group("the paper's models").add_argument
    add("--size", type=int, metavar="D", help="the side of the cube (default: 40)")
    add("--seen", type=float, metavar="SHARE", help="of the cells (default: 1)")
    add = parser.add_argument_group("sparse").add_argument
    add("--shape", type=arguments.listing(int), metavar="I,J,K", help="default: 20000,5000,200")
    add("--entries", type=int, metavar="N", help="default: 10000000")
    add("--test-cells", type=int, metavar="N", help="unobserved cells in --truth (default: 100000)")
    cluster.add_arguments(parser)


def run(args: argparse.Namespace) -> Summary:
    dense = args.name != "sparse"
    for name in _given(args, *(_OF_SPARSE if dense else _OF_MODELS)):
        raise InputError(f"--{name.replace('_', '-')} does not apply to {args.name}")

    import numpy as np

    from dtc.api.simulating import checked_output, write_array, write_parts
    from dtc.data.axes import Axis
    from dtc.data.readers.reading import default_modes
    from dtc.simulate import SparseCase, paper_model

    output = checked_output(args.output, args.overwrite, dense)
    truth = args.truth and checked_output(args.truth, args.overwrite, dense, [args.output])
    with cluster.connected(args):
        if dense:
            made = paper_model(args.name, **_given(args, *_OF_MODELS, "seed"))
            shape, entries = made.truth.shape, int(np.isfinite(made.observed).sum())
            write_array(made.observed, output)
            if truth:
                write_array(made.truth, truth)
        else:
            case = SparseCase(**_given(args, "shape", "entries", "seed"))
            shape, entries = case.shape, case.entries
            if truth:
                write_parts([case.test_cells(*_given(args, "test_cells").values()).read], truth)
            write_parts(case.parts(), output)
    base = int(output.format == "tns")
    axes = [Axis(*mode, None, base) for mode in zip(default_modes(len(shape)), shape, strict=True)]
    summary = Summary().tensor("Made", axes, "value", entries).wrote(args.output)
    return summary.add("Truth", args.truth, truth=args.truth) if truth else summary


def _given(args: argparse.Namespace, *names: str) -> dict[str, Any]:
    return {name: getattr(args, name) for name in names if getattr(args, name) is not None}
