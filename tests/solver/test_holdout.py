"""Held-out cells: that they do not leak, resemble the gaps, and give honest intervals."""

import numpy as np
import pandas as pd
import pytest
from oracles import cp, hide, low_rank, rmse

import dtc


def network(nodes=24, layers=12):
    random = np.random.default_rng(0)
    rows = random.normal(size=(nodes, 2))
    noise = random.normal(0, 0.3, (nodes, nodes, layers))
    truth = cp([rows, rows, random.normal(1, 1, (layers, 2))])
    return truth, truth + (noise + noise.transpose(1, 0, 2)) / np.sqrt(2)


def coverage(model, at, values, wanted=0.9):
    low, high = model.interval(at, wanted)
    return np.mean((low <= values) & (values <= high))


def test_repeats_of_a_cell_do_not_leak():
    cells = np.indices((12, 12, 12)).reshape(3, -1)
    table = pd.DataFrame(dict(zip("ijk", cells, strict=True)))
    table["y"] = np.random.default_rng(0).normal(size=len(table))
    model = dtc.fit(dtc.observations(pd.concat([table] * 6), modes=list("ijk"), value="y"))
    assert model.summary["held_out"]["errors"]["model"]["rmse"] > 0.85


@pytest.mark.parametrize("symmetric", [(0, 1), None])
def test_mirror_cells_are_one_cell(symmetric):
    truth, values = network()
    model = dtc.fit(hide(values, 0.3), symmetric=symmetric)
    estimates = model.to_numpy()
    assert model.symmetric == (0, 1)
    assert np.array_equal(estimates, estimates.transpose(1, 0, 2))
    assert rmse(estimates, truth) < 0.1
    assert model.summary["held_out"]["errors"]["model"]["rmse"] > 0.27  # the noise is 0.3


def test_one_triangle_is_enough_and_symmetry_is_not_imagined():
    truth, values = network()
    upper = np.where(np.triu(np.ones((24, 24), bool))[:, :, None], values, np.nan)
    assert rmse(dtc.fit(upper, rank=2, symmetric=(0, 1)).to_numpy(), truth) < 0.15
    assert dtc.fit(hide(truth, 0.3, noise=0.01), rank=2).symmetric is None
    assert dtc.fit(hide(values, 0.3), rank=2, symmetric=False).symmetric is None


def test_an_edge_list_gets_one_set_of_nodes():
    edges = pd.DataFrame({"a": list("xxy"), "b": list("yzz"), "w": [1.0, 2.0, 3.0]})
    model = dtc.fit(dtc.observations(edges, modes=["a", "b"], value="w"), symmetric=("a", "b"))
    assert [axis.labels.to_pylist() for axis in model.axes] == [list("xyz")] * 2


def test_fibres_are_held_out_where_fibres_are_missing():
    truth, random = low_rank((70, 60, 12), 3), np.random.default_rng(0)
    own = 0.5 * random.normal(size=(70, 60, 1))  # only a fibre's other cells reveal this
    values = truth + own + 0.1 * random.normal(size=truth.shape)
    gaps = np.nonzero(np.broadcast_to(random.random((70, 60, 1)) < 0.3, truth.shape))
    data = values.copy()
    data[gaps] = np.nan
    model = dtc.fit(data)
    held_out = model.summary["held_out"]
    assert held_out["pattern"].startswith("whole fibres")
    actual = rmse(model.predict(gaps), values[gaps])
    assert held_out["errors"]["model"]["rmse"] == pytest.approx(actual, rel=0.15)
    assert 0.86 < coverage(model, gaps, values[gaps]) < 0.94
    assert dtc.fit(hide(values, 0.3), "cp", 2).summary["held_out"]["pattern"] == "random cells"


def test_intervals_are_calibrated_and_follow_the_noise():
    truth, random = low_rank((40, 40, 40), 2), np.random.default_rng(0)
    noise = np.where(np.arange(40) < 20, 0.1, 0.5)[:, None, None]
    values = truth + noise * random.normal(size=truth.shape)
    data = hide(values, 0.4)
    data[5] = np.nan
    model, gaps = dtc.fit(data, rank=2), np.isnan(data)
    gaps[5] = False
    for wanted in 0.5, 0.9, 0.99:
        assert coverage(model, np.nonzero(gaps), values[gaps], wanted) == pytest.approx(
            wanted, abs=0.025
        )
    low, high = model.interval(tuple(np.indices(truth.shape)))
    widths = (high - low).mean(axis=(1, 2))
    assert 3.5 < widths[20:].mean() / widths[6:20].mean() < 6.5
    assert widths[5] > 2 * widths[6:20].mean()


def test_too_few_cells_give_the_bounds_as_the_interval():
    model = dtc.fit(np.array([[1, 2, np.nan], [2, 4, 6]]))
    assert np.array(model.interval(([0], [2]))).ravel().tolist() == [1, 6]
    with pytest.raises(dtc.InputError, match="between 0 and 1"):
        model.interval(([0], [2]), 90)
