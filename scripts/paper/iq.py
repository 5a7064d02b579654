"""The edges of the denoised MRN-114 networks that rise most with IQ."""

from functools import partial

import numpy as np

from . import showing, splits

_RANK, _LISTED = 10, 10


def tasks(mode, files):
    return [partial(_slopes, *files.networks(), files.regions(), n) for n in range(mode.splits)]


def regress(networks, iq):
    """Each edge's slope on standardised IQ, and its standard error over the people."""
    scores = (iq - iq.mean()) / iq.std()
    slopes = networks @ scores / len(iq)
    residual = np.maximum(networks.var(axis=2) - slopes**2, 0)
    return slopes, np.sqrt(residual / (len(iq) - 2))


def _slopes(networks, iq, regions, replicate):
    options = {"rank": _RANK, "resolution": splits.RESOLUTION, "seed": replicate}
    denoised = splits.fitted(networks, estimator="paper", **options)
    slopes, doubts = regress((denoised + denoised.transpose(1, 0, 2)) / 2, iq)
    raw, _ = regress(networks, iq)
    return [
        {"a": regions[i], "b": regions[j], "replicate": replicate}
        | {"slope": slopes[i, j], "doubt": doubts[i, j], "raw": raw[i, j]}
        for i, j in zip(*np.triu_indices(len(regions), 1), strict=True)
    ]


def show(results, _folder):
    means = showing.averaged(results, ["a", "b"])
    crosses = means.a.str[0] != means.b.str[0]
    top, raw_top = (means.nlargest(_LISTED, name) for name in ("slope", "raw"))
    table = showing.markdown(
        {
            "Edge": f"{row.a} – {row.b}",
            "Slope ± s.e. over seeds": showing.with_error(row, "slope", 3),
            "s.e. over people": f"{row.doubt:.3f}",
            "Slope without denoising": f"{row.raw:.3f}",
        }
        for _, row in top.iterrows()
    )
    return (
        f"{table}\n\nOf these {len(top)} edges, {crosses[top.index].sum()} join the hemispheres;"
        f" without denoising, {crosses[raw_top.index].sum()} of the top {len(top)} do."
    )
