"""How a trader's own values repeat and round. This describes a trader, and flags none."""

from typing import ClassVar, Literal

import numpy as np
import polars as pl

from newcomb.base.arrays import Floats, Ints, joined, nullable
from newcomb.data.text import TextColumn, rows_by_code
from newcomb.detectors.context import Case, Roster, Run
from newcomb.detectors.findings import Exhibit, Findings, Overview
from newcomb.detectors.interface import Detector
from newcomb.reading.market import Market

_FEWEST_PEERS = 5
# The peak of a broad hump can be a band of a value or two, which is no recurring amount.
_FEWEST_RECURRING = 5
_SHARES = ("repeated_share", "round_share")


class HabitDetector(Detector[None]):
    """Measures how often a trader's values repeat or are round.

    >>> from newcomb import screen
    >>> rows = {"trader": ["A"] * 4, "value": [500, 500, 123.4, 567.8]}
    >>> screen(rows, detectors=[HabitDetector()]).traders["repeated_share", "round_share"].row(0)
    (0.25, 0.5)
    """

    kind: Literal["habits"] = "habits"

    survives_fork: ClassVar[bool] = True

    def score(self, part: Market, state: None) -> Findings:
        sizes, habits = part.trader_sizes, part.by_trader.habits()
        columns = [
            part.traders.names.alias("trader"),
            pl.Series("repeated_share", habits["repeated"] / sizes),
            pl.Series("round_share", habits["round"] / sizes),
            pl.Series("reused_values", habits["reused"].astype(np.int64)),
        ]
        return Findings(measures=pl.DataFrame(columns))

    def settle(self, findings: Findings, run: Run) -> Findings:
        own = findings.measures
        sizes = run.roster.traders["n_transactions"].to_numpy()[run.roster.places(own)]
        medians = np.full((len(_SHARES), own.height), np.nan)
        strata = (
            TextColumn.of_repeats(own["stratum"]).codes
            if "stratum" in own
            else np.zeros(own.height, np.uint32)
        )
        for _, rows in rows_by_code(strata):
            medians[:, rows] = [
                peer_medians(own[name].to_numpy()[rows], sizes[rows]) for name in _SHARES
            ]
        peers = (nullable(f"peer_{name}", row) for name, row in zip(_SHARES, medians, strict=True))
        return Findings(measures=joined(own, *peers))

    def explain(self, case: Case, state: None) -> list[Exhibit]:
        shares = {
            "values": ["repeated", "round"],
            "share": [case.row[name] for name in _SHARES],
            "peer_share": [case.row[f"peer_{name}"] for name in _SHARES],
        }
        return [
            Exhibit(
                "Repeated and round values",
                shares,
                caption="Peers are traders of about the same size.",
            ),
            Exhibit("Values that recur", repeated_values(case.rows, 5)),
            Exhibit("Recurring amounts", recurring_amounts(case.rows).head(5)),
        ]

    def overview(self, roster: Roster, found: pl.DataFrame, roles: frozenset[str]) -> Overview:
        return Overview("")


def peer_medians(shares: Floats, sizes: Ints) -> Floats:
    """Give the median share among traders of about the same size, where there are enough."""
    classes = np.frexp(sizes)[1]
    medians = np.full(classes.max() + 1, np.nan)
    for size_class in np.flatnonzero(np.bincount(classes) > _FEWEST_PEERS):
        ordered = np.sort(shares[classes == size_class])
        medians[size_class] = (ordered[(len(ordered) - 1) // 2] + ordered[len(ordered) // 2]) / 2
    return medians.take(classes)


def repeated_values(market: Market, top: int = 10) -> pl.DataFrame:
    """List the values that recur, first those that do so with different quantities or goods."""
    rows = market.transactions
    products = pl.col("product").n_unique() if "product" in rows.columns else pl.lit(1, pl.UInt32)
    found = rows.group_by("value").agg(
        count=pl.len(), quantities=pl.col("quantity").n_unique(), products=products
    )
    varied = pl.max_horizontal("quantities", "products")
    return (
        found.filter(pl.col("count") > 1).sort(varied, "count", "value", descending=True).head(top)
    )


def recurring_amounts(market: Market) -> pl.DataFrame:
    """List the narrow bands in which values crowd, such as one invoice at a drifting rate."""
    bands = market.by_trader.grouping(0)["bands"]
    rows = market.transactions
    dated = (
        {"first_date": pl.col("date").min(), "last_date": pl.col("date").max()}
        if "date" in rows.columns
        else {}
    )
    lows, highs = np.reshape(bands, (-1, 2)).T
    band = np.searchsorted(lows, rows["value"].to_numpy(), "right") - 1
    inside = rows.with_columns(band=band).filter(
        rows["value"].to_numpy() <= np.append(highs, 0)[band]
    )
    value = pl.col("value")
    found = inside.group_by("band").agg(low=value.min(), high=value.max(), count=pl.len(), **dated)
    return (
        found.drop("band")
        .filter(pl.col("count") >= _FEWEST_RECURRING)
        .sort("count", "low", descending=True)
    )
