import re
from datetime import date

import newcomb as nc
import numpy as np
import polars as pl
import pytest

from tests.conftest import sheets_of


def payments(n=6_000, seed=0):
    rng = np.random.default_rng(seed)
    return pl.DataFrame(
        {
            "Vendor No": [f"{own:04}" for own in rng.integers(0, 20, n)],
            "Date": np.datetime64("2026-01-01") + rng.integers(0, 300, n),
            "Memo": [f"=item {at}" for at in range(n)],
            "Amount": (10 ** rng.normal(3, 0.9, n)).round(2).clip(0.01),
        }
    )


def with_rows(frame, vendor, amounts, day=None):
    days = [day or date(2026, 1 + at % 9, 1 + at // 9 % 28) for at in range(len(amounts))]
    rows = {"Vendor No": vendor, "Date": days, "Memo": "planted", "Amount": amounts}
    return pl.concat([frame, pl.DataFrame(rows)])


def test_one_command_leads_to_the_repeated_payments(shared, run, tmp_path):
    text = run("check", shared / "ledgers/corporate_payment.csv", "--out", "papers.xlsx")[1]
    assert "1. 7,528 values start with 50, where 1,592 are expected." in text
    assert "The amount 50.00 occurs 6,022 times." in text
    assert "The amount 1,153.35 occurs 2,264 times" in text
    sheets = sheets_of(tmp_path / "papers.xlsx")
    assert sheets["Excess 1"]["value"].to_list() == [50] * 6_022
    assert (sheets["Excess 2"]["value"] == 1153.35).sum() == 2_264


def test_working_papers(run, tmp_path):
    under_limit = np.random.default_rng(1).uniform(4_700, 5_000, 200).round(2)
    frame = with_rows(with_rows(payments(), "0077", under_limit), "0003", [75.5] * 150)
    frame = with_rows(frame, "0004", [9_000.25] * 3, date(2026, 3, 3))
    frame.write_csv(tmp_path / "paid.csv")
    arguments = ("paid.csv", "--by", "vendor", "--out", "papers.xlsx", "--report", "papers.html")
    status, text, _ = run("check", *arguments)
    text = " ".join(text.split())
    assert (status, text.count("effect size")) == (0, 1)
    assert "The amount 75.50 occurs 150 times." in text
    assert "start with 47 to 49" in text
    assert "from 4,700.00 to under 5,000.00" in text
    assert "come again in 2 rows, worth 18,000.50." in text
    sheets = sheets_of(tmp_path / "papers.xlsx")
    assert sheets["Verdict"]["Topic"][:3].to_list() == ["Verdict", "Nigrini's label", "Look at"]
    assert sheets["Excess 1"].row(0) == (6_202, "0003", "2026-01-01", "planted", 75.5)
    band = sheets["Excess 2"]
    assert band.height == frame["Amount"].is_between(4_700, 5_000, "left").sum()
    assert band["Memo"].str.starts_with("=item").any()
    assert sheets["Repeated rows"]["Row"].to_list() == [6_352, 6_353, 6_354]
    assert sheets["Groups"]["Vendor No", "Verdict"].head(2).rows() == [
        ("0003", "departs strongly"),
        ("0077", "the law does not apply"),
    ]
    first = sheets["First digit"]
    share, n = np.log10(2), frame.height
    z = (first["Count"][0] - n * share + 0.5) / np.sqrt(n * share * (1 - share))
    assert first["Z"][0] == round(z, 2) < 0
    page = (tmp_path / "papers.html").read_text()
    for anchor in re.findall(r'href="#([^"]+)"', page):
        assert f'id="{anchor}"' in page
    assert 'href="#excess-2"' in page
    full = run("check", "paid.csv", "--full")[1]
    assert re.search(r"kuiper +first digit +Benford +[\d.]+ +<0.00050\n", full)


def test_an_honest_ledger_has_nothing_to_look_at_whatever_its_limits():
    frame = payments(30_000)
    for limits in ({}, {"minimum": 500}, {"maximum": 2_500}, {"minimum": 50, "maximum": 3_000}):
        found = nc.check(frame, by="Vendor No", replicates=200, **limits)
        assert "consistent with the law" in found.verdict, limits
        assert not found.excesses
        assert not found.groups["verdict"].str.contains("departs").any()
    inside = frame["Amount"].is_between(50, 3_000).sum()
    assert found.laws["Benford"].n == found.quality.rows_used == inside
    assert found.quality.set_aside.height == found.quality.rows_set_aside == 30_000 - inside
    assert set(found.quality.reasons) == {"under the minimum", "over the maximum"}
    forged = with_rows(
        frame, "0001", np.random.default_rng(0).uniform(7_000, 9_000, 3_000).round(2)
    )
    assert "departs" in nc.check(forged, minimum=500, replicates=200).verdict
    with pytest.raises(nc.DataError, match="no amount lies within the limits"):
        nc.check(frame, minimum=1e15)


@pytest.mark.parametrize(
    ("scale", "digits"), [(1, "first_two"), (1, "second"), (0.01, "first_two")]
)
def test_values_without_the_digits_are_left_out(scale, digits):
    counts = np.floor(10 ** np.linspace(0, 4, 2_000, endpoint=False))
    found = nc.check((counts * scale).round(2), digits=digits, replicates=200)
    assert "of 1,500 values against Benford: consistent" in found.verdict
    assert found.verdict.endswith("The test leaves out 500 values with too few digits.")
    assert not found.excesses


@pytest.mark.parametrize("mean", [4, 45, 4_500])
def test_the_law_does_not_apply_to_narrow_values_but_a_spike_still_shows(mean):
    values = np.random.default_rng(0).normal(mean, mean / 5, 3_000).round().clip(1)
    found = nc.check(values, replicates=200)
    assert "the law does not apply" in found.verdict
    assert not found.excesses
    if mean > 10:
        spiked = nc.check(np.r_[values, [mean * 1.2] * 400], replicates=200)
        assert spiked.excesses[0].amounts[0][0] == mean * 1.2


def test_a_stray_value_does_not_move_the_last_decimal():
    values = [100.4 + 37 * step for step in range(39)] + [512.37]
    values = np.round(values, 2)
    assert nc.last_digits(values, 1).table["count"][4] == 39
    assert nc.check(values, replicates=9).last_digit.table["count"][4] == 39
    assert nc.check(values, decimals=2, replicates=9).last_digit.table["count"][0] == 39


def test_a_simulation_floor_is_a_bound_and_the_mad_label_is_nigrinis():
    fit = nc.conformance(counts=[100] * 9, statistic="mad", replicates=199)
    assert (fit.at_limit, fit.mad_label) == (True, "nonconformity")
    assert "p < 0.005" in fit.verdict
    assert (
        nc.conformance(counts=[100] * 9, statistic="mad", replicates=9).verdict[:9] == "Undecided"
    )
    near = nc.conformance(counts=[321, 156, 145, 77, 79, 67, 58, 51, 46])
    assert near.mad == pytest.approx(0.08 / 9, abs=1e-4)
    assert (near.at_limit, near.mad_label) == (False, "acceptable conformity")
