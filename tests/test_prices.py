import datetime as dt
import zipfile
from concurrent.futures import ThreadPoolExecutor

import newcomb as nc
import numpy as np
import polars as pl
import pytest

from tests import price_trials
from tests.test_evidence import shown
from tests.test_web import serving

TRUCK = {"trader": "NEW", "product": "870422", "quantity": 1, "weight": 6_000, "value": 4_000}
KINDS = {
    "latin": ("new truck chassis", "used dumper"),
    "cyrillic": ("новый грузовик", "подержанный самосвал"),
    "unspaced": ("全新载货汽车", "二手自卸车辆"),
}


def trucks(kinds=KINDS["latin"], traders=30):
    """Each trader has new trucks at about 7 a kilogram, or used dumpers at about 1.5."""
    rng = np.random.default_rng(1)
    owners = np.repeat(np.arange(traders), 6)
    weights = rng.uniform(4_000, 9_000, len(owners)).round()
    prices = np.where(owners % 3 == 0, 1.5, 7) * rng.lognormal(0, 0.08, len(owners))
    return pl.DataFrame(
        {
            "trader": [f"T{owner}" for owner in owners],
            "product": "870422",
            "description": [kinds[int(owner % 3 == 0)] for owner in owners],
            "quantity": 1,
            "weight": weights,
            "value": (weights * prices).round(2),
            "date": [dt.date(2026, 1 + at % 6, 1 + at % 28) for at in range(len(owners))],
        }
    )


def tea(prices, **columns):
    rows = pl.DataFrame(prices, ["trader", "value"], orient="row")
    return rows.with_columns(product=pl.lit("tea"), quantity=1, **columns)


def scaled(rows, factor, *conditions):
    return rows.with_columns(value=pl.col("value") * pl.when(*conditions).then(factor).otherwise(1))


PEERS = [(trader, 10.0) for trader in "ABCDEFGH"]


@pytest.fixture(scope="module")
def model():
    return nc.fit(scaled(trucks(), 0.3, pl.col("trader") == "T1"))


@pytest.mark.parametrize("script", KINDS)
def test_used_goods_are_compared_with_used_ones_in_any_script(script):
    rows = trucks(KINDS[script])
    assert nc.screen(rows).low_rows.is_empty()
    found = nc.screen(scaled(rows, 0.25, pl.col("trader") == "T1")).findings.filter(
        detector="prices"
    )
    assert found.select("trader", "grade").rows() == [("T1", "strong")]


def test_a_prolific_trader_cannot_set_its_own_or_anyones_reference():
    rows = tea(PEERS + [("flood", 3.0)] * 500)
    scores = nc.fit(rows).score(rows)
    assert scores["reference_value"].to_list() == pytest.approx([10] * 508)
    assert scores["price_verdict"].to_list() == ["usual"] * 8 + ["low"] * 500


def test_money_runs_to_the_low_end_and_never_for_an_error(tmp_path):
    rows = tea(PEERS * 4 + [("cheat", 2.0)] * 4 + [("slip", 0.01), ("dear", 40.0)])
    scores = nc.fit(rows).score(rows).tail(3)
    assert scores["price_verdict"].to_list() == [
        "low",
        "probable error of unit or quantity",
        "high",
    ]
    assert 5 < scores["value_low"][0] < 10
    gap = round(scores["value_low"][0] - 2, 2)
    assert scores["value_gap"].to_list() == [gap, 0, 0]
    result = nc.screen(rows, duty_rate=0.5)
    sentence = (
        "Prices are about 20% of other traders' for like goods. 4 of 4 comparable rows are far "
        "under the usual range. Lower quality, bulk or a misstated quantity could explain that."
    )
    assert result.findings.rows() == [
        ("cheat", "prices", "strong", None, sentence, pytest.approx(4 * gap))
    ]
    assert result.low_prices["duty_at_risk"].to_list() == pytest.approx([2 * gap], abs=0.03)
    assert result.declarations()["row"].to_list() == [33, 34, 35, 36]
    assert "100% of the value could be priced" in shown(result, tmp_path)
    assert "It is not a customs value" in shown(result, tmp_path)
    own_duty = nc.screen(rows.with_columns(duty=pl.col("value") / 4), duty_rate=0.5)
    assert own_duty.low_prices["duty_at_risk"].to_list() == pytest.approx([gap], abs=0.03)


