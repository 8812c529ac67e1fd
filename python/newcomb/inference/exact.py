"""The exact test."""

from typing import Literal

from newcomb import _core
from newcomb.inference.strategy import CountStrategy
from newcomb.reading.market import Market


class ExactTest(CountStrategy):
    """Compares a trader with multinomial draws of its size from the law (Cerioli et al. 2019).

    The null hypothesis is that the rows are independent draws from `law`; a fitted law is refitted
    to each replicate. Real traders repeat shipments, so this raises many false alarms on real data.
    """

    kind: Literal["exact"] = "exact"

    def bind(self, market: Market, summary: None, seed: int) -> _core.Test:
        return _core.Test.exact(market.by_trader, self.digits, self.scorer(), seed, limiting=False)
