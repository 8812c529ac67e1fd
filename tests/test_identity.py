"""One trader, one good, one unit and one currency, however they are written."""

from decimal import Decimal

import newcomb as nc
import polars as pl
import pytest


def column(role, cells, **options):
    rows = {"trader": ["A"] * len(cells), "value": [1] * len(cells), role: cells}
    return nc.Market(rows, **options).transactions[role].to_list()


def test_spellings_of_a_trader_are_merged_and_counted():
    names = [
        "Peña S.A.",
        "Peña S.A.",
        "PEÑA  SA",
        "Pen\u0303a S.A.",
        "ｐｅñａ sa",
        "417",
        "417.0",
        "Pena SA",
    ]
    market = nc.Market({"trader": names, "value": [1] * 8})
    assert market.transactions["trader"].to_list() == ["Peña S.A."] * 5 + ["417", "417", "Pena SA"]
    assert market.quality.notes == [
        "Merged 2 other spellings of traders, such as 'PEÑA  SA' into 'Peña S.A.'."
    ]


def test_placeholders_are_not_traders_and_a_name_stands_in_for_a_missing_id():
    names = ["0", "000000000", "PERSONA NATURAL", "To the order of Some Bank", "Order Systems"]
    assert column("trader", names) == ["Order Systems"]
    rows = {"Importer ID": ["51", "52", "53", "0"], "Importer name": list("ABCD"), "value": [1] * 4}
    assert nc.Market(rows).transactions["trader"].to_list() == ["51", "52", "53", "D"]
    assert column("trader", [0, 1, 2]) == ["0", "1", "2"]


def test_ids_that_a_spreadsheet_destroyed_are_refused_or_passed_over():
    rows = {"Importer ID": ["2.01001E+10", "2,01002E+10"], "value": [1, 2]}
    with pytest.raises(nc.DataError, match=r"row 1: a spreadsheet has destroyed .*2\.01001E\+10"):
        nc.Market(rows)
    assert (
        nc.Market(rows | {"Importer name": ["A", "B"]}).quality.columns["trader"] == "Importer name"
    )


@pytest.mark.parametrize(
    "codes",
    [
        [
            "09012100",
            "0901.21.00",
            "0901 21 00",
            "9012100",
            "9012100.0",
            "9012100.000",
            "09012100 - Coffee",
        ],
        [9012100.0],
        [Decimal("9012100.00")],
        [9012100],
    ],
    ids=str,
)
def test_one_tariff_code(codes):
    assert set(column("product", codes)) == {"09012100"}
    assert set(column("product", codes, product_digits=6)) == {"090121"}


def test_other_codes_are_left_alone():
    assert column("product", [8471.3, 901.21]) == ["847130", "090121"]
    for codes in (["21535", "85123A", "POST"], ["1.1", "11"], ["090121000", "847130000"]):
        assert column("product", codes) == codes


def test_identity_is_the_same_in_parts(frame):
    mangled = frame.with_columns(
        pl.when(pl.int_range(pl.len()) % 3 == 0)
        .then(pl.col("trader").str.to_lowercase())
        .otherwise("trader"),
        product=pl.col("product").rank("dense").cast(pl.Int64) * 170_001 + 1_000_000,
    )
    whole, parts = (
        nc.screen(mangled, product_digits=3, partition_rows=rows) for rows in (10**7, 9_000)
    )
    assert whole.traders.height == frame["trader"].n_unique()
    assert whole.traders.equals(parts.traders)
    assert sorted(whole.quality.notes) == sorted(parts.quality.notes)


def test_units_are_one_and_masses_convert():
    rows = {
        "trader": ["A"] * 6,
        "quantity": [36, 0.036000000000000004, 36_000, 100, 2, 3],
        "unit": ["kgs.", "MTS", "g", "LBS", "nos", "Pieces"],
        "value": [1] * 6,
    }
    assert nc.Market(rows).transactions.select("quantity", "unit").rows() == [
        *[(36, "KG")] * 3,
        (45.359237, "KG"),
        (2, "PCS"),
        (3, "PCS"),
    ]


@pytest.mark.parametrize(
    ("weight", "value", "expected"),
    [
        ("Net weight (t)", "Value (1000 EUR)", (86.28, 86.28, "EUR")),
        ("QUANTITY_IN_100KG", "Wert in TEUR", (8.628, 86.28, "EUR")),
        ("Вес нетто, тонн", "Стоимость, тыс. долл.", (86.28, 86.28, "USD")),
        ("Net mass", "VALUE_KGS", (0.08628, 0.08628, "KGS")),
    ],
)
def test_a_heading_s_unit_scale_and_currency_beat_an_invoice_currency(weight, value, expected):
    rows = {"trader": ["A"], weight: [0.08628], value: [0.08628], "Currency": ["CNY"]}
    assert nc.Market(rows).transactions.select("quantity", "value", "currency").row(0) == expected


def test_an_invoice_s_currency_is_not_that_of_the_customs_value():
    rows = {"trader": ["A"], "Customs value": [5], "Invoice value": [7], "Currency": ["JPY"]}
    assert "currency" not in nc.Market(rows).transactions
    assert nc.Market(rows, value="Invoice value").transactions["currency"][0] == "JPY"


@pytest.mark.parametrize(
    ("cells", "currencies"),
    [
        (["$10.50", "USD 11.50", "US$12.50"], ["USD"] * 3),
        (["10.50", "10.50", "1200 JPY"], ["", "", "JPY"]),
        (["10.50 ETB", "10.50 ETB", "3"], ["ETB"] * 3),
    ],
)
def test_currencies_in_cells(cells, currencies):
    rows = {"trader": ["A"] * 3, "value": cells}
    assert nc.Market(rows).transactions["currency"].to_list() == currencies
    for partition_rows in (1, 9):
        traders = nc.screen(rows, partition_rows=partition_rows).traders
        assert traders.height == len(set(currencies))
