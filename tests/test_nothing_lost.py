"""Awkward files: every line is used, set aside or counted, and no cell is misread."""

import csv
import io
import json
import zipfile
from datetime import date, datetime, timedelta, timezone
from decimal import Decimal

import newcomb as nc
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter
from hypothesis import given
from hypothesis import strategies as st
from newcomb import _core
from newcomb.base import limits
from newcomb.base.arrays import texts
from newcomb.data.quality import Quality
from newcomb.reading import containers, source
from newcomb.reading.intake import read_rows

HEAD = "trader,product,quantity,value"


@pytest.fixture
def read(tmp_path):
    def read(content, name="data.csv", **options):
        (path := tmp_path / name).write_bytes(
            content.encode() if isinstance(content, str) else content
        )
        return nc.read(path, **options)

    return read


CASES = {
    "a header in another order": (
        f"{HEAD}\nA,1,2,5.5\ntrader,product,value,quantity\nB,1,6.5,2\n",
        [5.5, 6.5],
        {"repeated header": 1},
    ),
    "a richer header": (
        f"{HEAD}\nA,1,2,5.5\n{HEAD},origin\nB,1,2,6.5,CN\n",
        [5.5, 6.5],
        {"repeated header": 1},
    ),
    "a header on every page": (f"{HEAD}\nA,1,2,5.5\n" * 5, [5.5] * 5, {"repeated header": 4}),
    "a lost field": (
        f"{HEAD},duty\n" + "A,1,2,5.5,0.7\n" * 9 + "A,2,5.5,0.7\n",
        [5.5] * 9,
        {"fewer fields than the header": 1},
    ),
    "a stray separator": (
        f"{HEAD},remarks\n" + "A,1,2,5.5,\n" * 9 + "A,1,2,1,234.50,\n",
        [5.5] * 9,
        {"more fields than the header": 1},
    ),
    "omitted remarks": (f"{HEAD},remarks\nA,1,2,5.5,x\nA,1,2,6.5\nA,1,2,7.5", [5.5, 6.5, 7.5], {}),
    "stray quotes": (
        f'{HEAD},note\nA,1,2,5.5,"urgent\nB,1,2,6.5,pipe 12"\nC,1,2,7.5,x\n',
        [5.5, 6.5, 7.5],
        {},
    ),
    "a cell of two lines": (
        'trader,description,HS code,quantity,value\nA,"a, b, c,\nd, e",1,2,5.5\nA,x,1,2,6.5\n',
        [5.5, 6.5],
        {},
    ),
    "a trader's subtotal": (
        "trader,value\nA,5.5\nA Total,5.5\nTotal Energies,2\nGrand Total,7.5\n",
        [5.5, 2],
        {"total row": 2},
    ),
    "a product's subtotal": (
        f"{HEAD}\nA,0901,1,5.5\nA,0901 Total,1,5.5\n",
        [5.5],
        {"total row": 1},
    ),
    "a Chinese total": (f"{HEAD}\nA,1,1,5.5\n合计,,1,5.5\n", [5.5], {"total row": 1}),
    "other digits": ("trader;value\nA;１２３４\nA;٥٦\n", [1234, 56], {}),
    "credits": ("trader;value\nA;100.50 CR\nA;137.50 DR\n", [137.5], {"negative value": 1}),
    "mixed JSON": (
        '[{"trader":"A","value":1.234},{"trader":"A","value":"1.234,50"}]',
        [1.234, 1234.5],
        {},
    ),
    "a web page": (
        "<html><table><tr><th>Importer<th>Value<tr><td>A &amp; B<td>120.5</table>",
        [120.5],
        {},
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_awkward_rows(read, case):
    content, values, reasons = CASES[case]
    market = read(content)
    assert (market.values.tolist(), market.quality.reasons) == (values, reasons)


def test_headers_that_are_foreign_or_absent(read):
    rows = "A,1,2,ks,5.5\n" * 3 + "A,1,2,kg,6.5\n"
    for header in ("Dovozce,Zbozi,Mnozstvi,MJ,Hodnota\n", ""):
        assert len(read(header + rows, trader="#1", value="#5")) == 4
    with pytest.raises(nc.ColumnError, match=r"There is no header.* #5 \(5\.5, 6\.5\)"):
        read(rows)
    assert len(read("A,x,none\nB,y,2\n", trader="#1", value="#3", header_row=0).set_aside) == 1
    titled = read(f"Imports by value\nYear,2026\n\n{HEAD}\nA,1,2,5.5\n")
    assert titled.quality.account() == "1 rows read = 1 used + 0 set aside, under 2 title lines"


def test_a_quote_that_swallows_rows_is_refused_with_its_line(read):
    with pytest.raises(nc.FileError, match="row 2: a quote is not closed"):
        read(f'{HEAD},note\nA,1,2,5.5,"a, b\nB,1,2,6.5,12",x\n')


def test_one_small_number_does_not_make_decimals_of_all_thousands(read):
    with pytest.raises(nc.AmbiguityError, match=r"'45\.135' could be 45\.135 or 45135"):
        read("trader;quantity;value\nA;0.5;45.135\n" + "A;7;3.599\n" * 30)
    assert read("trader;freight;value\nA;10,5;45.135\n").values.tolist() == [45135]


def test_dates_with_short_years_or_a_time(read):
    def dates(*days):
        market = read("trader;value;date\n" + "".join(f"A;1;{day}\n" for day in days))
        return (
            market.transactions["date"][0]
            if "date" in market.transactions
            else market.quality.notes[0]
        )

    assert dates("26/03/25", "26/03/31", "26/04/01").startswith("Dates were left out")
    for days in (["25/03/26", "31/03/26"], ["20260325143000"], ["25 marzo 2026"], ["25032026"]):
        assert dates(*days) == date(2026, 3, 25)


def test_ambiguous_dates_hold_no_rows_back(monkeypatch):
    monkeypatch.setattr(source.InMemory.blocks, "__defaults__", (10,))
    rows = {"trader": ["A"] * 50, "value": [1] * 50, "date": ["01/02/2026"] * 49 + ["02/13/2026"]}
    parts = [own for own, _ in read_rows(source.as_source(rows, {}), Quality(), most_rows=10)]
    assert list(map(len, parts)) == [10] * 5
    assert parts[0].numbers["date"][0] == np.datetime64("2026-01-02")


@pytest.mark.parametrize(
    ("encoding", "name", "called"),
    [
        ("cp1250", "Łódź Żywność", "windows-1250"),
        ("cp1251", "ООО Ромашка", "windows-1251"),
        ("cp1254", "Doğan Gıda İthalat ve İhracat Anonim Şirketi", "windows-1254"),
        ("cp932", "東京商事株式会社", "Shift_JIS"),
        ("cp874", "บริษัท ไทยการค้า", "windows-874"),
        ("gb18030", "𠮷野家贸易公司", "GBK"),
        ("utf-16", "Peña", "UTF-16LE"),
    ],
)
def test_encodings_are_found_and_named(read, encoding, name, called):
    market = read(("trader,value\n" + f"{name},1.5\n" * 20).encode(encoding))
    assert (market.traders.names.to_list(), market.quality.notes) == (
        [name],
        [f"The text is in {called}."],
    )


def test_a_stray_byte_garbles_nothing_silently(read):
    content = ("trader,value\n" + "Müller,1.5\n" * 9).encode() + "Müller,2\n".encode("cp1252")
    with pytest.raises(nc.FileError, match="line 11, after 'M', is not UTF-8"):
        read(content)
    assert "\ufffd" in read(content, encoding="utf-8").quality.notes[0]


def test_workbooks_are_read_as_they_look(tmp_path):
    with xlsxwriter.Workbook(path := tmp_path / "book.xlsx") as workbook:
        old, sheet = workbook.add_worksheet("Old"), workbook.add_worksheet("New")
        sheet.activate()
        old.hide()
        for own in (old, sheet):
            own.write_row(0, 0, ["trader", "value"])
        old.write_row(1, 0, ["Z", 9])
        sheet.merge_range("A2:A6", "A")
        sheet.write_number("B2", 0.29 * 100)
        sheet.write_formula("B3", "=NA()", None, "#N/A")
        sheet.write_number("B4", 1.125)
        sheet.merge_range("B5:B6", "7,5")
        sheet.write("C6", "second item")
        sheet.write("XFD1048576", "stray")
    market = nc.read(path)
    assert market.transactions.select("trader", "value").rows() == [
        ("A", 29),
        ("A", 1.125),
        ("A", 7.5),
    ]
    assert market.set_aside["reason"].to_list() == ["unreadable value", "no value", "no trader"]
    assert market.quality.notes[0] == "Hidden sheets were not read: 'Old'."


def test_zips_copies_and_own_results(run, tmp_path):
    (tmp_path / "jan.csv").write_text(f"{HEAD}\nA,1,2,5.5\n")
    with zipfile.ZipFile(tmp_path / "more.zip", "w") as archive:
        archive.writestr("again.csv", f"{HEAD}\nA,1,2,5.5\n")
        archive.writestr("feb.csv", f"{HEAD}\nB,1,2,6.5\n")
        archive.writestr("__MACOSX/._feb.csv", "\0")
    outputs = {
        "out": "r.xlsx",
        "report": "r.html",
        "save": "r.newcomb",
        "audit-list": "a.csv",
        "set-aside": "s.parquet",
    }
    assert (
        run(
            "screen",
            "jan.csv",
            *(word for pair in outputs.items() for word in ("--" + pair[0], pair[1])),
        )[0]
        == 0
    )
    market = nc.read(tmp_path / "*")
    assert market.values.tolist() == [5.5, 6.5]
    assert (
        "more.zip [again.csv] was not read, since it is a copy of jan.csv." in market.quality.notes
    )
    assert sum("a result that newcomb wrote" in note for note in market.quality.notes) == 5


INDIA = timezone(timedelta(hours=5, minutes=30))
EARLY = datetime(2026, 1, 2, 1, 30, tzinfo=INDIA)


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (pd.Series([1.125, "1.234,50"]), [1.125, 1234.5]),
        ([np.int64(120), 19.99], [120, 19.99]),
        (np.ma.array(np.float32([0.7, 1]), mask=[0, 1]), [0.7]),
        (pd.Series(np.float32([0.7, 0.7])).astype("category"), [0.7, 0.7]),
        (pa.array([Decimal("0.7"), Decimal("1.25")], pa.decimal256(76, 38)), [0.7, 1.25]),
    ],
    ids=range(5),
)
def test_foreign_numbers_keep_their_digits(cells, values):
    assert nc.Market({"trader": ["A", "A"], "value": cells}).values.tolist() == values


