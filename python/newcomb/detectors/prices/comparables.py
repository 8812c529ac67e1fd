"""A market's rows as the core compares them, and what it says of a row as a table."""

from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from newcomb import _core
from newcomb.base.arrays import Floats, Ints, joined, nullable, only, texts
from newcomb.data.rows import Rows
from newcomb.data.text import TextColumn
from newcomb.reading.market import Market

if TYPE_CHECKING:
    from newcomb._core import _Appraisals, _Coded, _Items

TRAITS = ("unit", "origin", "condition", "supplier")
NO_GOOD = 2**32 - 1
USUAL, LOW, HIGH, ERROR = "usual", "low", "high", "probable error of unit or quantity"
# In the order of the core's.
VERDICTS = (
    USUAL,
    LOW,
    HIGH,
    ERROR,
    "cannot be priced: fewer than 3 other traders have this good",
    "cannot be priced: its comparables differ too much",
    "cannot be priced: no quantity",
)
DISCLAIMER = "A reference value shows risk. It is not a customs value, and cannot replace one."
SHOWN_ROLES = (
    "trader",
    "name",
    "date",
    "origin",
    "condition",
    "description",
    "quantity",
    "unit",
    "weight",
    "value",
    "file",
    "row",
)


def _coded(column: TextColumn) -> "_Coded":
    return column.codes, _core.spelling_keys(column.names)


def items_of(rows: Rows, measures: Floats | None = None, counts: Floats | None = None) -> "_Items":
    """Describe rows to the core, by their own weights and quantities unless others are given."""
    if measures is None:
        measures, weight = rows.measure, rows.numbers.get("weight")
        counts = (
            None
            if weight is None
            else np.where(np.isnan(weight) | (weight == rows.quantity), np.nan, rows.quantity)
        )
    product, dates = rows.text.get("product"), rows.numbers.get("date")
    if product is not None and product.names[0] == "":
        measures = np.where(product.codes == 0, np.nan, measures)
    return {
        "traders": _coded(rows.text["trader"]),
        "values": rows.value,
        "measures": measures,
        "counts": counts,
        "days": None if dates is None else np.where(np.isnat(dates), np.nan, dates.view(np.int64)),
        "traits": [_coded(rows.text[role]) if role in rows.text else None for role in TRAITS],
        "descriptions": rows.free.get("description"),
        "source_rows": rows.numbers["row"],
    }


def index_of(market: Market, widths: pl.DataFrame | None = None) -> _core.PriceIndex:
    """Give a market's one index. What `widths_of` gave earlier spares it a search for each row."""
    known = np.empty((0, 0), np.float32) if widths is None else widths.to_numpy()
    return market.once(
        index_of,
        lambda: _core.PriceIndex(
            items_of(market.rows), market.goods.codes, len(market.goods.names), known
        ),
    )


def index_all(market: Market) -> None:
    """Index every good now, so that no later row has to wait for that."""
    index_of(market).add(np.arange(len(market.goods.names), dtype=np.uint32))


def widths_of(market: Market) -> pl.DataFrame:
    """List what has been learnt of the width of each good's ranges."""
    names = ["usual_miss", "stretch_occasional", "stretch_regular"]
    return pl.DataFrame(index_of(market).widths(), names, orient="row")


def appraised(
    found: "_Appraisals", values: Floats, measures: Floats, decimals: int
) -> pl.DataFrame:
    """Give each row's reference, range, score, verdict and gap. The gap runs to the range."""
    with np.errstate(over="ignore", invalid="ignore"):
        reference = found["price"] * measures
        low, high = reference / found["width"], reference * found["width"]
        reference, low, high = (
            np.where(own < 1e15, own.round(decimals + 2), own) for own in (reference, low, high)
        )
        is_low = found["verdict"] == VERDICTS.index(LOW)
        gap = np.where(np.isnan(reference), np.nan, np.where(is_low, low - values, 0)).round(
            decimals
        )
    return pl.DataFrame(
        [
            nullable("reference_value", reference),
            nullable("value_low", low),
            nullable("value_high", high),
            nullable(
                "n_comparables", np.where(np.isnan(reference), np.nan, found["peers"]), pl.Int64
            ),
            nullable("price_score", found["score"].round(3)),
            texts("price_verdict", VERDICTS).gather(found["verdict"]),
            nullable("value_gap", gap),
        ]
    )


def comparable_rows(
    found: "_Appraisals", chosen: Ints, measures: Floats, peers: Rows
) -> tuple[Ints, pl.DataFrame]:
    """List the comparables of some appraised rows, and say which of those each belongs to.

    `implied_value` is what the appraised row would be worth at the comparable's price.
    """
    prices = found["comparable_prices"][chosen]
    owners, ranks = np.nonzero(~np.isnan(prices))
    frame = peers.to_frame(found["comparable_rows"][chosen][owners, ranks])
    with np.errstate(over="ignore"):
        implied = pl.Series(
            "implied_value", (prices[owners, ranks] * measures[chosen][owners]).round(2)
        )
    return chosen[owners], joined(only(frame, *SHOWN_ROLES), implied)
