import pickle
from datetime import date, timedelta

import newcomb as nc
import numpy as np
import polars as pl
import pytest
from scipy import stats

from tests import habits
from tests.conftest import STRATEGIES


@pytest.mark.parametrize("test", STRATEGIES)
def test_results_ignore_threads_row_order_and_partitions(frame, test, tmp_path):
    expected = nc.screen(frame, test, threads=1)
    shuffled = frame.sample(fraction=1, shuffle=True, seed=1)
    assert nc.screen(shuffled, test, threads=3).traders.equals(expected.traders)
    in_parts = nc.screen(frame, test, partition_rows=9_000, work_dir=tmp_path)
    assert in_parts.traders.equals(expected.traders)
    assert in_parts.low_rows.equals(expected.low_rows)
    assert in_parts.fingerprint == expected.fingerprint
    assert in_parts.declarations().equals(expected.declarations())
    assert not list(tmp_path.iterdir())


def test_flags_are_benjamini_hochberg_and_find_the_planted(planted, result):
    tested = result.traders.drop_nulls("p_value")
    sizes = tested["n_transactions"].to_numpy()
    small = np.mean(sizes < 50)
    weights = np.where(sizes < 50, 0.2 / small, 0.8 / (1 - small))
    weighted = np.where(tested["confirmed"], tested["p_value"] / weights, 1).clip(max=1)
    q = np.maximum(stats.false_discovery_control(weighted), tested["p_value"])
    assert tested.filter("confirmed")["q_value"].to_numpy() == pytest.approx(
        np.asarray(q)[tested["confirmed"].to_numpy()]
    )
    assert tested["flagged"].equals((tested["q_value"] <= 0.05) & tested["confirmed"])
    assert set(result.flagged["trader"]) == set(planted.fraudsters.filter(fraud="dirac")["trader"])
    assert result.traders["rank"].to_list() == list(range(1, 301))
    assert result.traders.filter(pl.col("n_transactions") < 10).select(
        "status", "p_value"
    ).unique().rows() == [("too few rows", None)]
    at_limit = tested.filter(pl.col("p_value") == tested["p_value"].min())
    assert at_limit["departure"].is_sorted(descending=True)
    assert result.health.is_sound


def test_the_screen_notices_a_test_that_does_not_suit(frame):
    result = nc.screen(frame, "asymptotic")
    assert not result.health.is_sound
    assert result.health.coverage["value_share"].sum() == pytest.approx(1)
    assert "do not act on its flags" in result.cautions[-1]


def test_strata_and_currencies_are_never_pooled(frame):
    rows = frame.with_columns(flow=pl.int_range(pl.len()) % 2)
    by_flow = nc.screen(rows, by="flow").traders
    alone = nc.screen(rows.filter(flow=1)).traders
    own = by_flow.filter(stratum="1").sort("trader").select("n_tested", "statistic", "value_gap")
    assert own.equals(alone.sort("trader").select(own.columns))
    assert nc.screen(rows, by="flow", partition_rows=5_000).traders.equals(by_flow)

    yen = frame.with_columns(pl.col("value") * 160, currency=pl.lit("jpy"))
    mixed = pl.concat([frame.with_columns(currency=pl.lit("EUR")), yen])
    both = nc.screen(mixed, "basket")
    assert both.traders.height == 600
    columns = ["trader", "p_value", "n_low", "total_value"]
    euros = nc.screen(frame, "basket", alpha=0.01).traders
    assert (
        nc.screen(mixed, "basket", alpha=0.01)
        .traders.filter(currency="EUR")
        .select(columns)
        .equals(euros.select(columns))
    )
    assert nc.screen(mixed, "basket", partition_rows=9_000).traders.equals(both.traders)
    assert both.dossier("T001", currency="JPY").transactions["currency"].unique().to_list() == [
        "JPY"
    ]


@pytest.mark.parametrize("test", STRATEGIES)
@pytest.mark.parametrize(
    "values",
    [[12.5], [1234.56] * 60, [1.234e-300, 1.234e300, 5e-324, 1.797e308] * 15],
    ids=["one row", "all equal", "extreme"],
)
def test_degenerate_tables_give_a_sensible_result(test, values, tmp_path):
    result = nc.screen(
        {
            "trader": ["A"] * len(values),
            "product": ["1"] * len(values),
            "quantity": [2.0] * len(values),
            "value": values,
        },
        test,
    )
    (p_value,) = result.traders["p_value"]
    assert p_value is None if len(values) == 1 else 0 < p_value <= 1
    assert result.traders["n_transactions"][0] == len(values)


