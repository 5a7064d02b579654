"""dtc beside its peers: error against wall time, and peak memory, as whole processes.

python scripts/bench_peers.py DATA [small] [brain] [metro] [sparse] [--splatt PATH] [--rscript PATH]

DATA holds mrn114.npz and hangzhou.mat. TensorLy and pyttb run if Python finds them, SPLATT's sc16
branch if its program is given, and TensorComplete if an Rscript that has it is given. Each runs at
several settings, and is judged by the best of them on the test cells.
"""

import argparse
import json
import sys
import tempfile
from functools import partial
from importlib.util import find_spec
from itertools import islice, product
from pathlib import Path

import numpy as np
import pandas as pd
from contestants import cp_at
from measuring import DTC, Case, hangzhou, header, mrn, row, run

from dtc.simulate import SparseCase, paper_model

_COMPILING = "import dtc, numpy; dtc.fit(numpy.random.rand(60, 60, 60), rank=1).predict([0] * 3)"
_R_PROGRAM = """
data <- array(readBin("data.bin", "double", {size}), c{shape}); data[is.nan(data)] <- NA
ends <- range(data, na.rm = TRUE)
set.seed(0)
fit <- TensorComplete::fit_nonparaT(data, {rank}, {resolution}, ends[1], ends[2])
writeBin(as.double(fit$est), "estimates.bin")
"""


def grid(**choices):
    return [dict(zip(choices, chosen, strict=True)) for chosen in product(*choices.values())]


def small(_, folder):
    """The paper's `max` model at side 20 with 60% seen, against the truth: a size that R can do."""
    observed, truth = paper_model("max", 20, 0.6, seed=5)
    return write_dense(Case(observed, truth, np.isnan(observed)), folder), {
        "dtc": [{"estimator": "paper", "rank": 2, "resolution": 11}, {"rank": 4}, {}],
        "SPLATT": grid(rank=[3, 6], ridge=[0.003, 0.03], iterations=[20, 200]),
        "TensorLy": grid(rank=[3, 6], iterations=[50, 500]),
        "pyttb": grid(rank=[3, 6], iterations=[100, 1000]),
        "TensorComplete": grid(rank=[2], resolution=[11]),
    }


def brain(data, folder):
    """MRN-114, with both mirror cells hidden."""
    return write_dense(mrn(data, both_mirrors=True), folder), _on_real_data(0.2)


def metro(data, folder):
    """Hangzhou, with 40% hidden."""
    return write_dense(hangzhou(data, 0.4), folder), _on_real_data(3000)


def _on_real_data(ridge):
    """SPLATT's `ridge` is the best of a wider search."""
    unsearched = grid(rank=[12, 40], ridge=[1], anchor=[2], resolution=[8])
    return {
        "dtc": [{"estimator": "paper", "rank": 24}, *unsearched, {}],
        "SPLATT": grid(rank=[24, 48, 96], ridge=[ridge], iterations=[8, 30]),
        "TensorLy": grid(rank=[24, 48], iterations=[30, 100]),
        "pyttb": grid(rank=[24, 48], iterations=[50, 200]),
    }


def sparse(_, folder):
    """The large sparse case, against the truth. TensorLy would need all its 2 × 10¹⁰ cells."""
    run(*DTC, "simulate", "sparse", "-o", folder / "data.tns", "--quiet")
    return (*SparseCase().test_cells(), (0, 1)), {
        "dtc": [{"estimator": "cp", "rank": 8}, {"rank": 8}, {}],
        "SPLATT": grid(rank=[10], ridge=[1], iterations=[6, 15, 30]),
        "pyttb": grid(rank=[10], iterations=[1000], rate=[0.01]),
    }


def write_dense(case, folder):
    """Gives the test cells, their truth and the range of the observations."""
    seen = ~np.isnan(case.data)
    np.save(folder / "data.npy", case.data)
    case.data.ravel("F").tofile(folder / "data.bin")
    listed = pd.DataFrame(np.argwhere(seen) + 1).assign(value=case.data[seen])
    listed.to_csv(folder / "data.tns", sep=" ", header=False, index=False)
    return np.array(case.cells), case.truth[case.scored], np.percentile(listed.value, [0, 100])


