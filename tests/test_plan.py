import base64
import csv
import datetime as dt
import re
from pathlib import Path
from xml.etree import ElementTree

import matplotlib
import newcomb as nc
import polars as pl
import pytest
from newcomb.screening.across import shipments
from python_calamine import CalamineWorkbook
from scipy import stats

from tests.test_web import finished, serving, upload

CHEATS = ["C0", "C1", "C2", "C3"]


def office():
    """Four of 60 tea traders declare at a fifth or so, all through one broker. One did so once."""
    rows = [
        {
            "trader": trader,
            "name": f"Firm {trader}",
            "declaration": f"{trader}-{month}",
            "date": dt.date(2026, month, 5),
            "product": "tea",
            "quantity": 100,
            "value": value,
            "currency": "EUR",
            "broker": "Sly" if trader in CHEATS else f"B{at % 5}",
            "vessel": "Gull" if trader in CHEATS else f"V{at % 7}",
        }
        for at, trader in enumerate([*CHEATS, "once", *(f"H{at}" for at in range(55))])
        for month in range(1, 7)
        for value in [
            200 + 10 * at if trader in CHEATS else 100 if (trader, month) == ("once", 2) else 1_000
        ]
    ]
    return pl.DataFrame(rows)


@pytest.fixture(scope="module")
def screened():
    return nc.screen(office())


def sheets(path):
    book = CalamineWorkbook.from_path(path)
    return {
        name: book.get_sheet_by_name(name, load_merged_cells=False).to_python()
        for name in book.sheet_names
    }


def test_weak_leads_fill_a_budget_and_are_called_weak(screened):
    assert sorted(screened.audit_list()["trader"]) == CHEATS
    plan = screened.audit_list(audits=20)
    assert plan.select("place", "name", "grade").rows()[4:] == [(5, "Firm once", "weak")]
    stake = plan["value_at_stake"].head(4).sum()
    assert screened.advice(plan) == (
        f"The plan has 5 leads: 4 strong, 1 weak. About {stake:,.0f} EUR may not have been "
        "declared "
        "by the strong and moderate ones. A weak lead is often honest, and only fills a free place."
    )


def test_independent_findings_add_up():
    class Early(nc.Detector):
        def score(self, part, state):
            return nc.Findings(
                {
                    "trader": ["H1", "H2"],
                    "grade": ["weak"] * 2,
                    "reason": ["Early."] * 2,
                    "p_value": [0.001, 0.01],
                }
            )

    class Late(nc.Detector):
        def score(self, part, state):
            return nc.Findings(
                [{"trader": "H2", "grade": "weak", "reason": "Late.", "p_value": 0.01}]
            )

    plan = nc.screen(office(), detectors=[Early(), Late()]).audit_list(audits=5)
    assert plan.select("trader", "reason").rows() == [("H2", "Early. Late."), ("H1", "Early.")]


def test_declarations_are_ranked_by_the_money_in_all_their_rows():
    rows = pl.concat([office(), office().filter(declaration="C3-4")])
    result = nc.screen(rows)
    first, second = result.shipments().head(2).to_dicts()
    assert (first["declaration"], first["n_low_rows"], second["declaration"]) == (
        "C3-4",
        2,
        "once-2",
    )
    assert first["value_at_stake"] == result.low_rows.filter(declaration="C3-4")["value_gap"].sum()


def test_what_the_leads_have_in_common(screened):
    [shared] = screened.in_common().to_dicts()
    assert (shared["column"], shared["shared"], shared["n_leads"]) == ("broker", "Sly", 4)
    assert shared["expected_leads"] == pytest.approx(4 * 4 / 60, abs=1e-5)
    assert shared["q_value"] == pytest.approx(6 * stats.binom.sf(3, 4, 4 / 60), rel=1e-3)
    assert shared["value_at_stake"] == pytest.approx(screened.audit_list()["value_at_stake"].sum())
    assert screened.in_common("vessel")["shared"].to_list() == ["Gull"]
    with pytest.raises(nc.ColumnError, match="there is no column 'ship'"):
        screened.in_common("ship")


def test_a_screen_in_parts_says_that_it_did_not_compare_the_leads(tmp_path):
    honest = office().filter(pl.col("trader").str.starts_with("H"))
    rows = pl.concat(
        [office(), *(honest.with_columns(pl.col("trader") + f"-{at}") for at in range(30))]
    )
    screened, in_parts = nc.screen(rows), nc.screen(rows, partition_rows=3_000)
    said = (
        "What the leads have in common was not looked for, since the rows were screened in parts."
    )
    for result, more in ((screened, []), (in_parts, [said])):
        result.save(tmp_path / "saved")
        loaded = nc.ScreenResult.load(tmp_path / "saved")
        assert loaded.cautions == result.cautions == screened.cautions + more
    assert said not in screened.cautions


AUDITS = (
    "Trader;Declaration;Date;Outcome\n"
    "c0;;2026-12-01;cleared\nC1;;2026-03-31;Cleared\nC2;;;trusted\n;C3-1;2026-02-01;fraud\n"
    ";once-2;2026-03-01;cleared\ngone;;2025-01-01;fraud\n"
)


