"""Departures from Benford's law that the range of the values causes, whoever wrote them."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from newcomb.base import portable
from newcomb.base.arrays import Floats, Ints
from newcomb.inference.fit import LEVEL, SLIGHT, effect_size
from newcomb.laws.digits import Digits, margin

# Lognormal values whose middle 90% span this factor have an effect size of 0.1.
_LEAST_SPAN = 16
_HALF_DECADE = 10**0.5


@dataclass(frozen=True)
class Span:
    """Sorted values, of which those from `low` to `high` are tested."""

    ordered: Floats
    low: float = 0
    high: float = np.inf

    def between(self, low: Floats | float, high: Floats | float) -> Ints:
        """Count the values from `low` to under `high`, tested or not."""
        return np.asarray(np.searchsorted(self.ordered, high) - np.searchsorted(self.ordered, low))

    @property
    def tested(self) -> Floats:
        start = np.searchsorted(self.ordered, self.low)
        return self.ordered[start : np.searchsorted(self.ordered, self.high, "right")]

    @property
    def middle(self) -> tuple[float, float]:
        """The ends of the middle 90% of the tested values."""
        tested = self.tested
        return float(tested[len(tested) // 20]), float(tested[-1 - len(tested) // 20])

    @property
    def is_narrow(self) -> bool:
        low, high = self.middle
        return high < _LEAST_SPAN * low

    @property
    def is_cut(self) -> bool:
        return len(self.tested) < len(self.ordered)

    @property
    def decades(self) -> Floats:
        """The powers of ten that the tested values reach."""
        first, last = np.floor(portable.log10(self.tested[[0, -1]])).astype(int).clip(-300, 300)
        return np.array([float(f"1e{power}") for power in range(first, last + 1)])

    def usual(self, low: Floats, high: Floats) -> Floats:
        """Count the tested values that narrow ranges would hold, were there no digit pattern.

        Each value is spread evenly over the power of ten around it, which is Benford's law.
        """
        low, high = low.clip(self.low, self.high), high.clip(self.low, self.high)
        centre = np.sqrt(low) * np.sqrt(high)
        near = self.between(centre / _HALF_DECADE, centre * _HALF_DECADE)
        return np.asarray(near * portable.log10(high / low))

    def cut_law(self, digits: Digits) -> Floats:
        """Give Benford's law as the limits leave it."""
        edges = self.decades[:, None] * np.arange(100, 1001) / 100
        weights = margin(self.usual(edges[:, :-1], edges[:, 1:]).sum(axis=0), "first_three", digits)
        return np.asarray(weights / max(weights.sum(), np.finfo(np.float64).tiny))

    def excuse(
        self, counts: Ints, digits: Digits, level: float = LEVEL
    ) -> Literal["narrow", "limits"] | None:
        """Say whether the range explains why these counts of the tested values depart."""
        if self.is_narrow and digits.startswith("first"):
            return "narrow"
        if not self.is_cut:
            return None
        expected = counts.sum() * self.cut_law(digits)
        cells = np.flatnonzero(expected)
        chi2 = ((counts - expected)[cells] ** 2 / expected[cells]).sum()
        is_slight = effect_size(chi2, len(cells), counts.sum()) < SLIGHT
        return (
            "limits"
            if is_slight or portable.chi_square_tail(len(cells) - 1, chi2) > level
            else None
        )
