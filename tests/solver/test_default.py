import numpy as np
import pytest
import sparse
import tensorly
from oracles import hide, low_rank, rmse
from tensorly.decomposition import parafac

import dtc

SHAPE = (24, 20, 16)


def test_cp_recovers_an_exact_tensor_at_its_rank():
    truth = 5 * low_rank(SHAPE, 3)
    model = dtc.fit(hide(truth, 0.5), "cp", rank=3, bounds=(-99, 99))
    assert rmse(model.to_numpy(), truth) < 1e-3


def test_low_rank_data_is_fitted_as_well_as_by_tensorly_told_the_rank():
    truth = low_rank(SHAPE, 3)
    data = hide(truth, 0.6, noise=0.2)
    seen = ~np.isnan(data)
    peer = parafac(np.nan_to_num(data), 3, 500, mask=seen, tol=1e-10, random_state=0)
    model = dtc.fit(data, bounds=(-99, 99))
    assert model.summary["chosen"]["rank"] == 3
    assert rmse(model.to_numpy(), truth) < 1.05 * rmse(tensorly.cp_to_tensor(peer), truth)


def test_levels_beat_the_pilot_on_a_monotone_transform():
    truth = np.tanh(3 * low_rank((30, 30, 30), 2))
    data = hide(truth, 0.6, noise=0.05)
    anchored, pilot = (dtc.fit(data, estimator, rank=3) for estimator in ("anchored", "cp"))
    assert anchored.level(0).rank == 4
    assert rmse(anchored.to_numpy(), truth) < 0.5 * rmse(pilot.to_numpy(), truth)
    errors = anchored.summary["held_out"]["errors"]
    assert errors["model"]["rmse"] < errors["pilot"]["rmse"] < errors["mean"]["rmse"]


def test_a_sparse_tensor_without_main_effects_is_found():
    random, shape = np.random.default_rng(0), (3000, 1000, 100)
    factors = [random.normal(size=(size, 3)) for size in shape]
    cells = np.array([random.integers(size, size=450_000) for size in shape])
    truth = np.prod([f[rows] for f, rows in zip(factors, cells, strict=True)], axis=0).sum(axis=1)
    data = sparse.COO(cells, truth + 0.2 * random.normal(size=len(truth)), shape)
    assert dtc.fit(data, "cp", 4, ridge=1).summary["held_out"]["errors"]["model"]["rmse"] < 0.3


def test_pure_noise_gives_its_mean():
    data = hide(np.zeros(SHAPE), 0.5, noise=1)
    assert rmse(dtc.fit(data).to_numpy(), 0) < 0.15


KINDS = {
    "binary": lambda z, random: (p := 1 / (1 + np.exp(-3 * z)), 1.0 * (random.random(z.shape) < p)),
    "ordinal": lambda z, random: (m := np.clip(3 + z, 1, 5), np.round(m)),
    "counts": lambda z, random: (m := np.exp(np.clip(z, -3, 3)), 1.0 * random.poisson(m)),
    "zero-inflated": lambda z, random: (m := np.maximum(z, 0), m * random.gamma(9, 1 / 9, z.shape)),
    "heavy-tailed": lambda z, random: (z, z + 0.3 * random.standard_t(2.5, z.shape)),
}


@pytest.mark.parametrize("kind", KINDS)
def test_kinds_of_value(kind):
    mean, values = KINDS[kind](low_rank(SHAPE, 2), np.random.default_rng(2))
    data = hide(values, 0.3)
    estimates = dtc.fit(data).to_numpy()
    assert np.nanmin(data) <= estimates.min() and estimates.max() <= np.nanmax(data)
    assert rmse(estimates, mean) < 0.35 * mean.std()


@pytest.mark.parametrize("estimator", ["anchored", "paper", "cp"])
@pytest.mark.parametrize(("scale", "shift"), [(1e-12, 0), (1e12, -3e12), (1, 1e9), (1e200, 0)])
def test_units_do_not_matter(estimator, scale, shift):
    data = np.round(hide(np.tanh(low_rank((12, 11, 10), 2)), 0.3, noise=0.1) * 1024) / 1024
    plain, other = (dtc.fit(x, estimator, 3).to_numpy() for x in (data, scale * data + shift))
    assert rmse((other - shift) / scale, plain) < 5e-3


@pytest.mark.parametrize("wild", [1e9, -1e4, 60])
def test_one_wild_outlier_leaves_the_other_estimates_alone(wild):
    truth = np.tanh(low_rank(SHAPE, 2))
    data = hide(truth, 0.4, noise=0.1)
    clean = rmse(dtc.fit(data, rank=3).to_numpy(), truth)
    data[3, 4, 5] = wild
    assert rmse(dtc.fit(data, rank=3).to_numpy(), truth) < 1.25 * clean


