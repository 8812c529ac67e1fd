"""Benjamini-Hochberg, and how far the traders that are still running must go to settle it."""

import math
from collections.abc import Iterator

import numpy as np

from newcomb.base import limits
from newcomb.base.arrays import Floats
from newcomb.inference.comparisons import Comparisons

# Small p-values are resolved this far, whatever the other traders show.
RESOLUTION = 0.001
# Replicates times values, per score: about a tenth of a second.
_SPARE_DRAWS = 1_000_000_000


def q_values(p_values: Floats) -> Floats:
    """Give the smallest false discovery rate at which each trader is flagged. NaN is skipped."""
    order = np.argsort(p_values)[: np.count_nonzero(~np.isnan(p_values))]
    scaled = p_values[order] * len(order) / np.arange(1, len(order) + 1)
    q = np.full(len(p_values), np.nan)
    q[order] = np.minimum.accumulate(scaled[::-1])[::-1].clip(max=1)
    return q


def replicates_for(p_value: float, exceedances: int, scores: int) -> int:
    """Say after how many replicates a trader that has not stopped has at most this p-value."""
    return min(math.ceil(scores * exceedances / p_value), limits.SEQUENTIAL_REPLICATES)


def rounds(comparisons: Comparisons, rate: float, exceedances: int, until: int) -> Iterator[int]:
    """Yield how far the unsettled traders go next, while the caller updates `comparisons`.

    More replicates can only lower the p-values of running traders. Once all of those are flagged,
    the flags are the same as if the run went on for ever.
    """
    scores = comparisons.p_values.shape[1]
    while (
        until < limits.SEQUENTIAL_REPLICATES
        and (q_values(comparisons.combined_p)[comparisons.unsettled] > rate).any()
    ):
        hoped = q_values(np.where(comparisons.unsettled, 0.0, comparisons.combined_p))
        threshold = (
            rate * int(np.count_nonzero(hoped <= rate)) / int(np.count_nonzero(~np.isnan(hoped)))
        )
        # A little further than needed, since the traders that stop lower the threshold again.
        yield (until := replicates_for(threshold / 1.05, exceedances, scores))
    # Settling leaves every q-value just under the rate. Where the flagged are few, a little more
    # work shows which of them are far under it.
    affordable = (
        _SPARE_DRAWS * scores // max(1, int(comparisons.tested[comparisons.unsettled].sum()))
    )
    if comparisons.unsettled.any() and affordable >= 2 * until:
        yield min(affordable, 50 * until)
