import dask.array as da
import numpy as np
import pytest
import scipy.io
import scipy.sparse
import sparse
import xarray as xr
import zarr
from reading import cells_of, rows_in, rows_of, saved, survey

import dtc
from dtc.data.readers import dense, files

GAPPY = np.arange(24.0).reshape(2, 3, 4) / 7
GAPPY[0, 1, 2] = GAPPY[1, 0, 0] = np.nan


@pytest.fixture(autouse=True)
def small_parts(monkeypatch):
    monkeypatch.setattr(dense, "PART_ENTRIES", 5)


@pytest.mark.parametrize(
    "wrap",
    [
        np.asfortranarray,
        np.ndarray.tolist,
        xr.DataArray,
        zarr.array,
        lambda array: array.astype(">f8"),
        lambda array: np.ma.masked_array(np.nan_to_num(array, nan=99), np.isnan(array)),
        lambda array: da.from_array(array, chunks=(1, 2, 3)),
        lambda array: da.from_array(array, chunks=-1),
        lambda array: da.from_array(np.ma.masked_invalid(array), chunks=2),
        lambda array: sparse.COO.from_numpy(array, fill_value=np.nan),
        lambda array: da.from_array(sparse.COO.from_numpy(array, fill_value=np.nan), chunks=2),
    ],
)
def test_every_kind_of_array_gives_the_same_entries(wrap):
    assert rows_of(wrap(GAPPY)) == cells_of(GAPPY)


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("dtype", ["u1", ">i2", "u8", "f4", "?"])
def test_npy_is_read_in_parts_and_exactly(tmp_path, order, dtype):
    array = np.arange(24).reshape(2, 3, 4).astype(dtype, order=order)
    np.save(tmp_path / "a.npy", array)
    assert len(dtc.observations(tmp_path / "a.npy").source.parts) == 5
    assert rows_of(tmp_path / "a.npy") == cells_of(array)


def test_tiny_chunks_are_joined_into_parts(monkeypatch):
    monkeypatch.setattr(dense, "PART_ENTRIES", 16)
    for array in zarr.array(GAPPY, chunks=(1, 1, 1)), da.from_array(GAPPY, chunks=1):
        assert len(dtc.observations(array).source.parts) <= 4
        assert rows_of(array) == cells_of(GAPPY)


def test_a_truncated_npy_is_refused(tmp_path):
    np.save(tmp_path / "a.npy", GAPPY)
    cut = saved(tmp_path, "cut.npy", (tmp_path / "a.npy").read_bytes()[:-8])
    with pytest.raises(dtc.InputError, match="cut short"):
        rows_of(cut)


def test_sentinels_are_compared_in_the_type_of_the_array():
    array = np.array([[1, -999.9], [0, 2]], np.float32)
    assert rows_of(array, missing=[np.float64(-999.9), "0"]) == [(0, 0, 1), (1, 1, 2)]
    assert len(rows_of(np.array([[255, 1]], np.uint8), missing=-1)) == 2


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (np.ones(3), "at least 2 modes"),
        (np.ones((2, 2), complex), "real numbers"),
        (np.ones((0, 2)), "nothing is observed"),
        ([[1, 2], [3]], "not an array of numbers"),
        ({"a": 1}, "cannot read a dict"),
    ],
)
def test_what_is_not_a_tensor_is_refused(data, message):
    with pytest.raises(dtc.InputError, match=message):
        dtc.observations(data)


def listed(kind, coords, values, shape=(2, 2)):
    if kind == "scipy":
        return scipy.sparse.coo_array((values, tuple(coords)), shape)
    return sparse.COO(np.array(coords), np.array(values), shape, has_duplicates=False)


