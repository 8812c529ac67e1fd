"""How many of a flagged trader's values would have to be invented to explain its digits."""

import math
from functools import cache
from statistics import NormalDist

import numpy as np

from newcomb.base import portable, runtime
from newcomb.base.arrays import Codes, Floats
from newcomb.laws.fixed import Benford

_SHARES = np.linspace(0, 0.995, 200)
_PAIRS = np.arange(90)
_DIGIT_RUNS = np.array(
    [(_PAIRS // 10 - first) % 9 < run for first in range(9) for run in range(1, 6)]
)
_NORMAL_SCORES = np.linspace(-8, 8, 161)
_LOG_NORMAL_CDF = portable.log(portable.erfc(-_NORMAL_SCORES / math.sqrt(2)) / 2)
_CHOICES = {1: np.ones((1, 90)), 90: np.eye(90), 45: _DIGIT_RUNS * 1.0}
"""The runs of pairs that may have been invented, by how many there are to choose from."""
# Traders are taken in batches, since each needs some thousand figures.
_BATCH = 3_000


@cache
def _benford() -> Floats:
    return Benford().probabilities("first_two")


@cache
def _log_ratios(choices: int, kind: int) -> Floats:
    """Give the log likelihood ratio of each pair at each share, for one run."""
    run = _CHOICES[choices][kind]
    ratios, places = np.unique(run / run.sum() / _benford() - 1, return_inverse=True)
    # Whole counts times multiples of 2^-20 add up exactly, in whatever order BLAS takes them.
    return np.asarray((portable.log1p(np.outer(ratios, _SHARES)) * 2**20).round()[places] / 2**20)


def _log_likelihoods(counts: Floats, choices: int) -> Floats:
    """Weigh each share for each trader, if invented pairs are even over its likeliest run."""
    runs = _CHOICES[choices]
    chance = (runs * _benford()).sum(axis=1).clip(max=0.999)
    expected = counts.sum(axis=1, keepdims=True) * chance
    kinds = ((counts @ runs.T - expected) / np.sqrt(chance * (1 - chance))).argmax(axis=1)
    found = np.empty((len(counts), len(_SHARES)))
    for kind in np.unique(kinds).tolist():
        found[kinds == kind] = counts[kinds == kind] @ _log_ratios(choices, kind)
    return found


def invented_shares(pair_counts: Codes, level: float) -> Floats:
    """Estimate tau in eq. 5 for each row of pair counts, with the ends of a 90% interval.

    The invented pairs are one pair, uniform, or a run of first digits, whichever is likeliest.
    Traders are flagged partly by luck, which makes the plain estimate too high. So the likelihood
    is that of a trader known to have passed the `level`.
    """
    batches = np.array_split(pair_counts, len(pair_counts) // _BATCH + 1)
    if len(batches) == 1:
        return _of_batch(pair_counts, level)
    return np.concatenate(list(runtime.overlap(_of_batch, batches, level)))


def _of_batch(pair_counts: Codes, level: float) -> Floats:
    counts = pair_counts.astype(np.float64)
    fits = np.array([_log_likelihoods(counts, choices) for choices in _CHOICES])
    charges = portable.log(list(_CHOICES))
    best = (fits.max(axis=2) - charges[:, None]).argmax(axis=0)
    likelihoods = fits[best, np.arange(len(counts))]
    plain, score = (
        _SHARES[likelihoods.argmax(axis=1)],
        np.sqrt(2 * likelihoods.max(axis=1).clip(1e-9)),
    )
    needed = np.array([-NormalDist().inv_cdf(level / count / 3) for count in _CHOICES])[best]
    # A share's own score is in proportion to the plain estimate's.
    scores = _SHARES * (score / plain.clip(0.01))[:, None] - np.minimum(needed, score - 1)[:, None]
    likelihoods = likelihoods - np.interp(scores, _NORMAL_SCORES, _LOG_NORMAL_CDF)
    weights = np.cumsum(portable.exp(likelihoods - likelihoods.max(axis=1, keepdims=True)), axis=1)
    return np.stack(
        [
            _SHARES[(weights >= share * weights[:, -1:]).argmax(axis=1)]
            for share in (0.5, 0.05, 0.95)
        ],
        1,
    )
