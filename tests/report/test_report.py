import copy
import re
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import dtc
from dtc.cli import main
from dtc.report import diagnostics, render

ODD = ["<script>x()", "007", "$a_b^$", "é 西湖 & {{7*7}}", '"></svg>']
NOISY = 2


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.attributes, self.texts = [], [], []
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.attributes += attributes

    def handle_data(self, text):
        self.texts.append(text.strip())

    @property
    def sections(self):
        known = {"held-out", "slices", "coverage", "convergence", "before-and-after"}
        return known & {value for name, value in self.attributes if name == "id"}


@pytest.fixture(scope="module")
def model():
    random = np.random.default_rng(0)
    values = np.einsum("i,j,k->ijk", *(random.uniform(1, 2, size) for size in (5, 50, 40)))
    noise = np.where(np.arange(5) == NOISY, 0.5, 0.05)[:, None, None]
    values += noise * random.normal(size=values.shape)
    values[random.random(values.shape) < 0.2] = np.nan
    labels = {"<i>shop": ODD, "day": pd.date_range("2024-01-01", periods=50)}
    return dtc.fit(xr.DataArray(values, labels, [*labels, "item"], name="<u>units"), rank=2)


@pytest.fixture(scope="module")
def page(model):
    return Page(render(model))


def test_page_has_every_section_and_the_model_s_errors(model, page):
    assert len(page.sections) == 5
    for errors in model.summary["held_out"]["errors"].values():
        assert {f"{errors['mae']:.4g}", f"{errors['rmse']:.4g}"} <= set(page.texts)
    assert page.tags.count("svg") >= 2 + 3 + 2 + 1 + 3


def test_page_needs_nothing_else(page):
    links = [value for name, value in page.attributes if name.endswith(("href", "src"))]
    assert links and all(link.startswith(("#", "data:")) for link in links)
    assert not {"script", "link", "iframe"} & set(page.tags)


def test_labels_stay_text(page):
    assert set(ODD) <= set(page.texts)
    assert {"<i>shop", "Model of <u>units"} <= set(page.texts)
    assert not {"i", "u"} & set(page.tags)
    assert any(re.fullmatch(r"2024-0\d-\d\d", text) for text in page.texts)


def test_the_noisy_slice_is_the_worst(model):
    worst = diagnostics.worst_slices(model, 0)
    assert worst.group[0] == NOISY
    errors = model.tested["model"] - model.tested["observed"]
    errors = errors[model.tested["coords"][:, 0] == NOISY]
    found = worst.cells[0], worst.mae[0], worst.bias[0]
    assert found == pytest.approx((len(errors), np.abs(errors).mean(), errors.mean()))


def test_coverage_is_checked_on_cells_that_did_not_set_it(model):
    (check,) = diagnostics.check_intervals(model, [0.9, 0.9999])
    assert check.inside.mean() == pytest.approx(0.9, abs=0.06)
    shifted = copy.copy(model)
    checking = np.isin(model.tested["model"], check.estimates)
    assert 0.4 < checking.mean() < 0.6
    shifted.tested = model.tested | {"observed": model.tested["observed"] + 100 * checking}
    assert diagnostics.check_intervals(shifted, [0.9])[0].inside.mean() == 0


@pytest.mark.parametrize(
    ("data", "options", "remark"),
    [
        (np.eye(9), {"estimator": "paper", "rank": 2}, "holds no cells out"),
        (np.eye(2), {}, "too few observations"),
        (np.full((20, 20, 1), 1e9), {"estimator": "cp"}, "held-out RMSE"),
        (np.random.default_rng(0).normal(size=(40, 40)), {"estimator": "cp"}, "no better than"),
    ],
)
def test_poor_and_untested_models_say_so(data, options, remark):
    page = Page(render(dtc.fit(data, **options)))
    assert remark in " ".join(page.texts)
    assert "before-and-after" in page.sections
    assert not re.search(r"\b(nan|inf)\b", " ".join(page.texts))


def test_command_replaces_a_page_only_when_told(model, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    model.save("model.zarr")
    (tmp_path / "page.html").write_text("old")
    assert main(["report", "model.zarr", "-o", "page.html", "--overwrite"]) == 0
    assert set(ODD) <= set(Page((tmp_path / "page.html").read_text("utf-8")).texts)
    for line, cause in [
        ("model.zarr -o page.html", "--overwrite"),
        ("model.zarr -o page.pdf", "must end in .html"),
        ("model.zarr -o model.zarr/page.html", "also an input"),
        ("absent.zarr -o other.html", "does not exist"),
    ]:
        assert main(["report", *line.split()]) == 2
        assert cause in capsys.readouterr().err
    assert sorted(path.name for path in tmp_path.iterdir()) == ["model.zarr", "page.html"]
