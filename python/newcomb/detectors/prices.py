"""Unit prices far under those of other traders, which digits cannot see."""

import math
from typing import Annotated, ClassVar, Literal

import numpy as np
import polars as pl
from pydantic import Field

from newcomb import _core
from newcomb.base.arrays import Codes, Floats, joined, nullable, nulls, only, ordered, texts, where
from newcomb.base.model import Model
from newcomb.base.words import counted
from newcomb.data.text import Lookup, TextColumn, combined
from newcomb.detectors.context import Case, Roster, Run
from newcomb.detectors.findings import KEYS, Exhibit, Findings, Overview
from newcomb.detectors.interface import Detector, Split
from newcomb.inference.fit import wilson_interval
from newcomb.reading.market import Market

# A low price is under this share of the reference, and also far outside the other traders' spread.
_LOW_SHARE = 0.5
# A trader's prices are mostly low if over this share of its compared rows, and this many, are.
_MOSTLY_LOW, _FEWEST_LOW = 0.25, 3
# A good's name has any number of parts, so its origin is joined on with another character.
_BY_ORIGIN = "\x1e"
LOW_ROW_SCHEMA = {
    "trader": pl.String,
    "product": pl.String,
    "quantity": pl.Float64,
    "value": pl.Float64,
    "unit_price": pl.Float64,
    "reference_price": pl.Float64,
    "value_gap": pl.Float64,
    "declaration": pl.String,
    "file": pl.String,
    "row": pl.UInt32,
}


class PriceSettings(Model):
    """The settings that a screen shares with the price detector.

    Args:
        duty_rate: The duty on the value gap, as a share: 0.12 for 12%.
    """

    duty_rate: Annotated[float, Field(ge=0, le=10)] | None = None


class PriceDetector(Detector[Market | None], PriceSettings):
    """Finds unit prices far under those that other traders declare for the same good.

    >>> from newcomb import screen
    >>> rows = {"trader": list("ABCDEF"), "value": [10, 10, 10, 10, 10, 2]}
    >>> rows |= {"product": ["tea"] * 6, "quantity": [1] * 6}
    >>> screen(rows, detectors=[PriceDetector()]).findings.select("trader", "value_at_stake").rows()
    [('F', 8.0)]
    """

    kind: Literal["prices"] = "prices"

    needs: ClassVar[frozenset[str]] = frozenset({"product", "quantity"})
    split_by: ClassVar[Split] = "product"
    blank: ClassVar[dict[str, tuple[object, type[pl.DataType]]]] = {
        "n_compared": (0, pl.Int64),
        "n_low": (0, pl.Int64),
        "low_share": (None, pl.Float64),
        "low_prices": (False, pl.Boolean),
        "value_gap": (0, pl.Float64),
    }
    survives_fork: ClassVar[bool] = True

    def with_reference(self, state: Market | None, reference: Market) -> Market:
        return reference

    def score(self, part: Market, state: Market | None) -> Findings:
        prices, codes, size = (
            reference_prices(part, state),
            part.traders.codes,
            len(part.traders.names),
        )
        low, scale = np.flatnonzero(prices > 0), 10.0**part.decimals
        # Gaps are counted in whole units of the market's precision, whose sums are exact.
        gap_units = np.round((prices[low] * part.quantities[low] - part.values[low]) * scale)
        rows = joined(
            part.rows.to_frame(low),
            pl.Series("unit_price", part.values[low] / part.quantities[low]),
            pl.Series("reference_price", prices[low]),
            pl.Series("value_gap", gap_units / scale),
        )
        return Findings(
            measures={
                "trader": part.traders.names,
                "n_compared": part.trader_sizes
                - np.bincount(codes[np.isnan(prices)], minlength=size),
                "n_low": np.bincount(codes[low], minlength=size),
                "gap_units": np.bincount(codes[low], gap_units, size).astype(np.float64),
            },
            rows={
                name: rows.get_column(name, default=nulls(len(low), dtype))
                for name, dtype in LOW_ROW_SCHEMA.items()
            },
        )

    def settle(self, findings: Findings, run: Run) -> Findings:
        everyone, places = run.roster.traders, run.roster.places(findings.measures)
        compared, low, units = (
            np.bincount(places, findings.measures[name].to_numpy(), everyone.height)
            for name in ("n_compared", "n_low", "gap_units")
        )
        gap = units / 10.0**run.decimals
        measures = joined(
            only(everyone, *KEYS),
            pl.Series("n_compared", compared.astype(np.int64)),
            pl.Series("n_low", low.astype(np.int64)),
            nullable("low_share", low / np.where(compared > 0, compared, np.nan)),
            pl.Series("low_prices", (low > _MOSTLY_LOW * compared) & (low >= _FEWEST_LOW)),
            pl.Series("value_gap", gap),
            *([] if self.duty_rate is None else [pl.Series("duty_at_risk", gap * self.duty_rate)]),
        )
        rows = ordered(findings.rows, "-value_gap")
        return Findings(price_findings(measures), measures=measures, rows=rows)

    def explain(self, case: Case, state: Market | None) -> list[Exhibit]:
        good, rows = case.among_peers(telling_product(case))
        low = (
            "row",
            "declaration",
            "product",
            "quantity",
            "value",
            "unit_price",
            "reference_price",
            "value_gap",
        )
        return [
            Exhibit(
                "Among other traders",
                rows,
                chart="scatter",
                caption=f"Declarations of {good[:60]}. Equal unit prices lie on one diagonal.",
            ),
            Exhibit(
                "Low-priced rows",
                only(case.marked.head(20), *low),
                caption="The largest gaps come first.",
            ),
        ]

    def rows_to_pull(self, case: Case, state: Market | None) -> pl.DataFrame:
        return case.marked.select(
            "file",
            "row",
            "reference_price",
            "value_gap",
            reason=pl.lit("low price"),
            at_stake="value_gap",
        )

    def overview(self, roster: Roster, found: pl.DataFrame, roles: frozenset[str]) -> Overview:
        listed = low_priced(roster.traders)
        mostly = int(listed["low_prices"].sum())
        columns = (
            "n_transactions",
            "n_compared",
            "n_low",
            "low_share",
            "value_gap",
            "duty_at_risk",
        )
        caption = (
            "Digits cannot show prices that are simply scaled down. A row is low when its unit "
            f"price is under {_LOW_SHARE:.0%} of what other traders pay for the good, and far "
            "outside their spread. Quality, bulk, or unlike goods under one code can explain that. "
            "A gap far above the declared value usually means that one code covers unlike goods."
        )
        return Overview(
            f"Prices are low on over {_MOSTLY_LOW:.0%} of the comparable rows of "
            f"{counted(mostly, 'trader')}.",
            figures=[(f"{mostly:,}", "with many low prices")],
            exhibits=[
                Exhibit("Low prices", only(listed, "rank", *KEYS, *columns), caption=caption)
            ],
        )


