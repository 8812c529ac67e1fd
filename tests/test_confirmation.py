"""What makes a digit flag safe to act on."""

import newcomb as nc
import numpy as np
import polars as pl
import pytest

from tests import habits, validation


def digits(data, **settings):
    return nc.screen(data, detectors=["digits"], **settings)


def ordinary(count, rows=100, seed=0):
    return habits.drawn(count, seed, habit="none", n=rows).transactions.drop("row")


def beside(*frames):
    named = (
        own.select(pl.col("trader") + f"-{at}", "quantity", "value")
        for at, own in enumerate(frames)
    )
    return pl.concat(named)


@pytest.mark.parametrize("habit", habits.sweep())
def test_honest_habits_are_not_flagged(habit):
    flagged = [
        digits(habits.drawn(100, **own)).flagged.height for own in habits.sweep((60, 200))[habit]
    ]
    assert np.mean(flagged) <= (5 if habit in ("round_invoices", "list_prices") else 1)


def test_a_recurring_invoice_is_a_moderate_lead_with_its_rows_and_its_innocent_reading():
    rows = ordinary(1, 400).with_columns(
        value=pl.when(pl.int_range(400) < 25)
        .then(pl.col("value").median().round_sig_figs(2) * 1.011 + pl.int_range(400) / 100)
        .otherwise("value")
    )
    result = digits(rows, alpha=0.05)
    row, crowd = result.traders.row(0, named=True), rows["value"][:25]
    assert (row["flagged"], row["confirmed"], row["invented_share"]) == (False, False, None)
    assert row["crowd_low"] == pytest.approx(crowd.min(), rel=0.01)
    grade, reason = result.findings.select("grade", "reason").row(0)
    assert grade == "moderate"
    assert reason.startswith(
        f"{row['n_crowded']} of {rows['value'].n_unique()} different values lie between"
    )
    assert reason.endswith("One invoice that recurs, or a standing budget, would explain that.")
    pulled = result.dossier(row["trader"]).declarations(100)["row"]
    assert set(range(1, 26)) <= set(pulled)
    assert len(pulled) == row["n_crowded"] <= 30


@pytest.mark.parametrize(
    ("habit", "stray", "verb"), [("cap", 54_321.5, "stop"), ("floor", 12.3, "start")]
)
def test_one_stray_row_does_not_hide_a_file_s_cut(habit, stray, verb):
    rows = habits.drawn(500, habit=habit).transactions.drop("row")
    result = digits(rows.vstack(rows.head(1).with_columns(value=stray)))
    assert result.audit_list().filter(pl.col("grade") != "weak").is_empty()
    assert result.health.small <= 10
    assert (
        f"The file's values {verb} at 1,000. The test allows for that {habit}."
        in result.overviews["digits"].notes
    )


def test_fraud_is_still_flagged_under_a_cap_that_is_found_or_stated():
    planted = nc.plant(habits.drawn(300, habit="cap"), nc.DiracFraud(tau=0.4, share=0.05, pair=47))
    for test in (nc.RescalingTest(), nc.RescalingTest(cap=1000)):
        flagged = set(digits(planted.market, test=test).flagged["trader"])
        assert flagged <= set(planted.fraudsters["trader"])
        assert len(flagged) >= 12


def test_couriers_own_caps_are_reported_and_are_seldom_leads():
    result = digits(beside(habits.drawn(50, habit="cap").transactions, ordinary(1_000)))
    capped = result.traders.drop_nulls("cap")
    assert capped.height >= 25
    assert not set(capped["trader"]) & set(result.findings["trader"])
    assert (result.flagged.height, result.health.is_sound) == (0, True)
    assert any(
        f"explains the digits of {capped.height} traders" in own
        for own in result.overviews["digits"].notes
    )


def test_small_traders_are_tested_without_costing_large_ones_their_power():
    planted = nc.plant(ordinary(400), nc.UniformFraud(tau=0.6, share=0.1)).market.transactions
    small = nc.plant(ordinary(4_000, 30, 1), nc.DiracFraud(tau=0.6, share=0.01)).market.transactions
    alone, together = digits(beside(planted)), digits(beside(planted, small))
    large = together.flagged.filter(pl.col("n_transactions") == 100)
    assert large.height >= 0.9 * alone.flagged.height > 10
    assert together.flagged.height - large.height >= 20
    assert digits(small, test="exact").health.tested == 0


