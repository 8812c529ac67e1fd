"""The figures and sentences that officers read, on markets small enough to work out by hand."""

import re

import newcomb as nc
import numpy as np
import polars as pl
import pytest

from tests import habits
from tests.test_report import Page


def shown(result, tmp_path):
    result.report(tmp_path / "report.html")
    return " ".join(Page((tmp_path / "report.html").read_text().replace("<", " <")).text.split())


def test_peers_are_the_median_of_traders_of_like_size(tmp_path):
    # Trader k repeats k of its 10 values, and has 6 - k round ones. The giant has no peers.
    rows = [
        (f"T{k}", value)
        for k in range(7)
        for value in [111.11] * (k + 1)
        + [100.0 * at for at in range(1, 7 - k)]
        + [1.23, 2.34, 3.45]
    ] + [("giant", 500.0)] * 100
    result = nc.screen(pl.DataFrame(rows, ["trader", "value"], orient="row"))
    columns = ("repeated_share", "peer_repeated_share", "round_share", "peer_round_share")
    of = {trader: rest for trader, *rest in result.traders.select("trader", *columns).rows()}
    assert of["T1"] == [0.1, 0.3, 0.5, 0.3]
    assert of["giant"] == [0.99, None, 1, None]
    assert "repeated 0% 30% round 60% 30%" in shown(result, tmp_path)
    assert re.search(r"round +50% +30%", str(result.dossier("T1")))


def test_bunching_counts_five_percent_on_each_side(tmp_path):
    values = [949.0, 951.0, 999.99, 1000.0, 1000.01, 1052.0, 1053.0, 149.0]
    result = nc.screen({"trader": ["A"] * 8, "value": values}, thresholds=[1000, 150])
    assert result.dossier("A").bunching().rows() == [(150, 1, 0), (1000, 3, 2)]
    assert "Threshold Under Over 150 1 0 1,000 3 2" in shown(result, tmp_path)


def test_only_values_that_recur_are_listed(tmp_path):
    rows = {
        "trader": ["A"] * 7,
        "product": list("xxxxyxx"),
        "quantity": [1, 1, 1, 2, 3, 1, 1],
        "value": [5.5, 5.5, 5.5, 7.25, 7.25, 8.0, 9.0],
    }
    result = nc.screen(rows)
    assert result.dossier("A").repeated_values().rows() == [(7.25, 2, 2, 2), (5.5, 3, 1, 1)]
    assert "Products 7.25 2 2 2 5.50 3 1 1 " in shown(result, tmp_path)


@pytest.fixture(scope="module")
def cheats():
    """Two traders with half their values on one pair each, among forty with ordinary prices."""
    rows = habits.benford(np.random.default_rng(0), 42, 200).with_columns(product=pl.lit("tea"))
    altered = [
        nc.plant(rows.filter(trader=trader), nc.DiracFraud(pair=pair, share=1)).market.transactions
        for trader, pair in ((0, 37), (1, 64))
    ]
    honest = rows.filter(pl.col("trader") > 1).cast({"trader": pl.String})
    return pl.concat([honest, *(own.select(honest.columns) for own in altered)])


def test_a_finding_names_the_traders_own_digits(cheats, tmp_path):
    result = nc.screen(cheats)
    sentences = {
        row["trader"]: (
            f"The digits look invented: there are too many values starting with {pair}. About 50% "
            "of "
            f"the rows ({row['invented_low_share']:.0%} to {row['invented_high_share']:.0%}) would "
            "have to be made up."
        )
        for row, pair in zip(result.flagged.sort("trader").to_dicts(), (37, 64), strict=True)
    }
    assert (
        dict(result.findings.filter(grade="strong").select("trader", "reason").rows()) == sentences
    )
    for trader, sentence in sentences.items():
        assert result.dossier(trader).finding.startswith(sentence)
        assert sentence in shown(result, tmp_path)
    assert result.dossier(result.traders["trader"][30]).finding.startswith(
        "Nothing unusual in the digits."
    )


def test_the_value_behind_a_digit_flag_is_never_money_at_stake(cheats):
    lead = nc.screen(cheats, detectors=["digits"]).audit_list().row(0, named=True)
    assert lead["value_at_stake"] is None
    assert lead["value_in_doubt"] == lead["invented_share"] * lead["total_value"] > 0


def test_a_loaded_result_keeps_its_leads_rows_and_exhibits(result, tmp_path):
    result.save(tmp_path / "saved")
    loaded = nc.ScreenResult.load(tmp_path / "saved")
    assert loaded.declarations().height == 10 * result.audit_list().height > 0
    for name in ("traders", "findings", "low_rows", "low_prices"):
        assert getattr(loaded, name).equals(getattr(result, name))
    assert loaded.declarations().equals(result.declarations())
    for trader in result.audit_list()["trader"]:
        kept, live = loaded.dossier(trader), result.dossier(trader)
        assert str(kept) == str(live)
        assert kept.transactions.equals(live.transactions)
        assert kept.digits().equals(live.digits())
        assert np.array_equal(kept.null_distribution(), live.null_distribution())
    assert shown(loaded, tmp_path) == shown(result, tmp_path)
    with pytest.raises(nc.DataError, match="not at hand"):
        loaded.dossier(result.traders["trader"][-1])


@pytest.mark.parametrize(
    ("role", "cells"),
    [("origin", ["CN", "DE"]), ("date", ["2026-01-05", "2026-02-05"]), ("declaration", ["a", "b"])],
)
def test_was_run_on_sees_every_column(role, cells):
    bare = pl.DataFrame({"trader": ["A", "B"], "value": [1.5, 2.5]})
    rows = bare.with_columns(pl.Series(role, cells))
    result = nc.screen(rows)
    assert result.was_run_on(rows.reverse())
    assert not result.was_run_on(bare.with_columns(pl.Series(role, cells[::-1])))
    assert not result.was_run_on(bare)
    assert not nc.screen(bare).was_run_on(rows)


def test_reading_options_are_recorded_with_a_saved_market(run, frame):
    frame.write_csv("m.csv")
    assert (
        run("screen", "m.csv", "--product-digits", 4, "--save", "r", "--save-market", "m")[0] == 0
    )
    result = nc.ScreenResult.load("r")
    assert result.options == nc.Market.load("m").options == {"product_digits": 4}
    assert result.was_run_on(nc.scan("m.csv"))
    assert not result.was_run_on(nc.read("m.csv"))