def test_a_finding_shows_the_other_traders_rows_behind_it():
    dossier = nc.screen(tea([*PEERS, ("cheat", 2.0)])).dossier("cheat")
    [table] = [own.table for own in dossier.exhibits if "comparables" in own.title]
    assert table["whose"][0] == "this trader"
    assert set(table["whose"][1:]) < set("ABCDEFGH")
    assert table["implied_value"].to_list() == [None, 10, 10, 10, 10]


def test_a_fall_from_a_traders_own_prices_needs_no_other_trader():
    days = pl.date_range(dt.date(2026, 3, 1), dt.date(2026, 3, 12), eager=True)
    rows = tea([("alone", price) for price in [10.0] * 6 + [4.0] * 6], date=days)
    [(grade, reason)] = (
        nc.screen(rows, detectors=["prices"]).findings.select("grade", "reason").rows()
    )
    assert grade == "moderate"
    assert reason.startswith(
        "From 2026-03-07, its price of tea fell to 40% of its own earlier level."
    )
    assert nc.screen(
        rows.with_columns(rows["value"].reverse()), detectors=["prices"]
    ).findings.is_empty()


def test_every_row_gets_a_verdict_in_order_with_its_cause():
    model = nc.fit(
        pl.concat([tea(PEERS), tea([("A", 5.0)] * 3).with_columns(product=pl.lit("jam"))])
    )
    new = {
        "product": ["tea", "tea", "silk", "jam", "jam", "tea"],
        "quantity": [2, None, 1, 1, 1_000, 1],
        "value": [20, 20, 5, 1, 5, None],
    }
    scores = model.score(new)
    few = "cannot be priced: fewer than 3 other traders have this good"
    assert scores["price_verdict"].to_list() == [
        "usual", "cannot be priced: no quantity", few, few,
        "probable error of unit or quantity", "cannot be priced: no value",
    ]  # fmt: skip
    assert scores["reference_value"].to_list() == pytest.approx([20, None, None, None, 5_000, None])
    assert scores["value_gap"].to_list() == [0, None, None, None, 0, None]


def test_one_score_equals_the_tables_in_any_thread_and_after_loading(model, tmp_path):
    model.save(path := tmp_path / "model")
    assert {name.split(".")[1] for name in zipfile.ZipFile(path).namelist()} == {"json", "parquet"}
    loaded, rows = nc.MarketModel.load(path), scaled(trucks(), 0.3, pl.col("weight") > 8_000)
    with ThreadPoolExecutor(4) as pool:
        singles = list(pool.map(lambda row: loaded.score_one(**row), rows.to_dicts()))
    for one, row in zip(singles, model.score(rows).to_dicts(), strict=True):
        del one["comparables"]
        assert one == pytest.approx({name: row[name] for name in one}, abs=0.011)


@pytest.mark.parametrize("lazy", [False, True])
@pytest.mark.parametrize("is_saved_by_another_version", [False, True])
def test_a_model_scores_the_same_however_it_was_saved_and_opened(
    lazy, is_saved_by_another_version, monkeypatch, tmp_path
):
    vans = trucks(KINDS["cyrillic"], 12).with_columns(product=pl.lit("870421"))
    model = nc.fit(market := pl.concat([trucks(), vans]))
    with monkeypatch.context() as patch:
        if is_saved_by_another_version:
            patch.setattr("newcomb._core.VERSION", "0.0.1")
            patch.setattr("newcomb.api.model.widths_of", lambda _: pl.DataFrame(np.ones((2, 3))))
        model.save(tmp_path / "first")
    # Saved again with only one of its goods indexed.
    first = nc.MarketModel.load(tmp_path / "first", lazy=lazy)
    assert first.score_one(**TRUCK) == model.score_one(**TRUCK)
    first.save(tmp_path / "second")

    loaded = nc.MarketModel.load(tmp_path / "second", lazy=lazy)
    rows = scaled(market, 0.3, pl.col("weight") > 8_000)
    for own in (rows, rows.drop("weight")):
        assert loaded.score(own).equals(model.score(own))
    assert nc.screen(loaded.market).traders.equals(nc.screen(market).traders)


def test_a_score_carries_the_traders_standing_findings(model):
    score = model.score_one(**TRUCK | {"trader": "t1 ", "value": 42_000})
    assert (score["price_verdict"], score["trader_grade"]) == ("usual", "strong")
    assert "6 of 6 comparable rows are far under" in score["trader_findings"]
    with pytest.raises(nc.OptionError, match="value: must be a positive number"):
        model.score_one(**TRUCK | {"value": -1})


