"""The top NIPS authors and words, by the margins of the denoised counts."""

from functools import partial
from itertools import zip_longest

from . import published, showing, splits

_RANK, _LISTED = 10, 10


def tasks(mode, files):
    counts = files.nips_labelled()
    return [partial(_margins, counts, replicate) for replicate in range(mode.splits)]


def _margins(counts, replicate):
    options = {"rank": _RANK, "resolution": splits.RESOLUTION, "seed": replicate}
    denoised = splits.fitted(counts.to_numpy(), estimator="paper", **options)
    margins = {"author": denoised.mean(axis=(1, 2)), "word": denoised.mean(axis=(0, 2))}
    return [
        {"kind": kind, "label": label, "replicate": replicate, "margin": margin}
        for (kind, of_kind), dimension in zip(margins.items(), counts.dims, strict=False)
        for label, margin in zip(counts[dimension].to_numpy(), of_kind, strict=True)
    ]


def show(results, _folder):
    means = showing.averaged(results, ["kind", "label"]).sort_values("margin", ascending=False)
    columns, places = [], []
    for kind, theirs in published.TOP.items():
        ranked = means[means.kind == kind].to_dict("records")
        columns.append(
            [
                {
                    kind.capitalize(): row["label"],
                    f"Mean of {kind}": showing.with_error(row, "margin", 3),
                }
                for row in ranked[:_LISTED]
            ]
        )
        places += [
            f"{row['label']} {n}" for n, row in enumerate(ranked, 1) if row["label"] in theirs
        ]
    table = showing.markdown(a | b for a, b in zip_longest(*columns, fillvalue={}))
    return f"{table}\n\nThe places here of those that the paper names: {', '.join(places)}."
