"""The rescaling test, the default."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, Literal, TypeAlias

import numpy as np

from newcomb import _core
from newcomb.base.arrays import Codes, Floats, Ints
from newcomb.base.model import Replicates
from newcomb.inference.comparisons import Comparisons, Conclusions
from newcomb.inference.strategy import FEW_VALUES, Strategy
from newcomb.laws.digits import Digits
from newcomb.reading.market import Market

Cut: TypeAlias = tuple[float | None, float | None]
"""The floor and the ceiling at which a file's values were cut off, if they were."""

# A file is cut if over this share of its values lie within this factor of the smallest or largest.
_CROWDED, _NEAR = 0.02, 1.25


@dataclass(frozen=True)
class Extremes:
    """For each part of a market, its rows and the distinct values near either end with counts."""

    rows: int
    lowest: list[tuple[Floats, Ints]]
    highest: list[tuple[Floats, Ints]]

    @cached_property
    def cut(self) -> Cut:
        floor = float(min(values[0] for values, _ in self.lowest))
        ceiling = float(max(values[-1] for values, _ in self.highest))
        at_floor = sum(counts[values / _NEAR <= floor].sum() for values, counts in self.lowest)
        at_ceiling = sum(counts[values >= ceiling / _NEAR].sum() for values, counts in self.highest)
        crowd = _CROWDED * self.rows
        return floor if at_floor > crowd else None, ceiling if at_ceiling > crowd else None


class RescalingTest(Strategy[Extremes]):
    """Compares a trader with copies of itself whose groups of values are rescaled at random.

    The null hypothesis is scale invariance: an honest trader's values do not know where the decimal
    grid lies, however they cluster. Each distinct value counts once, round prices are set aside,
    and the rest are grouped by the size of the shipment. Three scores are taken: `overall`
    (first-digit chi-square), `uniform` (too many high digit pairs) and `spike` (one pair far too
    often). The p-value is three times the smallest of theirs, which names the pattern.

    The design is ours and unpublished. The null is exact if the groups' scales are independent and
    uniform; the grouping is a heuristic, validated by measurement only. The test cannot see one
    value repeated exactly, round values, or prices scaled down by a constant factor.
    """

    kind: Literal["rescaling"] = "rescaling"
    replicates: Replicates = 3_000

    score_names: ClassVar[tuple[str, ...]] = ("overall", "uniform", "spike")

    def summarise(self, market: Market) -> Extremes:
        values = market.values
        lowest, highest = (
            np.unique(values[near], return_counts=True)
            for near in (values / _NEAR <= values.min(), values >= values.max() / _NEAR)
        )
        return Extremes(len(values), [lowest], [highest])

    def merge(self, summaries: Sequence[Extremes]) -> Extremes:
        return Extremes(
            sum(part.rows for part in summaries),
            [end for part in summaries for end in part.lowest],
            [end for part in summaries for end in part.highest],
        )

    def bind(self, market: Market, summary: Extremes, seed: int) -> _core.Test:
        return _core.Test.rescaling(market.by_trader, summary.cut, seed)

    def tested_counts(
        self, market: Market, summary: Extremes, traders: Ints, digits: Digits
    ) -> Codes:
        return market.by_trader.counts(traders, digits, summary.cut)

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