def test_a_cheap_truck_is_low_through_python_the_command_and_http(model, run, tmp_path):
    score = model.score_one(**TRUCK)
    assert score["price_verdict"] == "low"
    assert len({own["trader"] for own in score["comparables"]}) == 4

    model.market.transactions.drop("row").write_csv(tmp_path / "year.csv")
    pl.DataFrame(TRUCK).write_csv(tmp_path / "truck.csv")
    assert run("fit", "year.csv", "--out", "year.model", "--reference-prices", "table.csv")[0] == 0
    assert pl.read_csv(tmp_path / "table.csv")["n_traders"].to_list() == [30, 30]
    status, output, _ = run("score", "truck.csv", "--model", "year.model", "--out", "scores.csv")
    assert (status, output.count("\n- T")) == (0, 4)
    assert "Row 2 of truck.csv, 870422 by NEW at 4,000, is low." in output
    [written] = pl.read_csv(tmp_path / "scores.csv").to_dicts()
    assert (written["value_gap"], written["comparables"].count("suggests")) == (
        score["value_gap"],
        4,
    )

    with serving(tmp_path, "--model", str(tmp_path / "year.model")) as client:
        answer = client.post("/api/score", json=TRUCK).json()
        assert answer["reason"] == score["reason"]
        assert [own["trader"] for own in answer["comparables"]] == [
            own["trader"] for own in score["comparables"]
        ]
        assert client.post("/api/score", json=TRUCK | {"wieght": 1}).status_code == 422
        assert client.post("/api/score", json=TRUCK | {"value": 0}).status_code == 400
        assert (
            client.post("/api/score", json=TRUCK, headers={"Authorization": ""}).status_code == 401
        )


def test_a_model_is_a_reference_for_a_screen(model, run, tmp_path):
    new = pl.DataFrame(TRUCK)
    assert nc.screen(new).low_rows.is_empty()
    assert nc.screen(new, reference=model).low_rows["value_gap"].to_list() == pytest.approx(
        [model.score_one(**TRUCK)["value_gap"]], abs=0.01
    )
    model.save(tmp_path / "model")
    new.write_csv(tmp_path / "new.csv")
    assert run("screen", "new.csv", "--reference", "model", "--low-rows", "low.csv")[0] == 0
    assert pl.read_csv(tmp_path / "low.csv").height == 1


def test_reference_prices_count_each_trader_once_and_need_five():
    prices = [("A", 1.0)] * 50 + [("B", 2.0), ("C", 3.0), ("D", 4.0), ("E", 5.0)]
    rows = pl.concat([tea(prices, origin=pl.lit("IN")), tea(prices[:-1], origin=pl.lit("CN"))])
    assert nc.fit(rows).reference_prices().to_dicts() == [
        {"product": "tea", "origin": "IN", "n_traders": 5, "n_rows": 54}
        | {"reference_price": 3, "price_low": pytest.approx(1.4), "price_high": pytest.approx(4.6)}
    ]


def test_prices_keep_the_contract_and_partitions_change_nothing():
    nc.check_detector(nc.PriceDetector())
    rows = scaled(trucks(traders=90), 0.3, pl.col("trader") == "T1")
    rows = rows.with_columns(product=(870_420 + pl.int_range(pl.len()) % 3).cast(pl.String))
    whole, parts = nc.screen(rows), nc.screen(rows.lazy(), partition_rows=100)
    assert whole.low_rows.filter(trader="T1").height == 6
    assert parts.traders.equals(whole.traders)
    assert parts.low_rows.equals(whole.low_rows)


@pytest.mark.parametrize("name", ["codes_dotted", "unit_spelling", "mass_beside_unit"])
def test_other_spellings_do_not_hide_a_low_trader(shared, name):
    found = nc.screen(nc.scan(shared / f"faults/{name}.csv")).findings
    assert found.filter(detector="prices").select("trader", "grade").rows() == [("LOW", "strong")]


def test_real_files_are_priced_closely_and_raise_few_alarms(shared):
    ratios = []
    for name in price_trials.SETS:
        figures = price_trials.unaltered(pl.read_parquet(shared / f"trade/{name}.parquet"))
        ratios.append(figures["error"] / figures["code_error"])
        assert 0.75 <= figures["held"] <= 0.85
        assert figures["strong"] <= 0.03
        assert figures["money"] < 0.05
    assert np.mean(ratios) <= 0.6
