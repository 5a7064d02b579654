"""Error against H: the bound falls as 1/H at first, and grows as t·H·log H in the end."""

import math
from functools import partial
from itertools import product

from dtc.simulate import MODELS, paper_model

from . import showing
from .simulations import RANKS, error

_CASES = ((15, 0.3), (30, 1.0))  # (size, seen): few observations, and many


def tasks(mode, _files):
    runs = product(MODELS, _CASES, mode.resolutions, range(mode.replicates))
    return [partial(_error, model, *case, *rest) for model, case, *rest in runs]


def _error(model, size, seen, resolution, replicate):
    made = paper_model(model, size, seen, replicate)
    mae = error(*made, estimator="paper", rank=RANKS[model], resolution=resolution)
    run = {"model": model, "size": size, "seen": seen, "resolution": resolution}
    return [run | {"replicate": replicate, "mae": mae}]


def show(results, folder):
    means = showing.averaged(results, ["model", "size", "seen", "resolution"])
    figure, row = showing.panels(MODELS, "resolution H", "MAE against the truth")
    table = []
    for (model, size, seen), rows in means.groupby(["model", "size", "seen"], sort=False):
        axes, case = row[MODELS.index(model)], f"side {size}, {seen:.0%} seen"
        showing.curve(axes, rows, "resolution", "mae", case)
        axes.set_xscale("log", base=2)
        axes.xaxis.set_major_formatter("{x:g}")
        entries = seen * size**3
        t = size * RANKS[model] * 3 * math.log(entries) / entries
        line = {"Model": model, "Case": case, "t^(−1/2)": f"{t**-0.5:.1f}"}
        errors = {
            f"H = {r['resolution']}": showing.with_error(r, "mae", 3) for _, r in rows.iterrows()
        }
        table.append(line | errors)
    for axes in row:
        axes.set_ylim(0)
    showing.save(figure, folder / "paper-resolution.svg")
    return showing.markdown(table)
