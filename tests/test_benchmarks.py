"""The benchmarks run, on inputs too small to time."""

import bench_features
import bench_peers
import numpy as np
import pandas as pd

from dtc.simulate import paper_model


def test_every_feature_has_a_yardstick(tmp_path):
    case = bench_features.Case((9, 8, 7), 400, 1)
    quick = {"ingest", "fit-cp", "predict", "interval", "dense", "save", "load"}
    features = [each for each in bench_features.features(case, tmp_path) if each.name in quick]
    assert {feature.name for feature in features} == quick
    for feature in features:
        bare, ratio = bench_features.ratios(feature, ["one-thread"], None, None)
        assert bare > 0 and float(ratio) > 0


def test_the_race_scores_a_peer_on_the_hidden_cells(tmp_path):
    observed, truth = paper_model("max", 10, 0.7)
    case = bench_peers.Case(observed, truth, np.isnan(observed))

    def prepare(_, folder):
        entrants = {"TensorLy": [{"rank": 3, "iterations": n} for n in (1, 200)], "SPLATT": [{}]}
        return bench_peers.write_dense(case, folder), entrants

    runs = pd.DataFrame(bench_peers.race("max", prepare, None, bench_peers.installed(None, None)))
    assert list(runs.who) == ["TensorLy"] * 2
    assert runs.rmse[1] < min(runs.rmse[0], 0.5 * truth.std())
    bench_peers.plot(runs, tmp_path / "race.svg")
    assert "TensorLy" in (tmp_path / "race.svg").read_text()