def test_audited_traders_leave_the_plan_until_there_is_new_evidence(screened, tmp_path):
    (path := tmp_path / "audits.csv").write_text(AUDITS)
    result = screened.with_audits(path)
    assert sorted(result.audit_list(audits=20)["trader"]) == ["C1", "C3"]
    assert sorted(result.history.excused.select("trader", "outcome").rows()) == [
        ("C0", "cleared"), ("C2", "trusted"), ("once", "cleared")
    ]  # fmt: skip
    assert result.history.hit_rates.rows() == [
        ("prices", "strong", 3, 1, 1 / 3),
        ("prices", "weak", 1, 0, 0),
    ]
    assert result.history.unmatched == 1
    result.save(tmp_path / "saved")
    assert nc.ScreenResult.load(tmp_path / "saved").audit_list().equals(result.audit_list())
    assert set(result.shipments()["trader"]) == {"C1", "C3"}
    assert screened.audit_list().height == 4
    path.write_text("trader,date,outcome\nC0,01/12/2026,cleared\nC1,31/03/2026,cleared\n")
    assert screened.with_audits(path).history.excused["date"].to_list() == [dt.date(2026, 12, 1)]
    with pytest.raises(nc.AmbiguityError, match="'01/12/2026' reads in two ways"):
        screened.with_audits({"trader": ["C0"], "date": ["01/12/2026"], "outcome": ["cleared"]})
    stamped = {"trader": ["C0"], "date": [dt.datetime(2026, 12, 1, 9)], "outcome": ["cleared"]}
    assert screened.with_audits(stamped).history.excused.height == 1
    path.write_text("trader,date,outcome\n")
    assert screened.with_audits(path).audit_list().equals(screened.audit_list())
    path.write_text(AUDITS + "C3;;;maybe\n")
    with pytest.raises(nc.DataError, match="row 8: the outcome must be fraud, cleared or trusted"):
        screened.with_audits(path)


def test_one_command_gives_the_plan_the_workbook_and_the_report(run, tmp_path):
    office().write_csv(tmp_path / "year.csv")
    (tmp_path / "audits.csv").write_text(AUDITS)
    words = "screen year.csv --audits 20 --past-audits audits.csv --common vessel --out plan.xlsx"
    for _ in range(2):
        status, output, _ = run(*words.split(), "--report", "plan.html", "--shipments", "ship.csv")
        assert status == 0
    assert output.startswith("The plan has 2 leads: 2 strong.")
    for shown in (". Firm C1, C1 (strong, ", "Left out after an audit", "Hit rate", "Gull"):
        assert shown in output
    book = sheets(tmp_path / "plan.xlsx")
    assert list(book)[:2] == ["Summary", "Plan"]
    assert book["Plan"][0][:5] == ["No.", "Trader", "Name", "Grade", "Value at stake (EUR)"]
    assert sorted(row[1] for row in book["Plan"][1:]) == ["C1", "C3"]


def test_a_case_file_has_the_source_rows_and_their_comparables(run, tmp_path):
    office().write_csv(tmp_path / "year.csv")
    assert run("case", "year.csv", "--of", "firm c1")[0] == 0
    page = (tmp_path / "case.html").read_text()
    for shown in ("Firm C1, C1", "Timeline", "beside their comparables", "Lower quality"):
        assert shown in page
    assert page.count("<dt>vessel</dt><dd>Gull</dd>") == 6
    assert not re.search(r'(src|href)="http', page)
    assert run("screen", "year.csv", "--save", "result")[0] == 0
    assert run("case", "result", "--of", "C1", "--report", "saved.html")[0] == 0
    assert "They cannot be shown, since the source is not" in (tmp_path / "saved.html").read_text()


def test_the_web_takes_audits_and_a_model_and_downloads_the_plan_on_screen(tmp_path):
    nc.fit(office()).save(tmp_path / "model")
    with serving(tmp_path) as client:
        source = upload(client, office().filter(pl.col("trader").is_in(CHEATS)).write_csv())
        model = upload(client, (tmp_path / "model").read_bytes())
        jobs = [
            finished(client, source, reference=model, **extra)["id"]
            for extra in ({}, {"past_audits": upload(client, AUDITS)})
        ]
        content = client.get(
            f"/api/jobs/{jobs[0]}/files/workbook.xlsx?order=value&audits=3"
        ).content
        (tmp_path / "plan.xlsx").write_bytes(content)
        assert [row[1] for row in sheets(tmp_path / "plan.xlsx")["Plan"][1:]] == CHEATS[:3]
        assert (
            "workbook.xlsx?order=value&amp;audits=3"
            in client.get(f"/jobs/{jobs[0]}?order=value&audits=3").text
        )
        plan = client.get(f"/api/jobs/{jobs[1]}/audit-list").json()
        assert {own["trader"] for own in plan} == {"C1", "C3"}
        assert client.get(f"/api/jobs/{jobs[0]}/traders?search=firm c2").json()["total"] == 1
        address = re.search(r'traders/(t\w+)">C1<', client.get(f"/jobs/{jobs[0]}").text)[1]
        assert "Firm C1, C1" in client.get(f"/api/jobs/{jobs[1]}/traders/{address}/case.html").text


