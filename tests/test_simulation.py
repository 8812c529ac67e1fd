import newcomb as nc
import numpy as np
import polars as pl
import pytest
from scipy import stats

from tests import habits, oracles

MODELS = [
    nc.UniformFraud(),
    nc.DiracFraud(pair=49),
    nc.LawFraud(law=nc.EmpiricalLikelihood(mean=6)),
    nc.ThresholdFraud(threshold=1020, window=0.1),
    nc.RoundingFraud(),
    nc.Undervaluation(),
    nc.MixedFraud(parts=[nc.UniformFraud(), nc.DiracFraud(pair=77)], weights=[3, 1]),
]


@pytest.mark.parametrize("model", MODELS, ids=lambda model: model.kind)
def test_manipulated_transactions_follow_the_models_law(model):
    planted = nc.plant(
        habits.benford(np.random.default_rng(0), 100, 400),
        model.model_copy(update={"share": 1, "tau": 0.4}),
    )
    assert planted.transactions.group_by("trader").agg(pl.col("manipulated").sum())[
        "manipulated"
    ].unique().to_list() == [160]
    law = model.model_copy(update={"tau": 0.4}).digit_law()
    assert nc.conformance(planted.transactions["value"], "first_two", law=law).p_value > 0.001


def test_planting_keeps_magnitudes_and_leaves_the_honest_alone(frame):
    planted = nc.plant(frame, nc.DiracFraud(share=0.1), seed=1)
    rows = planted.transactions
    assert planted.fraudsters.height == 30
    assert rows.filter(~pl.col("manipulated"))["value"].equals(
        frame.filter(~rows["manipulated"])["value"]
    )
    changed = rows.filter("manipulated", pl.col("true_value") > 1)
    assert np.array_equal(
        *(np.floor(np.log10(changed[name].to_numpy())) for name in ("value", "true_value"))
    )
    assert (
        changed.group_by("trader").agg(nc.digit("value", "first_two").n_unique())["value"].max()
        == 1
    )
    reordered = nc.plant(frame.reverse(), nc.DiracFraud(share=0.1), seed=1)
    assert reordered.market.fingerprint == planted.market.fingerprint


def test_planting_per_value_keeps_repeats(frame):
    rows = nc.plant(frame, nc.UniformFraud(share=1, per="value")).transactions
    assert rows.group_by("trader", "true_value").agg(pl.col("value").n_unique())["value"].max() == 1
    assert 0.4 < rows["manipulated"].mean() < 0.6


def test_idealised_traders_have_their_shape_and_the_pools_law(planted):
    market = planted.market
    rows = nc.IdealisedTraders(m=7, n=30).draw(market, 200).transactions
    assert rows.group_by("trader").agg(pl.len(), pl.col("product").n_unique()).drop(
        "trader"
    ).unique().rows() == [(30, 7)]
    later = nc.IdealisedTraders(m=7, n=30).draw(market, 50, start=150).transactions
    assert later["value"].equals(rows["value"].tail(1_500))

    product = rows["product"][0]
    pool = market.transactions.filter(product=product)
    drawn = nc.BasketTraders(products={product: 50}).draw(market, 100).transactions["value"]
    literal = oracles.idealised_values(
        np.random.default_rng(0),
        ((pool["value"] / pool["quantity"]).to_numpy(), pool["quantity"].to_numpy()),
        5_000,
    )
    assert stats.ks_2samp(drawn, literal).pvalue > 0.001
    with pytest.raises(nc.OptionError, match="fewer than 500"):
        nc.IdealisedTraders(m=500, n=500).draw(market, 1)


def test_the_synthetic_market_has_real_habits():
    market = nc.SyntheticMarket(traders=1_000).generate()
    traders = nc.screen(market, "asymptotic").traders
    assert market.fingerprint == nc.SyntheticMarket(traders=1_000).generate().fingerprint
    assert traders["n_transactions"].max() > 10 * traders["n_transactions"].median()
    assert traders["n_products"].median() < 15
    assert 0.2 < traders["repeated_share"].mean() < 0.5
    assert 0.03 < traders["round_share"].mean() < 0.15
    assert (traders["p_value"] <= 0.01).mean() > 0.2
