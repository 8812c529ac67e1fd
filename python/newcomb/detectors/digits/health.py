"""A check of the screen itself."""

import math
from dataclasses import dataclass

import numpy as np
import polars as pl

from newcomb.base.arrays import nulls, texts
from newcomb.data.text import Lookup

STATUSES = ("tested", "weakly tested", "nothing to test", "too few rows")
_LEVEL, _MIDDLING = 0.01, 0.1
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
    middling: int
    """Tested traders with 0.01 < p <= 0.1."""
    flags: int
    unconfirmed: int | None
    """Flags that an honest explanation fits as well, or None if none was tried."""
    explained: int
    """Traders with p <= 0.01 that are not flagged, and have such an explanation."""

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
        small, flagged = p <= _LEVEL, traders["flagged"].to_numpy()
        was_tried = "confirmed" in traders and traders["confirmed"].null_count() < len(p)
        doubted = np.zeros(len(p))
        if was_tried:
            # Of very many suspects only a sample is examined, and the others are like their
            # neighbours in the list.
            doubted = 1 - traders["confirmed"].cast(pl.Float64).to_numpy()
            known = np.flatnonzero(~np.isnan(doubted))
            doubted = np.interp(np.arange(len(p)), known, doubted[known])
        return cls(
            tested,
            int(small.sum()),
            plausible,
            pl.DataFrame(coverage),
            int(((p <= _MIDDLING) & ~small).sum()),
            int(flagged.sum()),
            round(doubted[flagged].sum()) if was_tried else None,
            round(doubted[small & ~flagged].sum()),
        )

    @property
    def _runs_small(self) -> bool:
        """Fraud makes tiny p-values. A test that does not suit the data makes middling ones too."""
        others, rate = self.tested - self.small, (_MIDDLING - _LEVEL) / (1 - _LEVEL)
        return self.middling > 1.5 * rate * others + 3 * math.sqrt(rate * others)

    @property
    def is_sound(self) -> bool:
        """Whether the flags can be taken as they stand."""
        if self.unconfirmed is None:
            return self.small <= self.plausible or not (
                self._runs_small or 4 * self.small > self.tested
            )
        doubted = self.unconfirmed > max(self.flags / 2, 2 * _LEVEL * self.tested + 2)
        return not (doubted or (self._runs_small and self.flags > 0))

    @property
    def message(self) -> str:
        """The finding in plain words."""
        if not self.tested:
            return "No trader could be tested, so the digits say nothing about these data."
        found = (
            f"{self.small:,} of {self.tested:,} tested traders ({self.small / self.tested:.1%}) "
            f"have p <= 0.01"
        )
        if not self.is_sound and self.unconfirmed == 0:
            return (
                f"{found}, and too many others come near it. The test does not suit these data "
                "well. "
                "Each flag survived the honest explanations, but look at its rows first."
            )
        if not self.is_sound:
            doubted = (
                f"{self.unconfirmed or 0:,} of the {self.flags:,} flags have an honest explanation"
            )
            cause = doubted if self.unconfirmed else "that is too many"
            return (
                f"{found}, and {cause}. The test probably does not suit these data: do not act on "
                "its flags without other evidence."
            )
        if self.explained > 2 * _LEVEL * self.tested + 2:
            return (
                f"{found}. A cap, a recurring amount or the like explains {self.explained:,} of "
                "them, "
                f"who are not flagged."
            )
        if self.small > self.plausible:
            return (
                f"{found}. The other p-values are as chance makes them, so the test suits these "
                f"data."
            )
        return f"{found}. Chance (1%) and a few fraudsters can explain that."
