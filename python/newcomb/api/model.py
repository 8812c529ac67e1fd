"""`fit`, and the model that it gives."""

from pathlib import Path
from typing import Literal, Self, Unpack

import polars as pl

from newcomb import _core
from newcomb.api.screen import screen
from newcomb.base.archive import StoredFormat
from newcomb.base.arrays import TableLike
from newcomb.base.errors import DataError, OptionError
from newcomb.base.fork import uses_polars_threads
from newcomb.detectors.prices.comparables import index_all, index_of, widths_of
from newcomb.reading.market import Market, MarketLike
from newcomb.reading.options import MarketKeywords, MarketOptions, spelling_out
from newcomb.reading.source import Source
from newcomb.screening.model import ModelRecord, Score
from newcomb.screening.settings import ScreenSettings

__all__ = ["MarketModel", "Score", "fit"]

Period = Literal["year", "quarter", "month"]
_FORMAT = StoredFormat("model", 1)
# With fewer, a trader could tell a rival's price from the table.
_FEWEST_TRADERS = 5
_PERIODS = {"year": "1y", "quarter": "1q", "month": "1mo"}


class MarketModel(ModelRecord):
    """A market that `fit` has learnt, against which later declarations are priced.

    It holds every row of that market, so it is as confidential as the declarations. Several threads
    may use one model at once.

    >>> rows = {"trader": list("ABCDE"), "product": ["8704"] * 5, "weight": [6_000] * 5}
    >>> fit(rows | {"value": [40_000, 42_000, 39_000, 41_000, 38_000]}).save("trucks.model")
    >>> model = MarketModel.load("trucks.model")
    >>> score = model.score_one(product="8704", weight=6_000, value=4_000)
    >>> score["price_verdict"], len(score["comparables"])
    ('low', 4)
    """

    @uses_polars_threads
    @spelling_out(MarketOptions)
    def score(self, data: TableLike | Source, **reading: Unpack[MarketKeywords]) -> pl.DataFrame:
        """Price each row of a table, and give one row for each, in order, with a `Score`'s fields.

        Only the rows that are not usual have `comparables`.

        Args:
            data: A table, or the result of `scan`.
        """
        return self.scores(data, reading)

    @uses_polars_threads
    def reference_prices(self, period: Period | None = "quarter") -> pl.DataFrame:
        """List unit prices by good, origin and period, for a selectivity system.

        Each trader counts once, with its median price, and a line needs five traders. The
        `reference_price` is their median, and 80% of them lie from `price_low` to `price_high`.

        Args:
            period: How long a period is, or None for the whole market's.
        """
        if period is not None and period not in _PERIODS:
            raise OptionError(f"period: must be year, quarter, month or None, not {period!r}")
        rows = self.market.rows
        frame = rows.to_frame(
            None, "trader", "product", "currency", "origin", "condition", "date"
        ).with_columns(
            *([rows.measure_unit.decoded("unit")] if rows.measure_unit else []),
            price=pl.Series(rows.value / rows.measure, nan_to_null=True),
        )
        if period and "date" in frame:
            frame = frame.with_columns(period=pl.col("date").dt.truncate(_PERIODS[period]))
        keys = [
            name
            for name in ("product", "unit", "currency", "origin", "condition", "period")
            if name in frame
        ]
        price = pl.col("price")
        return (
            frame.filter(price.is_not_null(), pl.col("product") != "")
            .group_by(*keys, "trader")
            .agg(price.median(), n_rows=pl.len())
            .group_by(keys)
            .agg(
                n_traders=pl.len(),
                n_rows=pl.col("n_rows").sum(),
                reference_price=price.median(),
                price_low=price.quantile(0.1, "linear"),
                price_high=price.quantile(0.9, "linear"),
            )
            .filter(pl.col("n_traders") >= _FEWEST_TRADERS)
            .sort(keys)
        )

    def save(self, path: str | Path) -> None:
        """Write the model to `path` in a versioned format that holds only tables and JSON."""
        manifest, tables = self.market.stored()
        tables += [("findings", self.findings), ("widths", widths_of(self.market))]
        _FORMAT.save(Path(path), manifest | {"widths_by": _core.VERSION}, tables)

    @classmethod
    def load(cls, path: str | Path, *, lazy: bool = False) -> Self:
        """Open a model that `save` wrote.

        Args:
            path: The model's file.
            lazy: Whether a good is indexed only when a declaration first needs it. That saves time
                for one batch, but delays single answers at clearance.
        """
        with _FORMAT.opened(Path(path)) as archive:
            model = cls(Market.restored(archive), archive.table("findings"))
            # Another version may find other comparables, which these widths would not fit.
            if archive.manifest.get("widths_by") == _core.VERSION:
                index_of(model.market, archive.table("widths"))
        if not lazy:
            index_all(model.market)
        return model

    def __repr__(self) -> str:
        return f"<MarketModel: {len(self.market):,} rows of {len(self.market.goods.names):,} goods>"


@spelling_out(MarketOptions)
def fit(
    data: MarketLike, *, settings: ScreenSettings | None = None, **reading: Unpack[MarketKeywords]
) -> MarketModel:
    """Learn a market, such as last year's, in order to price later declarations against it.

    Args:
        data: A table, a `Market`, or the result of `scan`. It must fit in memory.
        settings: Those of the screen that gives each trader's standing findings.

    >>> from newcomb import SyntheticMarket
    >>> market = SyntheticMarket(traders=50).generate()
    >>> fit(market).score(market.transactions.head(3)).height
    3
    """
    market = data if isinstance(data, Market) else Market(data, **reading)
    if lacking := sorted({"product", "quantity"} - market.rows.roles):
        raise DataError(
            f"a model compares unit prices, but the data have no {' and no '.join(lacking)}"
        )
    index_all(market)
    return MarketModel(
        market, screen(market, settings=settings, **(reading if market is data else {})).findings
    )