def _python(library, folder, _, **settings):
    script = Path(__file__).with_name("contestants.py").resolve()
    ran = run(sys.executable, script, library, json.dumps(settings), cwd=folder)
    return ran, np.load(folder / "estimates.npy")


def _splatt(program, folder, cells, rank, ridge, iterations):
    # It needs a validation file, by which it keeps its best epoch. That gets some training entries.
    step = (folder / "data.tns").stat().st_size // 2**19 + 1
    with open(folder / "data.tns") as lines:
        (folder / "check.tns").write_text("".join(islice(lines, 0, None, step)))
    options = ["-a", "als", "-r", rank, "--reg", ridge, "-i", iterations, "--seed", 1]
    ran = run(program, "complete", *options, "data.tns", "check.tns", cwd=folder)
    return ran, cp_at(cells, [np.loadtxt(folder / f"mode{k + 1}.mat") for k in range(len(cells))])


def _tensor_complete(rscript, folder, cells, **settings):
    data = np.load(folder / "data.npy")
    ran = run(
        rscript, "-e", _R_PROGRAM.format(size=data.size, shape=data.shape, **settings), cwd=folder
    )
    return ran, np.fromfile(folder / "estimates.bin").reshape(data.shape, order="F")[tuple(cells)]


def installed(splatt, rscript):
    """How to run each contestant, or None."""
    return {
        "dtc": partial(_python, "dtc"),
        "SPLATT": splatt and partial(_splatt, splatt),
        "TensorLy": partial(_python, "tensorly"),
        "pyttb": find_spec("pyttb") and partial(_python, "pyttb"),
        "TensorComplete": rscript and partial(_tensor_complete, rscript),
    }


def race(name, prepare, data, programs):
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        (cells, truth, bounds), entrants = prepare(data, folder)
        np.save(folder / "cells.npy", cells)
        header(name, "settings", "MAE", "RMSE", "seconds", "peak MiB")
        for who in filter(programs.get, entrants):
            for settings in entrants[who]:
                ran, estimates = programs[who](folder, cells, **settings)
                misses = np.abs(np.clip(estimates, *bounds) - truth)
                shown = ", ".join(f"{key} {value}" for key, value in settings.items()) or "none"
                errors = misses.mean(), np.sqrt((misses**2).mean())
                row(who, shown, *errors, ran.seconds, round(sum(ran.peaks) / 2**20))
                yield {"case": name, "who": who, "rmse": errors[1], "seconds": ran.seconds}


def plot(results, path):
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    cases, colours = results.groupby("case", sort=False), list(results.who.unique())
    figure, lines = Figure((3 * len(cases), 3.2), layout="constrained"), {}
    for axes, (name, runs) in zip(
        figure.subplots(1, len(cases), squeeze=False)[0], cases, strict=True
    ):
        for who, own in runs.sort_values("seconds").groupby("who", sort=False):
            best = own[own.rmse == own.rmse.cummin()]
            style = {"color": f"C{colours.index(who)}", "marker": "o", "markersize": 4}
            (lines[who],) = axes.step(best.seconds, best.rmse, where="post", **style)
        axes.set(title=name, xscale="log", xlabel="seconds", ylabel="lowest RMSE so far")
    figure.legend(lines.values(), lines, loc="outside upper center", ncols=5, frameon=False)
    with rc_context({"svg.fonttype": "none"}):
        figure.savefig(path, metadata={"Creator": None, "Date": None})


def main():
    cases = {case.__name__: case for case in (small, brain, metro, sparse)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("cases", nargs="*", default=list(cases))
    for option in "--splatt", "--rscript":
        parser.add_argument(option, type=lambda path: Path(path).absolute(), metavar="PATH")
    parser.add_argument("--plot", type=Path, metavar="FILE.svg")
    given = parser.parse_args()
    programs = installed(given.splatt, given.rscript)
    if absent := [who for who, program in programs.items() if not program]:
        print(f"Not run: {', '.join(absent)}.")
    run(sys.executable, "-c", _COMPILING)
    runs = [each for name in given.cases for each in race(name, cases[name], given.data, programs)]
    if given.plot:
        plot(pd.DataFrame(runs), given.plot)


if __name__ == "__main__":
    main()
