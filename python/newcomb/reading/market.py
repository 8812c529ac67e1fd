"""The market that users make from their own tables and files."""

from typing import TypeAlias, Unpack

from newcomb.base.arrays import TableLike
from newcomb.data.market import ValidMarket
from newcomb.data.quality import Quality
from newcomb.reading.intake import read_rows
from newcomb.reading.options import MarketKeywords, MarketOptions, spelling_out
from newcomb.reading.source import Source, as_source


class Market(ValidMarket):
    """Transactions with a trader and a positive value, and perhaps a product and a quantity.

    Ids and codes are text. Rows that cannot be used are kept in `set_aside` with the reason.

    >>> market = Market({"trader": ["A", "A", "N/A"], "value": [12.5, -3.0, 7.0]})
    >>> market.quality.account()
    '3 rows read = 1 used + 2 set aside (1 no trader, 1 negative value)'
    """

    @spelling_out(MarketOptions)
    def __init__(self, data: TableLike | Source, **reading: Unpack[MarketKeywords]) -> None:
        """Read and validate the rows.

        Args:
            data: A Polars, lazy Polars, pandas or Arrow table, a dictionary of columns, or the
                result of `newcomb.scan`.
        """
        source, quality = as_source(data, reading), Quality()
        ((rows, _),) = read_rows(source, quality)
        options = source.options
        super().__init__(
            rows.in_currency(rows.currencies), options.decimals, quality, options.recorded
        )


MarketLike: TypeAlias = Market | Source | TableLike
"""A market, or anything that makes one."""


def as_market(data: MarketLike) -> Market:
    """Take a market as it is, or make one of a table with the usual column names."""
    return data if isinstance(data, Market) else Market(data)
