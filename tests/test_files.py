import csv
import gzip
import io
import os
import zipfile

import newcomb as nc
import polars as pl
import pytest
import xlsxwriter
from hypothesis import given
from hypothesis import strategies as st
from newcomb.base import limits
from newcomb.reading import containers
from python_calamine import CalamineWorkbook

COLUMNS = ["trader", "product", "quantity", "value"]
ROWS = [("00417", "09012100", 2233.0, 20837.5), ("Società Caffè", "03061792", 56.0, 562.87)] * 3
CLEAN = "trader,product,quantity,value\n" + "".join(",".join(map(str, row)) + "\n" for row in ROWS)


def rows_of(path, **options):
    return nc.read(path, **options).transactions.select(COLUMNS).rows()


@pytest.fixture
def saved(tmp_path):
    def saved(content, name="data.csv"):
        (path := tmp_path / name).write_bytes(
            content.encode() if isinstance(content, str) else content
        )
        return path

    return saved


def test_shared_formats_equal_the_clean_file(shared):
    clean = nc.scan(shared / "formats/clean.csv")
    screened, checked = nc.screen(clean).traders, nc.check(clean, replicates=50).table
    assert set(screened["trader"]) == {"00417", "Società Caffè", "Müller & Söhne", "Peña Ltda"}
    for path in (shared / "formats").iterdir():
        assert nc.screen(nc.scan(path)).traders.equals(screened), path.name
        check = nc.check(nc.scan(path), replicates=50)
        if path.name == "title_total_notes.xlsx":
            # A check of one column also takes this file's 60 rows without a trader.
            assert check.quality.rows_used == 240 + 60
        else:
            assert check.table.equals(checked), path.name
    assert nc.read(shared / "formats/title_total_notes.xlsx").quality.reasons == {
        "total row": 1,
        "no trader": 60,
    }


NAMES = st.sampled_from(
    ["00417", "Peña, Hijos; y Cía", 'Café "Größe"', "O'Neil @ Co", "two\nlines", "A|B"]
)
TABLES = st.lists(
    st.tuples(
        NAMES, st.sampled_from(["0901", "64039993"]), st.integers(1, 10**6), st.integers(1, 10**11)
    ),
    min_size=1,
    max_size=30,
)


@given(
    TABLES,
    st.sampled_from(",;\t|@"),
    st.sampled_from(["\n", "\r\n", "\r"]),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    st.sampled_from([("", "."), (",", "."), (".", ","), ("", ","), ("\xa0", ","), ("'", ".")]),
    st.sampled_from(["{}", "€ {}", "{} EUR", " {} "]),
    st.permutations(range(5)),
    st.sets(st.sampled_from(["title", "blank", "total", "gzip", "quoted", "upper", "trailing"])),
)
def test_random_tables_round_trip_through_random_dialects(
    tmp_path_factory, table, separator, ending, encoding, marks, money, order, extras
):
    def number(value, decimals):
        return f"{value:,.{decimals}f}".translate(str.maketrans({",": marks[0], ".": marks[1]}))

    lines = [[name.upper() if "upper" in extras else name for name in [*COLUMNS, "remark"]]]
    lines += [
        [trader, product, number(quantity, 0), money.format(number(cents / 100, 2)), ""]
        for trader, product, quantity, cents in table
    ]
    lines += [["Total", "", "", number(1234.5, 2), ""]] * ("total" in extras)
    lines = [[line[at] for at in order] + [""] * ("trailing" in extras) for line in lines]
    if "blank" in extras:
        lines[2:2] = [[], [""] * 5]
    buffer = io.StringIO(newline="")
    writer = csv.writer(
        buffer,
        delimiter=separator,
        quoting=csv.QUOTE_ALL if "quoted" in extras else csv.QUOTE_MINIMAL,
    )
    writer.writerows([["Imports, 2026: all offices"], []] * ("title" in extras) + lines)
    content = buffer.getvalue().replace("\r\n", ending).encode(encoding)
    path = tmp_path_factory.mktemp("dialect") / "table"
    path.write_bytes(gzip.compress(content) if "gzip" in extras else content)
    assert rows_of(path) == [
        (trader, product, quantity, cents / 100) for trader, product, quantity, cents in table
    ]


def test_typed_formats_and_several_files(saved, tmp_path):
    table = pl.DataFrame(ROWS, COLUMNS, orient="row")
    for name in ("parquet", "ipc", "ipc_stream", "ndjson", "json"):
        getattr(table, f"write_{name}")(tmp_path / f"part.{name}")
        assert rows_of(tmp_path / f"part.{name}") == ROWS
    saved("Importador;CIF Value\nZ;1,5\n;2\n", "part.csv")
    market = nc.read([tmp_path / "part.*", tmp_path / "part.csv"])
    assert len(market) == 31
    assert market.transactions.row(0) == ("Z", "", None, 1.5, "part.csv", 2)
    assert market.set_aside.select("file", "row").rows() == [("part.csv", 3)]


