"""Figure S3: held-out error on MRN-114 against the rank, at four shares hidden."""

from functools import partial
from itertools import product

import numpy as np

from . import published, showing, splits

_LINES = {"default": showing.COLOURS["default"], "mean per edge": "grey"}


def tasks(mode, files):
    networks, _ = files.networks()
    methods = [*splits.by_rank(mode.ranks), ("mean per edge", 0, _mean_per_edge)]
    runs = [
        *product(mode.hidden, methods),
        *product(mode.default_hidden, [("default", 0, partial(splits.fitted, symmetric=False))]),
        *product(mode.mirror_hidden, [("default, using mirror cells", 0, splits.fitted)]),
    ]
    return [partial(splits.errors, networks, *run, n) for run in runs for n in range(mode.splits)]


def _mean_per_edge(observed):
    return np.nanmean(observed, axis=2, keepdims=True)


def show(results, folder):
    means = splits.averaged(results)
    shares = means.hidden.unique()
    titles = [f"{share:.0%} hidden" for share in shares]
    figure, row = showing.panels(titles, "rank", "held-out MAE", sharey=True)
    for axes, share in zip(row, shares, strict=True):
        for method, rows in means[means.hidden == share].groupby("method"):
            if method in _LINES:
                axes.axhline(rows.mae.item(), color=_LINES[method], linewidth=1, label=method)
            elif method in published.BRAIN:
                showing.curve(axes, rows, "rank", "mae", method)
                if share == published.HIDDEN:
                    showing.published_points(axes, published.BRAIN[method], method)
        axes.set_xticks(list(published.BRAIN["paper"]))
    row[0].set_ylim(0)
    showing.save(figure, folder / "paper-brain.svg")
    cells = means.assign(cell=[showing.with_error(row, "mae") for _, row in means.iterrows()])
    by_share = [
        {"Method": method, "Rank": rank or ""}
        | {f"MAE, {row.hidden:.0%} hidden": row.cell for row in rows.itertuples()}
        for (method, rank), rows in cells.groupby(["method", "rank"], sort=False)
    ]
    compared = splits.table(means[means.hidden == published.HIDDEN], published.BRAIN)
    return f"{compared}\n\n{showing.markdown(by_share)}"