def test_a_file_that_is_not_a_result_is_never_replaced_unasked(run, screened, tmp_path):
    for name in ("jan.csv", "feb.csv"):
        office().write_csv(tmp_path / name)
    before = (feb := tmp_path / "feb.csv").read_bytes()
    status, _, error = run("screen", "--out", "feb.csv", "jan.csv")
    assert (status, "--overwrite" in error) == (2, True)
    for write in (screened.save, screened.report, lambda path: nc.write(screened.traders, path)):
        with pytest.raises(nc.FileError, match="is not replaced"):
            write(feb)
    assert feb.read_bytes() == before
    assert run("screen", "--out", "feb.csv", "jan.csv", "--overwrite")[0] == 0
    assert pl.read_csv(feb).height == 60


def test_an_open_workbook_never_costs_the_result(run, tmp_path, monkeypatch):
    office().write_csv(tmp_path / "year.csv")
    assert run("screen", "year.csv", "--out", "plan.xlsx")[0] == 0
    (lock := tmp_path / "~$plan.xlsx").touch()
    assert run("screen", "year.csv", "--out", "plan.xlsx")[1:] == (
        "", "newcomb: error: cannot write plan.xlsx: it is open in Excel, so close it first\n"
    )  # fmt: skip
    lock.unlink()
    replace = Path.replace

    def held(draft, target):
        if target.name == "plan.xlsx":
            raise PermissionError
        return replace(draft, target)

    monkeypatch.setattr(Path, "replace", held)
    status, output, error = run("screen", "year.csv", "--out", "plan.xlsx", "--report", "plan.html")
    assert (status, output[:12], (tmp_path / "plan.html").exists()) == (2, "The plan has", True)
    assert len(sheets(tmp_path / error.split()[-1])["Plan"]) == 5


def test_cells_and_headings_stay_text_and_long_ids_stay_apart(tmp_path):
    table = pl.DataFrame(
        {
            "=head": pl.Series(["=1+1", "x;=1+1"], dtype=pl.Categorical),
            "id": [10**17 + 1, 10**17 + 2],
            "text": ["é" * 40_000, "-5"],
            "day": dt.date(2026, 3, 25),
        }
    )
    nc.write(table, path := tmp_path / "table.csv")
    assert path.read_bytes().startswith(b"\xef\xbb\xbf")
    rows = list(csv.reader(path.read_text("utf-8-sig").splitlines()))
    assert [row[0] for row in rows] == ["'=head", "'=1+1", "x;'=1+1"]
    nc.write(table, path := tmp_path / "table.xlsx")
    rows = sheets(path)["Table"][1:]
    assert rows[0][3] == dt.date(2026, 3, 25)
    assert [row[1] for row in rows] == ["100000000000000001", "100000000000000002"]
    assert rows[0][2] == "é" * 32_767


def test_plots_ignore_the_users_settings_and_survive_control_characters(tmp_path):
    class Odd(nc.Detector):
        def score(self, part, state):
            return nc.Findings([{"trader": "C0", "grade": "strong", "reason": "It is odd."}])

        def explain(self, case, state):
            return [nc.Exhibit("Odd", {"label": ["a\x01b"], "rows": [1]}, chart="bars")]

    dossier = nc.screen(office(), detectors=[Odd()]).dossier("C0")
    dossier.report(tmp_path / "plain.html")
    with matplotlib.rc_context({"axes.facecolor": "black", "text.usetex": True}):
        dossier.report(tmp_path / "styled.html")
    page = (tmp_path / "styled.html").read_text()
    assert page == (tmp_path / "plain.html").read_text()
    images = [base64.b64decode(own) for own in re.findall(r'base64,([^"]+)', page)]
    assert "a b" in "".join(ElementTree.fromstring(images[-1]).itertext())


@pytest.mark.parametrize("name", ["peru_machinery", "india_rice"])
def test_a_plan_holds_most_traders_who_declare_at_three_tenths(shared, name):
    rows = pl.read_parquet(shared / f"trade/{name}.parquet")
    cheats = rows["trader"].unique().sort().to_list()[::10]
    factor = pl.when(pl.col("trader").is_in(cheats)).then(0.3).otherwise(1)
    plan = nc.screen(rows.with_columns(pl.col("value") * factor)).audit_list(audits=len(cheats))
    assert plan["trader"].is_in(cheats).sum() >= 0.7 * len(cheats)


@pytest.mark.parametrize("rows_per_declaration", [0, 3])
def test_the_first_few_declarations_are_those_of_the_whole_list(frame, rows_per_declaration):
    if rows_per_declaration:
        number = pl.int_range(pl.len()).over("trader") // rows_per_declaration
        frame = frame.with_columns(declaration=pl.when(number % 4 > 0).then(number).cast(pl.String))
    result = nc.screen(frame, detectors=["prices"])
    assert result.shipments().height > 7
    assert shipments(result, 7).equals(result.shipments().head(7))
