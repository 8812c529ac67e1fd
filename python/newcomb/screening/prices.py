"""Unit prices far under those of other traders, which digits cannot see."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from newcomb import _core
from newcomb.arrays import Codes, Floats, Ints, nulls, take
from newcomb.market.coded import Coded, Lookup, combined
from newcomb.market.market import Market
from newcomb.screening.parts import Part

# A good's name has any number of parts, so its origin is joined on with another character.
_BY_ORIGIN = "\x1e"
LOW_ROW_SCHEMA = {
    "account": pl.String,
    "trader": pl.String,
    "product": pl.String,
    "quantity": pl.Float64,
    "value": pl.Float64,
    "unit_price": pl.Float64,
    "reference_price": pl.Float64,
    "value_gap": pl.Float64,
    "currency": pl.String,
    "declaration": pl.String,
    "file": pl.String,
    "row": pl.UInt32,
}


@dataclass(frozen=True)
class Priced:
    """A part's accounts with their counts of compared and low rows, and the low rows."""

    accounts: pl.Series
    compared: Ints
    low: Ints
    gap_units: Floats
    """The value gap in whole units of the market's precision, whose sums are exact."""
    rows: pl.DataFrame


def reference_prices(market: Market, reference: Market | None) -> Floats:
    """Give each low row its reference price, each other row 0, and a row without peers NaN.

    The first of these with enough other traders decides: the reference market's rows of the same
    good and origin, of the same good, and then the same two in the market itself.
    """
    prices, products = _against(market, market), market.table.text["product"]
    if reference is not None:
        prices = _preferring(_against(market, reference), prices)
    if products.names[0] == "":
        prices[products.codes == 0] = np.nan
    return prices


def _preferring(first: Floats, second: Floats) -> Floats:
    return np.where(np.isnan(first), second, first)


def _against(market: Market, peers: Market) -> Floats:
    prices, margins = _compare(
        market, market.goods, peers, peers.goods, np.zeros(len(peers.goods.names))
    )
    if "origin" not in market.table.text or "origin" not in peers.table.text:
        return prices
    sources, goods = combined([peers.goods, peers.table.text["origin"]], _BY_ORIGIN)
    own = (
        sources
        if market is peers
        else combined([market.goods, market.table.text["origin"]], _BY_ORIGIN)[0]
    )
    # The spread among an origin's few traders is often small by chance, so the good's is its floor.
    return _preferring(_compare(market, own, peers, sources, margins[goods])[0], prices)


def _compare(
    market: Market, goods: Coded, peers: Market, peer_goods: Coded, least_margins: Floats
) -> tuple[Floats, Floats]:
    traders, peer_traders = market.table.text["trader"], peers.table.text["trader"]

    def as_peers_code(own: Coded, known: Coded) -> Codes:
        # What the peers lack gets the code 2^32 - 1, which matches nothing.
        return (
            own.codes
            if own is known
            else Lookup(known.names)(own.names).astype(np.uint32).take(own.codes)
        )

    rows = (
        as_peers_code(traders, peer_traders),
        as_peers_code(goods, peer_goods),
        market.table.quantity,
        market.table.value,
    )
    return _core.low_prices(
        rows,
        (peer_traders.codes, peer_goods.codes, peers.table.quantity, peers.table.value),
        least_margins,
    )


def price(part: Part, reference: Market | None) -> Priced | None:
    """Find the low rows of a part that holds whole goods, if it names products."""
    market = part.load()
    if "product" not in market.table.text:
        return None
    table, accounts, scale = market.table, market.accounts, 10.0**market.decimals
    prices = reference_prices(market, reference)
    low = np.flatnonzero(prices > 0)
    gap_units = np.round((prices[low] * table.quantity[low] - table.value[low]) * scale)
    rows = {column.name: column for column in table.to_frame(low)} | {
        "account": accounts.decoded("account", low),
        "unit_price": pl.Series(table.value[low] / table.quantity[low]),
        "reference_price": pl.Series(prices[low]),
        "value_gap": pl.Series(gap_units / scale),
    }
    frame = pl.DataFrame(
        {name: rows.get(name, nulls(len(low), dtype)) for name, dtype in LOW_ROW_SCHEMA.items()}
    )
    size = len(accounts.names)
    compared = market.account_sizes - np.bincount(accounts.codes[np.isnan(prices)], minlength=size)
    low_codes = accounts.codes[low]
    gaps = np.bincount(low_codes, gap_units, size).astype(np.float64)
    return Priced(accounts.names, compared, np.bincount(low_codes, minlength=size), gaps, frame)


def largest_gap_first(rows: pl.DataFrame) -> pl.DataFrame:
    """Order low rows by their gap, and then by their place in the source."""
    files = Coded.of_repeats(rows["file"]).codes
    return take(rows, np.lexsort((rows["row"].to_numpy(), files, -rows["value_gap"].to_numpy())))
