"""Every plan gives the same bits, and no plan moves or keeps more than it should."""

import time
from dataclasses import replace

import dask
import dask.array
import numpy as np
import pandas as pd
import pytest
from brief import few_rounds
from distributed import get_task_stream
from measuring import on_workers
from oracles import hide, low_rank

import dtc
from dtc.execution import cluster, plan, shard
from dtc.progress import listening
from dtc.simulate import SparseCase

GIB = 2**30


def workers_of(stream, name):
    return {task["worker"] for task in stream.data if task["key"].startswith(name)}


@pytest.mark.parametrize("options", [{"rank": 3}, {"estimator": "paper", "rank": 3, "ridge": 1e-5}])
def test_threads_strategies_and_streaming_agree(store, options, monkeypatch):
    few_rounds(monkeypatch.setattr)

    def fitted(strategy, threads):
        with dask.config.set({"dtc.strategy": strategy, "num_workers": threads}):
            return dtc.fit(store, resolution=10, **options).to_numpy()

    whole = fitted("groups", 1)
    assert np.array_equal(fitted("blocks", 3), whole)
    monkeypatch.setattr(plan.Plan, "resident_shards", 2)
    assert np.array_equal(fitted("auto", 2), whole)


def test_level_groups_run_on_different_workers(store, client):
    options = {"estimator": "paper", "rank": 2, "resolution": 20}
    with dask.config.set(scheduler="threads"):
        local = dtc.fit(store, **options).to_numpy()
    with get_task_stream() as stream:
        assert np.array_equal(dtc.fit(store, **options).to_numpy(), local)
    assert len(workers_of(stream, "fit_whole")) == 2

    data = hide(low_rank((12, 11, 10), 2), 0.3, noise=0.1)  # travels in the graph
    with dask.config.set(scheduler="threads"):
        local = dtc.complete(data)
    assert np.array_equal(dtc.complete(data), local)


def test_a_client_that_is_not_the_default_can_be_chosen(store, quick, expected):
    with (
        on_workers(1) as client,
        dask.config.set({"scheduler": client, "dtc.strategy": "blocks"}),
        get_task_stream(client) as stream,
    ):
        assert np.array_equal(dtc.fit(store, **quick).to_numpy(), expected)
    assert len(workers_of(stream, "gradients")) == 1


def test_blocks_run_on_different_workers_and_history_stays_bounded(
    store, quick, expected, client, monkeypatch
):
    monkeypatch.setattr(cluster, "_HISTORY", 50)
    known = []
    count = listening(lambda *_: known.append(len(client.cluster.scheduler.tasks)))
    with dask.config.set({"dtc.strategy": "blocks"}), get_task_stream() as stream, count:
        assert np.array_equal(dtc.fit(store, **quick).to_numpy(), expected)
    assert len(workers_of(stream, "gradients")) == 2
    assert max(known) < len(stream.data) / 3


def test_a_fit_leaves_nothing_on_the_workers(store, quick, client):
    with dask.config.set({"dtc.strategy": "blocks"}):
        model = dtc.fit(store, **quick)
    deadline = time.monotonic() + 10
    while client.cluster.scheduler.tasks and time.monotonic() < deadline:
        time.sleep(0.05)
    assert not client.cluster.scheduler.tasks and model.summary["entries"]


def test_workers_ingest_files_and_dask_arrays(client, tmp_path):
    data = hide(low_rank((30, 20, 10), 2), 0.5)
    cells = np.nonzero(~np.isnan(data))
    table = pd.DataFrame(
        {"i": [f"r{i:02}" for i in cells[0]], "j": cells[1], "k": cells[2], "y": data[cells]}
    )
    for number in range(6):
        table.sample(frac=1, random_state=0)[number::6].to_parquet(tmp_path / f"{number}.parquet")
    files = dtc.observations(str(tmp_path / "*.parquet"), modes=list("ijk"), value="y")
    how = {"workdir": tmp_path / "work", "block_entries": 700}
    with get_task_stream() as stream:
        from_files = dtc.ingest(files, tmp_path / "a", **how)
    assert len(workers_of(stream, "parse") | workers_of(stream, "gather")) == 2
    lazy = dask.array.from_array(data, (10, 10, 10)).persist()
    assert from_files.token == dtc.ingest(lazy, tmp_path / "b", **how).token
    assert from_files.token == dtc.ingest(data, tmp_path / "c", **how).token
    assert from_files.axes[0].labels[7].as_py() == "r07"
    assert not (tmp_path / "work").exists()


def test_a_task_gets_only_its_rows_of_pieces_on_other_workers(tmp_path, monkeypatch):
    truth = np.tanh(low_rank((200, 12, 10), 2))
    dtc.ingest(hide(truth, 0.5, noise=0.05), tmp_path / "s", block_entries=2400)
    monkeypatch.setattr("dtc.execution.rows.piece_rows", lambda rows: 32)
    given, gradients = [], shard.Shard.gradients

    def spy(self, factors, *rest):
        given.append(sum(map(len, factors[0])))
        return gradients(self, factors, *rest)

    def fitted(workers):
        given.clear()
        imagined = [(1, GIB)] * workers
        with dask.config.set({"dtc.strategy": "blocks", "dtc.planned-workers": imagined}):
            return dtc.fit(tmp_path / "s", rank=3, resolution=8, anchor=2, ridge=1).to_numpy()

    monkeypatch.setattr(shard.Shard, "gradients", spy)
    together = fitted(1)
    assert max(given) > 60
    assert np.array_equal(fitted(1000), together)
    assert max(given) < 60
    assert np.abs(together - truth).mean() < 0.05


def planned(entries, shape, workers, memory):
    from dtc.data.blocking import counts
    from dtc.options import Options
    from dtc.solver.budget import job

    needs = job(shape, entries, *counts(entries, shape, None), Options(rank=8))
    return plan.Plan(needs, [cluster.Worker(1, memory)] * workers, "cluster", "auto", True)


def test_the_planner_streams_what_does_not_fit():
    shape = 20_000, 5000, 200
    tight, roomy = planned(200_000_000, shape, 2, GIB), planned(200_000_000, shape, 2, 8 * GIB)
    tight.check()
    assert tight.resident_shards < tight.job.shards == roomy.resident_shards
    assert roomy.whole_jobs(4, 8) == 0 and planned(10**5, shape, 2, 8 * GIB).whole_jobs(4, 8) == 4


def test_a_cluster_spreads_a_lone_fit_later_than_threads_do():
    on_cluster = planned(2_500_000, (190, 150, 95), 2, 8 * GIB)
    assert on_cluster.whole_jobs(1, 24) == 1 and on_cluster.whole_jobs(1, 64) == 0
    assert replace(on_cluster, kind="threads").whole_jobs(1, 24) == 0


def test_a_job_that_cannot_fit_is_refused_with_what_would():
    job = 10**9, (2_000_000, 200_000, 1000)
    with pytest.raises(
        dtc.InputError, match=r"would fit with .* (\d+) workers like these"
    ) as refusal:
        planned(*job, 2, 2 * GIB).check()
    enough = int(refusal.value.args[0].split(" workers like")[0].split()[-1])
    planned(*job, enough, 2 * GIB).check()


def test_a_dry_run_writes_nothing(tmp_path):
    text = str(
        dtc.plan(
            SparseCase((300, 200, 10), 20_000, 0).observations(), rank=4, workdir=tmp_path / "w"
        )
    )
    assert "20,000" in text and "memory" in text and "traffic" in text
    assert not list(tmp_path.iterdir())
