"""Evidence from a trader's own rows. It describes the trader and never sets a flag."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from newcomb.arrays import Codes, Floats, Ints
from newcomb.laws.fixed import Benford
from newcomb.market.market import Market

# Above this p-value, an estimate of the invented share would be noise.
WORTH_ESTIMATING = 0.05
# Bunching compares the values within this share under a threshold with as wide a band over it.
BUNCHING_WINDOW = 0.05
_FEWEST_PEERS = 5


def threshold_name(threshold: float) -> str:
    """Write a threshold as it appears in column names."""
    return f"{threshold:.15g}"


def describe(market: Market, thresholds: Sequence[float]) -> list[pl.Series]:
    """Count each account's repeated and round values, and those around each threshold."""
    sizes, values = market.book.sizes(), market.table.value
    repeated, rounded, reused = market.book.habits().reshape(-1, 3).T
    columns = [
        pl.Series("repeated_share", repeated / sizes),
        pl.Series("round_share", rounded / sizes),
        pl.Series("reused_values", reused.astype(np.int64)),
    ]
    for threshold in sorted(set(thresholds)):
        edges = threshold * (1 - BUNCHING_WINDOW), threshold, threshold / (1 - BUNCHING_WINDOW)
        for side, low, high in (("under", *edges[:2]), ("over", *edges[1:])):
            counts = np.bincount(
                market.accounts.codes[(values > low) & (values <= high)], minlength=len(sizes)
            )
            columns.append(pl.Series(f"{side}_{threshold_name(threshold)}", counts))
    return columns


def peer_medians(shares: Floats, sizes: Ints) -> Floats:
    """Give the median share among traders of about the same size, where there are enough."""
    classes = np.frexp(sizes)[1]
    medians = np.full(classes.max() + 1, np.nan)
    for size_class in np.flatnonzero(np.bincount(classes) > _FEWEST_PEERS):
        ordered = np.sort(shares[classes == size_class])
        medians[size_class] = (ordered[(len(ordered) - 1) // 2] + ordered[len(ordered) // 2]) / 2
    return medians.take(classes)


def invented_shares(pair_counts: Codes) -> Floats:
    """Estimate tau in eq. 5 from each row of first-two-digit counts, on top of Benford's law.

    The invented digits are taken as one pair, as uniform, or as any law of the first digit,
    whichever has the best likelihood after a charge for what it fits. For the last, the estimate is
    the share of the values that are in excess, which is a lower bound.
    """
    counts, benford = pair_counts.astype(np.float64), Benford().probabilities("first_two")
    n = counts.sum(axis=1, keepdims=True)

    def log_ratio(observed: Floats, expected: Floats) -> Floats:
        ratios: Floats = observed * np.log(np.maximum(observed, 1e-9) / expected)
        return ratios

    excess = np.maximum(counts, n * benford)
    by_pair = log_ratio(excess, n * benford) + log_ratio(n - excess, n * (1 - benford))
    peak = np.arange(len(counts)), by_pair.argmax(axis=1)
    spike = ((excess / n - benford) / (1 - benford))[peak]

    taus = np.linspace(0, 1, 101)
    by_tau = np.einsum("tc,cs->ts", counts, np.log1p(np.outer(1 / (90 * benford) - 1, taus)))

    first, expected = counts.reshape(-1, 9, 10).sum(axis=2), n * Benford().probabilities()
    free = np.maximum(first - expected, 0).sum(axis=1) / n[:, 0]

    support = [
        by_pair[peak] - np.log(90),
        by_tau.max(axis=1),
        log_ratio(first, expected).sum(axis=1) - 8,
    ]
    estimates: Floats = np.choose(
        np.argmax(support, axis=0), [spike, taus[by_tau.argmax(axis=1)], free]
    )
    return estimates.round(2)