def test_a_workbook_with_titles_notes_and_mixed_cells(tmp_path):
    with xlsxwriter.Workbook(path := tmp_path / "book.xlsx") as workbook:
        workbook.add_worksheet("Notes").write(0, 0, "Value")
        sheet = workbook.add_worksheet("Data")
        lines = [
            ["Imports"],
            [],
            ["EORI", "HS Code", "Qty", "Kg Neto", "Value"],
            ["00417", 8471, None, 1.234, "1.500,25"],
            [417, 8471, None, 2, 2.345],
            ["Total", None, None, None, 9],
        ]
        for row, cells in enumerate(lines):
            sheet.write_row(row, 1, cells)
    market = nc.read(path)
    assert market.transactions.drop("file").rows() == [
        ("00417", "8471", 1.234, 1500.25, 4),
        ("417", "8471", 2, 2.345, 5),
    ]
    assert market.set_aside.select("row", "reason").rows() == [(6, "total row")]
    with pytest.raises(nc.FileError, match="no sheet 'x'"):
        nc.read(path, sheet="x")


def test_blocks_end_where_records_do(saved, monkeypatch):
    monkeypatch.setattr(containers, "BLOCK_BYTES", 256)
    content = "trader,value\r\n" + "plain,1.5\r\n" * 100 + '"Peña\r\nLtda",2.5\r\n' * 200
    rows = nc.read(saved(content.encode("cp1252"))).transactions
    assert rows["row"].to_list() == list(range(2, 302))
    assert rows["trader"].unique(maintain_order=True).to_list() == ["plain", "Peña\r\nLtda"]


def test_irregular_rows_are_never_misread(saved):
    market = nc.read(
        saved(CLEAN + 'Smith, Jones,0901,5,7.5\n12" Pipes,0901,5,8.5\nShort,0901\nSource: customs')
    )
    assert market.transactions["trader"][-1] == '12" Pipes'
    assert market.set_aside.select("row", "reason").rows() == [
        (8, "more fields than the header"),
        (10, "no value"),
        (11, "no value"),
    ]
    assert (
        nc.check(nc.scan(saved("Item;Amount\na;12,5\nb;7,25\nTotal;19,75\n"))).quality.account()
        == "3 rows read = 2 used + 1 set aside (1 total row)"
    )
    assert nc.check(nc.scan(saved("value\n12,5\n7,25\n"))).summation["sum"].sum() == 19.75


def test_options_override_each_choice(saved):
    path = saved("who#cost\nignored#0\nwho#cost\nŁódź#1.234\n".encode("cp1250"))
    options = {
        "encoding": "cp1250",
        "separator": "#",
        "header_row": 3,
        "decimal_mark": ",",
        "trader": "who",
        "value": "cost",
    }
    assert nc.read(path, **options).transactions.select("trader", "value").rows() == [
        ("Łódź", 1234)
    ]


def parquet():
    pl.DataFrame(ROWS, COLUMNS, orient="row").write_parquet(buffer := io.BytesIO())
    return buffer.getvalue()


BROKEN = {
    "empty": (b"", "empty"),
    "header only": (b"trader,value\n", "no rows"),
    "binary": (bytes(range(256)) * 20, "binary"),
    "cut csv": (CLEAN[:-15], "cut short"),
    "cut in quotes": (CLEAN + '00417,0901,5,"1,2', "cut short"),
    "unclosed quote": (CLEAN.replace("00417", '"00417', 1), "row 2: a quote is not closed"),
    "cut gzip": (gzip.compress(CLEAN.encode())[:-20], "cut short"),
    "cut parquet": (parquet()[:-50], "cut short"),
    "cut workbook": (b"PK\x03\x04" + bytes(100), "damaged"),
    "cut json": (b'{"trader": "A", "value": 1}\n{"trader": "B", "va', "cut short"),
    "decimal commas unquoted": ("trader,value\n" + "A,1,5\n" * 9, "more fields than the header"),
    "many columns": ("trader,value" + ",x" * limits.COLUMNS + "\n", "the limit is 5,000"),
    "long field": (CLEAN + "x" * 110_000 + ",1,1,1\n", "row 8: a field is longer"),
    "very long field": (CLEAN + '"' + "x" * 500_000 + '",1,1,1\n', "row 8: a field is longer"),
}


@pytest.mark.parametrize("name", BROKEN)
@pytest.mark.parametrize("command", ["screen", "check"])
def test_broken_files_get_one_line_and_status_two(run, saved, name, command):
    content, message = BROKEN[name]
    status, output, error = run(command, saved(content))
    assert (status, output, error.count("\n")) == (2, "", 1)
    assert "data.csv" in error
    assert message in error


