from datetime import date

import pandas as pd
import pyarrow as pa
import pytest

import dtc
from dtc.data.axes import Axis
from dtc.data.labels import merge, positions
from dtc.data.readers.queries import encode_query

AXES = (Axis("Store ID", 3, pa.array(["007", "12", "NA"])), Axis("week", 4, base=1))


def test_labels_that_look_like_numbers_sort_as_numbers_and_stay_as_typed():
    sets = [pa.array(["10", "007", "9007199254740993"]), pa.array(["9007199254740992", "7", "8"])]
    expected = ["007", "7", "8", "10", "9007199254740992", "9007199254740993"]
    assert merge(sets).to_pylist() == merge(sets[::-1]).to_pylist() == expected
    assert merge([pa.array(["10,5", "9,5"])]).to_pylist() == ["9,5", "10,5"]
    assert merge([pa.array(["10", "9", "x"])]).to_pylist() == ["10", "9", "x"]


def test_parts_may_differ_in_the_width_of_their_integers():
    merged = merge([pa.array([3], pa.int8()), pa.array([2**40]), pa.array([], pa.string())])
    assert positions(pa.array([3], pa.int8()), merged).tolist() == [0]
    with pytest.raises(dtc.InputError, match="different types"):
        merge([pa.array([3]), pa.array(["a"])])


@pytest.mark.parametrize(
    ("asked", "known", "expected"),
    [
        ([7, 12], ["007", "12"], [-1, 1]),
        (["9007199254740993", "x"], [2**53, 2**53 + 1], [1, -1]),
        ([2**53 + 1, -1], pa.array([2**53, 2**53 + 1], pa.uint64()), [1, -1]),
        ([2.0, 2.5], [1, 2], [1, -1]),
        (["0.50", "x"], [0.25, 0.5], [1, -1]),
        (["2024-01-02", "soon"], [date(2024, 1, 1), date(2024, 1, 2)], [1, -1]),
        (pd.to_datetime(["2024-01-02"]), ["2024-01-01", "2024-01-02"], [1]),
        (pd.to_datetime(["2024-01-02 00:00", "2024-01-02 12:00"]), [date(2024, 1, 2)], [0, -1]),
    ],
)
def test_labels_of_another_type_match_only_where_they_are_equal(asked, known, expected):
    assert positions(pa.array(asked), pa.array(known)).tolist() == expected


def test_a_query_finds_its_columns_by_name_and_counts_from_the_base():
    query = pd.DataFrame({"Week": [4, 1], "note": "x", "store_id": ["NA", "007"]})
    assert encode_query(AXES, query).tolist() == [[2, 0], [3, 0]]
    assert encode_query(AXES, pa.Table.from_pandas(query)).tolist() == [[2, 0], [3, 0]]
    assert encode_query(AXES, query[:0]).shape == (2, 0)


def test_an_unseen_label_is_named_unless_the_average_row_is_asked_for():
    query = pd.DataFrame({"Store ID": ["12", "Åre"], "week": [5, 1]})
    with pytest.raises(dtc.InputError, match=r"'Åre'.*never seen"):
        encode_query(AXES, query)
    assert encode_query(AXES, query, "average").tolist() == [[1, -1], [-1, 0]]


@pytest.mark.parametrize("unseen", ["error", "average"])
def test_an_index_below_the_base_is_always_refused(unseen):
    with pytest.raises(dtc.InputError, match="index 0, out of range"):
        encode_query(AXES, pd.DataFrame({"Store ID": ["12"], "week": [0]}), unseen)


def test_unnamed_modes_take_the_columns_in_order_only_if_there_is_no_choice():
    axes = (Axis("mode_0", 5), Axis("mode_1", 5))
    assert encode_query(axes, pd.DataFrame({"i": [1], "j": [2]})).tolist() == [[1], [2]]
    with pytest.raises(dtc.InputError, match="--modes"):
        encode_query(axes, pd.DataFrame({"n": [0], "i": [1], "j": [2]}))