@pytest.mark.parametrize(
    "days",
    [
        [EARLY],
        pd.Series([EARLY]),
        pa.array([EARLY]),
        pd.Series(["2026-01-02"], dtype="datetime64[s]"),
    ],
    ids=range(4),
)
def test_a_date_is_the_day_on_the_local_clock(days):
    assert nc.Market({"trader": ["A"], "value": [1], "date": days}).transactions["date"][0] == date(
        2026, 1, 2
    )


def test_parquet_with_partitions_zones_and_wide_decimals(tmp_path):
    rows = {
        "trader": ["00417"],
        "value": pa.array([Decimal("1.25")], pa.decimal256(50, 4)),
        "date": [EARLY],
    }
    pq.write_to_dataset(pa.table(rows), tmp_path / "year", partition_cols=["trader"])
    (tmp_path / "year/_SUCCESS").touch()
    for given_as in (tmp_path / "year", tmp_path / "year/**/*.parquet"):
        assert nc.read(given_as).transactions.select(*rows).row(0) == (
            "00417",
            1.25,
            date(2026, 1, 2),
        )


def test_a_json_key_may_first_appear_late(read, monkeypatch):
    monkeypatch.setattr(containers, "BLOCK_BYTES", 256)
    records = [{"trader": "A", "value": 1}] * 50 + [{"trader": "A", "value": 2, "origin": "CN"}]
    assert read("\n".join(map(json.dumps, records))).transactions["origin"][-1] == "CN"


