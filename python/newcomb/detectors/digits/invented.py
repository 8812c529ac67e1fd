"""How many of a trader's values would have to be invented to explain its digits."""

import numpy as np

from newcomb.base.arrays import Codes, Floats
from newcomb.laws.fixed import Benford

# Above this p-value, an estimate of the invented share would be noise.
WORTH_ESTIMATING = 0.05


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
