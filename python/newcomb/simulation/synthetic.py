"""A synthetic market with the habits that make real traders fail naive digit tests."""

from functools import lru_cache
from typing import Annotated, Literal, Self

import numpy as np
import polars as pl
from pydantic import Field, model_validator

from newcomb.base import limits, portable
from newcomb.base.arrays import Floats, Ints, texts
from newcomb.base.model import Model, Seed, Share
from newcomb.data.rows import Rows
from newcomb.data.text import TextColumn
from newcomb.reading.market import Market

_Variety = Annotated[float, Field(ge=0, le=3)]


class SyntheticMarket(Model):
    """Honest traders of very unequal size, who specialise, repeat shipments and round invoices.

    Args:
        kind: The name by which files choose this market.
        traders: The number of traders.
        rows: The number of transactions, which is 100 per trader unless it is given.
        goods: The number of goods.
        standard_lots: The share of the goods that are sold in similar lots at nearly one price.
        lot_variety: The range of how much the prices and quantities of such a good vary.
        variety: The same for the other goods. At 1, a good's values span about two powers of ten.
        seed: Fixes the market.

    >>> SyntheticMarket(traders=20).generate().transactions.height
    2000
    """

    kind: Literal["synthetic"] = "synthetic"
    traders: Annotated[int, Field(ge=1, le=limits.SIMULATED_ROWS)] = 5_000
    rows: Annotated[int, Field(ge=1, le=limits.SIMULATED_ROWS)] | None = None
    goods: Annotated[int, Field(ge=1, le=10_000_000)] = 2_000
    standard_lots: Share = 0.1
    lot_variety: tuple[_Variety, _Variety] = (0.25, 0.25)
    variety: tuple[_Variety, _Variety] = (0.8, 1.3)
    seed: Seed = 0

    @model_validator(mode="after")
    def _enough_rows(self) -> Self:
        if not self.traders <= (self.rows or 100 * self.traders) <= limits.SIMULATED_ROWS:
            raise ValueError(
                f"rows must be from one per trader to {limits.SIMULATED_ROWS:,} in all"
            )
        return self

    def generate(self) -> Market:
        """Draw the market. The same fields always give the same one."""
        rng = np.random.default_rng([self.seed, 1])
        weights = rng.lognormal(0, 1.1, self.traders)
        sizes = 1 + rng.multinomial(
            (self.rows or 100 * self.traders) - self.traders, weights / weights.sum()
        )
        trader = np.repeat(np.arange(self.traders), sizes)
        good, quantity, value = self._shipments(rng, sizes, trader)

        rounded = np.flatnonzero(rng.random(len(trader)) < rng.beta(0.5, 6, self.traders)[trader])
        value[rounded] = round_significant(value[rounded], 2)
        value = np.maximum(value.round(2), 0.01)

        repeats = np.flatnonzero(rng.random(len(trader)) < rng.beta(1.3, 3, self.traders)[trader])
        # A few standing orders account for most repeats.
        originals = _pick(rng, sizes, trader[repeats], skew=4)
        for column in (good, quantity, value):
            column[repeats] = column[originals]

        codes = np.linspace(1_010_000, 97_060_000, self.goods).astype(np.int64)
        text = {
            "trader": numbered("T", self.traders, trader),
            "product": TextColumn.of(texts("", [f"{code:08}" for code in codes.tolist()])).at(
                good.astype(np.uint32)
            ),
        }
        return Market.of_rows(Rows.simulated(text, quantity, value), decimals=2)

    def _shipments(
        self, rng: np.random.Generator, sizes: Ints, trader: Ints
    ) -> tuple[Ints, Floats, Floats]:
        """Give each trader a few lines of business, each with its own good, price and usual lot."""
        list_price = portable.power(10, rng.uniform(0, 2.7, self.goods))
        usual_lot = np.maximum(
            portable.power(10, rng.normal(3.6, 0.45, self.goods)) / list_price, 8
        )
        place = rng.random(self.goods)
        variety = np.where(
            place < self.standard_lots,
            np.interp(place, (0, self.standard_lots), self.lot_variety),
            rng.uniform(min(self.variety), max(self.variety), self.goods),
        )

        lines = np.ceil(np.sqrt(sizes) * rng.lognormal(0, 0.5, self.traders)).astype(np.int64)
        owner = np.repeat(np.arange(self.traders), lines)
        # Neighbouring codes are related goods, and some parts of the tariff are far busier.
        place = rng.random(self.traders)[owner] + rng.normal(0, 0.03, len(owner))
        popularity = np.cumsum(rng.lognormal(0, 1, self.goods))
        good = np.searchsorted(popularity, place % 1 * popularity[-1]).clip(max=self.goods - 1)
        price = list_price[good] * rng.lognormal(0, 0.17 * variety[good])
        lot = usual_lot[good] * rng.lognormal(0, 0.9 * variety[good])

        line = _pick(rng, lines, trader, skew=2)
        quantity = np.ceil(lot[line] * rng.lognormal(0, 0.8 * variety[good][line]))
        return good[line], quantity, quantity * price[line] * rng.lognormal(0, 0.04, len(line))


def _pick(rng: np.random.Generator, sizes: Ints, owners: Ints, skew: int) -> Ints:
    """Pick one of each owner's consecutive items, favouring the first."""
    starts = np.cumsum(sizes) - sizes
    picked: Ints = starts[owners] + (
        np.prod([rng.random(len(owners))] * skew, axis=0) * sizes[owners]
    ).astype(np.int64)
    return picked


def round_significant(values: Floats, digits: int) -> Floats:
    """Round positive values to so many significant digits."""
    step = portable.power(10, np.floor(portable.log10(values)) + 1 - digits)
    rounded: Floats = np.round(values / step) * step
    return rounded


def numbered(prefix: str, count: int, codes: Ints) -> TextColumn:
    """Name traders by number, padded so that names sort as numbers do."""
    return TextColumn(codes.astype(np.uint32, copy=False), _numbers(prefix, count))


@lru_cache(maxsize=4)
def _numbers(prefix: str, count: int) -> pl.Series:
    return texts("", [f"{prefix}{number:0{len(str(count))}}" for number in range(1, count + 1)])