@pytest.mark.parametrize("kind", ["scipy", "sparse"])
class TestZeroAgainstMissing:
    def test_stored_zeros_and_repeats_are_observations(self, kind):
        array = listed(kind, [[0, 1, 1], [0, 1, 1]], [0.0, 2.0, 3.0])
        assert rows_of(array) == [(0, 0, 0), (1, 1, 2), (1, 1, 3)]

    def test_absent_zero_observes_the_unlisted_cells(self, kind):
        array = listed(kind, [[0, 1], [0, 1]], [np.nan, 2.0])
        assert rows_of(array, absent="zero") == [(0, 0, None), (0, 1, 0), (1, 0, 0), (1, 1, 2)]

    def test_nan_beside_a_zero_fill_is_ambiguous(self, kind):
        array = listed(kind, [[0, 1], [0, 1]], [np.nan, 2.0])
        with pytest.raises(dtc.InputError, match="ambiguous"):
            rows_of(array)
        assert rows_of(array, absent="missing") == [(0, 0, None), (1, 1, 2)]

    def test_one_distinct_value_is_ambiguous(self, kind):
        array = listed(kind, [[0, 1], [0, 1]], [1, 1])
        with pytest.raises(dtc.InputError, match="zeros or gaps"):
            survey(dtc.observations(array).source)
        assert survey(dtc.observations(array, absent="missing").source)[1] == 2

    def test_absent_zero_is_refused_on_a_huge_grid(self, kind):
        array = listed(kind, [[0], [0]], [1], (10**6, 10**6))
        with pytest.raises(dtc.InputError, match="over the limit"):
            rows_of(array, absent="zero")


def test_an_edge_listed_one_way_does_not_make_its_mirror_a_zero(tmp_path):
    edges = saved(tmp_path, "edges.csv", "from,to,weight\na,b,5\n")
    source = dtc.observations(edges, absent="zero").source_for(("from", "to"))
    assert rows_in(source) == [(0, 0, 0), (0, 1, 5), (1, 1, 0)]
    assert [labels.to_pylist() for labels in source.labels] == [["a", "b"], ["a", "b"]]


def test_matrix_market_keeps_zeros_and_repeats_and_counts_from_one(tmp_path):
    text = "%%MatrixMarket matrix coordinate real general\n3 2 3\n1 1 0\n2 2 1.5\n2 2 2.5\n"
    path = saved(tmp_path, "a.mtx", text)
    assert rows_of(path) == [(1, 1, 0), (2, 2, 1.5), (2, 2, 2.5)]
    assert dtc.observations(path).source.shape == (3, 2)


@pytest.mark.parametrize("save", [scipy.sparse.save_npz, sparse.save_npz])
def test_sparse_npz(tmp_path, save):
    kind = "sparse" if save is sparse.save_npz else "scipy"
    save(tmp_path / "a.npz", listed(kind, [[0, 1], [0, 1]], [0.0, 2.0]))
    assert rows_of(tmp_path / "a.npz") == [(0, 0, 0), (1, 1, 2)]


def save_hdf5_mat(path, arrays):
    import h5py

    with h5py.File(path, "w", userblock_size=512) as file:
        for name, array in arrays.items():
            file.create_dataset(name, data=array.T).attrs["MATLAB_class"] = np.bytes_("double")
    with open(path, "r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM")


def dataset(arrays):
    return xr.Dataset({name: (list("abc")[: a.ndim], a) for name, a in arrays.items()})


def save_plain_zarr(path, arrays):
    group = zarr.open_group(path)
    for name, array in arrays.items():
        group.create_array(name, data=array)


CONTAINERS = [
    ("a.npz", 0, lambda path, arrays: np.savez(path, **arrays)),
    ("a.mat", 1, scipy.io.savemat),
    ("a.mat", 1, save_hdf5_mat),
    ("a.zarr", 0, save_plain_zarr),
    ("a.zarr", 0, lambda path, arrays: dataset(arrays).to_zarr(path, zarr_format=2)),
    ("a.nc", 0, lambda path, arrays: dataset(arrays).to_netcdf(path, engine="h5netcdf")),
    ("a.nc", 0, lambda path, arrays: dataset(arrays).to_netcdf(path, engine="scipy")),
]


@pytest.mark.parametrize(("name", "base", "save"), CONTAINERS)
def test_the_only_tensor_in_a_file_is_found(tmp_path, name, base, save):
    save(tmp_path / name, {"flow": GAPPY, "age": np.ones(2)})
    assert rows_of(tmp_path / name) == cells_of(GAPPY, base)


