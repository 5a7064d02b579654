"""Hiding random cells of real data, and scoring a method on them."""

from functools import partial

import numpy as np

import dtc

from . import showing

RESOLUTION = 20


def fitted(observed, **options):
    return dtc.fit(observed, **options).to_numpy()


def by_rank(ranks):
    """Each method is a name, a rank (0 for none) and a function from observations to estimates."""
    kinds = {"paper": {"estimator": "paper", "resolution": RESOLUTION}, "CP": {"estimator": "cp"}}
    return [
        (name, rank, partial(fitted, rank=rank, **options))
        for name, options in kinds.items()
        for rank in ranks
    ]


def errors(values, hidden, method, replicate):
    name, rank, estimate = method
    test = np.random.default_rng(replicate).random(values.shape) < hidden
    misses = (estimate(np.where(test, np.nan, values)) - values)[test]
    run = {"hidden": hidden, "method": name, "rank": rank, "replicate": replicate}
    return [run | {"mae": np.abs(misses).mean(), "rmse": np.sqrt(np.mean(misses**2))}]


def averaged(results):
    return showing.averaged(results, ["hidden", "method", "rank"])


def table(means, theirs):
    return showing.markdown(
        {
            "Method": row["method"],
            "Rank": row["rank"] or "",
            "MAE": showing.with_error(row, "mae", 4),
            "Published MAE": f"{mae:.2f}"
            if (mae := theirs.get(row["method"], {}).get(row["rank"]))
            else "",
            "RMSE": showing.with_error(row, "rmse", 4),
        }
        for row in means.to_dict("records")
    )
