"""The report's charts, as inline SVG whose words stay text."""

import io
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import matplotlib
import numpy as np
from cycler import cycler
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from dtc.data.axes import Axis
from dtc.data.labels import decode
from dtc.model.model import Model
from dtc.report import diagnostics
from dtc.report.diagnostics import Checked

_BLUE, _ORANGE, _GREY, _GAP = "#2563a8", "#d9711c", "#6b7280", "#e5e7eb"
_HALF, _WHOLE = (4.8, 3.3), (10, 3.3)  # inches
_LABEL_LENGTH, _MOST_IN_A_LEGEND = 14, 6
_STYLE: Any = {
    "svg.fonttype": "none",
    "svg.hashsalt": "dtc",  # the same model gives the same page
    "text.parse_math": False,  # a label may hold dollar signs
    "font.size": 9.5,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": _GREY,
    "axes.titlesize": 10.5,
    "axes.prop_cycle": cycler(color=[_BLUE, _ORANGE, "#2f855a", "#805ad5", _GREY]),
    "legend.frameon": False,
}


def svg(draw: Callable[..., None], *subject: Any) -> str:
    """What `draw(figure, *subject)` draws."""
    with matplotlib.rc_context(matplotlib.rcParamsDefault | _STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # the browser draws the text, in its own fonts
        figure, text = Figure(_HALF, layout="constrained"), io.StringIO()
        draw(figure, *subject)
        unsigned = dict.fromkeys(["Creator", "Date", "Format", "Type"])
        figure.savefig(text, format="svg", dpi=150, metadata=unsigned)
    return text.getvalue()[text.getvalue().index("<svg") :]


def labels(axis: Axis, indices: Sequence[int] | np.ndarray) -> list[str]:
    texts = map(str, decode(axis, np.asarray(indices, np.int64)).to_pylist())
    return [text.removesuffix(" 00:00:00") for text in texts]


def held_out(figure: Figure, model: Model) -> None:
    estimates, observed = model.tested["model"], model.tested["observed"]
    axes = figure.subplots()
    opacity = float(np.clip(12 / len(observed) ** 0.5, 0.1, 0.8))
    axes.scatter(estimates, observed, 9, alpha=opacity, linewidths=0, rasterized=True)
    ends = [estimates.min(), estimates.max()]
    axes.plot(ends, ends, color=_GREY, linestyle="--", linewidth=1, label="equal")
    _, middles, means = diagnostics.by_estimate(estimates, observed, 12)
    axes.plot(middles, means, "o-", color=_ORANGE, markersize=3.5, label="mean observed")
    axes.set(xlabel="estimate", ylabel="held-out observation")
    _legend(figure)


def error_sizes(figure: Figure, model: Model) -> None:
    axes, shares = figure.subplots(), np.linspace(0, 0.99, 100)
    curves = {"model": "this model"}
    if model.summary["estimator"] != "cp":
        curves["pilot"] = "CP baseline"
    for key, name in curves.items():
        sizes = np.quantile(np.abs(model.tested[key] - model.tested["observed"]), shares)
        axes.plot(sizes, shares, label=name)
    axes.set(xlabel="absolute error", ylabel="cells with at most this error", ylim=(0, 1))
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    _legend(figure)


def errors_along(figure: Figure, model: Model, mode: int) -> None:
    figure.set_figheight(2.4)
    axes, axis = figure.subplots(), model.axes[mode]
    errors, length = diagnostics.errors_along(model, mode)
    axes.bar(errors.group, errors.mae)
    axes.axhline(np.average(errors.mae, weights=errors.cells), color=_ORANGE, linewidth=1)
    axes.set(ylabel="MAE", xlabel=f"runs of {length:,} slices" if length > 1 else None)
    _label_ticks(axes.xaxis, axis, np.arange(0, axis.size, length), 5)


def coverage(figure: Figure, checks: list[Checked]) -> None:
    axes = figure.subplots()
    asked, found = [check.asked for check in checks], [check.inside.mean() for check in checks]
    axes.plot([0, 1], [0, 1], color=_GREY, linestyle="--", linewidth=1, label="as asked")
    _shares(axes, asked, np.array(found), len(checks[0].inside))
    axes.set(xlabel="coverage asked for", xlim=(0, 1.02), ylim=(0, 1.02))
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    _legend(figure)


def coverage_by_estimate(figure: Figure, check: Checked) -> None:
    axes = figure.subplots()
    cells, middles, found = diagnostics.by_estimate(check.estimates, check.inside, 8)
    axes.axhline(check.asked, color=_GREY, linestyle="--", linewidth=1, label="as asked")
    _shares(axes, np.arange(len(cells)), found, cells)
    axes.set_xticks(range(len(cells)), [f"{middle:.3g}" for middle in middles], fontsize=8)
    axes.set_xlim(-0.5, len(cells) - 0.5)
    axes.set(xlabel="mean estimate of each group", ylim=(min(0.6, axes.get_ylim()[0]), 1.01))
    _legend(figure)


def convergence(figure: Figure, measure: str, curves: dict[str, list]) -> None:
    figure.set_figheight(2.8)
    axes = figure.subplots()
    for name, points in curves.items():
        axes.plot(*zip(*points, strict=True), marker="." if len(points) < 30 else "", label=name)
    axes.set(xlabel="pass over the data", title=measure)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    if 1 < len(curves) <= _MOST_IN_A_LEGEND:
        axes.legend()


def before_and_after(figure: Figure, model: Model, number: int) -> None:
    figure.set_size_inches(_WHOLE)
    preview = model.preview
    (down, across), observed = preview["modes"], preview["observed"][number]
    coords = preview["fixed"][number][:, None, None] + np.zeros(observed.shape, np.int64)
    coords[down], coords[across] = preview["rows"][:, None], preview["columns"]
    estimates, gaps = model.predict(coords), np.isnan(observed)
    panels = {
        f"observed ({1 - gaps.mean():.0%})": observed,
        "gaps filled": np.where(gaps, estimates, observed),
        "estimate alone": estimates,
    }
    low, high = np.quantile(np.append(estimates, observed[~gaps]), [0.002, 0.998])
    colours = matplotlib.colormaps["viridis"].with_extremes(bad=_GAP)
    row = figure.subplots(1, len(panels), sharey=True)
    for axes, (title, values) in zip(row, panels.items(), strict=True):
        image = axes.imshow(
            values, colours, vmin=low, vmax=high, aspect="auto", interpolation="none"
        )
        axes.set(title=title, xlabel=_short(model.axes[across].name, 30))
        _label_ticks(axes.xaxis, model.axes[across], preview["columns"], 4)
    row[0].set_ylabel(_short(model.axes[down].name, 30))
    _label_ticks(row[0].yaxis, model.axes[down], preview["rows"], 8)
    figure.colorbar(image, ax=row, pad=0.015, label=_short(model.value, 30))


def _shares(axes: Axes, places: Any, shares: np.ndarray, cells: Any) -> None:
    """With Wilson's interval at two standard errors, which stays honest at 0% and 100%."""
    middle = (cells * shares + 2) / (cells + 4)
    reach = 2 * np.sqrt(cells * shares * (1 - shares) + 1) / (cells + 4)
    axes.vlines(places, middle - reach, middle + reach, linewidth=1)
    axes.plot(places, shares, "o", markersize=4, label="found, ± 2 standard errors")
    axes.set_ylabel("observations inside")
    axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))


def _label_ticks(ruler: Any, axis: Axis, indices: np.ndarray, most: int) -> None:
    """Position n on the ruler stands for `indices[n]`."""
    step = -(-len(indices) // most)
    places = np.arange(step // 2, len(indices), step)
    ruler.set_ticks(places, map(_short, labels(axis, indices[places])), fontsize=8)


def _short(text: str, most: int = _LABEL_LENGTH) -> str:
    text = "".join(letter if letter.isprintable() else " " for letter in text)
    return text if len(text) <= most else f"{text[: most - 1]}…"


def _legend(figure: Figure) -> None:
    figure.legend(loc="outside upper center", ncols=2)
