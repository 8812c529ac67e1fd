"""How far the traders that are still running must go to settle the false discovery rule."""

import math
from collections.abc import Iterator

import numpy as np

from newcomb.base import limits
from newcomb.base.arrays import Floats, Ints, Mask
from newcomb.inference.comparisons import Comparisons
from newcomb.inference.discoveries import q_values

# Small p-values are resolved this far, whatever the other traders show.
RESOLUTION = 0.001
# Replicates times values, per score: about a tenth of a second.
_SPARE_DRAWS = 1_000_000_000
# Traders with fewer rows than this together get at most this share of the false discovery rate.
_LARGE, _SMALL_SHARE = 50, 0.2


def size_weights(sizes: Ints) -> Floats:
    """Weigh the tested traders, so that many small ones do not cost the large ones their power."""
    is_small = sizes < _LARGE
    share = float(is_small.mean()) if len(sizes) else 0.0
    if not _SMALL_SHARE < share < 1:
        return np.ones(len(sizes))
    return np.where(is_small, _SMALL_SHARE / share, (1 - _SMALL_SHARE) / (1 - share))


def replicates_for(p_value: float, exceedances: int, scores: int) -> int:
    """Say after how many replicates a trader that has not stopped has at most this p-value."""
    return min(math.ceil(scores * exceedances / p_value), limits.SEQUENTIAL_REPLICATES)


def rounds(
    comparisons: Comparisons, weights: Floats, counted: Mask, rate: float, exceedances: int
) -> Iterator[tuple[int, Ints]]:
    """Yield how far which traders go next, while the caller updates `comparisons`.

    More replicates can only lower the p-values of running traders. Once all of those pass, the
    outcome is the same as if the run went on for ever. Those that are not `counted` cannot pass.
    """
    scores = comparisons.p_values.shape[1]
    while True:
        p_values, done = comparisons.combined_p, comparisons.most_replicates
        weighted = np.where(counted, p_values / weights, np.inf + p_values)
        running = comparisons.unsettled & counted & (done < limits.SEQUENTIAL_REPLICATES)
        if not (short := running & (q_values(weighted) > rate)).any():
            return
        hoped = q_values(np.where(running, 0.0, weighted))
        threshold = rate * int((hoped <= rate).sum()) / int((~np.isnan(hoped)).sum())
        weight = float(weights[short].max())
        # A little further than needed, since the traders that stop lower the threshold again.
        until = replicates_for(threshold * weight / 1.05, exceedances, scores)
        behind = running & (weights == weight) & (done < until)
        if not behind.any():
            weight = float(weights[running].min())
            until = replicates_for(threshold * weight / 1.05, exceedances, scores)
            behind = running & (done < until)
        if not behind.any():
            return
        yield until, np.flatnonzero(behind)


def sharpening(comparisons: Comparisons, counted: Mask) -> Iterator[tuple[int, Ints]]:
    """Yield one more round if it is cheap, since settling leaves q-values just under the rate."""
    running = np.flatnonzero(comparisons.unsettled & counted)
    if len(running):
        until = int(comparisons.replicates[running].max())
        affordable = (
            _SPARE_DRAWS * comparisons.p_values.shape[1] // int(comparisons.tested[running].sum())
        )
        if affordable >= 2 * until:
            yield min(affordable, 50 * until, limits.SEQUENTIAL_REPLICATES), running
