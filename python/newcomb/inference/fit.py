"""How well one sample fits a law, and what follows from that."""

from bisect import bisect_left
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from newcomb import _core
from newcomb.base import portable
from newcomb.base.arrays import Floats, Ints, frame_of, joined
from newcomb.inference.strategy import FEW_VALUES
from newcomb.laws.base import DigitLaw
from newcomb.laws.fixed import Benford

LEVEL = 0.01
# Cohen's words for an effect size.
SLIGHT, STRONG = 0.1, 0.3
# Nigrini (2012): the largest MAD of each label but the last.
_MAD_LABELS = ("close conformity", "acceptable conformity", "marginal conformity", "nonconformity")
_MAD_LIMITS = {
    "first digit": (0.006, 0.012, 0.015),
    "second digit": (0.008, 0.010, 0.012),
    "first two digits": (0.0012, 0.0018, 0.0022),
    "first three digits": (0.00036, 0.00044, 0.0005),
}


@dataclass(frozen=True, eq=False)
class FitRecord:
    """A statistic, its p-value, and how large the gap from the law is."""

    name: str
    statistic: float
    p_value: float
    method: str
    """Where the p-value comes from: "asymptotic" or "monte_carlo"."""
    digits: str
    digit_values: Ints = field(repr=False)
    counts: Ints = field(repr=False)
    expected: Floats = field(repr=False)
    """The law's probability of each cell."""
    law: DigitLaw = field(repr=False)
    """The law as tested: a fitted one has its mean."""
    set_aside: dict[str, int] = field(default_factory=dict)
    own_effect: float | None = field(default=None, repr=False)
    at_limit: bool = False
    """Whether no replicate reached the statistic, so that the p-value is an upper bound."""

    @property
    def n(self) -> int:
        """The number of values tested."""
        return int(self.counts.sum())

    def _score(self, statistic: str) -> float:
        return _core.Scorer(statistic, 0, self.expected, len(self.counts)).score(
            self.counts.astype(np.uint32)
        )

    @cached_property
    def effect_size(self) -> float:
        """Cohen's w, less what sampling adds to it. Under 0.1 is slight, whatever n is."""
        if self.own_effect is not None:
            return self.own_effect
        return float(effect_size(self._score("chi2"), np.count_nonzero(self.expected), self.n))

    @property
    def mad(self) -> float:
        """The mean absolute deviation of the shares from the law."""
        return self._score("mad")

    @property
    def mad_label(self) -> str | None:
        """Nigrini's word for the MAD. It ignores n, so it fails most small honest samples."""
        return mad_label(self.mad, self.digits) if self.law == Benford() else None

    @cached_property
    def excess_mad(self) -> float:
        """The mean absolute deviation of the shares, less its exact mean under the law."""
        from scipy.special import gammaln, xlog1py, xlogy

        # De Moivre's mean absolute deviation of a binomial count.
        n, p = self.n, self.expected[(self.expected > 0) & (self.expected < 1)]
        k = np.floor(n * p) + 1
        log_term = (
            gammaln(n + 1) - gammaln(k) - gammaln(n - k + 1) + xlogy(k, p) + xlog1py(n - k + 1, -p)
        )
        return self.mad - float(2 * portable.exp(log_term).sum() / n / len(self.expected))

    @cached_property
    def table(self) -> pl.DataFrame:
        """Per digit: the shares, Wilson's 95% interval (`low`, `high`), Z, and its p-value.

        `z` is the size of the gap in standard errors, and `signed_z` is negative for a shortage.
        The p-values are exact, for one digit at a time, and not corrected for looking at many.
        """
        from scipy.special import bdtr

        n, counts, p = self.n, self.counts, self.expected
        share, over = counts / n, counts > n * p
        z = np.maximum(0, np.abs(share - p) - 1 / (2 * n)) / np.sqrt(
            np.maximum(p * (1 - p), 1e-300) / n
        )
        tail = bdtr(np.where(over, n - counts, counts), n, np.where(over, 1 - p, p))
        low, high = wilson_interval(counts, n)
        columns = {
            "digit": self.digit_values,
            "count": counts,
            "observed": share,
            "low": low,
            "high": high,
        }
        tests = {"z": z, "p_value": np.minimum(1, 2 * tail), "signed_z": np.where(over, z, 0 - z)}
        return frame_of(columns | {"expected": p} | tests)

    @cached_property
    def banded(self) -> pl.DataFrame:
        """The table with `band_low` and `band_high`, between which 95% of honest shares lie."""
        from scipy.special import bdtrik

        n, p = self.n, self.expected
        low, high = (
            np.where((p > 0) & (p < 1), np.ceil(bdtrik(level, n, p)) / n, p)
            for level in (0.025, 0.975)
        )
        return joined(self.table, pl.Series("band_low", low), pl.Series("band_high", high))

    @property
    def departs(self) -> bool:
        """Whether the gap from the law is more than chance, and more than slight."""
        return self.p_value <= LEVEL and self.effect_size >= SLIGHT

    @property
    def evidence(self) -> str:
        """The p-value and the effect size, in words."""
        chance = f"p {'<' if self.at_limit else '='} {self.p_value:.2g}"
        return (
            f"{'p < 0.001' if self.p_value < 0.001 else chance}, effect size {self.effect_size:.2f}"
        )

    @property
    def verdict(self) -> str:
        """The finding in plain words, at the 1% level."""
        evidence = self.evidence
        if self.at_limit and self.p_value > LEVEL:
            return f"Undecided: there are too few replicates for the 1% level ({evidence})."
        if self.p_value > LEVEL:
            caveat = (
                f" With {self.n} values, only a gross departure could show."
                if self.n < 5 * FEW_VALUES
                else ""
            )
            return f"Consistent with the law ({evidence}).{caveat}"
        if self.effect_size < SLIGHT:
            return f"Close to the law: the gap is more than chance, but slight ({evidence})."
        return (
            f"Departs {'moderately' if self.effect_size < STRONG else 'strongly'} from the law "
            f"({evidence})."
        )


def effect_size(chi2: ArrayLike, cells: ArrayLike, n: ArrayLike) -> Floats:
    """Give Cohen's w of a chi-square statistic, less what sampling adds to it."""
    return np.asarray(np.sqrt(np.maximum(0, np.subtract(chi2, cells) + 1) / n))


def mad_label(mad: float, digits: str) -> str | None:
    """Give Nigrini's word for a MAD from Benford's law, where he has one for these digits."""
    limits = _MAD_LIMITS.get(digits)
    return _MAD_LABELS[bisect_left(limits, mad)] if limits else None


def wilson_interval(successes: Ints, trials: Ints | int) -> tuple[Floats, Floats]:
    """Give Wilson's 95% interval for a share."""
    z = 1.959963984540054
    centre, scale = successes + z * z / 2, trials + z * z
    reach = z * np.sqrt(successes * (1 - successes / np.maximum(trials, 1)) + z * z / 4)
    return np.maximum(0, (centre - reach) / scale), np.minimum(1, (centre + reach) / scale)
