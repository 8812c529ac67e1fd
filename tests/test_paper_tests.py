"""The tests of Cerioli et al., against literal resampling and the paper's tables."""

import newcomb as nc
import numpy as np
import polars as pl
import pytest
from scipy import stats

from tests import habits, oracles


def pooled_market(rng, sizes):
    """Goods with one row, with a fixed price, and with varied prices."""
    frames = []
    for good, size in enumerate(sizes):
        quantities = np.ceil(rng.lognormal(3, 0.3 + 0.2 * good, size))
        prices = np.full(size, 0.29) if good == 1 else rng.lognormal(good, 0.2, size)
        frames.append(
            pl.DataFrame(
                {
                    "trader": "peer",
                    "product": f"G{good}",
                    "quantity": quantities,
                    "value": (prices * quantities).round(2),
                }
            )
        )
    return pl.concat(frames)


def with_trader(rows, counts):
    own = [
        rows.filter(product=f"G{good}").sample(count, with_replacement=True, seed=0)
        for good, count in counts.items()
    ]
    rows = pl.concat([rows, pl.concat(own).with_columns(trader=pl.lit("T"))])
    parts = rows.sort("product").partition_by("product")
    return nc.Market(rows), [
        ((part["value"] / part["quantity"]).to_numpy(), part["quantity"].to_numpy())
        for part in parts
    ]


def assert_same_law(ours, literal):
    assert stats.ks_2samp(ours.round(6), literal.round(6)).pvalue > 1e-4


@pytest.mark.parametrize("width", [1, 2])
@pytest.mark.parametrize(
    "counts", [{0: 20, 1: 30}, {1: 40, 2: 100, 3: 60}, {2: 900, 3: 1}], ids=str
)
def test_basket_null_is_literal_resampling(counts, width):
    rng = np.random.default_rng(0)
    market, pools = with_trader(pooled_market(rng, [1, 200, 3_000, 30]), counts)
    ours = nc.BasketTest(
        replicates=4_000, digits=["first", "first_two"][width - 1]
    ).null_distribution(market, "T")
    assert_same_law(
        ours,
        oracles.basket_null(rng, [(pools[good], n) for good, n in counts.items()], 4_000, width),
    )


def test_a_pool_of_a_million_rows():
    rng = np.random.default_rng(0)
    market, pools = with_trader(pooled_market(rng, [1, 1, 1_000_000]), {2: 300})
    assert_same_law(
        nc.BasketTest().null_distribution(market, "T"),
        oracles.basket_null(rng, [(pools[2], 300)], 5_000),
    )


@pytest.mark.parametrize("digits", ["first", "second", "first_two"])
def test_each_goods_law_counts_every_pair_exactly(digits):
    market, pools = with_trader(pooled_market(np.random.default_rng(1), [1, 900, 1_500]), {0: 1})
    for law, (prices, quantities) in zip(market.good_laws(digits), pools, strict=True):
        cents = np.floor(np.outer(prices, quantities).ravel() * 100 + 0.5)
        assert law == pytest.approx(
            nc.digit_counts(cents, digits)["count"].to_numpy() / len(cents), abs=1e-15
        )


@pytest.mark.parametrize(
    ("counts", "width", "weighting"),
    [
        ({1: 60}, 1, "rows"),
        ({1: 9, 2: 40, 3: 31}, 1, "uniform"),
        ({1: 50, 2: 50}, 2, "rows"),
        ({1: 2_500, 2: 2_500}, 1, "rows"),
    ],
)
def test_market_null_is_literal_resampling(counts, width, weighting):
    rng = np.random.default_rng(0)
    market, pools = with_trader(pooled_market(rng, [1, 200, 300, 30, 80]), counts)
    test = nc.MarketTest(
        replicates=5_000, digits=["first", "first_two"][width - 1], weighting=weighting
    )
    weights = np.array([len(prices) if weighting == "rows" else 1 for prices, _ in pools])
    assert_same_law(
        test.null_distribution(market, "T"),
        oracles.market_null(rng, pools, weights, len(counts), sum(counts.values()), 1_500, width),
    )


