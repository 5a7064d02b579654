import gzip
import subprocess
import sys

import pytest
from reading import rows_of, saved, survey

import dtc
from dtc.data.readers import text

CLEAN = [(1, 1, 2, 0.1), (2, 3, 1, -4.0), (2, 3, 1, 0.0)]


@pytest.mark.parametrize(
    "content",
    [
        "1 1 2 0.1\n2 3 1 0\n2 3 1 -4\n",
        "1\t1\t2\t0.1\n2\t3\t1\t0\n2\t3\t1\t-4",
        "\ufeff1 1 2 0.1\r\n\r\n2 3 1 0\r\n2 3 1 -4\r\n",
        "\ufeff# i j k v\n  1  1 2   0.1 \n# more\n2 3\t1 0 # zero\n2 3 1 -4\n",
        "1.0e+00 1.0 2.0 1e-1\n2 3 1 0\n2 3 1 -4\n",
        "sptensor\n3\n2 3 2\n3\n1 1 2 0.1\n2 3 1 0\n2 3 1 -4\n",
    ],
)
def test_spellings_of_one_file(tmp_path, content):
    assert rows_of(saved(tmp_path, "a.tns", content)) == CLEAN


@pytest.mark.parametrize("span", [7, 8, 9, 64])
@pytest.mark.parametrize("name", ["a.tns", "a.tns.gz"])
def test_each_line_is_in_exactly_one_part(tmp_path, monkeypatch, span, name):
    monkeypatch.setattr(text, "SPAN_BYTES", span)
    rows = [(i, i * i, float(i)) for i in range(1, 40)]
    content = "".join(f"{i} {j} {v:g}\r\n" for i, j, v in rows).encode()
    path = saved(tmp_path, name, gzip.compress(content) if name.endswith("gz") else content)
    assert len(dtc.observations(path).source.parts) > 2
    assert rows_of(path) == rows


def test_the_base_is_settled_once_for_all_files(tmp_path):
    saved(tmp_path, "a.tns", "1 1 5\n2 2 6\n")
    axes, _ = survey(dtc.observations(tmp_path / "*.tns").source)
    assert [(axis.base, axis.size) for axis in axes] == [(1, 2), (1, 2)]
    saved(tmp_path, "b.tns", "0 1 7\n")
    axes, _ = survey(dtc.observations(tmp_path / "*.tns").source)
    assert [(axis.base, axis.size) for axis in axes] == [(0, 3), (0, 3)]


def test_a_header_gives_the_shape(tmp_path):
    source = dtc.observations(saved(tmp_path, "a.tns", "sptensor\n2\n5 9\n1\n1 1 3\n")).source
    assert (source.shape, source.base) == ((5, 9), 1)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("1 1 1\n\n2 2\n", "line 3: 2 fields"),
        ("1 1 1\n# c\n2 2.5 1\n", "line 3: mode_1 holds '2.5', which is not an index"),
        ("1 1 1\n2 2 high\n", "line 2: value holds 'high'"),
        ("1 1 1\n2 2 inf\n", "line 2: value is infinite"),
        ("1 1 1\n2 -2 1\n", "line 2: mode_1 has index -2, out of range"),
        ("sptensor\n2\n2 2\n1\n1 3 1\n", "line 5: mode_1 has index 3, out of range"),
        ("sptensor\n2\n2 2\n2\n1 1 1\n", "1 entries, but its header says 2"),
        ("sptensor\n3\n2 2\n1\n1 1 1\n", "line 1: sptensor must be followed"),
        ("i j v\n1 1 1\n", "line 1: expected indices"),
        ("# nothing\n", "lists no entries"),
    ],
)
def test_faults_name_their_line(tmp_path, content, message):
    with pytest.raises(dtc.InputError, match=f"a.tns.*{message}"):
        rows_of(saved(tmp_path, "a.tns", content))


def test_a_fault_in_a_later_part_has_its_line_in_the_file(tmp_path, monkeypatch):
    monkeypatch.setattr(text, "SPAN_BYTES", 50)
    with pytest.raises(dtc.InputError, match="line 31:"):
        rows_of(saved(tmp_path, "a.tns", "1 1 1\n" * 30 + "1 x 1\n" + "1 1 1\n" * 30))


def test_reading_imports_nothing_heavy(tmp_path):
    path = saved(tmp_path, "a.tns", "1 1 2\n")
    code = (
        f"import sys, dtc; dtc.observations({str(path)!r}).source.parts[0]();"
        "print({'pandas', 'xarray', 'dask.array', 'sparse', 'distributed'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
