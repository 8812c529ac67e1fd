"""The tests whose null is made of the market's own prices and quantities."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, Literal
from weakref import WeakKeyDictionary

import numpy as np
import polars as pl

from newcomb import _core
from newcomb.base.arrays import Codes, Floats, Ints, stack
from newcomb.data.text import Lookup, TextColumn
from newcomb.inference.strategy import CountStrategy
from newcomb.reading.market import Market
from newcomb.simulation.traders import Weighting, good_weights


@dataclass(frozen=True, eq=False)
class GoodTable:
    """The digit law of each good, in order of name."""

    names: pl.Series
    sizes: Ints
    """The rows behind each law; 0 for a good that the reference market lacks."""
    laws: Floats

    def __reduce__(self) -> tuple[object, ...]:
        return GoodTable, (self.names, self.sizes, self.laws)

    @cached_property
    def core(self) -> _core.GoodLaws:
        return _core.GoodLaws(self.laws.ravel(), self.laws.shape[1])

    @cached_property
    def _places(self) -> WeakKeyDictionary[Market, Codes]:
        return WeakKeyDictionary()

    def places(self, market: Market) -> Codes:
        """Find each of a market's goods here."""
        if market not in self._places:
            self._places[market] = Lookup(self.names)(market.goods.names).astype(np.uint32)
        return self._places[market]


class _PooledStrategy(CountStrategy[GoodTable]):
    pools_goods: ClassVar[bool] = True

    def summarise(self, market: Market) -> GoodTable:
        return GoodTable(market.goods.names, market.good_sizes, market.good_laws(self.digits))

    def with_reference(self, summary: GoodTable, reference: Market) -> GoodTable:
        """Take each good's law from the reference, or from the data if the reference lacks it."""
        unseen = GoodTable(summary.names, np.zeros_like(summary.sizes), summary.laws)
        return self.merge([self.summarise(reference), unseen])

    def merge(self, summaries: Sequence[GoodTable]) -> GoodTable:
        if len(summaries) == 1:
            return summaries[0]
        goods = TextColumn.of(stack([table.names for table in summaries]))
        firsts = np.unique(goods.codes, return_index=True)[1]
        sizes, laws = (
            np.concatenate([t.sizes for t in summaries]),
            np.concatenate([t.laws for t in summaries]),
        )
        return GoodTable(goods.names, sizes[firsts], laws[firsts])


class BasketTest(_PooledStrategy):
    """Test 16 of Cerioli et al. (2019): idealised traders with the trader's own goods.

    The null hypothesis is that each row is a unit price times a quantity, drawn independently from
    the market's rows of that good (eq. 10). Keeping the number of rows of each good is our choice.
    Real traders repeat shipments, so this raises many false alarms on real data.
    """

    kind: Literal["basket"] = "basket"

    def bind(self, market: Market, summary: GoodTable, seed: int) -> _core.Test:
        return _core.Test.basket(
            market.by_trader, self.digits, self.scorer(), summary.core, summary.places(market), seed
        )


class MarketTest(_PooledStrategy):
    """Test 15 of Cerioli et al. (2019): idealised traders with as many rows and goods.

    The null hypothesis is that the trader is one of `IdealisedTraders(m, n, weighting)`. Real
    traders repeat shipments, so this raises many false alarms on real data.

    Args:
        weighting: Whether goods are drawn in proportion to their rows, or uniformly.
    """

    kind: Literal["market"] = "market"
    weighting: Weighting = "rows"

    def bind(self, market: Market, summary: GoodTable, seed: int) -> _core.Test:
        held = market.by_trader.distinct(np.arange(len(market.goods.names), dtype=np.uint32))
        weights = good_weights(summary.sizes, self.weighting)
        return _core.Test.market(
            market.by_trader, self.digits, self.scorer(), summary.core, weights, held, seed
        )
