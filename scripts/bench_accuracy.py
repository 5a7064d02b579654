"""The default estimator with no options: its errors, its intervals, and a tuned baseline.

python scripts/bench_accuracy.py DATA [simulations] [real] [baseline] [intervals] [--seed N]

DATA holds mrn114.npz, nips.npz and hangzhou.mat.
"""

import argparse
import itertools
from pathlib import Path

import numpy as np
import scipy.sparse
import tensorly
from measuring import Case, hangzhou, header, hidden, mrn, nips, row, timed

import dtc
from dtc.simulate import paper_model

# The authors' MAE for their sign series at d = 40, with all and with 30% of the cells seen.
PUBLISHED = {
    "blocks": (0.0420, 0.1094),
    "bands": (0.0493, 0.1183),
    "max": (0.0131, 0.0664),
    "min": (0.0284, 0.1406),
}


def simulations(arguments):
    header("d = 40, 5 draws", "seen", "mean MAE", "worst", "the paper's", "longest, s")
    for name, published in PUBLISHED.items():
        for seen, theirs in zip((1.0, 0.3), published, strict=True):
            maes, times = [], []
            for draw in range(5):
                data, truth = paper_model(name, 40, seen, arguments.seed + draw)
                estimates, seconds = timed(lambda data=data: dtc.fit(data).to_numpy())
                maes.append(np.abs(estimates - truth).mean())
                times.append(seconds)
            row(name, f"{seen:.0%}", np.mean(maes), max(maes), theirs, max(times))


def real(arguments):
    header("data", "MAE", "RMSE", "MAPE", "90% interval covers", "width / constant", "seconds")
    folder = arguments.data
    for name, case, options in (
        ("MRN-114", mrn(folder), {}),
        ("MRN-114, symmetric=False", mrn(folder), {"symmetric": False}),
        ("MRN-114, both mirrors hidden", mrn(folder, both_mirrors=True), {}),
        ("NIPS", nips(folder), {}),
        ("Hangzhou, 40% hidden", hangzhou(folder, 0.4), {}),
        ("Hangzhou, 70% hidden", hangzhou(folder, 0.7), {}),
    ):
        model, seconds = timed(lambda c=case, o=options: dtc.fit(c.data, **o))
        estimates, truth, more = model.predict(case.cells), case.truth[case.scored], ["", "", ""]
        if name.startswith("Hangzhou"):  # the others are not continuous, and have zeros
            more = [np.mean(np.abs(estimates - truth) / truth), *_intervals(model, case)]
        row(name, *case.errors(estimates), *more, seconds)


def baseline(arguments):
    """RMSE on fresh noisy values, and against the truth, beside tuned masked ridge CP."""
    header("data", "RMSE", "ridge CP", "ratio", "ratio against the truth")
    for name, case, truth in _synthetic(np.random.default_rng(arguments.seed)):
        both = dtc.fit(case.data).predict(case.cells), _tuned_ridge_cp(case)
        ours, theirs = (case.errors(estimates)[1] for estimates in both)
        clean = [case._replace(truth=truth).errors(estimates)[1] for estimates in both]
        row(name, ours, theirs, ours / theirs, clean[0] / clean[1])


def intervals(arguments):
    header("data, 3 draws", "90% interval covers", "width / constant")
    found = {}
    for draw in range(3):
        for name, case, _ in _synthetic(np.random.default_rng(arguments.seed + draw)):
            if not name.startswith(("ratings", "counts")):
                found.setdefault(name, []).append(_intervals(dtc.fit(case.data), case))
    for name, draws in found.items():
        row(name, ", ".join(f"{c:.3f}" for c, _ in draws), np.mean([width for _, width in draws]))


def _intervals(model, case):
    truth, (low, high) = case.truth[case.scored], model.interval(case.cells)
    covered = np.mean((low <= truth) & (truth <= high))
    constant = 2 * np.quantile(np.abs(model.predict(case.cells) - truth), covered)
    return covered, np.mean(high - low) / constant