@pytest.mark.parametrize(
    ("table", "options", "error", "message"),
    [
        ({"trader": [], "value": []}, {}, nc.DataError, "has no rows"),
        (
            {"trader": ["A"], "cargo": [1]},
            {},
            nc.ColumnError,
            "no value column .* 'trader', 'cargo'",
        ),
        ({"trader": ["A"], "value": [None]}, {}, nc.DataError, r"no usable rows: .*\(1 no value\)"),
        ({"trader": ["A"], "value": [True]}, {}, nc.DataError, "expected numbers"),
        ({"trader": [[1]], "value": [1]}, {}, nc.DataError, "not text"),
        ("file.csv", {}, nc.DataError, "newcomb.scan"),
        *(
            ({"trader": ["A"], "value": [1]}, options, nc.OptionError, message)
            for options, message in [
                ({"fdr": 2}, "fdr: "),
                ({"fdr": 0.1, "alpha": 0.1}, "not both"),
                ({"seed": -1}, "seed: "),
                ({"threads": 0}, "threads: "),
                ({"test": "guess"}, "test: "),
                ({"colour": 1}, "colour: there is no such option"),
            ]
        ),
    ],
)
def test_bad_input_gets_a_clear_error(table, options, error, message):
    with pytest.raises(error, match=message):
        nc.screen(table, **options)


def test_traders_with_cut_prices_lead_the_low_price_list(planted, result):
    cutters = set(planted.fraudsters.filter(fraud="undervaluation")["trader"])
    assert set(result.low_prices["trader"].head(len(cutters))) == cutters
    leads = result.audit_list("value", 5)
    assert leads.height == 5
    assert leads["value_at_stake"].is_sorted(descending=True)
    assert cutters <= set(result.audit_list()["trader"])


def priced(prices, **columns):
    return pl.DataFrame(
        {
            "trader": list(prices),
            "product": "tea",
            "quantity": 10.0,
            "value": [10.0 * price for price in prices.values()],
            **columns,
        }
    )


def test_units_and_well_traded_origins_have_their_own_prices():
    prices = {f"dear{number}": 100 + number for number in range(20)} | {
        f"cheap{number}": 20 + number for number in range(6)
    }
    assert nc.screen(priced(prices)).low_rows.height == 6
    for role in ("origin", "unit"):
        assert nc.screen(priced(prices, **{role: ["CH"] * 20 + ["BD"] * 6})).low_rows.is_empty()


@pytest.mark.parametrize(
    "name", ["india_pharma", "peru_machinery", "aid_shipments", "online_retail", "korea_synthetic"]
)
def test_few_real_traders_have_low_prices(shared, name):
    traders = nc.screen(nc.scan(shared / f"data/{name}.parquet")).traders.filter(
        pl.col("n_transactions") >= 50
    )
    assert (traders["n_low"] > traders["n_transactions"] / 4).mean() <= 0.10


def test_habits_match_a_literal_count(frame, result):
    value = pl.col("value")
    literal = frame.group_by("trader").agg(
        repeated_share=1 - value.n_unique() / pl.len(),
        round_share=(100 * value)
        .round()
        .cast(pl.Int64)
        .cast(pl.String)
        .str.contains(r"^\d\d?0*$")
        .mean(),
        under_1000=value.is_between(950, 1000, "right").sum(),
        n_products=pl.col("product").n_unique(),
        total_value=value.sum(),
    )
    ours = result.traders.select(literal.columns).sort("trader")
    assert ours.drop("trader").to_numpy() == pytest.approx(
        literal.sort("trader").drop("trader").to_numpy()
    )
    reused = frame.unique().group_by("trader", "value").len().filter(pl.col("len") > 1)
    assert result.traders["reused_values"].sum() == reused.height


def test_the_dossier_points_at_the_invented_rows(planted, result):
    row = result.traders.row(0, named=True)
    dossier = result.dossier(row["trader"])
    pulled = planted.transactions[dossier.declarations()["row"] - 1]
    assert pulled["trader"].unique().to_list() == [row["trader"]]
    assert pulled["manipulated"].mean() >= 0.8
    digits = dossier.digits()
    assert digits["count"].sum() == row["n_tested"]
    assert digits.sort(pl.col("observed") - pl.col("band_high"))["digit"][-1] == row["digits"]
    assert dossier.null_distribution().max() < row["statistic"]


def test_recurring_amounts_come_with_their_dates():
    rows = habits.benford(np.random.default_rng(0), 1, 60).with_columns(date=date(2026, 1, 1))
    invoices = rows.head(30).with_columns(
        value=2e7 + 999.37 * pl.int_range(1, 31),
        date=pl.Series([date(2026, 3, 1) + timedelta(day) for day in range(30)]),
    )
    found = nc.screen(pl.concat([rows, invoices])).dossier(0).recurring_amounts()
    assert found.select("count", "first_date", "last_date").rows() == [
        (30, date(2026, 3, 1), date(2026, 3, 30))
    ]


def test_results_pickle_and_save(frame, result, tmp_path):
    copied = pickle.loads(pickle.dumps(result))
    assert copied.declarations().equals(result.declarations())
    result.save(tmp_path / "result.newcomb")
    loaded = nc.ScreenResult.load(tmp_path / "result.newcomb")
    assert loaded.traders.equals(result.traders)
    assert (loaded.settings, loaded.version) == (result.settings, nc.__version__)
    assert loaded.was_run_on(frame.reverse())
    assert not loaded.was_run_on(frame.head(-1))
    assert (
        nc.ScreenSettings.model_validate_json(result.settings.model_dump_json()) == result.settings
    )
    loaded.report(tmp_path / "report.html")
    with pytest.raises(nc.FileError, match="not a saved market"):
        nc.Market.load(tmp_path / "result.newcomb")
