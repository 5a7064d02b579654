"""What the experiments' tables and plots share."""

import matplotlib
import pandas as pd
from matplotlib.figure import Figure

COLOURS = {"paper": "#2563a8", "CP": "#d9711c", "unfolded": "#805ad5", "default": "#2f855a"}


def averaged(results, by):
    """The mean and standard error over replicates, as columns like `mae` and `mae_se`."""
    groups = results.drop(columns="replicate").groupby(by, sort=False)
    return groups.mean().join(groups.sem().add_suffix("_se")).reset_index()


def with_error(row, name, digits=4):
    return f"{row[name]:.{digits}f} ± {row[f'{name}_se']:.{digits}f}"


def markdown(rows):
    table = pd.DataFrame(rows).fillna("")
    lines = [table.columns, ["---"] * table.shape[1], *table.to_numpy()]
    return "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines)


def panels(titles, xlabel, ylabel, **sharing):
    figure = Figure((min(4.2 * len(titles), 10), 3), layout="constrained")
    row = figure.subplots(1, len(titles), squeeze=False, **sharing)[0]
    for axes, title in zip(row, titles, strict=True):
        axes.set(title=title, xlabel=xlabel)
        axes.spines[["top", "right"]].set_visible(False)
    row[0].set_ylabel(ylabel)
    return figure, row


def curve(axes, rows, x, y, label):
    rows = rows.sort_values(x)
    style = {"marker": "o", "markersize": 3, "color": COLOURS.get(label)}
    axes.errorbar(rows[x], rows[y], rows[f"{y}_se"], label=label, **style)


def published_points(axes, points, method):
    """`points` maps x to y."""
    style = {"color": COLOURS[method], "label": f"{method}, published", "markersize": 5}
    axes.plot(list(points), list(points.values()), "x:", linewidth=1, **style)


def save(figure, path):
    entries = {}
    for axes in figure.axes:
        handles, labels = axes.get_legend_handles_labels()
        entries |= dict(zip(labels, handles, strict=True))
    labels = sorted(entries, key=str.lower)
    handles, columns = (
        [entries[label] for label in labels],
        -(-len(labels) // (1 + len(labels) // 9)),
    )
    figure.legend(
        handles, labels, loc="outside upper center", ncols=columns, frameon=False, fontsize=8
    )
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "dtc"}):
        figure.savefig(path, metadata={"Date": None})
