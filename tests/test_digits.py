from decimal import Decimal

import newcomb as nc
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.oracles import printed_digits


def found(values, digits="first_two", **options):
    return dict(nc.digit_counts(values, digits, **options).filter(pl.col("count") > 0).rows())


@pytest.mark.parametrize(
    ("value", "pair"),
    [
        (0.29, 29),
        (0.57, 57),
        (8.2, 82),
        (0.3, 30),
        (1e-5, 10),
        (1e22, 10),
        (1, 10),
        (999.9999999999999, 99),
        (1999999999999999999, 19),
        (Decimal("1.9999999999999999999999"), 19),
        (5e-324, 50),
        (2**64 - 1, 18),
    ],
)
def test_values_that_trip_other_packages(value, pair):
    assert found([value]) == {pair: 1}
    assert found(nc.Market({"trader": ["A"], "value": [value]}).transactions["value"]) == {pair: 1}


@given(st.floats(min_value=0, exclude_min=True, allow_infinity=False))
def test_digits_are_those_of_the_printed_float(value):
    three = printed_digits(value, 3)
    expected = {
        "first": three // 100,
        "second": three // 10 % 10,
        "third": three % 10,
        "first_two": three // 10,
        "first_three": three,
    }
    for digits, digit in expected.items():
        assert found([value], digits) == {digit: 1}
        assert nc.digits_of([-value, None], digits).to_list() == [digit, None]


@given(st.floats(min_value=0, exclude_min=True, allow_infinity=False, width=32))
def test_float32_has_its_own_digits(value):
    column = np.array([value], np.float32)
    assert found(column) == {printed_digits(column[0], 2): 1}


@pytest.mark.parametrize(
    "column",
    [
        np.array([30, 7, 0], np.int32),
        np.array([0.3, 0.7, np.nan], np.float32),
        np.array([3, 0, 7, 0], np.uint8)[::2],
        np.ma.array([3.0, 7.0, 9.0], mask=[0, 0, 1]),
        pd.Series([3, 7, None], dtype="Int32"),
        pd.Series([0.3, 0.7, None], dtype="Float32"),
        pd.Series([3.0, 7.0, np.inf]),
        pa.array([3, 7, None]),
        pa.chunked_array([[0.3], [None, 7.0]]),
        pl.concat([pl.Series([9.0, 3.0])[1:], pl.Series([None, 7.0])], rechunk=False),
        pl.Series([3, 7], dtype=pl.Int128),
        pl.LazyFrame({"x": [3, 7]}),
        (value for value in (3, 7.0, None)),
    ],
    ids=lambda column: type(column).__name__,
)
def test_every_kind_of_column(column):
    assert found(column) == {30: 1, 70: 1}


def test_signs_and_padding():
    assert found([-4.5, 7.1, 0.62, 0.0009], "first") == {6: 1, 7: 1, 9: 1}
    assert found([-4.5, 7.1], "first", sign="negative") == {4: 1}
    assert found([-4.5, 7.1], "first", sign="both") == {4: 1, 7: 1}
    assert nc.digits_of([10, 20, 31], "second").to_list() == [0, 0, 1]
    assert found([]) == found([None]) == {}


def test_a_long_column_is_counted_whole():
    assert found(np.arange(1, 1_000_000), "first") == dict.fromkeys(range(1, 10), 111_111)


def test_digits_inside_a_lazy_query():
    query = (
        pl.LazyFrame({"value": np.arange(100_000.0)})
        .group_by(nc.digit("value"))
        .len()
        .sort("value")
    )
    assert query.collect(engine="streaming").rows() == [(None, 1)] + [
        (digit, 11_111) for digit in range(1, 10)
    ]


def test_bad_arguments():
    with pytest.raises(nc.OptionError, match="digits: must be one of"):
        nc.digit_counts([1], "fifth")
    with pytest.raises(nc.DataError, match="expected numbers"):
        nc.digit_counts(["a"])
    with pytest.raises(nc.DataError):
        nc.digit_counts(np.ones((2, 2)))