def test_the_false_discovery_rate_holds_over_all_strata():
    def flags(seed):
        rows = ordinary(500, 60, seed).with_columns(office=pl.col("trader").rank("dense") % 50)
        return digits(rows, by="office", seed=seed).flagged.height

    assert sum(flags(seed) > 0 for seed in range(10)) <= 2
    with pytest.raises(nc.OptionError, match="decides at a level"):
        digits(ordinary(1), test="two-stage", fdr=0.05)


def test_the_invented_share_is_only_for_flags_and_not_overstated():
    market = habits.benford(np.random.default_rng(0), 3_000, 100)
    result = digits(nc.plant(market, nc.UniformFraud(tau=0.5, share=0.1)).market)
    flags = result.flagged
    assert result.traders["invented_share"].count() == flags.height > 50
    assert flags["invented_share"].mean() == pytest.approx(0.5, abs=0.05)
    assert (
        (flags["invented_low_share"] <= 0.5) & (flags["invented_high_share"] >= 0.5)
    ).mean() > 0.85


def test_health_tells_much_fraud_from_an_unsuitable_test():
    planted = nc.plant(ordinary(500), nc.DiracFraud(tau=0.5, share=0.2))
    assert digits(planted.market).health.is_sound
    repeats = pl.concat([ordinary(60, 10, 1)] * 10)
    health = digits(
        beside(
            habits.benford(np.random.default_rng(0), 1_500, 100).cast({"trader": pl.String}),
            repeats,
        ),
        test="exact",
    ).health
    assert health.small <= health.plausible
    assert "do not act" in health.message


def test_the_summary_leads_with_what_could_be_tested_and_why_not():
    result = digits(
        beside(ordinary(1).with_columns(value=pl.int_range(100) + 100.5), ordinary(9, 9))
    )
    assert result.overviews["digits"].headline.startswith(
        "The digits of 1 of 10 traders (10%), with "
    )
    assert result.cautions[0].endswith(
        "of the value belongs to traders who have fewer than 10 rows."
    )
    assert (
        "No row has a usable quantity" in digits(ordinary(1).with_columns(quantity=0)).cautions[-1]
    )


@pytest.mark.parametrize("price", [0.23, None])
def test_cheap_goods_and_a_lone_trader(price):
    rng = np.random.default_rng(0)
    values = (rng.uniform(4.7, 4.8, 100) * 10.0 ** rng.integers(2, 6, 100)).round(2)
    quantities = values / (price or rng.uniform(2, 12, 100))
    result = digits({"trader": ["F"] * 100, "quantity": quantities, "value": values}, alpha=0.01)
    assert result.traders.select("n_tested", "digits").row(0) == (100, 47)
    assert (
        "starting with 47" in result.dossier("F").finding
        or "lie between" in result.dossier("F").finding
    )


def test_a_p_value_at_the_replicates_floor_is_marked_under_alpha():
    market = nc.plant(ordinary(20), nc.DiracFraud(tau=0.5, share=0.05)).market
    assert digits(market, alpha=0.01).traders["at_limit"].to_list() == [True] + [False] * 19


@pytest.mark.parametrize("tau", [0.2, 0.5, 0.8])
@pytest.mark.parametrize("named", [[2_000], []])
def test_threshold_fraud_is_found_and_its_rows_are_pulled(tau, named):
    planted = nc.plant(ordinary(600), nc.ThresholdFraud(threshold=2_000, tau=tau, share=0.05))
    result = nc.screen(planted.market, thresholds=named)
    found = result.findings.filter(detector="thresholds", grade="strong")
    cheats = set(planted.fraudsters["trader"])
    assert len(cheats & set(found["trader"])) >= 0.9 * len(cheats)
    assert found.height <= len(cheats) + 2
    assert result.overviews["thresholds"].headline.endswith("most often 2,000.")
    dossier = result.dossier(found["trader"][0])
    values = dossier.transactions["value"].unique()
    under, over = (
        values.is_between(*band, "right").sum() for band in ((1900, 2000), (2000, 2000 / 0.95))
    )
    assert found["reason"][0].startswith(
        f"{under} different values lie within 5% under 2,000, and {over} within"
    )
    assert dossier.declarations()["value"].is_between(1_900, 2_000).all()


def test_a_cap_at_the_threshold_is_no_bunching():
    assert nc.screen(
        habits.drawn(500, habit="cap"), detectors=["thresholds"], thresholds=[1000]
    ).findings.is_empty()


def test_real_sets_hold_the_level_with_small_traders(shared):
    for path in [*shared.glob("data/*.parquet"), *shared.glob("trade/*.parquet")]:
        found = validation.p_values(nc.read(path))
        assert (found <= 0.01).sum() <= 0.015 * len(found) + 1, path.name
