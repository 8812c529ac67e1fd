"""Tests whose statistic and null are written in Python."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Generic

import numpy as np
from numpy.typing import ArrayLike

from newcomb import _core
from newcomb.base.arrays import Floats
from newcomb.base.family import named_rng
from newcomb.inference.comparisons import Comparisons, Conclusions
from newcomb.inference.statistics import checked_scores
from newcomb.inference.strategy import FEW_VALUES, Strategy, Summary
from newcomb.reading.market import Market


@dataclass(frozen=True)
class TraderSample(Generic[Summary]):
    """One trader's rows, in order of value, so that the order of a file cannot matter.

    Args:
        values: The value of each row.
        quantities: The quantity of each row, or NaN where it has none.
        summary: What the test's `summarise` and `merge` made of the market, if it has them.
    """

    values: Floats
    quantities: Floats
    summary: Summary


class SimulatedTest(Strategy[Summary]):
    """The base of a test of your own, which gives a statistic and a way to simulate it.

    newcomb does the rest: it asks for as many replicates as each trader needs, computes p-values
    and critical values, and controls the false discovery rate.

    >>> class MeanMantissa(SimulatedTest):
    ...     def observe(self, sample):
    ...         return (np.log10(sample.values) % 1).mean()
    ...
    ...     def simulate(self, sample, rng, size):
    ...         return rng.random((size, len(sample.values))).mean(axis=1)
    >>> rows = {"trader": ["A"] * 300, "value": range(700, 1000)}
    >>> round(MeanMantissa().critical_value(rows, "A"), 2)
    0.54
    """

    @abstractmethod
    def observe(self, sample: TraderSample[Summary]) -> float:
        """Give a statistic that is large if `sample` looks dishonest, or NaN if it cannot tell."""

    @abstractmethod
    def simulate(
        self, sample: TraderSample[Summary], rng: np.random.Generator, size: int
    ) -> ArrayLike:
        """Give the statistics of `size` honest traders like `sample`, drawn with `rng`."""

    def bind(self, market: Market, summary: Summary, seed: int) -> _core.Test:
        return _core.Test.simulated(market.by_trader, _Simulation(self, market, summary, seed))

    def conclude(self, comparisons: Comparisons, alpha: float | None, seed: int) -> Conclusions:
        return Conclusions(
            statistic=comparisons.observed[:, 0],
            p_value=comparisons.combined_p,
            critical_value=comparisons.critical[:, 0],
            departure=comparisons.observed[:, 0],
            pattern=np.full(len(comparisons.tested), self.kind),
            digits=np.full(len(comparisons.tested), np.nan),
            weak=comparisons.tested < FEW_VALUES,
        )


@dataclass(frozen=True)
class _Simulation(Generic[Summary]):
    """What the core calls, from its own threads."""

    test: SimulatedTest[Summary]
    market: Market
    summary: Summary
    seed: int

    def _sample(self, trader: int) -> TraderSample[Summary]:
        rows = self.market.by_trader.rows(trader)
        values, quantities = self.market.values[rows], self.market.quantities[rows]
        order = np.lexsort((quantities, values))
        return TraderSample(values[order], quantities[order], self.summary)

    def observe(self, trader: int) -> tuple[int, float]:
        score = float(self.test.observe(sample := self._sample(trader)))
        return 0 if np.isnan(score) else len(sample.values), score

    def simulate(self, trader: int, start: int, end: int) -> Floats:
        rng = named_rng(self.seed, self.market.traders.names[trader], start)
        scores = self.test.simulate(self._sample(trader), rng, end - start)
        return checked_scores(scores, end - start, f"{self.test.kind}: simulate")
