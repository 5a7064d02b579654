import numpy as np
import pandas as pd
import pytest
import xarray as xr
from paper import __main__ as script
from paper import iq, showing, transform
from paper.modes import Mode
from scipy.stats import linregress

TINY = Mode(2, (6,), (0.6,), 6, (2,), 2, (3,), (0.2,), (0.2,), (), 2, (0.5,))


class MadeUp:
    """Stands for the authors' files. One edge follows IQ, and one author and word lead."""

    def __init__(self, _folder):
        self.random = np.random.default_rng(0)

    def networks(self):
        scores = np.linspace(80, 140, 30)
        networks = (self.random.random((4, 4, 30)) < 0.5).astype(float)
        networks[1, 3] = scores > 110
        upper = np.triu(np.ones((4, 4)), 1)[:, :, None] * networks
        return upper + upper.transpose(1, 0, 2), scores

    def regions(self):
        return ["r.a", "r.b", "l.a", "l.b"]

    def nips_of_table(self):
        return np.einsum("i,j,k->ijk", [1.0, 3, 2, 1], [1, 1, 4, 2, 1], np.linspace(1, 2, 6))

    def nips_labelled(self):
        labels = [["A", "Jordan_M", "C", "D"], ["a", "null", "neural", "d", "e"], range(6)]
        return xr.DataArray(self.nips_of_table(), labels)


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.setitem(script.MODES, "quick", TINY)
    monkeypatch.setattr(script, "Files", MadeUp)
    monkeypatch.setattr(script.simulations, "MODELS", ("max",))
    monkeypatch.setattr(script.resolution, "MODELS", ("max",))
    monkeypatch.setattr(transform, "_SIDE", 8)
    monkeypatch.setattr("dtc.solver.paper._MOST_PASSES", 10)  # these tests are not about accuracy

    def run(name):
        script.main(["-o", str(tmp_path), "--only", name, "--workers", "1"])
        return (tmp_path / "quick" / f"{name}.md").read_text("utf-8")

    return run


@pytest.mark.parametrize(
    ("name", "expected", "plots"),
    [
        ("simulations", "| Model | Side | Seen | paper | CP | unfolded | default |", 2),
        ("resolution", "| max | side 30, 100% seen | 3.8 |", 1),
        ("transform", "| 0.5 |", 1),
        ("brain", "| 0.18 |", 1),
        ("nips", "| 0.32 |", 0),
        ("iq", "| --- |\n| r.b – l.b |", 0),
        ("topics", "Jordan_M 1, neural 1.", 0),
    ],
)
def test_experiments_give_their_tables_and_plots(run, tmp_path, name, expected, plots):
    tables = run(name)
    assert expected in tables and "nan" not in tables
    assert len(list(tmp_path.glob("quick/*.svg"))) == plots


def test_finished_results_are_reused(run, monkeypatch):
    first = run("topics")
    monkeypatch.setattr(script, "_computed", None)
    assert run("topics") == first


def test_other_replicates_get_a_folder_of_their_own(run, tmp_path):
    run("resolution")
    script.main(["-o", str(tmp_path), "--only=resolution", "--workers=1", "--replicates=3"])
    for folder, count in ("quick", 2), ("quick-3", 3):
        assert pd.read_csv(tmp_path / folder / "resolution.csv").replicate.nunique() == count


def test_missing_files_are_named_before_any_work(tmp_path):
    with pytest.raises(SystemExit, match=r"brain_binary_IQ\.RData"):
        script.main(["-o", str(tmp_path), "--data", str(tmp_path)])
    assert not list(tmp_path.iterdir())


def test_standard_errors_are_over_replicates():
    results = pd.DataFrame({"method": "a", "replicate": [0, 1], "mae": [1.0, 3.0]})
    row = showing.averaged(results, ["method"]).iloc[0]
    assert showing.with_error(row, "mae", 1) == "2.0 ± 1.0"


def test_edge_regression_matches_scipy():
    networks, scores = MadeUp(None).networks()
    expected = linregress((scores - scores.mean()) / scores.std(), networks[0, 2])
    found = [each[0, 2] for each in iq.regress(networks, scores)]
    assert found == pytest.approx([expected.slope, expected.stderr])


def test_numerical_rank_leaves_out_components_under_a_tenth():
    basis = np.linalg.qr(np.random.default_rng(0).normal(size=(9, 3)))[0]
    for weights, rank in ([1, 0.05, 0.05], 1), ([1, 0.5, 0.05], 2):
        tensor = np.einsum("r,ir,jr,kr->ijk", weights, basis, basis, basis)
        assert transform.numerical_rank(tensor) == rank
