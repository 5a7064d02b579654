import os
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import dtc
from dtc.data.readers import text
from dtc.output import filling

QUICK = "--estimator cp --rank 2 --ridge 1"
RANDOM = np.random.default_rng(1)
TRUTH = np.einsum("i,j,k", *(RANDOM.uniform(1, 2, size) for size in (4, 6, 5)))
GAPS = RANDOM.random(TRUTH.shape) < 0.2
GAPPY = np.where(GAPS, np.nan, TRUTH)
LABELS = {
    "land": ["=1+1", "Côte, d'Ivoire", "NA", "null"],
    "code": ["007", "8", "9", "10", "9007199254740992", "9007199254740993"],
    "day": [f"2024-01-0{day}" for day in range(1, 6)],
}
TABLE = xr.DataArray(GAPPY, LABELS, list(LABELS), "sales").to_dataframe().reset_index()


@pytest.fixture(autouse=True)
def inputs(dtc_command, monkeypatch):
    monkeypatch.setattr(filling, "BOX_CELLS", 50)
    monkeypatch.setattr(text, "SPAN_BYTES", 2000)
    TABLE.to_csv("sales.csv", index=False)
    np.save("a.npy", GAPPY)
    np.savetxt("a.tns", np.column_stack([np.argwhere(~GAPS) + 1, TRUTH[~GAPS]]), "%d %d %d %.17g")


def read_table(path):
    if path.endswith("parquet"):
        return pd.read_parquet(path)
    separator, kinds = "\t" if ".tsv" in path else ",", dict.fromkeys(LABELS, str)
    exact = {"sales": float}
    return pd.read_csv(path, sep=separator, dtype=kinds, keep_default_na=False, converters=exact)


@cache
def estimate():
    return dtc.fit(GAPPY, estimator="cp", rank=2, ridge=1).to_numpy()


def assert_completed(values):
    values = np.asarray(values).reshape(TRUTH.shape)
    assert (values[~GAPS] == TRUTH[~GAPS]).all()
    np.testing.assert_allclose(values[GAPS], estimate()[GAPS], rtol=1e-6)


@pytest.mark.parametrize("fill", ["grid", "rows"])
@pytest.mark.parametrize("output", ["out.csv", "out.tsv.gz", "new/out.parquet"])
def test_a_table_comes_back_with_labels_as_typed_as_in_python(dtc_command, output, fill):
    facts = dtc_command(f"complete sales.csv -o {output} --fill {fill} {QUICK} --json").facts
    assert (facts["rows"], facts["entries"], facts["output"]) == (120, (~GAPS).sum(), output)
    result = read_table(output)
    assert result[list(LABELS)].equals(TABLE[list(LABELS)])
    assert_completed(result["sales"])
    assert (result["filled"] == GAPS.ravel()).all()
    in_python = dtc.complete("sales.csv", fill=fill, estimator="cp", rank=2, ridge=1)
    pd.testing.assert_frame_equal(result, in_python, check_exact=True)
    assert not [path for path in Path().rglob("*") if "work" in path.name or "partial" in path.name]


@pytest.mark.parametrize("output", ["out.zarr", "out.nc"])
def test_xarray_opens_the_output_with_the_labels(dtc_command, output):
    for extra in "", "--overwrite", "--overwrite":
        assert dtc_command(f"complete sales.csv -o {output} {QUICK} {extra}").code == 0
        with xr.open_dataset(output) as result:
            assert {name: result[name].values.tolist() for name in result.sales.dims} == LABELS
            assert_completed(result.sales)


@pytest.mark.parametrize("output", ["out.zarr", "out.nc"])
def test_netcdf_keeps_coords_and_attrs_but_not_its_packing(dtc_command, output):
    coords = {"time": pd.date_range("2024", periods=4), "height": ("y", np.arange(6.0))}
    array = xr.DataArray(GAPPY, coords, ["time", "y", "x"], "heat", {"units": "K"})
    packing = {"dtype": "int16", "scale_factor": 0.01, "_FillValue": -1}
    array.to_netcdf("in.nc", encoding={"heat": packing}, engine="h5netcdf")
    assert dtc_command(f"complete in.nc -o {output} {QUICK}").code == 0
    with xr.open_dataarray(output) as result:
        assert result.copy(data=GAPPY).identical(array)
        np.testing.assert_allclose(result.values[~GAPS], TRUTH[~GAPS], atol=0.01)
        assert not np.allclose(result.values[GAPS], result.values[GAPS].round(2), 0, 1e-6)


