import pickle

import dask.array
import numpy as np
import pytest
from oracles import hide, low_rank

import dtc
from dtc.model import saving

SHAPE = (14, 12, 10)
CELLS = tuple(np.indices(SHAPE))


@pytest.fixture(scope="module")
def data():
    return hide(np.tanh(2 * low_rank(SHAPE, 2)), 0.3, noise=0.05)


@pytest.fixture(scope="module", params=["anchored", "paper", "cp"])
def model(request, data):
    return dtc.fit(data, request.param, rank=np.int64(3))


def test_every_way_of_asking_gives_the_same_bits(model):
    whole, lazy = model.to_numpy(), model.to_dask(chunks=(5, 7, 10))
    assert isinstance(lazy, dask.array.Array) and lazy.numblocks == (3, 2, 1)
    assert np.array_equal(lazy.compute(), whole)
    assert np.array_equal(lazy[3, ::-2, -1].compute(), whole[3, ::-2, -1])
    assert np.array_equal(model.predict(CELLS), whole)
    assert model.predict((3, 4, 5)) == whole[3, 4, 5]
    assert model.predict(([], [], [])).shape == (0,)


@pytest.mark.parametrize("in_memory_bytes", [saving.IN_MEMORY_BYTES, 0])
def test_a_saved_model_is_the_same_model(model, tmp_path, monkeypatch, in_memory_bytes):
    monkeypatch.setattr(saving, "IN_MEMORY_BYTES", in_memory_bytes)
    model.save(tmp_path / "m.zarr")
    loaded = dtc.load(tmp_path / "m.zarr")
    loaded.save(tmp_path / "m.zarr", overwrite=True)
    loaded = pickle.loads(pickle.dumps(loaded))
    assert loaded.is_stored == (not in_memory_bytes)
    assert loaded.summary == model.summary
    assert np.array_equal(loaded.to_numpy(), model.to_numpy())
    if model.summary["held_out"]:
        assert np.array_equal(loaded.interval(CELLS), model.interval(CELLS))


def test_a_large_model_goes_to_storage_without_passing_through_the_client(
    data, tmp_path, monkeypatch
):
    expected = dtc.fit(data, rank=3).to_numpy()
    monkeypatch.setattr(saving, "IN_MEMORY_BYTES", 0)
    model = dtc.fit(data, rank=3, workdir=tmp_path)
    assert model.is_stored and np.array_equal(model.to_numpy(), expected)


def test_a_lost_chunk_is_an_error_and_not_zeros(model, tmp_path):
    model.save(tmp_path / "m")
    next((tmp_path / "m").glob("*/ids_1/c/0")).unlink()
    with pytest.raises(dtc.StorageError, match="lost"):
        dtc.load(tmp_path / "m")


@pytest.mark.parametrize(
    ("at", "message"),
    [
        (([0], [0]), "each of the 3 modes"),
        (([0], [12], [0]), "index 12 is out of range"),
        (([-1], [0], [0]), "index -1 is out of range"),
        (([0.5], [0], [0]), "must be integers"),
        (([0, 1], [0, 1, 2], [0]), "differ in length"),
    ],
)
def test_bad_queries(model, at, message):
    with pytest.raises(dtc.InputError, match=message):
        model.predict(at)


@pytest.mark.parametrize("in_memory_bytes", [saving.IN_MEMORY_BYTES, 0])
def test_batches_threads_and_boxes_agree_on_a_symmetric_model(
    tmp_path, monkeypatch, in_memory_bytes
):
    half = np.tanh(low_rank((80, 80, 15), 2))
    data = hide(half + half.swapaxes(0, 1), 0.9, noise=0.05)
    data[7] = data[:, 7] = np.nan  # a row without entries
    dtc.fit(data, rank=3, ridge=1, resolution=10, symmetric=(0, 1)).save(tmp_path / "m")
    monkeypatch.setattr(saving, "IN_MEMORY_BYTES", in_memory_bytes)
    model, cells = dtc.load(tmp_path / "m"), np.indices(data.shape)
    whole, (low, high) = model.to_numpy(), model.interval(cells)
    assert np.array_equal(whole, whole.swapaxes(0, 1))
    assert np.array_equal(model.predict(cells), whole)
    assert np.array_equal(model.to_dask(chunks=(33, 50, 9)).compute(), whole)
    assert (low <= whole).all() and (whole <= high).all() and (low < high).all()
    few = tuple(np.random.default_rng(0).integers(data.shape, size=(20, 3)).T)
    assert np.array_equal(model.predict(few), whole[few])
    np.testing.assert_allclose(model.interval(few), (low[few], high[few]), atol=1e-6)
