"""How a trader's own values repeat, round and bunch. This describes a trader, and flags none."""

import re
from typing import Annotated, ClassVar, Literal

import numpy as np
import polars as pl
from pydantic import Field

from newcomb.base.arrays import Floats, Ints, Record, joined, nullable
from newcomb.base.model import Model
from newcomb.data.text import TextColumn, rows_by_code
from newcomb.detectors.context import Case, Roster, Run
from newcomb.detectors.findings import Exhibit, Findings, Overview
from newcomb.detectors.interface import Detector
from newcomb.reading.market import Market

# Bunching compares the values within this share under a threshold with as wide a band over it.
_BUNCHING_WINDOW = 0.05
_FEWEST_PEERS = 5
# The peak of a broad hump can be a band of a value or two, which is no recurring amount.
_FEWEST_RECURRING = 5
_SHARES = ("repeated_share", "round_share")


class HabitSettings(Model):
    """The settings that a screen shares with the habit detector.

    Args:
        thresholds: Values, such as duty limits, under which bunching is counted.
    """

    thresholds: Annotated[tuple[Annotated[float, Field(gt=0)], ...], Field(max_length=20)] = ()


class HabitDetector(Detector[None], HabitSettings):
    """Measures how often a trader's values repeat, are round, or lie just under a threshold.

    >>> from newcomb import screen
    >>> rows = {"trader": ["A"] * 4, "value": [500, 500, 123.4, 567.8]}
    >>> screen(rows, detectors=[HabitDetector()]).traders["repeated_share", "round_share"].row(0)
    (0.25, 0.5)
    """

    kind: Literal["habits"] = "habits"

    survives_fork: ClassVar[bool] = True

    def score(self, part: Market, state: None) -> Findings:
        sizes, values, habits = part.trader_sizes, part.values, part.by_trader.habits()
        columns = [
            part.traders.names.alias("trader"),
            pl.Series("repeated_share", habits["repeated"] / sizes),
            pl.Series("round_share", habits["round"] / sizes),
            pl.Series("reused_values", habits["reused"].astype(np.int64)),
        ]
        for threshold in sorted(set(self.thresholds)):
            edges = (
                threshold * (1 - _BUNCHING_WINDOW),
                threshold,
                threshold / (1 - _BUNCHING_WINDOW),
            )
            for side, low, high in (("under", *edges[:2]), ("over", *edges[1:])):
                near = part.traders.codes[(values > low) & (values <= high)]
                columns.append(
                    pl.Series(f"{side}_{threshold:.15g}", np.bincount(near, minlength=len(sizes)))
                )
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
            Exhibit(f"Within {_BUNCHING_WINDOW:.0%} of a threshold", bunching(case.row)),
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
    bands = market.by_trader.grouping(0, (None, None))["bands"]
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


def bunching(row: Record) -> pl.DataFrame:
    """Count a trader's values just `under` and just `over` each of the screen's thresholds."""
    names = [name.removeprefix("under_") for name in row if re.fullmatch(r"under_[\d.e+-]+", name)]
    counts = [(float(name), row[f"under_{name}"], row[f"over_{name}"]) for name in names]
    schema = {"threshold": pl.Float64, "under": pl.Int64, "over": pl.Int64}
    return pl.DataFrame(counts, schema, orient="row")