@pytest.mark.parametrize("source", ["a.npy", "a.tns"])
def test_npy_output(dtc_command, source):
    assert dtc_command(f"complete {source} -o out.npy {QUICK}").code == 0
    assert_completed(np.load("out.npy"))


def test_formulas_are_pointed_out_or_made_text(dtc_command):
    assert "--spreadsheet" in dtc_command(f"complete sales.csv -o a.csv {QUICK}").out
    assert "Note" not in dtc_command(f"complete sales.csv -o b.csv {QUICK} --spreadsheet").out
    assert Path("b.csv").read_bytes().startswith(b"\xef\xbb\xbfland,")
    assert read_table("b.csv")["land"].unique().tolist() == ["'=1+1", *LABELS["land"][1:]]


def test_ingest_then_complete_and_describe(dtc_command):
    ingested = dtc_command("ingest sales.csv -o store.zarr --json").facts
    for path, kind in ("store.zarr", "store"), ("sales.csv", "data"):
        described = dtc_command(f"info {path} --json").facts
        assert described.pop("kind") == kind
        assert described.items() <= ingested.items() and described["shape"] == [4, 6, 5]
    assert dtc_command(f"complete store.zarr -o out.csv {QUICK}").code == 0
    assert_completed(read_table("out.csv")["sales"])


def test_predict_keeps_the_rows_of_the_query_in_their_order(dtc_command):
    assert dtc_command(f"fit sales.csv -o model.zarr {QUICK}").code == 0
    assert dtc_command("info model.zarr --json").facts["estimator"] == "cp"
    query = (
        TABLE.assign(expected=estimate().ravel())
        .drop(columns="sales")
        .sample(frac=1, random_state=0)
    )
    query.iloc[:, ::-1].to_csv("query.csv", index=False)
    assert dtc_command("predict model.zarr query.csv -o out.parquet --coverage 0.9").code == 0
    result = pd.read_parquet("out.parquet")
    assert list(result) == ["expected", "day", "code", "land", "estimate", "low", "high"]
    np.testing.assert_allclose(result["estimate"], query["expected"], rtol=1e-6)
    assert (result["low"] <= result["high"]).all()


def test_an_unseen_label_is_named_with_its_line_and_nothing_is_written(dtc_command):
    dtc_command(f"fit sales.csv -o model.zarr {QUICK}")
    Path("query.csv").write_text("land,code,day\nNA,007,2024-01-01\nNA,7,2024-01-01\n")
    ran = dtc_command("predict model.zarr query.csv -o out.csv")
    assert ran.code == 2 and "query.csv, line 3: code has the label '7'" in ran.err
    assert not [name for name in os.listdir() if "out" in name]
    assert dtc_command("predict model.zarr query.csv -o out.csv --unseen average").code == 0
    assert np.isfinite(read_table("out.csv")["estimate"]).all()


@pytest.mark.parametrize("base", [0, 1])
def test_a_tns_query_counts_from_the_base_of_the_model(dtc_command, base):
    np.savetxt("b.tns", np.column_stack([np.argwhere(~GAPS) + base, TRUTH[~GAPS]]))
    assert dtc_command(f"fit b.tns -o model.zarr {QUICK} --json").facts["base"] == base
    Path("query.tns").write_text("1 2 3\n")
    assert dtc_command("predict model.zarr query.tns -o out.csv").code == 0
    expected = estimate()[1 - base, 2 - base, 3 - base]
    assert read_table("out.csv")["estimate"].tolist() == [pytest.approx(expected)]


def test_the_summary_gives_the_held_out_error_beside_baselines(dtc_command):
    np.save("big.npy", np.tile(GAPPY, (3, 3, 3)))
    ran = dtc_command("complete big.npy -o out.npy --rank 1")
    for part in "12 × 18 × 15", "rank 1", "RMSE", "overall mean", "out.npy":
        assert part in ran.out


def test_a_dry_run_writes_nothing(dtc_command):
    before = set(os.listdir())
    assert dtc_command("complete a.tns -o out.zarr --dry-run --json").facts["plan"]
    assert set(os.listdir()) == before


def test_worker_processes_write_the_same_bytes(dtc_command):
    for name, where in ("here", ""), ("there", "--workers 2"):
        assert dtc_command(f"complete sales.csv -o {name}.csv {QUICK} {where}").code == 0
    assert Path("here.csv").read_bytes() == Path("there.csv").read_bytes()
