import newcomb as nc
import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from tests import habits, oracles, validation


@settings(max_examples=30)
@given(st.sampled_from([own[1] for own in habits.sweep([200]).values()]), st.integers(0, 2**32))
def test_grouping_agrees_with_the_literal_rules(habit, seed):
    invoice = habits.drawn(1, seed, n=12, drift=0.07)
    rows = habits.drawn(1, seed, **habit).transactions.vstack(invoice.transactions)
    values, groups = oracles.rescaling_groups(rows["value"].to_numpy(), rows["quantity"].to_numpy())
    ours = nc.Market(rows).by_trader.grouping(0)
    labels = ours["groups"]
    assert np.array_equal(ours["values"], values)
    assert len(set(zip(labels, groups, strict=True))) == len(set(labels)) == len(set(groups))


@pytest.mark.parametrize(("seed", "rows"), [(0, 60), (1, 60), (2, 200), (3, 200), (5610, 1500)])
def test_scores_and_null_agree_with_the_literal_test(seed, rows):
    rng = np.random.default_rng(seed)
    own = habits.table(*habits.ordinary(rng, 1, rows))
    market = nc.Market(own)
    grouping = market.by_trader.grouping(0)
    values, groups = grouping["values"], grouping["groups"]
    test = nc.RescalingTest(replicates=50_000)
    literal, ours = (
        oracles.rescaling_null(rng, values, groups, 12_000),
        test.null_distribution(market, "0"),
    )
    for score in range(3):
        assert stats.ks_2samp(literal[:, score].round(6), ours[:, score].round(6)).pvalue > 1e-4
    row = nc.screen(market).traders.row(0, named=True)
    observed = oracles.rescaling_scores(
        oracles.count_rows(oracles.leading(values, 2)[None] - 10, 90),
        oracles.uniform_weights(values, groups),
    )[0]
    assert row["statistic"] == pytest.approx(
        observed[test.score_names.index(row["pattern"])],
        abs=1e-4 if row["pattern"] != "uniform" else 0.1,
    )


@pytest.mark.parametrize("test", ["rescaling", "exact", "asymptotic"])
def test_p_values_are_valid_under_the_null(test):
    # Few traders share a size, so that one shared null cannot sway the rate.
    rng = np.random.default_rng(1)
    rows = habits.benford(rng, 10_000, 250).filter(
        pl.int_range(pl.len()) % 250 < 100 + pl.col("trader") % 150
    )
    found = validation.p_values(rows, test, seed=5)
    for level in (0.002, 0.01, 0.05, 0.2):
        assert np.mean(found <= level) <= 1.15 * level + 4 * np.sqrt(level / len(found))
    assert found.min() > 0


@pytest.mark.parametrize("habit", ["invoice", "lots", "cap", "floor"])
def test_the_null_itself_allows_for_some_habits(habit):
    assert (
        np.mean(validation.p_values(habits.drawn(2_000, habit=habit, drift=0.07)) <= 0.01) <= 0.02
    )


def test_power_for_traders_of_one_good():
    market = nc.IdealisedTraders(m=1, n=500).draw(nc.SyntheticMarket().generate(), 400)
    assert validation.power([market], nc.UniformFraud(tau=0.5, share=0.2), 3) >= 0.6


def test_one_fraudster_among_twenty_thousand_is_flagged_and_first():
    rng = np.random.default_rng(0)
    cheat = nc.plant(
        habits.benford(rng, 1, 300), nc.DiracFraud(tau=0.4, share=1, pair=37)
    ).market.transactions
    honest = habits.table(*habits.ordinary(rng, 20_000, 60)).with_columns(
        pl.col("trader").cast(pl.String)
    )
    traders = nc.screen(
        pl.concat([honest, cheat.drop("row").with_columns(trader=pl.lit("cheat"))])
    ).traders
    assert traders.filter("flagged").select("trader", "rank", "pattern", "digits").rows() == [
        ("cheat", 1, "spike", 37)
    ]
    assert traders["invented_share"][0] == pytest.approx(0.4, abs=0.03)


def test_round_prices_are_not_tested_and_one_group_is_weak():
    values = {
        "round": [500.0, 12_000.0, 24.99] * 20,
        "plain": list(np.geomspace(101.01, 99_000, 60)),
    }
    rows = {"trader": np.repeat(list(values), 60), "value": np.concatenate(list(values.values()))}
    found = nc.screen(rows).traders.select(
        "trader", "status", "n_groups", pl.col("p_value").is_null()
    )
    assert found.rows() == [
        ("plain", "weakly tested", 1, False),
        ("round", "nothing to test", 0, True),
    ]


def test_power_on_independent_benford_values():
    market = nc.Market(habits.benford(np.random.default_rng(0), 1_000, 100))
    for fraud, wanted in zip(validation.FRAUDS.values(), (0.58, 0.98, 1, 1), strict=True):
        assert validation.power([market], fraud, 1) >= wanted - 0.05


@pytest.mark.parametrize(
    ("names", "most_alarms", "plantings", "powers"),
    [
        (validation.CUSTOMS, 0.03, 12, (0.52, 0.88, 0.92, 0.83)),
        (["online_retail"], 0.015, 1, (0.55, 0.87, 0.95, 0.84)),
    ],
)
def test_real_data(shared, names, most_alarms, plantings, powers):
    markets = [nc.read(shared / f"data/{name}.parquet") for name in names]
    assert (
        np.mean(np.concatenate([validation.p_values(market) for market in markets]) <= 0.01)
        <= most_alarms
    )
    for fraud, wanted in zip(validation.FRAUDS.values(), powers, strict=True):
        assert validation.power(markets, fraud, plantings) >= wanted - 0.05
