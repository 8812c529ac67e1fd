"""A check of the screen itself."""

import math
from dataclasses import dataclass

import numpy as np
import polars as pl

from newcomb.base.arrays import nulls, texts
from newcomb.data.text import Lookup

STATUSES = ("tested", "weakly tested", "nothing to test", "too few rows")
_LEVEL = 0.01
# "A few fraudsters" is at most this share of the tested traders.
_FEW = 0.05
_MEANINGS = (
    "enough varied values",
    "under 20 values, or all in one group: only a gross pattern could be flagged",
    "every value is a round price",
    "fewer rows than the minimum",
)


@dataclass(frozen=True, eq=False)
class Health:
    """Whether the p-values look as they should, and who could not be tested."""

    tested: int
    small: int
    """Tested traders with p <= 0.01."""
    plausible: int
    """The most that chance and a few fraudsters (5% of the tested) could explain."""
    coverage: pl.DataFrame
    """Per `status`: `traders`, `trader_share`, `row_share`, `value_share` and its `meaning`."""

    @classmethod
    def of(cls, traders: pl.DataFrame) -> "Health":
        p = traders["p_value"].to_numpy()
        tested, rate = int(np.count_nonzero(~np.isnan(p))), _LEVEL + _FEW
        status = Lookup(texts("", STATUSES))(traders["status"])

        def shares(weights: pl.Series) -> pl.Series:
            # Scaled first, since the totals of absurd values overflow.
            sizes = np.nan_to_num(weights.to_numpy())
            sums = np.bincount(status, sizes / sizes.max(), len(STATUSES))
            return pl.Series(sums / sums.sum())

        counts = np.bincount(status, minlength=len(STATUSES))
        value_shares = shares(traders["total_value"])
        coverage = {
            "status": STATUSES,
            "traders": counts,
            "trader_share": counts / traders.height,
            "row_share": shares(traders["n_transactions"]),
            # Values in different currencies cannot be added.
            "value_share": nulls(len(STATUSES), pl.Float64)
            if "currency" in traders.columns
            else value_shares,
            "meaning": _MEANINGS,
        }
        plausible = math.ceil(tested * rate + 2.33 * math.sqrt(tested * rate * (1 - rate)))
        return cls(tested, int(np.count_nonzero(p <= _LEVEL)), plausible, pl.DataFrame(coverage))

    @property
    def is_sound(self) -> bool:
        """Whether small p-values are as rare as a valid test and a few fraudsters make them."""
        return self.small <= self.plausible

    @property
    def message(self) -> str:
        """The finding in plain words."""
        if not self.tested:
            return "No trader could be tested, so the digits say nothing about these data."
        found = (
            f"{self.small:,} of {self.tested:,} tested traders ({self.small / self.tested:.1%}) "
            "have p <= 0.01"
        )
        if self.is_sound:
            return f"{found}. Chance (1%) and a few fraudsters can explain that."
        return (
            f"{found}, more than chance and a few fraudsters can explain. The test probably does "
            "not "
            "suit these data: do not act on its flags without other evidence."
        )
