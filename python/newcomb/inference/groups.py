"""One column split by another, such as payments by vendor, and the rows that repeat others."""

from dataclasses import replace

import numpy as np
import polars as pl

from newcomb._core import StoppingRule
from newcomb.base.arrays import Mask
from newcomb.data.rows import Rows
from newcomb.inference.discoveries import q_values
from newcomb.inference.exact import ExactTest
from newcomb.inference.fit import LEVEL, SLIGHT, STRONG, effect_size, mad_label
from newcomb.inference.span import Span
from newcomb.laws.digits import spoken
from newcomb.laws.fixed import Benford
from newcomb.reading.market import Market

EXCUSES = {"narrow": "the law does not apply", "limits": "explained by the limits"}
_MOST_REPLICATES = 1_000_000


def by_group(rows: Rows, is_tested: Mask, limits: Span, test: ExactTest, seed: int) -> pl.DataFrame:
    """Test the values of each text in the `by` column. The clearest departures come first.

    `rows` have positive values, of which `limits` leave those that are tested.
    """
    groups, kept = rows.text["by"], np.flatnonzero(is_tested)
    market = Market.of_rows(
        Rows.simulated({"trader": groups.take(kept)}, np.full(len(kept), np.nan), rows.value[kept]),
        2,
    )
    large = np.flatnonzero(market.trader_sizes >= test.fewest_rows)
    # The smallest of many p-values must get small enough to pass the correction for many groups.
    replicates = max(test.replicates, min(int(2 * len(large) / LEVEL), _MOST_REPLICATES))
    outcome = test.run(market, None, large, seed, StoppingRule(replicates, stop_at=30))
    counts, sizes = market.by_trader.counts(large, test.digits), market.trader_sizes[large]
    effects, q = (
        effect_size(outcome.observed[:, 0], counts.shape[1], sizes),
        q_values(outcome.combined_p),
    )
    mads = np.abs(counts / sizes[:, None] - Benford().probabilities(test.digits)).mean(axis=1)
    verdicts = np.select(
        [q > LEVEL, effects < SLIGHT, effects < STRONG],
        ["consistent", "close", "departs moderately"],
        "departs strongly",
    ).tolist()
    names = market.traders.names.gather(large)
    frame = pl.DataFrame({"group": groups.decoded("group"), "value": rows.value})
    departing = {names[at]: at for at, own in enumerate(verdicts) if own.startswith("departs")}
    if test.law == Benford() or test.law.is_fitted:
        own_values = frame.filter(pl.col("group").is_in(list(departing))).group_by("group")
        for name, values in own_values.agg(pl.col("value").sort()).iter_rows():
            span, at = replace(limits, ordered=np.array(values)), departing[name]
            excuse = span.excuse(counts[at].astype(np.int64), test.digits, LEVEL / len(large))
            verdicts[at] = EXCUSES[excuse] if excuse else verdicts[at]
    tests = pl.DataFrame(
        [
            names.alias("group"),
            pl.Series("verdict", verdicts, pl.String),
            pl.Series("p_value", outcome.combined_p),
            pl.Series("q_value", q),
            pl.Series("at_limit", outcome.exceedances[:, 0] == 0),
            pl.Series("effect_size", effects),
            pl.Series("mad", mads),
            pl.Series(
                "mad_label", [mad_label(own, spoken(test.digits)) for own in mads], pl.String
            ),
        ]
    ).drop([] if test.law == Benford() else ["mad", "mad_label"])
    return (
        _census(frame.filter(is_tested))
        .join(tests, on="group", how="left")
        .with_columns(pl.col("verdict").fill_null("too few values"))
        .sort(
            pl.col("verdict").str.starts_with("departs"),
            (pl.col("effect_size") ** 2 * pl.col("n")).fill_null(-1),
            "n",
            "group",
            descending=[True, True, True, False],
        )
        .select(
            "group",
            "n",
            "total",
            *tests.columns[1:],
            "least_value",
            "greatest_value",
            "commonest_value",
            "n_times",
        )
    )


def _census(frame: pl.DataFrame) -> pl.DataFrame:
    """Give each group's size, total and range, and its most repeated amount if it has one."""
    amounts = frame.group_by("group", "value").len().sort("len", "value")
    is_repeated = pl.col("len").last() > 1
    return amounts.group_by("group").agg(
        n=pl.col("len").sum().cast(pl.Int64),
        total=(pl.col("value") * pl.col("len")).sum().round(6),
        least_value=pl.col("value").min(),
        greatest_value=pl.col("value").max(),
        commonest_value=pl.when(is_repeated).then(pl.col("value").last()),
        n_times=pl.when(is_repeated).then(pl.col("len").last().cast(pl.Int64)),
    )


def repeated_rows(rows: Rows, parties: list[str]) -> pl.DataFrame:
    """List the rows whose parties, date and amount are another's too, the largest repeats first.

    The rows of one `set` are alike. Rows that lack a party or a date are like no other.
    """
    keys = [*parties, *["date"] * ("date" in rows.numbers), "value"]
    codes = [pl.Series(role, rows.text[role].codes) for role in parties]
    frame = rows.to_frame(None, "date", "value").with_columns(*codes).with_row_index("index")
    for role in parties:
        frame = frame.filter(pl.col(role).ne_missing(rows.text[role].find("")))
    sets = (
        frame.drop_nulls()
        .filter(pl.len().over(keys) > 1)
        .group_by(keys)
        .agg("index", count=pl.len().cast(pl.Int64))
        .with_columns(repeated_total=pl.col("value").abs() * (pl.col("count") - 1))
        .sort("repeated_total", *keys, descending=[True, *[False] * len(keys)])
        .with_row_index("set", 1)
        .explode("index")
        .sort("set", "index")
    )
    shown = rows.to_frame(sets["index"].to_numpy(), *keys, "name", "declaration", "file", "row")
    return pl.concat([sets["set", "count", "repeated_total"], shown], how="horizontal")
