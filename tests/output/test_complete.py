import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import scipy.sparse
import sparse
import xarray as xr

import dtc
from dtc.data import sizes
from dtc.output import filling

QUICK = {"estimator": "cp", "rank": 2, "ridge": 1.0}
RANDOM = np.random.default_rng(0)
TRUTH = np.einsum("i,j,k", *(RANDOM.uniform(1, 2, size) for size in (5, 7, 6)))
GAPS = RANDOM.random(TRUTH.shape) < 0.2
GAPPY = np.where(GAPS, np.nan, TRUTH)


@pytest.fixture(autouse=True)
def small_boxes(monkeypatch):
    monkeypatch.setattr(filling, "BOX_CELLS", 64)


def assert_completed(values, truth=TRUTH, gaps=GAPS):
    values = np.asarray(values).reshape(truth.shape)
    np.testing.assert_array_equal(values[~gaps], truth[~gaps])
    estimate = dtc.fit(np.where(gaps, np.nan, truth), **QUICK).to_numpy()
    np.testing.assert_allclose(values[gaps], estimate[gaps], rtol=1e-6)


@pytest.mark.parametrize(
    ("data", "values"),
    [
        (GAPPY, np.asarray),
        (np.asfortranarray(GAPPY), np.asarray),
        (np.ma.masked_array(np.nan_to_num(GAPPY), GAPS), lambda result: result.filled(np.nan)),
        (sparse.COO.from_numpy(np.nan_to_num(GAPPY)), sparse.COO.todense),
        (sparse.GCXS.from_numpy(GAPPY, fill_value=np.nan), sparse.GCXS.todense),
        (da.from_array(GAPPY, chunks=3), da.Array.compute),
    ],
)
def test_an_array_comes_back_as_the_same_kind(data, values):
    result = dtc.complete(data, **QUICK)
    assert type(result) is type(data)
    assert_completed(values(result))


@pytest.mark.parametrize("kind", [scipy.sparse.csr_array, scipy.sparse.coo_matrix])
def test_scipy_sparse(kind):
    result = dtc.complete(kind(np.nan_to_num(GAPPY[0])), **QUICK)
    assert type(result) is kind
    assert_completed(result.toarray(), TRUTH[0], GAPS[0])


@pytest.mark.parametrize("dtype", ["u1", "i8", "u8", "f4"])
def test_observed_cells_come_back_exactly_and_gaps_are_not_rounded(dtype):
    counts = np.where(GAPS, 0, TRUTH * 30).astype(dtype)
    result = dtc.complete(counts, missing=0, **QUICK)
    assert result.dtype == ("f4" if dtype == "f4" else "f8")
    assert (result[~GAPS] == counts[~GAPS]).all()
    assert (result[GAPS] % 1).any()


def test_integers_that_would_be_rounded_are_refused():
    with pytest.raises(dtc.InputError, match="9007199254740993 has more digits"):
        dtc.complete(np.array([[1, 2**53 + 1], [3, 4]]), **QUICK)


def test_denoise_replaces_observed_cells():
    noisy = GAPPY + np.random.default_rng(1).normal(0, 0.2, GAPPY.shape)
    for data in noisy, da.from_array(noisy, chunks=3):
        result = np.asarray(dtc.complete(data, denoise=True, **QUICK))
        assert np.abs(result - TRUTH).mean() < 0.75 * np.nanmean(np.abs(noisy - TRUTH))


@pytest.mark.parametrize("lazy", [False, True])
def test_xarray_keeps_dims_coords_and_attrs(lazy):
    coords = {"site": list("edcba"), "day": pd.date_range("2024", periods=7), "run": 3}
    array = xr.DataArray(GAPPY, coords, ["site", "day", "hour"], "flow", {"units": "m3"})
    array = array.chunk(site=2) if lazy else array
    result = dtc.complete(array, **QUICK)
    assert (result.chunks is not None) == lazy
    assert result.copy(data=GAPPY).identical(array)
    assert_completed(result)
    both = dtc.complete(xr.Dataset({"flow": array, "other": -array}), variable="flow", **QUICK)
    assert both.flow.identical(result) and both.other.isnull().any()


def test_a_lazy_result_outlives_the_working_folder(tmp_path):
    result = dtc.complete(da.from_array(GAPPY, chunks=3), workdir=tmp_path / "work", **QUICK)
    assert not list(tmp_path.rglob("*.json"))
    assert_completed(result)


def test_a_store(tmp_path):
    assert_completed(dtc.complete(dtc.ingest(GAPPY, tmp_path / "a.zarr"), **QUICK))
    assert dtc.observations(tmp_path / "a.zarr").store == str(tmp_path / "a.zarr")
    assert_completed(dtc.complete(tmp_path / "a.zarr", **QUICK))


