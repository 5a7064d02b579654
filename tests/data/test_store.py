import json

import numpy as np
import pytest
import sparse
from hypothesis import given, settings
from hypothesis import strategies as st

import dtc
from dtc.api import fitting
from dtc.data.blocks import join
from dtc.data.store import open_store


def listed(coords, values, shape):
    return sparse.COO(coords, values, shape, has_duplicates=False, sorted=True)


def entries(blocks):
    coords, values = join([blocks.read(number) for number in range(len(blocks))])
    return sorted(zip(*coords.tolist(), values.tolist(), strict=True))


@settings(max_examples=15, deadline=None, derandomize=True)
@given(
    shape=st.lists(st.integers(1, 9), min_size=2, max_size=5),
    count=st.integers(2, 300),
    dtype=st.sampled_from(["f8", "f4", "i8", "u1"]),
)
def test_a_store_holds_exactly_its_source_in_whatever_order(tmp_path_factory, shape, count, dtype):
    random, folder = np.random.default_rng(count), tmp_path_factory.mktemp("stores")
    coords = np.array([random.integers(size, size=count) for size in shape])
    values = (random.random(count) * (2**60 if dtype == "i8" else 200)).astype(dtype)
    values[:2] = 0, 1
    stores = [
        dtc.ingest(listed(coords[:, order], values[order], shape), folder / name, block_entries=64)
        for name, order in (("a", np.arange(count)), ("b", random.permutation(count)))
    ]
    assert entries(stores[0]) == sorted(zip(*coords.tolist(), values.tolist(), strict=True))
    assert stores[0].dtype == dtype and stores[0].token == stores[1].token

    sums, repeats = np.zeros(shape), np.zeros(shape)
    np.add.at(sums, tuple(coords), values)
    np.add.at(repeats, tuple(coords), 1)
    means = np.where(repeats, sums / np.maximum(repeats, 1), np.nan)
    as_array = stores[0].to_dask().compute()
    assert isinstance(as_array, sparse.COO)
    np.testing.assert_allclose(as_array.todense(), means, rtol=1e-6)


@pytest.mark.parametrize("last", [2**bits + more for bits in (8, 16, 31, 32) for more in (0, 1)])
def test_staging_keeps_indices_at_the_edge_of_each_width(tmp_path, monkeypatch, last):
    monkeypatch.setattr(fitting, "_IN_MEMORY_BYTES", 0)
    lines = [(1, 2, 0.5), (last - 1, 1, 1.5), (last, 3, 2.5)]
    (tmp_path / "a.tns").write_text("".join(f"{i} {j} {value}\n" for i, j, value in lines))
    staged = dtc.ingest(tmp_path / "a.tns", tmp_path / "staged", block_entries=2)
    assert entries(staged) == [(i - 1, j - 1, value) for i, j, value in lines]
    monkeypatch.undo()
    assert staged.token == dtc.ingest(tmp_path / "a.tns", tmp_path / "plain", block_entries=2).token


def test_blocks_are_balanced_when_one_row_holds_most_entries(tmp_path):
    random = np.random.default_rng(0)
    coords = random.integers(300, size=(3, 40_000))
    coords[0, :36_000] = 7
    source = listed(coords, random.random(40_000), (1000, 300, 300))
    sizes = [
        outline.size for outline in dtc.ingest(source, tmp_path / "s", block_entries=4000).outlines
    ]
    assert len(sizes) == 10 and max(sizes) < 1.2 * 4000


def test_cost_follows_the_entries_when_the_cells_overflow_int64(tmp_path):
    random = np.random.default_rng(0)
    rows = [np.sort(random.integers(1, 2**40, size=12)) for _ in range(3)]
    picks = random.integers(12, size=(3, 900))
    coords, values = [r[p] for r, p in zip(rows, picks, strict=True)], np.prod(picks + 5.0, axis=0)
    lines = (" ".join(map(str, line)) for line in zip(*coords, values, strict=True))
    (tmp_path / "wide.tns").write_text("\n".join(lines))
    dtc.ingest(tmp_path / "wide.tns", tmp_path / "s")
    model = dtc.fit(tmp_path / "s", rank=2)
    np.testing.assert_allclose(model.predict([c - 1 for c in coords]), values, rtol=0.02)
    with pytest.raises(dtc.InputError, match="predict the cells you need"):
        model.to_numpy()


@pytest.fixture
def store(tmp_path):
    dtc.ingest(np.random.default_rng(0).random((9, 8, 7)), tmp_path / "s", block_entries=200)
    return tmp_path / "s"


def test_damage_is_named(store):
    chunk = next(store.glob("*/values/c/1/0"))
    content = bytearray(chunk.read_bytes())
    content[40] ^= 1
    chunk.write_bytes(content)
    with pytest.raises(dtc.StorageError, match="corrupt"):
        dtc.fit(store, "cp", 1)
    chunk.unlink()
    with pytest.raises(dtc.StorageError, match=r"c/1/0 .* is lost"):
        dtc.fit(store, "cp", 1)


def test_a_newer_format_is_refused(store):
    root = json.loads((store / "zarr.json").read_text())
    root["attributes"]["dtc"]["version"] += 1
    (store / "zarr.json").write_text(json.dumps(root))
    with pytest.raises(dtc.InputError, match="upgrade dtc"):
        open_store(store)


def test_a_store_is_replaced_only_when_asked_and_only_by_a_whole_one(store):
    before = entries(open_store(store))
    with pytest.raises(dtc.InputError, match="overwrite"):
        dtc.ingest(np.eye(3), store)
    with pytest.raises(dtc.InputError, match="infinite"):
        dtc.ingest(np.full((2, 2), np.inf), store, overwrite=True)
    with pytest.raises(dtc.InputError, match="also an input"):
        dtc.ingest(store, store, overwrite=True)
    assert entries(open_store(store)) == before
    assert dtc.ingest(np.eye(3), store, overwrite=True).count == 9
    assert len(list(store.iterdir())) == 2


def test_a_folder_of_other_files_is_never_replaced(tmp_path):
    (tmp_path / "thesis.tex").write_text("years of work")
    with pytest.raises(dtc.InputError, match="never replaces"):
        dtc.ingest(np.eye(3), tmp_path, overwrite=True)
