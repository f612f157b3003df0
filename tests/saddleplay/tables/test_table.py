"""Each way to hold a column gives the same numbers, or the same groups."""

from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest

from saddleplay.tables.table import Table

NUMBERS = np.array([0.5, np.nan, -2.0, 0.0])
CODES = np.array([2, 0, 1, 0, 2])
DAYS = pd.Series(pd.Timestamp("2020-01-01") + pd.to_timedelta(CODES, "D"))
WORDS = np.array(["a", "b", "c"])[CODES]


@pytest.mark.parametrize(
    "column",
    [
        pd.Series(NUMBERS, dtype="Float64"),
        pd.Series(NUMBERS, dtype=pd.SparseDtype(float, 0)),
        pd.Series(NUMBERS.astype(">f8")),
        pd.Series(NUMBERS.astype(np.longdouble)),
        pd.Series([Decimal("0.5"), pd.NA, -2, False]),
        pl.Series([Decimal("0.5"), None, Decimal(-2), Decimal(0)]),
        np.ma.masked_equal([0.5, 7, -2, 0], 7),
    ],
)
def test_numbers_of_any_type(column):
    np.testing.assert_array_equal(Table.read(column, "x").columns[0], NUMBERS)


def test_an_array_of_numbers_and_text_reads_as_its_frame_does():
    frame = pd.DataFrame({"x": NUMBERS, "group": ["a", None, "b", "a"]})
    for table in Table.read(frame, "X"), Table.read(frame.to_numpy(), "X"):
        np.testing.assert_array_equal(table.columns[0], NUMBERS)
        assert table.columns[1].tolist() == ["a", None, "b", "a"]


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (np.array([[0], [1], [1], ["?"], ["NA"]], object), "holds numbers, and text such as '\\?'"),
        (pl.LazyFrame({"x": NUMBERS}), "X is a lazy frame"),
        (pd.DataFrame(np.eye(2), columns=["a", "a"]), "X repeats a column's name"),
        (pd.DataFrame({"z": NUMBERS + 1j}), "'z' of X has the type complex"),
        (np.array([[1, "2"], [2, "n/a"], [3, "4"]], object), "Column 1 of X holds numbers as text"),
    ],
)
def test_what_cannot_be_read_is_named(data, cause):
    with pytest.raises(ValueError, match=cause):
        Table.read(data, "X")


@pytest.mark.parametrize(
    "labels",
    [
        CODES + 10**18,
        pl.Series(CODES + 10**18),
        pd.Series(CODES + 10**18, dtype="Int64"),
        [["1.1", "1.10", "1.100"][code] for code in CODES],
        pd.Series([f"{code:05}" for code in CODES]),
        [2**63 + code if code else 0 for code in CODES.tolist()],
        DAYS,
        DAYS.astype(str),
        DAYS.dt.tz_localize("UTC"),
        pd.Index(WORDS),
        pd.Categorical(WORDS),
        pd.DataFrame({"group": WORDS}),
    ],
)
def test_distinct_labels_stay_distinct(labels):
    assert Table.read_labels(labels, "clusters").groups()[1].tolist() == CODES.tolist()


@pytest.mark.parametrize(
    "labels",
    [
        NUMBERS,
        ["a", np.nan],
        pd.Series(["a", pd.NA], dtype="string"),
        pl.Series(["a", None]),
        DAYS.where(CODES != 1),
        np.ma.masked_equal(CODES, 1),
    ],
)
def test_a_missing_label_is_an_error(labels):
    with pytest.raises(ValueError, match=r"clusters is missing \(NaN\) in 1 rows"):
        Table.read_labels(labels, "clusters").groups()
