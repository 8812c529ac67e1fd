"""The asymptotic test."""

from dataclasses import replace
from typing import Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import model_validator

from newcomb import _core
from newcomb.arrays import Ints
from newcomb.inference.strategy import CountStrategy
from newcomb.inference.tracks import Findings, Plan, Tracks
from newcomb.market.market import Market


class AsymptoticTest(CountStrategy):
    """Compares a trader's statistic with its large-sample law (Cerioli et al. 2019, eq. 9).

    That law is chi-square for the power divergences. For other statistics and for fitted laws it
    has no closed form, and is simulated from samples of 65,536. The null hypothesis is that the
    rows are independent draws from `law`. Real traders repeat shipments, so this raises many false
    alarms on real data.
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
        return _core.Test.exact(market.book, self.digits, self.scorer(), seed, limiting=True)

    def band_test(self, market: Market, summary: None, seed: int) -> _core.Test:
        return _core.Test.exact(market.book, self.digits, self.scorer(), seed, limiting=False)

    def run(
        self,
        market: Market,
        summary: None,
        traders: Ints,
        seed: int,
        plan: Plan,
        resumed: NDArray[np.uint64] | None = None,
    ) -> Tracks:
        if not self._is_chi_square:
            return super().run(market, summary, traders, seed, plan, resumed)
        tracks = Tracks.run(self.band_test(market, summary, seed), 1, traders, Plan(until=0))
        return replace(tracks, p_values=self.chi_square_tail(tracks.observed))

    def conclude(self, tracks: Tracks, alpha: float | None, seed: int) -> Findings:
        if self._is_chi_square and alpha:
            tracks = replace(
                tracks, critical=np.full_like(tracks.observed, self.chi_square_point(alpha))
            )
        return super().conclude(tracks, alpha, seed)
