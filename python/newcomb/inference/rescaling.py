"""The rescaling test, the default."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, Literal, TypeAlias

import numpy as np

from newcomb import _core
from newcomb.arrays import Codes, Floats, Ints
from newcomb.inference.strategy import FEW_VALUES, Strategy
from newcomb.inference.tracks import Findings, Tracks
from newcomb.laws.digits import Digits
from newcomb.laws.fixed import Benford
from newcomb.market.market import Market
from newcomb.model import Replicates

Cut: TypeAlias = tuple[float | None, float | None]
"""The floor and the ceiling at which a file's values were cut off, if they were."""

# A file is cut if over this share of its values lie within this factor of the smallest or largest.
_CROWDED, _NEAR = 0.02, 1.25


@dataclass(frozen=True)
class _Ends:
    """The distinct values near either end of a part of the market, with their counts."""

    rows: int
    lowest: tuple[Floats, Ints]
    highest: tuple[Floats, Ints]


class RescalingTest(Strategy):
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
    caution: ClassVar[str | None] = None

    def summarise(self, market: Market) -> _Ends:
        values = market.table.value
        lowest, highest = (
            values[values / _NEAR <= values.min()],
            values[values >= values.max() / _NEAR],
        )
        return _Ends(
            len(values),
            np.unique(lowest, return_counts=True),
            np.unique(highest, return_counts=True),
        )

    def merge(self, summaries: Sequence[_Ends], reference: Market | None) -> Cut:
        floor = float(min(ends.lowest[0][0] for ends in summaries))
        ceiling = float(max(ends.highest[0][-1] for ends in summaries))
        crowd = _CROWDED * sum(ends.rows for ends in summaries)
        at_floor = sum(ends.lowest[1][ends.lowest[0] / _NEAR <= floor].sum() for ends in summaries)
        at_ceiling = sum(
            ends.highest[1][ends.highest[0] >= ceiling / _NEAR].sum() for ends in summaries
        )
        return floor if at_floor > crowd else None, ceiling if at_ceiling > crowd else None

    def bind(self, market: Market, summary: Cut, seed: int) -> _core.Test:
        return _core.Test.rescaling(market.book, summary, seed)

    def tested_counts(self, market: Market, summary: Cut, traders: Ints, digits: Digits) -> Codes:
        return market.book.counts(traders, digits, summary).reshape(len(traders), -1)

    def expected(self, counts: Codes) -> Floats:
        return Benford().probabilities("first_two")

    def conclude(self, tracks: Tracks, alpha: float | None, seed: int) -> Findings:
        leading = np.arange(len(tracks.samples)), tracks.leading_score
        tested, groups, pair_cell, first_cell = tracks.samples.T
        return Findings(
            statistic=tracks.observed[leading],
            p_value=tracks.combined_p,
            critical_value=tracks.critical[leading],
            departure=tracks.departure[leading],
            pattern=np.array(self.score_names)[leading[1]],
            digits=np.choose(
                leading[1], [first_cell + 1.0, np.full(len(tested), np.nan), pair_cell + 10.0]
            ),
            # One group has too few shifts for a p-value much under 0.001.
            weak=(groups < 2) | (tested < FEW_VALUES),
        )
