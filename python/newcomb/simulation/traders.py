"""Trader configurations: who the traders of a simulation are."""

from abc import abstractmethod
from dataclasses import replace
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from newcomb.base import limits
from newcomb.base.arrays import Codes, Floats, Ints
from newcomb.base.errors import OptionError
from newcomb.base.family import Member
from newcomb.data.rows import Rows
from newcomb.data.text import TextColumn, combined
from newcomb.reading.market import Market
from newcomb.simulation.synthetic import numbered

Size = Annotated[int, Field(ge=1, le=limits.SIMULATED_ROWS)]
Weighting = Literal["rows", "uniform"]


class TraderConfiguration(Member):
    """A way to get honest traders out of a market.

    One of your own is a subclass that defines `draw` and `mean_rows`.
    """

    @abstractmethod
    def draw(self, market: Market, count: int, *, seed: int = 0, start: int = 0) -> Market:
        """Give traders number `start` to `start + count` of an endless, seeded sequence."""

    @abstractmethod
    def mean_rows(self, market: Market) -> float:
        """Say how many rows a trader has on average."""

    @property
    def label(self) -> str:
        """A short name for tables."""
        return self.kind

    @property
    def shape(self) -> tuple[int | None, int | None]:
        """The paper's m and n, if every trader has the same."""
        return None, None

    def distinct(self, market: Market) -> float:
        """Say after how many traders the sequence repeats itself."""
        return np.inf


class _Idealised(TraderConfiguration):
    """Each row is a unit price times a quantity, drawn independently from the good's pools."""

    @abstractmethod
    def _basket(self, market: Market) -> Codes | tuple[Floats, int, int]: ...

    def mean_rows(self, market: Market) -> float:
        return self.shape[1] or 0

    def draw(self, market: Market, count: int, *, seed: int = 0, start: int = 0) -> Market:
        size = int(self.mean_rows(market))
        check_size(count * size)
        drawn = market.pools.simulate(
            self._basket(market), (start, start + count), market.decimals, seed
        )
        good, quantity, value = drawn["goods"], drawn["quantities"], drawn["values"]
        examples = market.once(_row_of_each_good, lambda: _row_of_each_good(market))
        text = {"trader": numbered("T", count, np.repeat(np.arange(count, dtype=np.uint32), size))}
        for role in ("product", "unit", "currency"):
            if column := market.rows.measure_unit if role == "unit" else market.rows.text.get(role):
                text[role] = TextColumn(column.codes[examples], column.names).at(good)
        if (unweighed := np.isnan(market.rows.measure[examples])).any():
            quantity[unweighed[good]] = np.nan
        return Market.of_rows(Rows.simulated(text, quantity, value), market.decimals)


def _row_of_each_good(market: Market) -> Ints:
    examples = np.empty(len(market.goods.names), np.int64)
    examples[market.goods.codes] = np.arange(len(market))
    return examples


def _apart_by_currency(market: Market) -> Market:
    """Make a trader of each currency that a trader declares in, as a screen does."""
    traders = combined([market.traders, market.rows.text.get("currency")])[0]
    rows = replace(market.rows, text=market.rows.text | {"trader": traders})
    return Market.of_rows(rows, market.decimals)


def check_size(rows: float) -> None:
    """Refuse to simulate more rows than fit in memory."""
    if not 0 < rows <= limits.SIMULATED_ROWS:
        raise OptionError(
            f"a simulation has from 1 to {limits.SIMULATED_ROWS:,} rows, not {rows:,.0f}"
        )


def good_weights(sizes: Ints, weighting: Weighting) -> Floats:
    """Give the chance of each good, up to a constant."""
    return (sizes if weighting == "rows" else sizes > 0).astype(np.float64)


class IdealisedTraders(_Idealised):
    """The paper's (m, n): `n` rows in `m` distinct goods, drawn by their rows or uniformly.

    Each good has one row, and the other n - m are spread evenly at random. The paper's appendix is
    not available, so these choices are ours.

    Args:
        m: The number of distinct goods of each trader.
        n: The number of rows of each trader.
        weighting: Whether goods are drawn in proportion to their rows, or uniformly.
    """

    kind: Literal["idealised"] = "idealised"
    m: Size
    n: Size
    weighting: Weighting = "rows"

    @model_validator(mode="after")
    def _a_row_per_good(self) -> Self:
        if self.m > self.n:
            raise ValueError(f"m ({self.m}) cannot exceed n ({self.n})")
        return self

    @property
    def label(self) -> str:
        return f"m={self.m}, n={self.n}" + (", uniform" if self.weighting == "uniform" else "")

    @property
    def shape(self) -> tuple[int, int]:
        return self.m, self.n

    def _basket(self, market: Market) -> tuple[Floats, int, int]:
        if self.m > len(market.goods.names):
            raise OptionError(
                f"m: the market has {len(market.goods.names):,} goods, fewer than {self.m:,}"
            )
        return good_weights(market.good_sizes, self.weighting), self.m, self.n


class BasketTraders(_Idealised):
    """Idealised traders with a given number of rows of each product.

    Args:
        products: The number of rows of each product code.
    """

    kind: Literal["basket"] = "basket"
    products: Annotated[dict[str, Size], Field(min_length=1)]

    @property
    def label(self) -> str:
        return "basket " + ", ".join(
            f"{rows} x {product}" for product, rows in self.products.items()
        )

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.products), sum(self.products.values())

    def _basket(self, market: Market) -> Codes:
        goods = []
        for product in self.products:
            column = market.rows.text.get("product")
            if column is None or (code := column.find(product)) is None:
                raise OptionError(f"products: the market has no product {product!r}")
            # Of a product traded in several units, the most common one stands for it.
            goods.append(np.argmax(np.where(market.good_products == code, market.good_sizes, 0)))
        return np.repeat(goods, list(self.products.values())).astype(np.uint32)


class RealTraders(TraderConfiguration):
    """The market's own traders as they stand, taken in turn and again from the start.

    Args:
        min_transactions: The rows that a trader needs in order to be taken.
    """

    kind: Literal["real"] = "real"
    min_transactions: Size = 50

    @property
    def label(self) -> str:
        return f"as they stand, {self.min_transactions}+ rows"

    def _eligible(self, whole: Market) -> tuple[Market, Ints]:
        market = whole.once(_apart_by_currency, lambda: _apart_by_currency(whole))
        traders = np.flatnonzero(market.trader_sizes >= self.min_transactions)
        if not len(traders):
            raise OptionError(f"min_transactions: no trader has {self.min_transactions} rows")
        return market, traders

    def mean_rows(self, market: Market) -> float:
        market, traders = self._eligible(market)
        return float(market.trader_sizes[traders].mean())

    def distinct(self, market: Market) -> float:
        return len(self._eligible(market)[1])

    def draw(self, market: Market, count: int, *, seed: int = 0, start: int = 0) -> Market:
        check_size(count * self.mean_rows(market))
        market, traders = self._eligible(market)
        turns = np.random.default_rng(seed).permutation(traders)
        turns = turns.take(range(start, start + count), mode="wrap")
        rows = market.rows.take(np.concatenate([market.by_trader.rows(trader) for trader in turns]))
        rows.text["trader"] = numbered(
            "T", count, np.repeat(np.arange(count), market.trader_sizes[turns])
        )
        return Market.of_rows(rows, market.decimals)
