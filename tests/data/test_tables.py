import bz2
import gzip
import lzma
import os

import dask.dataframe as dd
import fsspec
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from reading import rows_of, saved

import dtc
from dtc.data.readers import parquet, text

CSV = "country,store,sales\nNA,007,1234.5\nCôte,7,0\nNA,7,\nNA,007,-2\n"
ROWS = [("Côte", "7", 0.0), ("NA", "007", -2.0), ("NA", "007", 1234.5), ("NA", "7", None)]
SEMICOLONS = CSV.replace(",", ";").replace(".", ",")
FRAME = pd.DataFrame(ROWS, columns=["country", "store", "sales"])


@pytest.mark.parametrize(
    "content",
    [
        CSV,
        CSV.rstrip(),
        SEMICOLONS,
        "sep=;\n" + SEMICOLONS.replace("1234", "1.234"),
        CSV.replace(",", ";"),
        CSV.replace(",", "\t"),
        CSV.replace(",", "\t").replace(".", ","),
        CSV.replace(",", " , "),
        CSV.replace("1234.5", '"1,234.5"').replace("-2", "−2"),
        CSV.replace("1234.5", '"1234,5"'),
        "\ufeff" + CSV.replace("\n", "\r\n"),
        CSV.replace("\n", "\r"),
        CSV.replace("\n", "\n\n,,\n  \n"),
        CSV.replace("\n", ",\n"),
        "Sales, as of May\n\n" + CSV,
        "Sales,,\nExported,today,\n,,\n" + CSV,
        CSV.replace("country,store,sales", ' Country ,STORE,"Sales "'),
        "".join(f"{at or ''},{line}\n" for at, line in enumerate(CSV.splitlines())),
        *(
            CSV.replace("NA,7,", f"NA,7,{word}")
            for word in ["NA", "N/A", "#N/A", "nan", "NULL", "None", "-", "?", ".", " ", '""']
        ),
    ],
)
def test_spellings_of_one_table(tmp_path, content):
    path = saved(tmp_path, "a.csv", content)
    assert rows_of(path) == ROWS
    assert rows_of(path, modes=["country", "store"], value="sales") == ROWS


@pytest.mark.parametrize(("ending", "module"), [("gz", gzip), ("bz2", bz2), ("xz", lzma)])
def test_compressed(tmp_path, ending, module):
    assert rows_of(saved(tmp_path, f"a.csv.{ending}", module.compress(CSV.encode()))) == ROWS


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_other_encodings_must_be_named(tmp_path, encoding):
    path = saved(tmp_path, "a.csv", CSV.encode(encoding))
    with pytest.raises(dtc.InputError, match=r"a.csv, line \d: .*--encoding"):
        rows_of(path)
    assert rows_of(path, encoding=encoding) == ROWS


def test_a_name_that_looks_like_a_glob(tmp_path):
    saved(tmp_path, "a1.csv", "a,b,v\nx,y,1\n")
    assert rows_of(saved(tmp_path, "a[1].csv", CSV)) == ROWS


def test_any_fsspec_url():
    with fsspec.open("memory://tables/a.csv", "wb") as file:
        file.write(CSV.encode())
    assert rows_of("memory://tables/*.csv") == ROWS


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a,b,v\nx,y,1\n\n,,\nx,z,1o\n", "line 5: v holds '1o', which is not a number"),
        ('a,b,v\n"x\nx",y,1\nx,z,inf\n', "line 4: v is infinite"),
        ("a,b,v\nx,y,1\nx,y,1\nx,y,1,5\n", "line 4: 4 cells"),
        ("a,b,v\nx,y,1\n,y,2\n", "line 3: a is empty"),
        ('a,v,b\nx,1,y\nx,2,"z\nx,3,w\n', "line 3: a quote is not closed"),
        ("a;b;v\nx;y;12\nx;z;1.234\n", "line 3: v holds '1.234'.*decimals or thousands"),
        ('a,b,v\nx,y,"1,234"\n', "line 2: v holds '1,234'.*decimals or thousands"),
        ("a;b;v\nx;y;1,5\nx;y;2,5\nx;z;2.5\n", "line 4: v holds '2.5'.*decimal mark"),
        ("x,y,1\nx,z,2\n", "line 1: expected a header"),
        ("x,1,y\nx,2,z\n", "line 1: expected a header"),
        ("x,y,NA\nx,z,2\n", "line 1: expected a header"),
        ("a,a,v\nx,y,1\n", "line 1: two columns are called 'a'"),
        ("a b v\nx y 1\n", "--delimiter"),
        ("a,b,v\n", "no rows"),
        ("", "is empty"),
    ],
)
def test_faults_name_the_file_line_and_cause(tmp_path, content, message):
    with pytest.raises(dtc.InputError, match=f"a.csv.*{message}"):
        rows_of(saved(tmp_path, "a.csv", content))


@pytest.mark.parametrize(("decimal", "value"), [(".", 1.234), (",", 1234)])
def test_a_stated_decimal_mark_settles_the_doubt(tmp_path, decimal, value):
    path = saved(tmp_path, "a.csv", "a;b;v\nx;y;1.234\n")
    assert rows_of(path, decimal=decimal) == [("x", "y", value)]


def test_sentinels_are_numbers_or_words(tmp_path):
    path = saved(tmp_path, "a.csv", "a,b,v\nx,y,-999.0\nx,z,LOST\nz,z,1\n")
    assert [row[-1] for row in rows_of(path, missing=[-999, "lost"])] == [None, None, 1]