def long_table():
    labels = [[f"00{n}" for n in range(5)], pd.date_range("2024", periods=7), np.arange(6) + 2**62]
    index = pd.MultiIndex.from_product(labels, names=["code", "day", "id"])
    return pd.DataFrame({"value": GAPPY.ravel()}, index).reset_index()


def test_the_grid_has_every_combination_with_labels_as_given():
    table = long_table().astype({"code": "category"})
    result = dtc.complete(table.dropna().sample(frac=1, random_state=0), **QUICK)
    pd.testing.assert_frame_equal(result.iloc[:, :3], table.iloc[:, :3])
    assert_completed(result["value"])
    assert (result["filled"] == GAPS.ravel()).all()


def test_rows_keeps_order_index_and_other_columns():
    table = long_table().assign(note="kept", filled="mine").iloc[::-1]
    before = table.copy()
    result = dtc.complete(table, fill="rows", modes=["code", "day", "id"], **QUICK)
    pd.testing.assert_frame_equal(table, before)
    pd.testing.assert_frame_equal(
        result.drop(columns=["value", "filled_"]), table.drop(columns="value")
    )
    assert_completed(result["value"][::-1])
    assert result["filled_"].equals(table["value"].isna())


@pytest.mark.parametrize("fill", ["grid", "rows"])
@pytest.mark.parametrize(
    ("wrap", "values"),
    [
        (lambda table: dd.from_pandas(table, npartitions=3), lambda r: r.compute()["value"]),
        (lambda table: table.set_index("code"), lambda result: result["value"]),
        (pa.Table.from_pandas, lambda result: result["value"]),
        (lambda table: table.set_index(["code", "day", "id"]), lambda result: result["value"]),
        (lambda table: table.set_index(["code", "day", "id"])["value"], lambda result: result),
    ],
)
def test_a_table_comes_back_as_the_same_kind(fill, wrap, values):
    table = wrap(long_table())
    result = dtc.complete(table, fill=fill, **QUICK)
    assert type(result) is type(table)
    assert_completed(values(result))


def test_repeats_are_averaged_in_the_grid_and_kept_in_rows():
    table = pd.DataFrame({"a": list("xxxy"), "b": list("ppqq"), "value": [1.0, 2.0, 3.0, 4.0]})
    assert dtc.complete(table, **QUICK)["value"][0] == 1.5
    assert dtc.complete(table, fill="rows", **QUICK)["value"].tolist() == [1, 2, 3, 4]


def test_a_gap_takes_the_value_of_its_mirror_cell():
    whole = RANDOM.random((9, 9, 3))
    whole = whole + whole.swapaxes(0, 1)
    upper = np.where(np.tri(9, k=-1, dtype=bool)[..., None], np.nan, whole)
    table = xr.DataArray(upper, name="value").to_dataframe().reset_index()
    for data, fill, values in [
        (upper, "grid", np.asarray),
        (da.from_array(upper, chunks=(4, 5, 3)), "grid", np.asarray),
        (table, "rows", lambda result: result["value"]),
        (dd.from_pandas(table, npartitions=2), "rows", lambda result: result.compute()["value"]),
    ]:
        result = dtc.complete(data, fill=fill, symmetric=(0, 1), **QUICK)
        np.testing.assert_array_equal(np.ravel(values(result)), whole.ravel())


def test_a_grid_past_the_limit_points_to_rows_and_predict(monkeypatch):
    monkeypatch.setattr(sizes, "MOST_GRID_ROWS", 100)
    with pytest.raises(dtc.InputError, match=r"210 rows.*fill='rows'.*predict"):
        dtc.complete(long_table(), **QUICK)
    assert len(dtc.complete(long_table(), fill="rows", **QUICK)) == 210


def test_a_dense_result_that_cannot_fit_is_refused_with_its_size():
    huge = sparse.COO([[0, 1]] * 3, [1.0, 2.0], (10**5,) * 3)
    with pytest.raises(dtc.InputError, match=r"PiB.*predict"):
        dtc.complete(huge, **QUICK)


def test_rows_needs_a_table():
    with pytest.raises(dtc.InputError, match="not a table"):
        dtc.complete(GAPPY, fill="rows")


def test_an_undirected_edge_list_with_absent_zero():
    edges = pd.DataFrame({"a": ["x", "y"], "b": ["y", "z"], "weight": [5, 7]})
    result = dtc.complete(edges, absent="zero", symmetric=("a", "b"), **QUICK)
    assert result["weight"].tolist() == [0, 5, 0, 5, 0, 7, 0, 7, 0]
