import numpy as np
import pytest
import tensorly
from oracles import LOSSES, hide, level_loss, low_rank, rmse

import dtc

SIDE = np.arange(1, 25)
ROW, COLUMN, TUBE = np.meshgrid(SIDE, SIDE, SIDE, indexing="ij")
LOW_SIGN_RANK = {
    "max": (np.log(1 + np.maximum.reduce([ROW, COLUMN, TUBE]) / 24), 2),
    "min": (np.exp(np.minimum.reduce([ROW, COLUMN, TUBE]) / 24), 2),
    "bands": (np.abs(ROW - COLUMN) / 24, 3),
    "identity": (1.0 * (ROW == COLUMN), 3),
}


@pytest.mark.parametrize("name", LOW_SIGN_RANK)
def test_high_rank_tensors_are_recovered_at_their_sign_rank(name):
    truth, rank = LOW_SIGN_RANK[name]
    assert np.linalg.matrix_rank(truth.reshape(24, -1)) >= 23
    data = hide(truth, 0.3)
    signs = dtc.fit(data, "paper", rank, resolution=20).to_numpy()
    squares = dtc.fit(data, "cp", rank).to_numpy()
    error = np.abs(signs - truth).mean()
    assert error < 1.25 * np.ptp(truth) / 40  # about one bin; half of one is the best at the ends
    assert error < 0.65 * np.abs(squares - truth).mean()


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("shape", [(60, 50), (14, 12, 13), (3,) * 8])
def test_every_loss_and_order_completes(shape, loss):
    truth = np.tanh(low_rank(shape, 1, mean=1.5))
    data = hide(truth, 0.3, noise=0.02)
    model = dtc.fit(data, "paper", 2, 10, loss)
    gaps = np.nonzero(np.isnan(data))
    assert rmse(model.predict(gaps), truth[gaps]) < 0.25 * truth.std()


def test_the_estimate_is_the_trapezoid_average_of_the_levels_signs():
    data = hide(low_rank((9, 8, 7), 2), 0.3, noise=0.1)
    model = dtc.fit(data, "paper", 3, resolution=12, bounds=(-6, 10))
    np.testing.assert_allclose(model.levels, np.linspace(-6, 10, 25)[1:-1], atol=1e-12)
    assert model.level(0).rank == 3
    signs = sum(np.sign(tensorly.cp_to_tensor(model.level(i))) for i in range(23))
    np.testing.assert_allclose(model.to_numpy(), 2 + 8 * signs / 24, atol=1e-5)


def test_a_level_minimises_the_penalised_objective():
    from scipy.optimize import minimize

    data = hide(np.tanh(low_rank((8, 7, 6), 2)), 0.3, noise=0.1)
    index, ridge = np.nonzero(~np.isnan(data)), 2e-4
    model = dtc.fit(data, "paper", 2, resolution=2, ridge=ridge, bounds=(-1, 1))
    values = np.clip(data[index], -1, 1)

    def objective(flat):
        factors = np.split(flat.reshape(-1, 2), [8, 15])
        penalty = ridge * np.sum(tensorly.cp_to_tensor((None, factors)) ** 2)
        return level_loss(factors, index, values, 0.0, "hinge", 1.0) / len(values) + penalty

    ours = np.concatenate(model.level(1).factors).ravel()
    assert objective(ours) <= 1.02 * minimize(objective, ours).fun


def test_fits_stop_by_convergence():
    easy = dtc.fit(hide(low_rank((20, 20, 20), 1), 0.5, 0.3), "paper", 2, 4)
    hard = dtc.fit(hide(np.sin(2 * low_rank((20, 20, 20), 3)), 0.5, 0.01), "paper", 8, 4)
    assert easy.summary["chosen"]["passes"] < hard.summary["chosen"]["passes"] < 1000


def test_rank_and_resolution_are_chosen_if_not_given():
    truth = low_rank((20, 20, 20), 2)
    model = dtc.fit(hide(truth, 0.3, noise=0.05), "paper")
    assert 3 <= model.summary["chosen"]["rank"] <= 4
    assert rmse(model.to_numpy(), truth) < 0.35
    with pytest.raises(dtc.InputError, match="no intervals"):
        model.interval(([0], [0], [0]))
