"""The market that users make from their own tables and files."""

from typing import TypeAlias, Unpack

import polars as pl

from newcomb.base.arrays import TableLike
from newcomb.base.errors import DataError
from newcomb.data.market import ValidMarket
from newcomb.reading.intake import read_whole
from newcomb.reading.lookup import source_rows
from newcomb.reading.options import MarketKeywords, MarketOptions, spelling_out
from newcomb.reading.source import Source, as_source


class Market(ValidMarket):
    """Transactions with a trader and a positive value, and perhaps a product and a quantity.

    Ids and codes are text. Rows that cannot be used are kept in `set_aside` with the reason.

    >>> market = Market({"trader": ["A", "A", "N/A"], "value": [12.5, -3.0, 7.0]})
    >>> market.quality.account()
    '3 rows read = 1 used + 2 set aside (1 no trader, 1 negative value)'
    """

    source: Source | None = None
    """Where the rows' other columns can be looked up."""

    @spelling_out(MarketOptions)
    def __init__(self, data: TableLike | Source, **reading: Unpack[MarketKeywords]) -> None:
        """Read and validate the rows.

        Args:
            data: A Polars, lazy Polars, pandas or Arrow table, a dictionary of columns, or the
                result of `newcomb.scan`.
        """
        source = as_source(data, reading)
        rows, quality = read_whole(source)
        super().__init__(rows, source.options.decimals, quality, source.options.recorded)
        self.source = source

    def source_rows(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Read again every column of the source for some `rows` of `transactions`, as text."""
        if self.source is None or not self.source.is_unchanged():
            raise DataError(
                "the source is not at hand: the market was loaded, or its files have changed"
            )
        return source_rows(self.source, rows, self.quality.later_headers)


MarketLike: TypeAlias = Market | Source | TableLike
"""A market, or anything that makes one."""


def as_market(data: MarketLike) -> Market:
    """Take a market as it is, or make one of a table with the usual column names."""
    return data if isinstance(data, Market) else Market(data)