def test_files_that_unpack_too_far_are_refused(saved, monkeypatch):
    monkeypatch.setattr(containers, "BLOCK_BYTES", 2**16)
    with pytest.raises(nc.LimitError, match="unpacks"):
        nc.read(saved(gzip.compress(b"trader,value\n" + b"\n" * 2_000_000)))
    monkeypatch.setattr(limits, "WORKBOOK_BYTES", 1_000)
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("[Content_Types].xml", "")
        archive.writestr("xl/workbook.xml", bytes(2_000))
    with pytest.raises(nc.LimitError, match="unpacks"):
        nc.read(saved(buffer.getvalue()))


def test_text_stays_text_in_every_output(tmp_path):
    names = ["=1+1", "+SUM(A1)", "@x", "{=1+1}", "https://example.org", "00417"]
    table = pl.DataFrame({"trader": names, "value": [1.5, -2.5, 3, 4, 5, 6]})
    for suffix in ("csv", "xlsx", "json", "parquet"):
        nc.write(table, path := tmp_path / f"out.{suffix}")
        assert nc.read(path).transactions["trader"].to_list() == names[:1] + names[2:]
    assert (tmp_path / "out.csv").read_text().splitlines()[1:4] == [
        "'=1+1,1.5",
        "'+SUM(A1),-2.5",
        "'@x,3.0",
    ]
    with zipfile.ZipFile(tmp_path / "out.xlsx") as workbook:
        assert b"<f" not in workbook.read("xl/worksheets/sheet1.xml")


def test_outputs_are_checked_first_and_written_whole(run, saved, tmp_path, monkeypatch):
    data = saved(b"not even a table\0")
    os.link(data, tmp_path / "alias.csv")
    for out, message in [
        (data, "is also an input"),
        ("alias.csv", "is also an input"),
        ("no/such.csv", "cannot write"),
        ("x.txt", "must end in"),
    ]:
        status, _, error = run("screen", data, "--out", out)
        assert status == 2
        assert message in error

    def fail(_, file):
        file.write(b"half")
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(pl.DataFrame, "write_json", fail)
    with pytest.raises(nc.FileError, match="No space left"):
        nc.write(pl.DataFrame({"a": [1]}), old := saved("old", "old.json"))
    assert old.read_text() == "old"
    assert sorted(path.name for path in tmp_path.iterdir()) == ["alias.csv", "data.csv", "old.json"]


def test_the_workbook_holds_the_audit_plan(run, frame, tmp_path):
    frame.write_parquet("market.parquet")
    assert run("screen", "market.parquet", "--out", "plan.xlsx", "--audits", 3)[0] == 0
    with CalamineWorkbook.from_path(tmp_path / "plan.xlsx") as workbook:
        heights = {
            name: workbook.get_sheet_by_name(name, load_merged_cells=False).height
            for name in workbook.sheet_names
        }
    assert list(heights)[:3] == ["Summary", "Plan", "Declarations to inspect"]
    assert {"Low prices", "Set aside", "About", "Digits", "Values that recur"} <= set(heights)
    assert [heights[name] for name in ("Traders", "Plan", "Declarations")] == [301, 4, 31]


def test_no_sheet_is_dropped_silently(tmp_path):
    with xlsxwriter.Workbook(path := tmp_path / "months.xlsx") as workbook:
        for name, header in {
            "Jan": COLUMNS,
            "Feb": [*COLUMNS, "origin"],
            "Notes": ["Source"],
        }.items():
            sheet = workbook.add_worksheet(name)
            sheet.write_row(0, 0, header)
            sheet.write_row(1, 0, ROWS[0])
    with pytest.raises(nc.FileError, match="sheets 'Jan', 'Feb': give --sheet"):
        nc.read(path)
    market = nc.read(path, sheet="*")
    assert market.transactions["file"].to_list() == ["months.xlsx [Jan]", "months.xlsx [Feb]"]
    assert "'Notes'" in market.quality.notes[0]


def test_a_currency_in_the_header_is_not_pooled_with_another(saved):
    files = [
        saved(CLEAN.replace("value", name), f"{at}.csv")
        for at, name in enumerate(["Value (EUR)", "CIF Value JPY"])
    ]
    assert nc.screen(nc.scan(files), min_transactions=1).traders["currency"].sort().to_list() == [
        "EUR",
        "EUR",
        "JPY",
        "JPY",
    ]
    assert nc.screen(nc.scan(files), only_currency="JPY").quality.reasons == {"other currency": 6}


@pytest.mark.parametrize(
    "line", ["00417,Subtotal,,9.5", "Total,All,,9.5", "00417 Ergebnis,,,9.5", "00417,,Total:,9.5"]
)
def test_subtotals_are_no_declarations(saved, line):
    market = nc.read(saved(f"trader,product,date,value\n00417,0901,2026-01-02,9.5\n{line}\n"))
    assert market.quality.reasons == {"total row": 1}
