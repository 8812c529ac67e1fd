"""A market whose rows are known to be valid, and what is derived from them."""

from collections.abc import Callable, Hashable, Iterator
from functools import cached_property
from pathlib import Path
from typing import Self, TypeVar, cast

import numpy as np
import polars as pl
from pydantic import TypeAdapter

from newcomb import _core
from newcomb.base.archive import Archive, StoredFormat
from newcomb.base.arrays import Codes, Floats, Ints, Record, texts
from newcomb.base.errors import DataError, OptionError
from newcomb.data.quality import Quality
from newcomb.data.rows import Decimals, Rows
from newcomb.data.text import TextColumn, combined
from newcomb.laws.digits import Digits

Derived = TypeVar("Derived")
_FORMAT = StoredFormat("market", 2, within=("model",))


class ValidMarket:
    """Transactions that each have a trader and a positive value."""

    def __init__(
        self, rows: Rows, decimals: int, quality: Quality | None, options: Record | None
    ) -> None:
        self.rows, self.decimals, self.quality = rows, decimals, quality or Quality(len(rows))
        self.options = options or {}
        """The reading options that were given."""
        self._derived: dict[Hashable, object] = {}

    @classmethod
    def of_rows(
        cls,
        rows: Rows,
        decimals: int,
        quality: Quality | None = None,
        options: Record | None = None,
    ) -> Self:
        """Wrap rows that are already valid."""
        market = cls.__new__(cls)
        ValidMarket.__init__(market, rows, decimals, quality, options)
        return market

    def __reduce__(self) -> tuple[object, ...]:
        return self.of_rows, (self.rows, self.decimals, self.quality, self.options)

    def __len__(self) -> int:
        return len(self.rows)

    def __repr__(self) -> str:
        return f"<Market: {len(self.traders.names):,} traders; {self.quality.account()}>"

    @property
    def transactions(self) -> pl.DataFrame:
        """The usable rows, with their place in the source."""
        return self.rows.to_frame()

    @property
    def set_aside(self) -> pl.DataFrame:
        """The other rows: `file`, `row`, `reason`, and their cells as they were written."""
        return self.quality.set_aside

    @property
    def values(self) -> Floats:
        """The value of each row."""
        return _read_only(self.rows.value)

    @property
    def quantities(self) -> Floats:
        """The weight of each row, or else its quantity, or NaN where it has neither."""
        return _read_only(self.rows.measure)

    @property
    def traders(self) -> TextColumn:
        """The distinct traders' `names`, and each row's place among them as `codes`."""
        return self.rows.text["trader"]

    def each_trader(self) -> Iterator[tuple[str, Codes]]:
        """Yield each trader's name, with the positions of its rows."""
        return ((name, self.by_trader.rows(code)) for code, name in enumerate(self.traders.names))

    def stored(self) -> tuple[Record, list[tuple[str, pl.DataFrame]]]:
        """Give the manifest and the tables that a saved file needs."""
        manifest = {
            "version": _core.VERSION,
            "decimals": self.decimals,
            "fingerprint": self.fingerprint,
            "options": self.options,
            "quality": self.quality.manifest,
        }
        return manifest, [("transactions", self.transactions), ("set_aside", self.set_aside)]

    @classmethod
    def restored(cls, archive: Archive) -> Self:
        """Undo `stored`."""
        saved, rows = archive.manifest, Rows.from_frame(archive.table("transactions"))
        quality = Quality.restored(saved["quality"], archive.table("set_aside"))
        decimals = TypeAdapter(Decimals).validate_python(saved["decimals"])
        return cls.of_rows(rows, decimals, quality, dict(saved.get("options", {})))

    def save(self, path: str | Path) -> None:
        """Write the market to `path` in a versioned format, for a later screen's `reference`."""
        _FORMAT.save(Path(path), *self.stored())

    @classmethod
    def load(cls, path: str | Path) -> Self:
        """Open a market that `save` wrote to `path`, or that of a saved model."""
        with _FORMAT.opened(Path(path)) as archive:
            return cls.restored(archive)

    def once(self, key: Hashable, derive: Callable[[], Derived]) -> Derived:
        """Derive something from this market, and keep it for the next caller with the same key."""
        if key not in self._derived:
            self._derived[key] = derive()
        return cast(Derived, self._derived[key])

    def has_derived(self, key: Hashable) -> bool:
        """Say whether `once` has something under this key."""
        return key in self._derived

    def as_reference_for(self, currencies: list[str]) -> Self:
        """Give this market, in the data's currency if one of the two leaves it unstated."""
        own = self.rows.currencies
        if own and currencies and not set(own) & set(currencies):
            raise DataError(
                f"the reference is in {', '.join(own)} and the data in {', '.join(currencies)}"
            )
        if len(own) + len(currencies) != 1:
            return self
        return self.of_rows(self.rows.in_currency(currencies or [""]), self.decimals)

    def locate(self, trader: object, currency: str | None = None) -> tuple[Self, int]:
        """Give the market in one of a trader's currencies, and the trader's code there."""
        markets = self.once(
            "currencies",
            lambda: {
                name: self.of_rows(own, self.decimals) for name, own in self.rows.split("currency")
            },
        )
        found = {
            name: (market, code)
            for name, market in markets.items()
            if (code := market.traders.find(str(trader))) is not None
        }
        if not found:
            raise OptionError(f"trader: there is no trader {trader!r} in this market")
        if len(found) == 1 and not currency:
            return found.popitem()[1]
        if currency is None or currency not in found:
            raise OptionError(
                f"currency: trader {trader!r} declares in {', '.join(found)}; name one"
            )
        return found[currency]

    @cached_property
    def _goods(self) -> tuple[TextColumn, Codes]:
        text, unweighed = self.rows.text, np.isnan(self.rows.measure)
        product = text.get("product") or TextColumn.constant("", len(self))
        # Without a quantity there is no unit price, so such rows have a pool of their own.
        weighing = None
        if unweighed.all():
            weighing = TextColumn.constant("no quantity", len(self))
        elif unweighed.any():
            weighing = TextColumn(unweighed.astype(np.uint32), texts("", ["", "no quantity"]))
        return combined([product, self.rows.measure_unit, text.get("currency"), weighing])

    @property
    def goods(self) -> TextColumn:
        """What shares a pool: a product, in one unit and currency."""
        return self._goods[0]

    @property
    def good_products(self) -> Codes:
        """The product code of each good."""
        return self._goods[1]

    @cached_property
    def good_sizes(self) -> Ints:
        """The number of rows of each good."""
        return self.goods.sizes()

    @cached_property
    def trader_sizes(self) -> Ints:
        """The number of rows of each trader."""
        return self.traders.sizes()

    @cached_property
    def trader_products(self) -> Ints:
        """The number of distinct products of each trader."""
        return self.by_trader.distinct(self.good_products).astype(np.int64)

    @property
    def _columns(self) -> tuple[Codes, Codes, Floats, Floats]:
        return self.traders.codes, self.goods.codes, self.rows.measure, self.rows.value

    @cached_property
    def by_trader(self) -> _core.ByTrader:
        """The rows arranged by trader, in the core."""
        return _core.ByTrader(self._columns, _core.text_hashes(self.traders.names))

    @cached_property
    def pools(self) -> _core.Pools:
        """Each good's unit prices and quantities, in the core."""
        return _core.Pools(self._columns, len(self.goods.names))

    def good_laws(self, digits: Digits) -> Floats:
        """Give the exact digit law of each good's idealised transactions (eq. 10), one per row."""
        return self.once(digits, lambda: self.pools.laws(digits, self.decimals))

    def checksum(self, role: str | None = None) -> int:
        """Hash the traders, goods, quantities and values in any order, or one more role with them.

        The checksums of a market's parts sum to its own, modulo 2^64.
        """
        cells = self.rows.hashes(role) if role else None
        if role and cells is None:
            return 0
        keys = _core.text_hashes(self.traders.names), _core.text_hashes(self.goods.names)
        return _core.checksum(self._columns, *keys, cells)

    @cached_property
    def fingerprint(self) -> str:
        """A short name for these traders, goods, quantities and values."""
        return fingerprint_of(self.checksum())


def _read_only(array: Floats) -> Floats:
    view = array.view()
    view.flags.writeable = False
    return view


def fingerprint_of(checksum: int) -> str:
    """Name the market whose parts have checksums with this sum."""
    return f"{checksum % 2**64:016x}"