def test_the_limits_on_fields_and_lines_hold(read):
    assert len(read(f"{HEAD},note\nA,1,2,5.5,{'é' * limits.FIELD_CHARACTERS}\n")) == 1
    with pytest.raises(nc.LimitError, match="field is longer"):
        read(f"{HEAD},note\nA,1,2,5.5,{'e' * (limits.FIELD_CHARACTERS + 1)}\n")
    with pytest.raises(nc.LimitError, match="limit"):
        read(f"{HEAD}\nA,1,2,5.5\n" + "," * 9 * 2**20 + "\n")


@given(
    st.lists(st.lists(st.text('ab ,;"\né', max_size=6), min_size=3, max_size=3), max_size=8),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    st.sampled_from(["\n", "\r\n"]),
)
def test_the_splitter_agrees_with_python_and_polars(rows, quoting, ending):
    rows = [["x", "y", "z"], *(row for row in rows if "".join(row).strip())]
    csv.writer(buffer := io.StringIO(), quoting=quoting, lineterminator=ending).writerows(rows)
    content = buffer.getvalue().encode()
    (piece,) = _core.Splitter(ord(","), 3, 100).split(content, [0, 1, 2], True)["pieces"]
    ours = list(map(list, zip(*(texts("", column) for column in piece), strict=True)))
    assert ours == list(csv.reader(io.StringIO(buffer.getvalue(), newline=""))) == rows
    assert ours[1:] == list(
        map(list, pl.read_csv(content, infer_schema=False).fill_null("").rows())
    )


