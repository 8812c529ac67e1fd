"""Print the figures on prices in docs/validation.md: `python -m tests.price_trials [FOLDER]`."""

import sys
from pathlib import Path

import newcomb as nc
import numpy as np
import polars as pl

SETS = ("peru_machinery", "india_rice", "india_pharma")


def _error(rows, logs):
    """The median absolute log ratio, with each trader weighing the same."""
    rows = rows.select("trader", off=logs.abs()).drop_nulls().filter(pl.col("off").is_finite())
    weights = rows.select(1 / pl.len().over("trader")).to_series()
    return np.quantile(rows["off"], 0.5, weights=weights, method="inverted_cdf")


def code_error(rows):
    """The error of the median of the other traders' median unit prices under the same code."""
    good = ["product", "unit"]
    rows = rows.with_columns(price=(pl.col("value") / pl.col("quantity")).log())
    usual = rows.group_by(*good, "trader").agg(pl.col("price").median())
    pairs = (
        usual.drop("price").join(usual, on=good).filter(pl.col("trader") != pl.col("trader_right"))
    )
    medians = pairs.group_by(*good, "trader").agg(reference=pl.col("price").median())
    return _error(rows.join(medians, on=[*good, "trader"]), pl.col("price") - pl.col("reference"))


def unaltered(rows):
    scores, result = nc.fit(rows).score(rows), nc.screen(rows, detectors=["prices"])
    return {
        "priced": scores["reference_value"].is_not_null().mean(),
        "code_error": code_error(rows),
        "error": _error(scores, (pl.col("value") / pl.col("reference_value")).log()),
        "held": scores.select(pl.col("value").is_between("value_low", "value_high").mean()).item(),
        "strong": (result.findings["grade"] == "strong").sum() / result.traders.height,
        "money": result.traders["value_gap"].sum() / result.traders["total_value"].sum(),
    }


def caught(rows, groups=50):
    """The share of traders of 3 or more rows who, at half price, pass the score that 5% of
    unaltered ones pass. One group of them is halved at a time."""

    def scores(rows):
        traders = nc.screen(rows, detectors=["prices"]).traders.filter(
            pl.col("n_transactions") >= 3
        )
        return traders.select("trader", pl.col("price_score").fill_null(0)).sort("trader")

    honest, hits = scores(rows), []
    for group in range(groups):
        is_halved = pl.col("trader").is_in(honest["trader"].to_list()[group::groups])
        halved = scores(rows.with_columns(value=pl.col("value") / (1 + is_halved))).filter(
            is_halved
        )
        hits.extend(halved["price_score"] < honest["price_score"].quantile(0.05))
    return np.mean(hits)


def average_precision(scores):
    order = scores.sort(
        pl.col("price_score").abs().fill_null(0), descending=True, maintain_order=True
    )
    is_fraud = (order["inspection"] == "fraud").to_numpy()
    return np.mean((is_fraud.cumsum() / np.arange(1, len(is_fraud) + 1))[is_fraud])


def main(folder):
    for name in SETS:
        rows = pl.read_parquet(folder / f"{name}.parquet")
        figures = unaltered(rows) | {"caught": caught(rows)}
        print(name, *(f"{key} {own:.4f}" for key, own in figures.items()))
    rows = pl.read_parquet(folder / "inspected_sales.parquet")
    scores = nc.fit(rows).score(rows).hstack(rows.select("inspection", "quantity"))
    inspected = scores.drop_nulls("inspection")
    for needed in (["price_score"], ["value", "quantity"], ["inspection"]):
        print("inspected_sales", needed, f"{average_precision(inspected.drop_nulls(needed)):.3f}")


if __name__ == "__main__":
    main(Path(sys.argv[1] if len(sys.argv) > 1 else "../shared/trade"))
