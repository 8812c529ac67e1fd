"""The rescaling test, the default."""

from collections.abc import Sequence
from typing import Annotated, ClassVar, Literal

import numpy as np
from pydantic import Field

from newcomb import _core
from newcomb.base.arrays import Codes, Ints
from newcomb.base.model import Replicates
from newcomb.inference.comparisons import Comparisons, Conclusions
from newcomb.inference.cuts import Cut, Spread
from newcomb.inference.strategy import FEW_VALUES, Strategy
from newcomb.laws.digits import Digits
from newcomb.reading.market import Market


class RescalingTest(Strategy[Spread]):
    """Compares a trader with copies of itself whose groups of values are rescaled at random.

    The null hypothesis is scale invariance: an honest trader's values do not know where the decimal
    grid lies, however they cluster. Each distinct value counts once, round prices are set aside,
    and the rest are grouped by the size of the shipment. Three scores are taken: `overall`
    (first-digit chi-square), `uniform` (too many high digit pairs) and `spike` (one pair far too
    often). The p-value is three times the smallest of theirs, which names the pattern.

    The design is ours and unpublished. The null is exact if the groups' scales are independent and
    uniform; the grouping is a heuristic, validated by measurement only. The test cannot see one
    value repeated exactly, round values, or prices scaled down by a constant factor.

    Args:
        floor: The value under which the file holds no declarations. It is found if not given.
        cap: The value over which the file holds no declarations. It is found if not given.
    """

    kind: Literal["rescaling"] = "rescaling"
    replicates: Replicates = 3_000
    floor: Annotated[float, Field(gt=0)] | None = None
    cap: Annotated[float, Field(gt=0)] | None = None

    score_names: ClassVar[tuple[str, ...]] = ("overall", "uniform", "spike")
    fewest_rows: ClassVar[int] = 10

    def summarise(self, market: Market) -> Spread:
        return Spread.of(market)

    def merge(self, summaries: Sequence[Spread]) -> Spread:
        return Spread.merged(summaries)

    def cut(self, summary: Spread) -> Cut:
        """Give the limits of the file's values, as they were stated or else found."""
        return Cut(self.floor or summary.cut.floor, self.cap or summary.cut.cap)

    def bind(self, market: Market, summary: Spread, seed: int) -> _core.Test:
        return _core.Test.rescaling(market.by_trader, self.cut(summary), seed)

    def tested_counts(
        self, market: Market, summary: Spread, traders: Ints, digits: Digits
    ) -> Codes:
        return market.by_trader.counts(traders, digits, only_tested=True)

    def conclude(self, comparisons: Comparisons, alpha: float | None, seed: int) -> Conclusions:
        leading = np.arange(len(comparisons.tested)), comparisons.leading_score
        peaks = [
            comparisons.peak_first_cell + 1.0,
            np.full(len(leading[0]), np.nan),
            comparisons.peak_cell + 10.0,
        ]
        return Conclusions(
            statistic=comparisons.observed[leading],
            p_value=comparisons.combined_p,
            critical_value=comparisons.critical[leading],
            departure=comparisons.departure[leading],
            pattern=np.array(self.score_names)[leading[1]],
            digits=np.choose(leading[1], peaks),
            # One group has too few shifts for a p-value much under 0.001.
            weak=(comparisons.groups < 2) | (comparisons.tested < FEW_VALUES),
        )
