import json

import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster

import dtc
from dtc.api import evaluating
from dtc.cli import main
from dtc.data.blocks import join
from dtc.execution.runner import Runner
from dtc.progress import listening
from dtc.validation import folds
from dtc.validation.folds import Folds, split
from dtc.validation.means import mean_estimates

QUICK = {"folds": 3, "estimators": "cp", "ranks": 2}


def low_rank(noise=0.1):
    random = np.random.default_rng(0)
    factors = [random.normal(size=(size, 2)) for size in (14, 12, 10)]
    return np.einsum("ir,jr,kr->ijk", *factors) + noise * random.normal(size=(14, 12, 10))


def symmetric_noise():
    noise = np.random.default_rng(0).normal(size=(12, 12, 8))
    return (noise + noise.transpose(1, 0, 2)) / 2**0.5


def cell_set(coords):
    return set(zip(*coords.tolist(), strict=True))


def splits(data, path, rule, block_entries=200):
    blocks = dtc.ingest(data, path / "store.zarr", block_entries=block_entries)
    for hidden in range(rule.number):
        training, test = split(blocks, rule, hidden, Runner())
        yield training, join([block.read() for shard in training.shards for block in shard]), test


def test_errors_approach_the_noise_at_the_true_rank():
    table = dtc.evaluate(low_rank(), 3, ranks=[1, 3]).set_index(["method", "rank"])
    assert list(table.index[:4]) == [("anchored", 1), ("anchored", 3), ("cp", 1), ("cp", 3)]
    for method in "anchored", "cp":
        assert 0.09 < table.rmse[method, 3] < 0.13 < table.rmse[method, 1]
    assert table.rmse["overall mean"].item() == pytest.approx(low_rank().std(), rel=0.02)
    assert (table.mae < table.rmse).all()


def test_standard_errors_are_over_the_folds(tmp_path):
    rule = Folds(3, (), None, 0)
    maes = [
        np.abs(test.values - seen.values.mean()).mean()
        for _, seen, test in splits(low_rank(), tmp_path, rule)
    ]
    row = dtc.evaluate(low_rank(), **QUICK).iloc[-1]
    assert row.method == "overall mean"
    assert (row.mae, row.mae_se) == pytest.approx((np.mean(maes), np.std(maes, ddof=1) / 3**0.5))


def test_each_entry_is_hidden_once_and_with_its_repeats(tmp_path):
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.integers(8, size=(2000, 3)), columns=list("abc"))
    table["value"] = np.arange(2000.0)
    hidden = []
    for training, seen, test in splits(table, tmp_path, Folds(4, (), None, 0)):
        assert not cell_set(seen.coords) & cell_set(test.coords)
        assert training.count == len(seen.values) == 2000 - len(test.values)
        hidden += test.values.tolist()
    assert sorted(hidden) == list(range(2000))


def test_fibres_and_their_mirrors_are_hidden_whole(tmp_path):
    rule = Folds(3, (2,), (0, 1), 0)
    for training, seen, test in splits(symmetric_noise(), tmp_path, rule, block_entries=12):
        assert not cell_set(seen.coords[:2]) & cell_set(test.coords[:2])
        assert not cell_set(seen.coords[:2]) & cell_set(test.coords[1::-1])
        assert all(outline.size for outline in training.outlines)
        assert len(seen.values) + len(test.values) == 12 * 12 * 8


def test_mirror_cells_do_not_give_noise_away():
    table = dtc.evaluate(symmetric_noise(), 3, estimators="cp", ranks=48, symmetric=(0, 1))
    assert table.rmse.min() > 0.95 * symmetric_noise().std()
    found = dtc.evaluate(symmetric_noise(), 2, estimator="paper", rank=2, resolution=2)
    assert found.attrs["symmetric"] == ["mode_0", "mode_1"]
    with pytest.raises(dtc.InputError, match="would show through"):
        dtc.evaluate(symmetric_noise(), along=0)


def test_hidden_fibres_cannot_be_read_off_their_own_cells():
    levels = np.random.default_rng(0).normal(size=(10, 8, 1)).repeat(20, axis=2)
    cells, fibres = (
        dtc.evaluate(levels, 3, estimators="cp", ranks=8, along=along).rmse[0]
        for along in (None, "mode_2")
    )
    assert cells < 0.3 * levels.std() and fibres > 0.9 * levels.std()


def test_slice_means_match_pandas(tmp_path):
    training, seen, test = next(splits(low_rank(), tmp_path, Folds(3, (), None, 0)))
    found = mean_estimates(training, test.coords[:, :9], Runner())
    for mode in range(3):
        expected = pd.Series(seen.values).groupby(seen.coords[mode]).mean()[test.coords[mode, :9]]
        assert found[f"mean by mode_{mode}"] == pytest.approx(expected.to_numpy())
    assert found["overall mean"] == pytest.approx(seen.values.mean())


def test_a_large_fold_is_scored_on_a_sample(monkeypatch):
    monkeypatch.setattr(folds, "_MOST_SCORED", 100)
    assert dtc.evaluate(low_rank(), **QUICK).attrs["scored"] == pytest.approx(300, rel=0.2)


@pytest.mark.parametrize("most_in_a_task", [0, 10**6])
def test_a_cluster_gives_the_same_table_for_a_store(tmp_path, monkeypatch, most_in_a_task):
    store = tmp_path / "store.zarr"
    dtc.ingest(low_rank(), store, block_entries=900)
    expected = dtc.evaluate(store, **QUICK)
    monkeypatch.setattr(evaluating, "_MOST_IN_A_TASK", most_in_a_task)
    loopback = {"protocol": "tcp", "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=2, processes=False, **loopback) as cluster, Client(cluster):
        found = dtc.evaluate(store, workdir=tmp_path / "work", **QUICK)
    pd.testing.assert_frame_equal(found, expected, check_exact=True)
    assert list(tmp_path.iterdir()) == [store]


def test_progress_says_which_of_the_large_fits_is_running(monkeypatch):
    monkeypatch.setattr(evaluating, "_MOST_IN_A_TASK", 0)
    stages = []
    with listening(lambda stage, *_: stages.append(stage)):
        dtc.evaluate(low_rank(), **QUICK)
    assert stages[-1].startswith("fit 3 of 3, ")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"folds": 1}, "folds must"),
        ({"folds": 5000}, "too few cells"),
        ({"ranks": [2, 0]}, "rank must"),
        ({"estimators": ["cp", "svd"]}, "estimator must"),
        ({"along": "time"}, "among mode_0, mode_1, mode_2"),
        ({"along": [0, 1]}, "leave two modes"),
    ],
)
def test_bad_options_are_refused(options, cause):
    with pytest.raises(dtc.InputError, match=cause):
        dtc.evaluate(low_rank(), **options)


def test_command_agrees_with_python(tmp_path, capsys):
    np.save(path := tmp_path / "data.npy", low_rank())
    line = f"evaluate {path} --modes a,b,c --folds 2 --estimators cp --ranks 2,auto --along c"
    assert main([*line.split(), "--json"]) == 0
    rows = json.loads(capsys.readouterr().out)["errors"]
    expected = dtc.evaluate(low_rank(), 2, estimators="cp", ranks=[2, None], along=2)
    assert [row["mae"] for row in rows] == list(expected.mae)
    assert [row["rank"] for row in rows[:3]] == [2, None, None]
    assert main(line.split()) == 0
    text = capsys.readouterr().out
    assert "2 folds of fibres along c" in text and "mean by b" in text
    assert f"{expected.mae[0]:.4g} ± {expected.mae_se[0]:.2g}" in text