def _synthetic(random):
    def cp(shape, rank, mean=0.0):
        factors = [random.normal(mean, 1, (size, rank)) for size in shape]
        tensor = tensorly.cp_to_tensor((None, factors))
        return tensor / tensor.std()

    def noisy(name, truth, noise, share, gaps=None):
        mask = np.broadcast_to(random.random(gaps or truth.shape) < share, truth.shape)
        return name, hidden(truth + noise * random.normal(size=truth.shape), mask), truth

    yield noisy("rank 5, 40 × 30 × 20", cp((40, 30, 20), 5), 0.2, 0.6)
    yield noisy("rank 12, 50 × 40 × 30", cp((50, 40, 30), 12), 0.3, 0.7)
    yield noisy("rank 3, order 4", cp((15, 14, 13, 12), 3, 0.5), 0.2, 0.7)
    yield noisy("rank 6 matrix", cp((300, 200), 6), 0.4, 0.7)
    yield noisy("pure noise", np.zeros((40, 30, 20)), 1.0, 0.5)
    yield noisy("whole fibres missing", cp((70, 60, 12), 4, 0.5), 0.3, 0.4, (70, 60, 1))
    yield noisy("saturating", np.tanh(2 * cp((50, 40, 30), 3, 0.5)), 0.1, 0.7)
    by_sensor = np.exp(random.normal(-1.5, 0.7, (40, 1, 1)))
    yield noisy("noise by sensor", cp((40, 30, 30), 4, 0.5), by_sensor, 0.5)
    rates = np.exp(0.7 * cp((50, 40, 20), 3).clip(-5, 5))
    yield "counts", hidden(1.0 * random.poisson(rates), random.random(rates.shape) < 0.5), rates

    for shape in (1500, 400), (1500, 200, 6):
        biases = [random.normal(0, 0.4, size) for size in shape]
        taste = 3.4 + 0.6 * cp(shape, 4, 0.3) + sum(np.ix_(*biases))
        stars = np.round(taste + 0.6 * random.normal(size=shape)).clip(1, 5)
        per_user = np.minimum(5 * (1 + random.pareto(1.1, shape[0])), 50).astype(int)
        users, popularity = np.repeat(np.arange(shape[0]), per_user), np.arange(1, shape[1] + 1)
        popularity = popularity**-0.8 / (popularity**-0.8).sum()
        seen, asked = np.zeros((2, *shape), bool)
        for mask in seen, asked:
            items = random.choice(shape[1], len(users), p=popularity)
            mask[users, items, *(random.integers(n, size=len(users)) for n in shape[2:])] = True
        case = Case(np.where(seen, stars, np.nan), stars, asked & ~seen)
        yield f"ratings, order {len(shape)}", case, taste.clip(1, 5)


def _tuned_ridge_cp(case):
    """In plain NumPy, with rank, ridge and centring tuned on held-out cells."""
    cells = np.array(np.nonzero(~np.isnan(case.data)))
    values = case.data[tuple(cells)]
    train = np.random.default_rng(0).random(len(values)) > 0.15

    def estimates(rank, ridge, centre, fitted_to, at):
        standard = (values[fitted_to] - centre) / values.std()
        factors = _ridge_cp(case.data.shape, cells[:, fitted_to], standard, rank, ridge)
        found = np.prod([f[rows] for f, rows in zip(factors, at, strict=True)], axis=0).sum(axis=1)
        return np.clip(centre + values.std() * found, values.min(), values.max())

    errors, best_by_rank = {}, []
    for rank in 1, 2, 3, 4, 5, 6, 8, 12, 16:
        for setting in itertools.product([rank], (0.1, 1, 3, 10), (0, values.mean())):
            misses = estimates(*setting, train, cells[:, ~train]) - values[~train]
            errors[setting] = np.mean(misses**2)
        best_by_rank.append(min(errors.values()))
        if rank >= 6 and best_by_rank[-1] > 0.995 * best_by_rank[-3]:
            break
    return estimates(*min(errors, key=errors.get), slice(None), case.cells)


def _ridge_cp(shape, cells, values, rank, ridge):
    random, entries, last = np.random.default_rng(0), np.arange(len(values)), np.inf
    factors = [random.normal(0.3, 0.5, (size, rank)) for size in shape]
    sums = [
        scipy.sparse.csr_array((np.ones(len(values)), (rows, entries)), (size, len(values)))
        for size, rows in zip(shape, cells, strict=True)
    ]
    for _ in range(60):
        for mode, by_row in enumerate(sums):
            x = np.prod([f[cells[k]] for k, f in enumerate(factors) if k != mode], axis=0)
            grams = by_row @ (x[:, :, None] * x[:, None, :]).reshape(len(x), -1)
            grams = grams.reshape(-1, rank, rank) + ridge * np.eye(rank)
            factors[mode] = np.linalg.solve(grams, (by_row @ (x * values[:, None]))[..., None])[
                ..., 0
            ]
        misses = (x * factors[-1][cells[-1]]).sum(axis=1) - values
        loss = misses @ misses + ridge * sum((f**2).sum() for f in factors)
        if last - loss < 2e-4 * loss:
            break
        last = loss
    return factors


if __name__ == "__main__":
    parts = {part.__name__: part for part in (simulations, real, baseline, intervals)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--seed", type=int, default=100)
    given = parser.parse_args()
    for part in given.parts:
        parts[part](given)
