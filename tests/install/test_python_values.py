"""Values and DataFrames, on their way in and out."""

import sys
from datetime import date, datetime, timedelta, timezone
from decimal import Decimal

import pandas as pd
import pyarrow as pa
import pytest
from pandas.testing import assert_frame_equal

IMPORTS = "import datetime\nfrom decimal import Decimal\n"
VALUES = [
    0,
    -(2**80),
    0.1 + 0.2,
    48150.0,
    False,
    "00731",
    "naïve 売上",
    Decimal("1.50"),
    date(2027, 3, 4),
    datetime(2027, 3, 4, 5, 6, 7, 500000),
    datetime(2027, 3, 4, 5, tzinfo=timezone(timedelta(hours=2))),
    [],
    [1, 0.1 + 0.2, 1e22, 2**80, str(2**80), Decimal("2.50"), Decimal(5), None],
    {"a": {"b": [2**64, "1.5", True]}},
]


@pytest.mark.parametrize("value", VALUES, ids=repr)
def test_a_value_comes_back_as_it_was(abacist, value):
    assert repr(abacist.exec(f"{IMPORTS}answer = {value!r}").value) == repr(value)


def test_an_integer_is_longer_than_int_would_read(abacist):
    assert abacist.exec("10 ** 5000").value == 10**5000


def test_an_expression_is_its_text(abacist):
    assert abacist.exec("from fractions import Fraction\nFraction(1, 3)").value == "1/3"


def test_a_frame_comes_back_as_it_went(abacist):
    frame = pd.DataFrame(
        {
            "code": ["00731", "12", None],
            "like a date": ["03/04/2026", "05/06/2026", "07/08/2026"],
            "like nothing": ["NA", "null", ' a,\n"b" '],
            "label": ["north", "south", "Total"],
            "units": [1, 2, 3],
            "long": [2**53 + 1, -5, 0],
            "gaps": pd.array([1, None, 3], "Int64"),
            "whole floats": [1.0, 2.0, None],
            "floats": [0.1 + 0.2, 1.234, 1e-300],
            "flag": [True, False, True],
            "maybe": pd.array([True, None, False], "boolean"),
            "day": pd.Series(["2027-03-04", None, "1999-12-31"], dtype="datetime64[us]"),
            "at": pd.Series(["2027-03-04 05:06:07.5", "2027-03-05", None], dtype="datetime64[us]"),
        }
    )
    assert_frame_equal(abacist.exec("df", files=frame).value, frame, check_exact=True)


def test_other_columns_become_the_nearest_type(abacist):
    frame = pd.DataFrame(
        {
            "kind": pd.Categorical(["007"]),
            "day": [date(2027, 3, 4)],
            "zoned": [pd.Timestamp("2027-03-04 12:00+02:00")],
            "price": [Decimal("1.25")],
            "empty": [""],
            2027: [1],
        }
    )
    assert abacist.exec("df", files=frame).record["result"]["value"] == {
        "columns": [
            {"name": name, "type": kind}
            for name, kind in zip(
                ["kind", "day", "zoned", "price", "empty", "2027"],
                ["text", "date", "date", "number", "text", "integer"],
                strict=True,
            )
        ],
        "rows": [["007", "2027-03-04", "2027-03-04T12:00:00", 1.25, "", 1]],
    }


@pytest.mark.parametrize(
    ("index", "columns"),
    [
        (pd.Index([7, 3]), ["n"]),
        (pd.RangeIndex(2, name="id"), ["id", "n"]),
        (pd.Index(["a", "b"]), ["index", "n"]),
        (pd.MultiIndex.from_tuples([(1, "a"), (2, "b")], names=["x", "y"]), ["x", "y", "n"]),
    ],
)
def test_an_index_is_kept_unless_it_numbers_the_rows(abacist, index, columns):
    assert abacist.exec("list(df)", files=pd.DataFrame({"n": [1, 2]}, index)).value == columns


def test_a_frame_with_no_rows_keeps_its_columns(abacist):
    frame = abacist.exec("df", files=pd.DataFrame({"n": [1], "x": ["a"]}).iloc[:0]).value
    assert (list(frame), len(frame)) == (["n", "x"], 0)


def test_cells_that_no_dtype_holds_stay_exact(abacist):
    made = "import pandas\npandas.DataFrame([[2**80, Decimal('0.10')]], columns=['x', 'x'])"
    frame = abacist.exec(IMPORTS + made).value
    assert (list(frame), repr(frame.values.tolist())) == (
        ["x", "x"],
        repr([[2**80, Decimal("0.10")]]),
    )


def test_times_with_offsets_come_back_on_their_own_clock(abacist):
    made = (
        "import pandas as pd\npd.DataFrame({'at': [pd.Timestamp('2027-03-04 12:00+02:00'), None]})"
    )
    column = abacist.exec(made).value["at"]
    assert [str(cell) for cell in column] == ["2027-03-04 12:00:00+02:00", "NaT"]


def test_a_frame_keeps_its_durations_and_its_days(abacist):
    frame = pd.DataFrame(
        {"wait": [timedelta(days=1)], "at": [pd.Timestamp("2027-01-01", tz="Asia/Tokyo")]}
    )
    program = "[df.wait.sum().total_seconds(), df['at'][0].year]"
    assert abacist.exec(program, files={"t": frame}).value == [86400, 2027]


def test_paths_series_and_arrow_go_together(abacist, tmp_path):
    path = tmp_path / "Sales & costs.csv"
    path.write_text("n\n1\n")
    assert abacist.exec("sales_costs.n.sum()", files=[str(path)]).value == 1
    files = {"a": path, "b": pd.Series([10], name="n"), "c": pa.table({"n": [100]}).to_reader()}
    assert abacist.exec("a.n.sum() + b.n.sum() + c.n.sum()", files=files).value == 111


def test_a_category_travels_in_the_form_that_polars_gives_it(abacist):
    codes = pa.DictionaryArray.from_arrays([0, None], pa.array(["007"], pa.string_view()))
    result = abacist.exec("df", files=pa.table({"code": codes}))
    assert result.record["result"]["value"]["rows"] == [["007"], [None]]


@pytest.mark.parametrize(
    ("given", "said"),
    [
        ("no-such.csv", "cannot read no-such.csv"),
        ([[1, 2]], "not list"),
        ({"a=b": pd.DataFrame({"n": [1]})}, "no name for a table"),
        (pd.DataFrame([[1, 2]], columns=["n", "n"]), "two columns are named 'n'"),
        (pd.DataFrame({"band": pd.cut([1, 2], 2)}), "column 'band'"),
        (pd.DataFrame({"mixed": [1, "a"]}), "column 'mixed'"),
        (
            pd.DataFrame({"month": pd.period_range("2027-03", periods=1, freq="M")}),
            "column 'month'",
        ),
    ],
)
def test_an_input_that_cannot_travel_is_refused(abacist, given, said):
    with pytest.raises(abacist.Error, match=said) as caught:
        abacist.exec("1", files=given)
    assert caught.value.kind == "usage"


def test_a_missing_library_is_named(abacist, monkeypatch):
    frame = pd.DataFrame({"n": [1]})
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    with pytest.raises(abacist.Error, match="needs pyarrow"):
        abacist.exec("1", files=frame)