@pytest.mark.parametrize(("name", "base", "save"), CONTAINERS)
def test_one_of_several_tensors_must_be_named(tmp_path, name, base, save):
    save(tmp_path / name, {"flow": GAPPY, "speed": -GAPPY})
    with pytest.raises(dtc.InputError, match=r"flow \(2, 3, 4\).*--variable"):
        dtc.observations(tmp_path / name)
    with pytest.raises(dtc.InputError, match="no array 'flux'"):
        dtc.observations(tmp_path / name, variable="flux")
    assert rows_of(tmp_path / name, variable="speed") == cells_of(-GAPPY, base)


def test_an_array_inside_a_matlab_struct(tmp_path):
    scipy.io.savemat(tmp_path / "a.mat", {"study": {"data": GAPPY, "title": "x"}})
    assert rows_of(tmp_path / "a.mat", variable="study.data") == cells_of(GAPPY, 1)


def test_a_tensor_toolbox_sptensor_is_not_taken_for_its_matrix_of_indices(tmp_path):
    fields = {"subs": [[1, 2, 3], [2, 1, 1]], "vals": [[0.5], [7]], "size": [2, 2, 4]}
    scipy.io.savemat(tmp_path / "a.mat", {"X": fields})
    assert rows_of(tmp_path / "a.mat") == [(1, 2, 3, 0.5), (2, 1, 1, 7)]


def r_array(kind, cells, names=None):
    """A 2 × 2 array as R's saveRDS(ascii=TRUE) writes it."""

    def attribute(name):
        return [1026, 1, 262153, len(name), name]

    words = ["A", 2, 262400, 131840, 512 + kind, 4, *cells, *attribute("dim"), 13, 2, 2, 2]
    if names:
        words += [*attribute("dimnames"), 19, 2]
        for side in names:
            words += [16, 2, *(word for name in side for word in (262153, len(name), name))]
    return "\n".join(map(str, [*words, 254, ""]))


@pytest.mark.parametrize("kind", [13, 14], ids=["integer", "double"])
@pytest.mark.parametrize("names", [None, (["a", "b"], ["x", "y"])])
def test_r_arrays_are_column_major_with_na_as_a_gap(tmp_path, kind, names):
    path = saved(tmp_path, "a.rds", r_array(kind, [1, 2, "NA", 4], names))
    assert rows_of(path) == [(1, 1, 1), (2, 1, 2), (2, 2, 4)]
    if names:
        assert [labels.to_pylist() for labels in dtc.observations(path).source.labels] == [*names]


def test_rdata_holds_named_arrays(tmp_path):
    import rdata

    rdata.write_rda(tmp_path / "a.RData", {"A": GAPPY, "iq": np.ones(4)})
    assert rows_of(tmp_path / "a.RData") == cells_of(GAPPY, 1)


def test_an_absent_extra_names_its_install_command(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "find_spec", lambda module: None)
    with pytest.raises(dtc.InputError, match=r"pip install 'dtc\[r\]'"):
        dtc.observations(saved(tmp_path, "a.rds", ""))


@pytest.mark.parametrize("ending", ["npy", "npz", "mat", "nc", "rds", "mtx", "parquet", "csv.gz"])
def test_a_damaged_file_gets_one_line_with_its_name(tmp_path, ending):
    with pytest.raises(dtc.InputError, match=rf"junk\.{ending} is not a valid") as caught:
        dtc.observations(saved(tmp_path, f"junk.{ending}", "junk" * 100))
    assert "\n" not in str(caught.value)


def test_xarray_names_and_labels_the_modes():
    array = xr.DataArray(GAPPY, {"site": ["z", "a"]}, ["site", "day", "hour"], "flow")
    source = dtc.observations(array).source
    assert (source.modes, source.value) == (("site", "day", "hour"), "flow")
    assert [labels and labels.to_pylist() for labels in source.labels] == [["z", "a"], None, None]


def test_observations_accept_observations_and_add_options():
    first = dtc.observations(GAPPY, modes="a,b,c")
    assert dtc.observations(first) is first
    second = dtc.observations(first, missing=0)
    assert second.source.modes == ("a", "b", "c")
    assert rows_of(second) == cells_of(GAPPY)[1:]
