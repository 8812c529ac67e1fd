from datetime import date, datetime
from decimal import Decimal

import newcomb as nc
import pandas as pd
import polars as pl
import pytest


def test_every_row_is_used_or_set_aside_with_its_reason():
    rows = [
        ("007", "0101", 1.0),
        (" 007 ", "0101", 2.0),
        ("N/A", "1", 1.0),
        ("-", "1", 1.0),
        (None, "1", 1.0),
        ("Total", None, 9.0),
        ("TOTAL", "2709", 5.0),
        ("B", "1", None),
        ("B", "1", 0.0),
        ("B", "1", -3.0),
        ("B", "1", float("inf")),
    ]
    market = nc.Market(pl.DataFrame(rows, ["trader", "product", "value"], orient="row"))
    assert market.transactions.select("trader", "product", "row").rows() == [
        ("007", "0101", 1),
        ("007", "0101", 2),
        ("TOTAL", "2709", 7),
    ]
    reasons = ["no trader"] * 3 + [
        "total row",
        "no value",
        "zero value",
        "negative value",
        "infinite value",
    ]
    assert market.set_aside.select("row", "reason").rows() == list(
        zip([3, 4, 5, 6, 8, 9, 10, 11], reasons, strict=True)
    )
    assert market.quality.rows_read == 11


@pytest.mark.parametrize(
    "convert",
    [
        lambda f: f.lazy(),
        lambda f: f.to_pandas(),
        lambda f: f.to_arrow(),
        lambda f: f.to_dict(as_series=False),
        lambda f: f.to_dicts(),
        lambda f: f.cast({"trader": pl.Categorical}),
        lambda f: f.cast({"value": pl.Decimal(18, 2)}),
        lambda f: f.cast({"value": pl.String}),
    ],
)
def test_every_kind_of_table(frame, convert):
    assert nc.Market(convert(frame)).transactions.equals(nc.Market(frame).transactions)


def test_numeric_ids_become_text_and_numbers_keep_their_digits():
    table = pd.DataFrame(
        {"trader": [417, None, 12], "value": pd.Series([0.3, 1, 2.1], dtype="float32")}
    )
    assert nc.Market(table).transactions.select("trader", "value").rows() == [
        ("417", 0.3),
        ("12", 2.1),
    ]
    assert nc.Market({"trader": [1], "value": [Decimal("0.29")]}).transactions["value"][0] == 0.29


def amounts(values, quantities=None, **options):
    table = {
        "trader": ["A"] * len(values),
        "quantity": quantities or ["1"] * len(values),
        "value": values,
    }
    return nc.Market(table, **options).transactions


def test_the_number_format_is_decided_from_all_evidence():
    assert amounts(["20.837,50"], ["2.233"]).select("quantity", "value").rows() == [(2233, 20837.5)]
    assert amounts(["1.234"] * 1_000_000 + ["1,5"])["value"][0] == 1234
    with pytest.raises(
        nc.AmbiguityError, match=r"row 2: '1.234' could be 1.234 or 1234.*--decimal-mark"
    ):
        amounts(["7", "1.234"])
    assert amounts(["1.234"], decimal_mark=".")["value"][0] == 1.234
    with pytest.raises(nc.DataError, match=r"3 of 4 cells are not numbers .* 'soon' \(row 2\)"):
        amounts(["1.5", "soon", "later", "never"])


def test_currency_signs_in_cells_are_currencies():
    assert amounts(["$1.50", "€2.50", "3.50 EUR"])["currency"].to_list() == ["$", "EUR", "EUR"]
    assert amounts(["$1.50", "2.50"])["currency"].to_list() == ["$", "$"]
    with pytest.raises(nc.DataError, match="never pooled"):
        nc.check(["$1.50", "€2.50"])
    assert amounts(["$1.50", "€2.50"], only_currency="eur")["value"].to_list() == [2.5]


@pytest.mark.parametrize(
    "days",
    [
        ["2026-01-02", "2026-03-25"],
        ["02/01/2026", "25/03/2026"],
        ["1/2/26", "3/25/26"],
        ["02.01.2026 10:30", "25.03.2026 9:00:01"],
        ["02-JAN-2026", "25-Mar-2026"],
        [20260102, 20260325],
        [46024, 46106],
        [datetime(2026, 1, 2, 23, 59), datetime(2026, 3, 25)],
    ],
    ids=str,
)
def test_a_date_range_selects_rows(days):
    market = nc.Market({"trader": ["A", "A"], "value": [1, 2], "date": days}, date_to="2026-01-02")
    assert market.transactions["date"].to_list() == [date(2026, 1, 2)]
    assert market.quality.reasons == {"outside the dates": 1}


def test_ambiguous_dates_stop_only_a_job_that_needs_them():
    table = {"trader": ["A"], "value": [1], "date": ["01/02/2026"]}
    assert "date" not in nc.Market(table).transactions
    with pytest.raises(nc.AmbiguityError, match="--date-format"):
        nc.Market(table, date_from="2026-01-01")
    assert nc.Market(table, date_format="%m/%d/%Y").transactions["date"][0] == date(2026, 1, 2)


def test_a_saved_market_keeps_everything(tmp_path):
    table = {
        "trader": ["A", "B", ""],
        "product": ["0901.21.00", None, "1"],
        "quantity": [None, 2, 1],
        "value": [1, 2, 3],
        "date": ["2026-01-02", None, None],
        "origin": ["NA", "", ""],
        "unit": ["kg"] * 3,
        "currency": ["EUR"] * 3,
        "MRN": ["x", "y", "z"],
    }
    market = nc.Market(table, product_digits=6, decimals=0)
    assert market.transactions.row(0) == (
        "A",
        "090121",
        None,
        1,
        date(2026, 1, 2),
        "NA",
        "KG",
        "EUR",
        "x",
        1,
    )
    market.save(tmp_path / "market")
    loaded = nc.Market.load(tmp_path / "market")
    assert loaded.transactions.equals(market.transactions)
    assert loaded.set_aside.equals(market.set_aside)
    assert (loaded.fingerprint, loaded.decimals) == (market.fingerprint, 0)


def test_odd_pandas_frames_and_six_digit_dates():
    table = pd.DataFrame(
        {"trader": ["A"], "value": [1.5], "date": pd.PeriodIndex(["2026-03"], freq="M")}
    )
    repeated = pd.concat([table, table[["value"]]], axis=1)
    assert nc.Market(repeated).transactions["date"][0] == date(2026, 3, 1)
    assert "not dates, such as '240105'" in nc.Market(table.assign(date="240105")).quality.notes[0]
