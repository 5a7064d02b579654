"""Figures S1 and S2: error on the four models against their size and the share seen."""

from functools import partial
from itertools import product

import numpy as np

import dtc
from dtc.simulate import MODELS, paper_model

from . import published, showing

RANKS = {"blocks": 3, "bands": 2, "max": 2, "min": 2}


def tasks(mode, _files):
    grid = [(size, 1.0) for size in mode.sizes] + [(mode.size, seen) for seen in mode.seen]
    runs = product(MODELS, grid, range(mode.replicates))
    return [partial(_errors, model, *point, replicate) for model, point, replicate in runs]


def error(observed, truth, **options):
    """MAE against the truth, over all cells."""
    return np.abs(dtc.fit(observed, **options).to_numpy() - truth).mean()


def _errors(model, size, seen, replicate):
    made = paper_model(model, size, seen, replicate)
    paper = {"estimator": "paper", "rank": RANKS[model], "resolution": 10 + (size - 15) // 5}
    unfoldings = [[np.moveaxis(a, mode, 0).reshape(size, -1) for a in made] for mode in range(3)]
    errors = {
        "paper": error(*made, **paper),
        "CP": error(*made, estimator="cp", rank=RANKS[model]),
        "unfolded": np.mean([error(*matrices, **paper) for matrices in unfoldings]),
        "default": error(*made),
    }
    run = {"model": model, "size": size, "seen": seen, "replicate": replicate}
    return [run | {"method": method, "mae": mae} for method, mae in errors.items()]


def show(results, folder):
    means = showing.averaged(results, ["model", "size", "seen", "method"])
    size = means["size"][means.seen < 1].iloc[0]
    _plot(means, "size", "seen", 1, "side, with all cells seen", folder / "paper-size.svg")
    _plot(means, "seen", "size", size, f"share seen, at side {size}", folder / "paper-seen.svg")
    table = []
    for (model, size, seen), rows in means.groupby(["model", "size", "seen"], sort=False):
        line, theirs = {"Model": model, "Side": size, "Seen": f"{seen:.0%}"}, _published(model)
        for row in rows.to_dict("records"):
            line[row["method"]] = showing.with_error(row, "mae")
            for point in theirs:
                if (point["size"], point["seen"], point["method"]) == (size, seen, row["method"]):
                    line[row["method"]] += f" ({point['mae']:.4f})"
        table.append(line)
    return showing.markdown(table)


def _published(model):
    return [
        {"size": size, "seen": seen, "method": method, "mae": mae}
        for (size, seen), maes in published.SIMULATED[model].items()
        for method, mae in zip(published.SIMULATED_METHODS, maes, strict=True)
    ]


def _plot(means, x, fixed, value, xlabel, path):
    figure, row = showing.panels(MODELS, xlabel, "MAE against the truth")
    for axes, model in zip(row, MODELS, strict=True):
        ours = means[(means.model == model) & (means[fixed] == value)]
        for method, rows in ours.groupby("method"):
            showing.curve(axes, rows, x, "mae", method)
            theirs = [p for p in _published(model) if p[fixed] == value and p["method"] == method]
            if theirs:
                showing.published_points(
                    axes, dict(sorted((p[x], p["mae"]) for p in theirs)), method
                )
        axes.set_ylim(0)
    showing.save(figure, path)
