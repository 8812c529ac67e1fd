"""Trader configurations: who the traders of a simulation are."""

from abc import abstractmethod
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import BeforeValidator, Field, model_validator

from newcomb import limits
from newcomb.arrays import Codes, Floats, Ints
from newcomb.errors import OptionError
from newcomb.market.coded import Coded
from newcomb.market.market import Market
from newcomb.market.synthetic import numbered
from newcomb.market.table import Table
from newcomb.model import Model, kind_from_name

Rows = Annotated[int, Field(ge=1, le=limits.SIMULATED_ROWS)]
Weighting = Literal["rows", "uniform"]


class TraderConfiguration(Model):
    """A way to get honest traders out of a market."""

    @abstractmethod
    def draw(self, market: Market, count: int, *, seed: int = 0, start: int = 0) -> Market:
        """Give traders number `start` to `start + count` of an endless, seeded sequence."""

    @abstractmethod
    def mean_rows(self, market: Market) -> float:
        """Say how many rows a trader has on average."""

    @property
    @abstractmethod
    def label(self) -> str:
        """A short name for tables."""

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
        _check_size(count * size)
        good, quantity, value = market.pools.simulate(
            self._basket(market), (start, start + count), market.decimals, seed
        )
        if "row of good" not in market.prepared:
            market.prepared["row of good"] = np.empty(len(market.goods.names), np.int64)
            market.prepared["row of good"][market.goods.codes] = np.arange(len(market))
        examples = market.prepared["row of good"]
        text = {"trader": numbered("T", count, np.repeat(np.arange(count, dtype=np.uint32), size))}
        for role in ("product", "unit", "currency"):
            if column := market.table.text.get(role):
                text[role] = Coded(column.codes[examples], column.names).at(good)
        if (unweighed := np.isnan(market.table.quantity[examples])).any():
            quantity[unweighed[good]] = np.nan
        return Market.of_table(Table.simulated(text, quantity, value), market.decimals)


def _check_size(rows: float) -> None:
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
    """

    kind: Literal["idealised"] = "idealised"
    m: Rows
    n: Rows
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
    """Idealised traders with a given number of rows of each product."""

    kind: Literal["basket"] = "basket"
    products: Annotated[dict[str, Rows], Field(min_length=1)]

    def __hash__(self) -> int:
        return hash(tuple(sorted(self.products.items())))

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
            column = market.table.text.get("product")
            if column is None or (code := column.find(product)) is None:
                raise OptionError(f"products: the market has no product {product!r}")
            # Of a product traded in several units, the most common one stands for it.
            goods.append(np.argmax(np.where(market.good_products == code, market.good_sizes, 0)))
        return np.repeat(goods, list(self.products.values())).astype(np.uint32)


class RealTraders(TraderConfiguration):
    """The market's own traders as they stand, taken in turn and again from the start."""

    kind: Literal["real"] = "real"
    min_transactions: Rows = 50

    @property
    def label(self) -> str:
        return f"as they stand, {self.min_transactions}+ rows"

    def _eligible(self, market: Market) -> Ints:
        accounts = np.flatnonzero(market.account_sizes >= self.min_transactions)
        if not len(accounts):
            raise OptionError(f"min_transactions: no trader has {self.min_transactions} rows")
        return accounts

    def mean_rows(self, market: Market) -> float:
        return float(market.account_sizes[self._eligible(market)].mean())

    def distinct(self, market: Market) -> float:
        return len(self._eligible(market))

    def draw(self, market: Market, count: int, *, seed: int = 0, start: int = 0) -> Market:
        _check_size(count * self.mean_rows(market))
        turns = np.random.default_rng(seed).permutation(self._eligible(market))
        rows = [
            market.book.rows(account)
            for account in turns.take(range(start, start + count), mode="wrap")
        ]
        table = market.table.take(np.concatenate(rows))
        table.text["trader"] = numbered(
            "T", count, np.repeat(np.arange(count), [len(own) for own in rows])
        )
        return Market.of_table(table, market.decimals)


Traders = Annotated[
    IdealisedTraders | BasketTraders | RealTraders,
    Field(discriminator="kind"),
    BeforeValidator(kind_from_name),
]
