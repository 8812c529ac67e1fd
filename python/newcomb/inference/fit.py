"""How well one sample fits a law, and what follows from that."""

import math
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import polars as pl

from newcomb import _core
from newcomb.base.arrays import Floats, Ints, frame_of, joined
from newcomb.inference.strategy import FEW_VALUES
from newcomb.laws.base import DigitLaw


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
        return math.sqrt(
            max(0, self._score("chi2") - (np.count_nonzero(self.expected) - 1)) / self.n
        )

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
        return self._score("mad") - float(2 * np.exp(log_term).sum() / n / len(self.expected))

    @cached_property
    def table(self) -> pl.DataFrame:
        """Per digit: the shares, Wilson's 95% interval (`low`, `high`), Z, and its p-value.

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
        return frame_of(columns | {"expected": p, "z": z, "p_value": np.minimum(1, 2 * tail)})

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
    def verdict(self) -> str:
        """The finding in plain words, at the 1% level."""
        chance = f"p = {self.p_value:.2g}" if self.p_value >= 0.001 else "p < 0.001"
        evidence = f"{chance}, effect size {self.effect_size:.2f}"
        if self.p_value > 0.01:
            caveat = (
                f" With {self.n} values, only a gross departure could show."
                if self.n < 5 * FEW_VALUES
                else ""
            )
            return f"Consistent with the law ({evidence}).{caveat}"
        if self.effect_size < 0.1:
            return f"Close to the law: the gap is more than chance, but slight ({evidence})."
        return (
            f"Departs {'moderately' if self.effect_size < 0.3 else 'strongly'} from the law "
            f"({evidence})."
        )


def wilson_interval(successes: Ints, trials: Ints | int) -> tuple[Floats, Floats]:
    """Give Wilson's 95% interval for a share."""
    z = 1.959963984540054
    centre, scale = successes + z * z / 2, trials + z * z
    reach = z * np.sqrt(successes * (1 - successes / np.maximum(trials, 1)) + z * z / 4)
    return np.maximum(0, (centre - reach) / scale), np.minimum(1, (centre + reach) / scale)