MANGLINGS = {
    "none": "{0},0901,{1},{1}.5,0.7",
    "quoted": '"{0}","0901","{1}","{1}.5","0.7"',
    "short": "{0},{1},{1}.5,0.7",
    "long": "{0}, Ltd,0901,{1},{1}.5,0.7",
    "stray quote": '{0} 12",0901,{1},{1}.5,0.7',
    "open quote": '"{0},0901,{1},{1}.5,0.7',
    "blank": "",
    "note": "see page {1}",
    "total": "Total,,,{1}.5,",
    "header": f"{HEAD},duty",
}


@given(st.lists(st.sampled_from(list(MANGLINGS)), max_size=12), st.sampled_from([64, 2**23]))
def test_rows_are_conserved_under_mangling(tmp_path_factory, kinds, block):
    kinds = ["none"] * 60 + [own for kind in kinds for own in (kind, "none")]
    lines = [MANGLINGS[kind].format("A", row) for row, kind in enumerate(kinds, 2)]
    (path := tmp_path_factory.mktemp("mangled") / "data.csv").write_text(
        "\n".join([MANGLINGS["header"], *lines, ""])
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(containers, "BLOCK_BYTES", block)
        try:
            market = nc.read(path)
        except nc.FileError:
            assert kinds.count("long") > 2 or "open quote" in kinds
            return
    used = market.transactions
    assert sorted([*used["row"], *market.set_aside["row"]]) == [
        row for row, line in enumerate(lines, 2) if line
    ]
    assert (used["value"] == used["row"] + 0.5).all()
    assert len(used) == sum(kind == "none" or "quote" in kind for kind in kinds)


def test_the_shared_market_however_it_is_saved(shared):
    def screened(*names, **options):
        traders = nc.screen(
            nc.scan([shared / f"faults/market{name}" for name in names], **options)
        ).traders
        return traders.select("trader", "n_transactions", "n_products", "flagged", "p_value")

    clean = screened(".csv")
    assert clean.filter("flagged")["trader"].to_list() == ["Acme Ltd"]
    for name in ("name_case", "invoice_currency", "unit_price", "second_header", "lost_zeros"):
        assert screened(f"_{name}.csv", product_digits=6).equals(clean), name
    assert screened("_euros.csv", "_thousand_euros.csv").equals(clean)
    assert screened("_kilograms.csv", "_tonnes.csv").equals(clean)
    assert screened("_sheets_reordered.xlsx", sheet="*").equals(clean)
    pairs = nc.check(nc.scan(shared / "faults/formula_noise.xlsx"), replicates=10).summation
    assert set(pairs.filter(pl.col("sum") > 0)["digit"]) == {29, 57, 21, 11, 58}