def test_one_giant_row_is_not_mistaken_for_outliers():
    sizes = np.r_[100, np.linspace(1, 9, 39)]
    truth = np.outer(sizes, np.linspace(1, 1.5, 12))
    data = hide(truth, 0.1, noise=0.01)
    data[0, 5] = np.nan
    assert dtc.complete(data)[0, 5] == pytest.approx(truth[0, 5], rel=0.05)


def test_thin_rows_shrink_toward_the_average_row_and_empty_ones_get_it():
    random = np.random.default_rng(0)
    truth = random.normal(size=(1, 20, 16)) + 0.3 * random.normal(size=(60, 1, 1))
    data = hide(truth, 0.3, noise=1)
    data[:2] = np.nan
    data[1, 0, 0] = truth[2:, 0, 0].mean() + 3
    estimates = dtc.fit(data).to_numpy()
    average = estimates[2:].mean(axis=0)
    assert rmse(estimates[0], average) < 0.1
    assert 0.02 < np.mean(estimates[1] - average) < 0.6


@pytest.mark.parametrize("estimator", ["anchored", "paper", "cp"])
def test_degenerate_inputs(estimator):
    constant = hide(np.full((5, 4, 3), 7.5), 0.3)
    assert (dtc.fit(constant, estimator).to_numpy() == 7.5).all()
    single = np.full((3, 3), np.nan)
    single[1, 2] = -2
    assert (dtc.fit(single, estimator).to_numpy() == -2).all()
    pair = dtc.fit(np.array([[1, np.nan], [np.nan, 3]]), estimator).to_numpy()
    assert ((pair >= 1) & (pair <= 3)).all()
    flat = np.outer(np.arange(1, 21), np.arange(1, 16))[:, None, :] / 300
    assert rmse(dtc.fit(hide(flat, 0.2), estimator).to_numpy(), flat) < 0.05


@pytest.mark.parametrize("seed", range(4))
def test_a_toy(seed):
    truth = np.einsum("i,j,k", *(np.linspace(1, 2, size) for size in (5, 4, 3)))
    data = hide(truth, 0.25, noise=0.01, seed=seed)
    inside = np.clip(truth, np.nanmin(data), np.nanmax(data))
    assert rmse(dtc.fit(data).to_numpy(), inside) < 0.05


def test_what_the_user_sets_is_used():
    data = hide(np.exp(low_rank(SHAPE, 2).clip(-2, 2)), 0.3, noise=0.1)
    given = {"rank": 5, "resolution": 3, "loss": "logistic", "ridge": 0.7, "anchor": 9.0}
    model = dtc.fit(data, **given, scale="root", bounds=(0.5, 2))
    assert given.items() <= model.summary["chosen"].items()
    assert (len(model.levels), model.level(-1).rank) == (6, 6)
    assert (model.to_numpy().min(), model.to_numpy().max()) == pytest.approx((0.5, 2), abs=0.05)
    assert np.ptp(dtc.fit(data, "cp", 2, ridge=1e9).to_numpy()) < 0.01 * np.nanstd(data)


def test_the_final_model_uses_the_held_out_entries():
    random = np.random.default_rng(0)
    truth = np.outer(random.uniform(1, 2, 400), random.uniform(1, 2, 5))
    data = hide(truth, 0.6)
    seen = ~np.isnan(data)
    model = dtc.fit(data)
    assert (
        np.abs(model.to_numpy() - truth)[seen].max() < 0.1
    )  # a row left out would be off by up to 1


def test_long_thin_modes_are_shared_between_levels():
    from dtc.simulate import SparseCase

    case = SparseCase((120_000, 40, 30), 2_100_000, 0)
    model, cells = dtc.fit(case.observations(), rank=6), case.test_cells(20_000)
    first, second = model.level(0).factors, model.level(9).factors
    assert np.array_equal(first[0], second[0]) and not np.array_equal(first[1], second[1])
    errors = model.summary["held_out"]["errors"]
    assert errors["model"]["rmse"] < 0.95 * errors["pilot"]["rmse"]
    assert rmse(model.estimate(cells.coords), cells.values) < 0.5 * cells.values.std()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"rank": 0}, "rank must be"),
        ({"rank": 2.5}, "rank must be"),
        ({"loss": "l2"}, "loss must be one of"),
        ({"ridge": -1}, "ridge must be"),
        ({"bounds": (1, 1)}, "low < high"),
        ({"symmetric": (0, 0)}, "two different modes"),
        ({"symmetric": (0, 1)}, "differ in length"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(dtc.InputError, match=message):
        dtc.fit(np.ones((3, 4)), **options)