def low_priced(traders: pl.DataFrame) -> pl.DataFrame:
    """List the traders with any low row, first those whose share of them is most surely high."""
    listed = where(traders, traders["n_low"].to_numpy() > 0)
    surely = wilson_interval(listed["n_low"].to_numpy(), listed["n_compared"].to_numpy())[0]
    return ordered(listed, "-low_prices", -surely, "-value_gap", *KEYS)


def price_findings(traders: pl.DataFrame) -> pl.DataFrame:
    """Grade each trader that has a low row."""
    listed = low_priced(traders)
    reasons = [
        f"The unit price is far under other traders' in {low:,} of "
        f"{counted(compared, 'comparable row')}."
        for low, compared in zip(listed["n_low"], listed["n_compared"], strict=True)
    ]
    return joined(
        only(listed, *KEYS),
        texts("grade", ["moderate" if mostly else "weak" for mostly in listed["low_prices"]]),
        texts("reason", reasons),
        listed["value_gap"].alias("value_at_stake"),
    )


def telling_product(case: Case) -> str | None:
    """Name the product with the largest gap, for a trader with many low prices."""
    return case.marked["product"][0] if case.marked.height and case.row["low_prices"] else None


def reference_prices(market: Market, reference: Market | None) -> Floats:
    """Give each low row its reference price, each other row 0, and a row without peers NaN.

    The first of these with enough other traders decides: the reference market's rows of the same
    good and origin, of the same good, and then the same two in the market itself.
    """
    products = market.rows.text.get("product") or TextColumn.constant("", len(market))
    prices = _against(market, market)
    if reference is not None:
        prices = _preferring(_against(market, reference), prices)
    if products.names[0] == "":
        prices[products.codes == 0] = np.nan
    return prices


def _preferring(first: Floats, second: Floats) -> Floats:
    return np.where(np.isnan(first), second, first)


def _against(market: Market, peers: Market) -> Floats:
    least = np.full(len(peers.goods.names), -math.log(_LOW_SHARE))
    prices, margins = _compare(market, market.goods, peers, peers.goods, least)
    if "origin" not in market.rows.text or "origin" not in peers.rows.text:
        return prices
    sources, goods = combined([peers.goods, peers.rows.text["origin"]], _BY_ORIGIN)
    own = (
        sources
        if market is peers
        else combined([market.goods, market.rows.text["origin"]], _BY_ORIGIN)[0]
    )
    # The spread among an origin's few traders is often small by chance, so the good's is its floor.
    return _preferring(
        _compare(market, own, peers, sources, np.maximum(margins, least)[goods])[0], prices
    )


def _compare(
    market: Market, goods: TextColumn, peers: Market, peer_goods: TextColumn, least_margins: Floats
) -> tuple[Floats, Floats]:
    traders, peer_traders = market.traders, peers.traders

    def as_peers_code(own: TextColumn, known: TextColumn) -> Codes:
        # What the peers lack gets the code 2^32 - 1, which matches nothing.
        return (
            own.codes
            if own is known
            else Lookup(known.names)(own.names).astype(np.uint32).take(own.codes)
        )

    rows = (
        as_peers_code(traders, peer_traders),
        as_peers_code(goods, peer_goods),
        market.rows.measure,
        market.rows.value,
    )
    found = _core.low_prices(
        rows,
        (peer_traders.codes, peer_goods.codes, peers.rows.measure, peers.rows.value),
        least_margins,
    )
    return found["references"], found["margins"]