class TestChoosingColumns:
    def roles(self, tmp_path, content, **how):
        source = dtc.observations(saved(tmp_path, "a.csv", content), **how).source
        return source.modes, source.value

    def test_several_numeric_columns_are_never_guessed_among(self, tmp_path):
        with pytest.raises(dtc.InputError, match=r"several columns of numbers \(year, gdp\)"):
            self.roles(tmp_path, "land,year,gdp\nFR,2020,1.5\n")

    def test_a_typing_error_does_not_hand_the_role_to_another_column(self, tmp_path):
        with pytest.raises(dtc.InputError, match="several columns"):
            self.roles(tmp_path, "land,year,gdp\nFR,2020,1.5\nFR,2021,1.5x\n")

    def test_a_column_called_value_is_the_value(self, tmp_path):
        assert self.roles(tmp_path, "i,Value,j\n1,2,3\n") == (("i", "j"), "Value")

    def test_the_modes_leave_one_numeric_column(self, tmp_path):
        content = "i,j,note,v\n1,2,ok,3\n"
        assert self.roles(tmp_path, content, modes=["j", "i"]) == (("j", "i"), "v")

    def test_a_second_measurement_does_not_become_a_mode(self, tmp_path):
        content = "site,day,rain,heat\na,mon,0.5,20\na,tue,1.5,21\n"
        with pytest.raises(dtc.InputError, match=r"rain.*measurement.*site,day"):
            self.roles(tmp_path, content, value="heat")

    def test_fractions_that_tell_rows_apart_are_labels(self, tmp_path):
        content = "drug,line,dose,v\na,x,0.5,20\na,x,1.5,21\n"
        assert self.roles(tmp_path, content, value="v") == (("drug", "line", "dose"), "v")

    def test_an_unknown_name_lists_the_columns(self, tmp_path):
        with pytest.raises(dtc.InputError, match="no column 'sale'; it has country, store, sales"):
            self.roles(tmp_path, CSV, value="sale")


def test_with_a_shape_the_modes_hold_indices(tmp_path):
    path = saved(tmp_path, "a.csv", "i,j,value\n0,4,1\n")
    assert rows_of(path, shape=(3, 5)) == [(0, 4, 1)]
    with pytest.raises(dtc.InputError, match="line 2: j has index 4, out of range"):
        rows_of(path, shape=(3, 4))


@pytest.mark.parametrize("label", ["plain", 'two\nlines, "quoted"\n'])
def test_a_large_csv_is_cut_between_rows(tmp_path, monkeypatch, label):
    monkeypatch.setattr(text, "SPAN_BYTES", 100)
    rows = [(f"{label}{at:03}", "y", float(at)) for at in range(60)]
    pd.DataFrame(rows, columns=["a", "b", "v"]).to_csv(tmp_path / "a.csv", index=False)
    assert len(dtc.observations(tmp_path / "a.csv").source.parts) > 5
    assert rows_of(tmp_path / "a.csv") == rows


def test_files_of_one_table_may_order_and_spell_columns_differently(tmp_path):
    saved(tmp_path, "parts/1.csv", "a,b,v\n")
    saved(tmp_path, "parts/2.csv", "a,b,v\nx,y,1\n")
    saved(tmp_path, "parts/3.csv", "V;B;A\n2,5;q;p\n")
    saved(tmp_path, "parts/_SUCCESS", "")
    expected = [("p", "q", 2.5), ("x", "y", 1)]
    assert rows_of(tmp_path / "parts") == rows_of(tmp_path / "parts/*.csv") == expected
    assert rows_of([tmp_path / "parts", tmp_path / "parts/2.csv"]) == expected
    saved(tmp_path, "parts/4.csv", "a,c,v\nx,y,1\n")
    with pytest.raises(dtc.InputError, match=r"4\.csv has the columns a, c, v"):
        rows_of(tmp_path / "parts")


@pytest.mark.parametrize("group", [3, 7, 50])
def test_parquet_parts_are_bounded_whatever_the_row_groups(tmp_path, monkeypatch, group):
    monkeypatch.setattr(parquet, "PART_ENTRIES", 7)
    rows = [(2**63 + at, "y", float(at)) for at in range(50)]
    frame = pd.DataFrame(rows, columns=["id", "b", "value"])
    frame.to_parquet(tmp_path / "a.parquet", row_group_size=group)
    parts = dtc.observations(tmp_path / "a.parquet").source.parts
    assert max(len(part().values) for part in parts) <= 7
    assert rows_of(tmp_path / "a.parquet") == rows


def test_the_folders_of_partitioned_parquet_are_a_column(tmp_path):
    FRAME.to_parquet(tmp_path / "sales", partition_cols=["country"])
    assert rows_of(tmp_path / "sales", modes=["country", "store"]) == ROWS


@pytest.mark.parametrize(
    "wrap",
    [
        lambda frame: frame,
        lambda frame: frame.astype({"country": "category", "store": object, "sales": "Float64"}),
        lambda frame: frame.set_index(["country", "store"]),
        lambda frame: frame.set_index(["country", "store"])["sales"],
        lambda frame: frame.set_index("country"),
        lambda frame: dd.from_pandas(frame.set_index("country"), npartitions=2),
        lambda frame: dd.from_pandas(frame, npartitions=3),
        pa.Table.from_pandas,
    ],
)
def test_frames(wrap):
    assert rows_of(wrap(FRAME), value="sales") == ROWS


def test_a_frame_with_a_missing_label_names_the_row():
    frame = pd.DataFrame({"a": [1.0, np.nan], "b": "x", "value": 1})
    with pytest.raises(dtc.InputError, match=r"row 1 .*a is empty"):
        rows_of(frame)


def test_the_token_follows_the_file_and_the_options(tmp_path):
    path = saved(tmp_path, "a.csv", CSV)
    first = dtc.observations(path).source.token
    assert dtc.observations(path).source.token == first
    assert dtc.observations(path, missing=0).source.token != first
    os.utime(path, (1, 1))
    assert dtc.observations(path).source.token != first
