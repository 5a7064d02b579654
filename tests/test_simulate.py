import numpy as np
import pandas as pd
import pytest

import dtc
from dtc import simulate
from dtc.cli import main
from dtc.data.blocks import join
from dtc.simulate import SparseCase, paper_model


@pytest.fixture(autouse=True)
def small_parts(monkeypatch, tmp_path):
    monkeypatch.setattr(simulate.sparse, "_PART_ENTRIES", 2000)
    monkeypatch.chdir(tmp_path)


def entries_of(case):
    return join([part() for part in case.parts()])


def cell_set(coords):
    return set(zip(*np.asarray(coords).tolist(), strict=True))


@pytest.mark.parametrize(
    ("name", "at_cell", "deviation"),
    [
        ("bands", 0.25, 0.15),
        ("max", np.log(1.5), 0.1 / 3**0.5),
        ("min", 2.5 - np.exp(0.25 ** (1 / 3)), 0.15),
    ],
)
def test_models_follow_their_formulas(name, at_cell, deviation):
    observed, truth = paper_model(name, size=21, seen=0.4)
    assert truth[5, 10, 20] == pytest.approx(at_cell)
    assert np.isfinite(observed).sum() == round(0.4 * 21**3)
    assert np.nanstd(observed - truth) == pytest.approx(deviation, rel=0.05)


def test_blocks_have_27_means_from_0_to_1_that_follow_the_seed():
    observed, truth = paper_model("blocks", size=20, seed=1)
    assert (len(np.unique(truth)), truth.min(), truth.max()) == (27, 0, 1)
    assert 0.29 < np.abs(observed - truth).max() <= 0.3
    assert np.array_equal(observed, paper_model("blocks", size=20, seed=1).observed)
    assert not np.array_equal(truth, paper_model("blocks", size=20, seed=2).truth)


@pytest.mark.parametrize(
    ("shape", "entries"),
    [((900, 200, 30), 30_000), ((40, 30, 20), 12_000), ((5,) * 6, 7000), ((10**4,) * 6, 5000)],
)
def test_sparse_cells_are_distinct_and_test_cells_are_new(shape, entries):
    case = SparseCase(shape, entries)
    assert len(case.parts()) > 1
    coords, values = entries_of(case)
    assert len(values) == len(cell_set(coords)) == entries
    assert (coords.min(axis=1) >= 0).all() and (coords.max(axis=1) < shape).all()
    assert np.std(values - case.truth(coords)) == pytest.approx(0.1, rel=0.05)
    test = case.test_cells(500)
    assert len(cell_set(test.coords) - cell_set(coords)) == 500
    assert np.array_equal(test.values, case.truth(test.coords))


def test_parts_add_up_to_the_law_of_one_draw():
    shape, entries = (60, 50, 40), 30_000
    drawn = (np.random.default_rng(0).random((4 * entries, 3)) ** 2 * shape).astype(int)
    direct = pd.DataFrame(drawn).drop_duplicates()[:entries].to_numpy().T
    for ours, expected in zip(entries_of(SparseCase(shape, entries)).coords, direct, strict=True):
        assert np.sort(np.bincount(ours)) == pytest.approx(np.sort(np.bincount(expected)), rel=0.15)


def test_sparse_truth_is_a_logistic_function_of_rank_5():
    truth = SparseCase((300, 200), 10).truth(np.indices((300, 200)))
    logits = np.log(truth / (1 - truth))
    assert np.linalg.matrix_rank(logits, tol=0.01) == 5
    assert logits.std() == pytest.approx(3, rel=0.15)


@pytest.mark.parametrize("output", ["out.tns", "out.parquet", "out.csv", "folder"])
def test_files_hold_the_entries(output, tmp_path):
    line = f"simulate sparse -o {output} --shape 90,40,20 --entries 9000 --seed 3 --truth t.csv"
    assert main([*line.split(), "--test-cells", "70"]) == 0
    case = SparseCase((90, 40, 20), 9000, seed=3)
    read = dtc.ingest(dtc.observations(output, shape=case.shape), "read.zarr")
    made = dtc.ingest(case.observations(), "made.zarr")
    assert np.array_equal(read.read(0).coords, made.read(0).coords)
    assert np.array_equal(read.read(0).values.astype(np.float32), made.read(0).values)
    *coords, truth = pd.read_csv("t.csv").to_numpy().T
    assert len(truth) == 70
    assert truth == pytest.approx(case.truth(np.array(coords, int)))
    if output == "folder":
        assert len(list(tmp_path.glob("folder/*.parquet"))) == len(case.parts())


def test_command_writes_a_model_and_keeps_earlier_outputs():
    line = ["simulate", "max", "-o", "y.npy", "--truth", "t.npy", "--size", "9", "--seen", "0.5"]
    assert main(line) == 0
    assert main([*line, "--seed", "1"]) == 2
    observed, truth = paper_model("max", 9, 0.5)
    assert np.array_equal(np.load("y.npy"), observed, equal_nan=True)
    assert np.array_equal(np.load("t.npy"), truth)
    assert main([*line, "--seed", "1", "--overwrite"]) == 0
    assert not np.array_equal(np.load("y.npy"), observed, equal_nan=True)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("max -o y.npy --seen 0", "seen must"),
        ("max -o y.npy --size 1", "size must"),
        ("max -o y.npy --seed -1", "seed must"),
        ("max -o y.npy --entries 5", "--entries does not apply"),
        ("max -o y.npy --truth y.npy", "choose another path"),
        ("sparse -o y.npy", "cannot write y.npy"),
        ("sparse -o y.tns --shape 4,4", "half of the cells"),
        ("sparse -o y.tns --shape 4", "2 or more"),
    ],
)
def test_bad_input_gets_one_line(line, cause, capsys, tmp_path):
    assert main(["simulate", *line.split()]) == 2
    (message,) = capsys.readouterr().err.splitlines()
    assert cause in message
    assert not list(tmp_path.iterdir())