@pytest.mark.parametrize("n", [50, 700, 200_000])
def test_exact_null_is_multinomial(n):
    rng = np.random.default_rng(0)
    market = nc.Market(habits.benford(rng, 1, n))
    for digits, law in (("first", oracles.FIRST), ("first_two", oracles.PAIRS)):
        assert_same_law(
            nc.ExactTest(digits=digits).null_distribution(market, 0),
            oracles.exact_null(rng, n, law, 10_000),
        )


@pytest.mark.parametrize(
    "test",
    [
        nc.RescalingTest(),
        nc.ExactTest(digits="second"),
        nc.MarketTest(),
        nc.BasketTest(),
        nc.AsymptoticTest(),
    ],
    ids=lambda test: test.kind,
)
def test_alpha_flags_beyond_the_critical_value_of_the_null(planted, test):
    traders = nc.screen(planted.market, test, alpha=0.01).traders.drop_nulls("p_value")
    assert (
        traders["suspected"].to_list()
        == (traders["p_value"] <= 0.01).to_list()
        == (traders["statistic"] > traders["critical_value"]).to_list()
    )
    row = traders.row(0, named=True)
    assert test.critical_value(planted.market, row["trader"]) == row["critical_value"]
    if test.kind == "asymptotic":
        assert row["critical_value"] == pytest.approx(20.090, abs=1e-3)
    elif test.kind != "rescaling":
        assert (
            row["critical_value"]
            == np.sort(test.null_distribution(planted.market, row["trader"]))[-100]
        )


def test_two_stage_critical_values_and_blame():
    assert nc.TwoStageTest().critical_values([50, 100, 200, 500])[:, 0] == pytest.approx(
        [133.4, 128.8, 126.1, 124.3], abs=0.4
    )
    rng = np.random.default_rng(0)
    values = np.r_[
        nc.Benford().sample(400) * 100 + 70 + rng.random(400) * 9, 10 ** rng.uniform(2, 4, 400)
    ]
    result = nc.screen(
        {"trader": np.repeat(["sevens", "honest"], 400), "value": values}, "two-stage"
    )
    assert result.traders.select("trader", "flagged").rows() == [
        ("sevens", True),
        ("honest", False),
    ]
    assert result.traders["pattern"][0] == "second digit"
    assert "many false alarms" in result.cautions[0]


@pytest.mark.parametrize("kind", ["exact", "asymptotic"])
def test_any_law_and_statistic_per_trader(kind):
    digits = nc.EmpiricalLikelihood(mean=5.5).sample(600 * 300)
    rows = {"trader": np.repeat(np.arange(600), 300), "value": digits + 0.5}

    def rejected(**options):
        test = nc.ScreenSettings(test={"kind": kind, "replicates": 400, **options}).test
        return nc.screen(rows, test, alpha=0.05, evidence=False).traders["flagged"].mean()

    assert rejected(statistic="mad") == 1
    assert 0.015 < rejected(statistic="kuiper", law="el") < 0.09
    assert 0.015 < rejected(statistic="mad", law={"kind": "el", "mean": 5.5}) < 0.11


def test_a_reference_market_supplies_pools_and_unseen_goods_keep_their_own(tmp_path):
    def rows(product, value):
        return pl.DataFrame(
            {"trader": "T" + product, "product": product, "quantity": 1.0, "value": [value] * 60}
        )

    nc.Market(rows("old", 1234.0)).save(tmp_path / "last-year.newcomb")
    reference, month = (
        nc.Market.load(tmp_path / "last-year.newcomb"),
        pl.concat([rows("old", 8765.0), rows("new", 8765.0)]),
    )
    assert nc.screen(month, "basket").traders["p_value"].to_list() == [1, 1]
    assert nc.screen(month, "basket", reference=reference).traders.select(
        "trader", "flagged"
    ).rows() == [("Told", True), ("Tnew", False)]
    with pytest.raises(nc.DataError, match="reference is in USD and the data in EUR"):
        nc.screen(
            month.with_columns(currency=pl.lit("EUR")),
            reference=rows("old", 1.5).with_columns(currency=pl.lit("USD")),
        )
