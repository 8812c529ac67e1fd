"""The asymptotic test."""

from dataclasses import replace
from typing import Literal, Self

import numpy as np
from pydantic import model_validator

from newcomb import _core
from newcomb._core import StoppingRule
from newcomb.base.arrays import Ints
from newcomb.inference.comparisons import Comparisons, Conclusions
from newcomb.inference.strategy import CountStrategy
from newcomb.reading.market import Market


class AsymptoticTest(CountStrategy):
    """Compares a trader's statistic with its large-sample law (Cerioli et al. 2019, eq. 9).

    That law is chi-square for the power divergences. For other statistics and for fitted laws it
    has no closed form, and is simulated from samples of 65,536. A user's statistic has no known
    limit, and is simulated at the trader's own size. The null hypothesis is that the rows are
    independent draws from `law`. Real traders repeat shipments, so this raises many false alarms.
    """

    kind: Literal["asymptotic"] = "asymptotic"

    @model_validator(mode="after")
    def _has_a_limit(self) -> Self:
        if self.statistic == "bayes_factor":
            raise ValueError("the Bayes factor has no limiting law; use the exact test")
        return self

    @property
    def _is_chi_square(self) -> bool:
        return self.is_divergence and not self.law.is_fitted

    def bind(self, market: Market, summary: None, seed: int) -> _core.Test:
        return _core.Test.exact(
            market.by_trader, self.digits, self.scorer(), seed, self.is_built_in
        )

    def band_test(self, market: Market, summary: None, seed: int) -> _core.Test:
        return _core.Test.exact(market.by_trader, self.digits, self.scorer(), seed, limiting=False)

    def run(
        self,
        market: Market,
        summary: None,
        traders: Ints,
        seed: int,
        rule: StoppingRule,
        earlier: Comparisons | None = None,
    ) -> Comparisons:
        if not self._is_chi_square:
            return super().run(market, summary, traders, seed, rule, earlier)
        comparisons = Comparisons.run(
            self.band_test(market, summary, seed), traders, StoppingRule(0)
        )
        return replace(comparisons, p_values=self.chi_square_tail(comparisons.observed))

    def conclude(self, comparisons: Comparisons, alpha: float | None, seed: int) -> Conclusions:
        if self._is_chi_square and alpha:
            comparisons = replace(
                comparisons,
                critical=np.full_like(comparisons.observed, self.chi_square_point(alpha)),
            )
        return super().conclude(comparisons, alpha, seed)
