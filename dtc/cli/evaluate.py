import argparse
from typing import Any

from dtc.cli import arguments, cluster
from dtc.cli.summary import Summary
from dtc.options import Options

PURPOSE = "measure the error by cross-validation, beside baselines"
EXAMPLE = "dtc evaluate sales.csv --estimators anchored,paper --ranks 4,8 --along week"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    arguments.add_input(parser)
    add = parser.add_argument_group("what to compare, and what to hide").add_argument
    add("--folds", type=int, default=5, metavar="K", help="default: 5")
    add("--estimators", type=arguments.listing(str), metavar="A,B", help="cp is always among them")
    add("--ranks", type=arguments.listing(_rank), metavar="R,S", help="numbers, or auto")
    add(
        "--along",
        type=arguments.mode_list,
        metavar="MODE",
        help="hide whole fibres along these modes (default: random cells)",
    )
    arguments.add_fit_options(parser)
    parser.add_argument(
        "--workdir",
        metavar="PATH",
        help="for blocks, where all workers see it (default: temporary)",
    )
    cluster.add_arguments(parser)


def run(args: argparse.Namespace) -> Summary:
    options = arguments.stated(args, Options)
    data = arguments.read_input(args)

    from dtc.api.evaluating import evaluate

    with cluster.connected(args):
        table = evaluate(
            data,
            args.folds,
            estimators=args.estimators,
            ranks=args.ranks,
            along=args.along,
            workdir=args.workdir,
            **options,
        )
    facts, rows = table.attrs, table.to_dict("records")
    hidden = f"fibres along {' and '.join(facts['along'])}" if facts["along"] else "random cells"
    if facts["symmetric"]:
        hidden += f", with their mirrors in {' and '.join(facts['symmetric'])}"
    scored = f"{facts['scored']:,} of {facts['entries']:,} observations scored"
    width = max(len(row["method"]) for row in rows)
    return (
        Summary()
        .add("Hid", f"{facts['folds']} folds of {hidden}; {scored}", **facts)
        .add(
            "Errors",
            f"{'':<{width}}{'rank':>12}{'MAE':>12}{'':<11}{'RMSE':>12}",
            *(f"{row['method']:<{width}}{_cells(row)}".rstrip() for row in rows),
            "± is the standard error over the folds",
            errors=rows,
        )
    )


def _rank(text: str) -> int | None:
    return None if text == "auto" else int(text)


def _cells(row: dict[str, Any]) -> str:
    rank = row["rank"] or (f"auto, {row['fitted_rank']:.0f}" if row["fitted_rank"] > 0 else "")
    errors = (f"{row[name]:>12.4g} ± {row[f'{name}_se']:<8.2g}" for name in ("mae", "rmse"))
    return f"{rank:>12}{''.join(errors)}"
