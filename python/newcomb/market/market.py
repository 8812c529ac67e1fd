"""A market: validated transactions."""

from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
import polars as pl

from newcomb import _core
from newcomb.arrays import Codes, Floats, Ints, texts
from newcomb.errors import DataError, OptionError
from newcomb.laws.digits import Digits, labels
from newcomb.market.coded import SEPARATOR, Coded, combined
from newcomb.market.intake import read_tables
from newcomb.market.quality import Quality
from newcomb.market.source import as_source
from newcomb.market.table import Table


class Market:
    """Transactions with a trader and a positive value, and perhaps a product and a quantity.

    `data` is a Polars, lazy Polars, pandas or Arrow table, a dictionary of columns, or the result
    of `newcomb.scan`. `options` are those of `MarketOptions`, such as `trader="Importer"`. Ids and
    codes are text. Rows that cannot be used are kept in `set_aside` with the reason.

    >>> market = Market({"trader": ["A", "A", "N/A"], "value": [12.5, -3.0, 7.0]})
    >>> market.quality.account()
    '3 rows read = 1 used + 2 set aside (1 no trader, 1 negative value)'
    """

    table: Table
    quality: Quality
    decimals: int

    def __init__(self, data: Any, **options: Any) -> None:
        source, quality = as_source(data, options), Quality()
        ((table, _),) = read_tables(source, quality)
        self._adopt(table.in_currency(table.currencies), source.options.decimals, quality)

    @classmethod
    def of_table(cls, table: Table, decimals: int, quality: Quality | None = None) -> Self:
        """Wrap rows that are already valid."""
        market = cls.__new__(cls)
        market._adopt(table, decimals, quality or Quality(len(table)))
        return market

    def _adopt(self, table: Table, decimals: int, quality: Quality) -> None:
        self.table, self.decimals, self.quality = table, decimals, quality
        self._laws: dict[Digits, Floats] = {}
        self.prepared: dict[object, Any] = {}
        """What tests have derived from this market, kept so that they derive it once."""

    def __reduce__(self) -> tuple[Any, ...]:
        return self.of_table, (self.table, self.decimals, self.quality)

    def __len__(self) -> int:
        return len(self.table)

    def __repr__(self) -> str:
        return (
            f"<Market: {len(self.table.text['trader'].names):,} traders; {self.quality.account()}>"
        )

    @property
    def transactions(self) -> pl.DataFrame:
        """The usable rows, with their place in the source."""
        return self.table.to_frame()

    @property
    def set_aside(self) -> pl.DataFrame:
        """The other rows: `file`, `row`, `reason`, and their cells as they were written."""
        return self.quality.set_aside

    def save(self, path: str | Path) -> None:
        """Write the market in a versioned format, for use as a later screen's `reference`."""
        from newcomb.io.archive import save_market

        save_market(self, Path(path))

    @staticmethod
    def load(path: str | Path) -> "Market":
        """Open a market written by `save`."""
        from newcomb.io.archive import load_market

        return load_market(Path(path))

    def as_reference_for(self, currencies: list[str]) -> "Market":
        """Give this market, in the data's currency if one of the two leaves it unstated."""
        own = self.table.currencies
        if own and currencies and not set(own) & set(currencies):
            raise DataError(
                f"the reference is in {', '.join(own)} and the data in {', '.join(currencies)}"
            )
        if len(own) + len(currencies) != 1:
            return self
        return self.of_table(self.table.in_currency(currencies or [""]), self.decimals)

    @cached_property
    def _accounts(self) -> tuple[Coded, Codes]:
        return combined([self.table.text["trader"], self.table.text.get("currency")])

    @property
    def accounts(self) -> Coded:
        """The unit of screening: a trader, in one currency."""
        return self._accounts[0]

    @property
    def account_traders(self) -> pl.Series:
        """The trader of each account."""
        return self.table.text["trader"].names.gather(self._accounts[1]).alias("trader")

    @property
    def account_currencies(self) -> pl.Series:
        """The currency of each account, which may be empty."""
        codes, currency = (
            np.zeros(len(self.accounts.names), np.uint32),
            self.table.text.get("currency"),
        )
        if currency is not None and len(currency.names) > 1:
            codes[self.accounts.codes] = currency.codes
        return Coded(codes, currency.names if currency else texts("", [""])).decoded("currency")

    def has_account(self, trader: str, currency: str | None) -> bool:
        """Say whether a trader is here, in this currency if one is named."""
        if currency is None:
            return self.table.text["trader"].find(trader) is not None
        return self.accounts.find(f"{trader}{SEPARATOR}{currency}".rstrip(SEPARATOR)) is not None

    def account_of(self, trader: object, currency: str | None = None) -> int:
        """Find a trader's account."""
        code = self.table.text["trader"].find(str(trader))
        wanted = np.array([0, 0] if code is None else [code, code + 1], np.uint32)
        start, end = np.searchsorted(self._accounts[1], wanted).tolist()
        if start == end:
            raise OptionError(f"trader: there is no trader {trader!r} in this market")
        if end - start == 1 and not currency:
            return int(start)
        currencies = self.account_currencies[start:end].to_list()
        if currency not in currencies:
            raise OptionError(
                f"currency: trader {trader!r} declares in {', '.join(currencies)}; name one"
            )
        return int(start) + currencies.index(currency)

    @cached_property
    def _goods(self) -> tuple[Coded, Codes]:
        text, unweighed = self.table.text, np.isnan(self.table.quantity)
        product = text.get("product") or Coded.constant("", len(self))
        # Without a quantity there is no unit price, so such rows have a pool of their own.
        weighing = None
        if unweighed.all():
            weighing = Coded.constant("no quantity", len(self))
        elif unweighed.any():
            weighing = Coded(unweighed.astype(np.uint32), texts("", ["", "no quantity"]))
        return combined([product, text.get("unit"), text.get("currency"), weighing])

    @property
    def goods(self) -> Coded:
        """What shares a pool: a product, in one unit and currency."""
        return self._goods[0]

    @property
    def good_products(self) -> Codes:
        """The product code of each good."""
        return self._goods[1]

    @cached_property
    def account_sizes(self) -> Ints:
        """The number of rows of each account."""
        return self.accounts.sizes()

    @cached_property
    def good_sizes(self) -> Ints:
        """The number of rows of each good."""
        return self.goods.sizes()

    @property
    def _columns(self) -> tuple[Codes, Codes, Floats, Floats]:
        return self.accounts.codes, self.goods.codes, self.table.quantity, self.table.value

    @cached_property
    def book(self) -> _core.Book:
        """The rows arranged by account, in the core."""
        return _core.Book(self._columns, _core.text_hashes(self.account_traders))

    @cached_property
    def pools(self) -> _core.Pools:
        """Each good's unit prices and quantities, in the core."""
        return _core.Pools(self._columns, len(self.goods.names))

    def good_laws(self, digits: Digits) -> Floats:
        """Give the exact digit law of each good's idealised transactions (eq. 10), one per row."""
        if digits not in self._laws:
            self._laws[digits] = self.pools.laws(digits, self.decimals).reshape(
                -1, len(labels(digits))
            )
        return self._laws[digits]

    @cached_property
    def checksum(self) -> int:
        """A hash of the rows in any order. The parts of a market sum to the whole, modulo 2^64."""
        return self.book.fingerprint(_core.text_hashes(self.goods.names))

    @property
    def fingerprint(self) -> str:
        """A short name for these traders, goods, quantities and values."""
        return fingerprint_of(self.checksum)


def fingerprint_of(checksum: int) -> str:
    """Name the market whose parts have checksums with this sum."""
    return f"{checksum % 2**64:016x}"


def as_market(data: Any) -> Market:
    """Take a market as it is, or make one of a table with the usual column names."""
    return data if isinstance(data, Market) else Market(data)
