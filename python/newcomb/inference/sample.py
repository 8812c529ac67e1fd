"""One column of values, as the single-sample analyses take it."""

from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

import numpy as np
import polars as pl

from newcomb import _core
from newcomb.base.arrays import ColumnLike, Floats, Ints, Mask, as_floats, as_series
from newcomb.base.errors import NoVerdictError
from newcomb.laws.digits import Digits, Sign, check_sign, count_digits, last_place, spoken


@dataclass(frozen=True)
class Sample:
    """The magnitudes of the values that have digits and the chosen sign."""

    values: Floats
    given: Floats
    """Every value, as a float with the same leading digits."""
    sign: Sign

    @classmethod
    def of(cls, values: "ColumnLike | Sample", sign: Sign = "positive") -> "Sample":
        if isinstance(values, Sample):
            return values
        check_sign(sign)
        if type(values) is np.ndarray and values.dtype == np.float64 and values.ndim == 1:
            given = np.ascontiguousarray(values)
        else:
            given = as_floats(as_series(values))
        signed = given if sign == "positive" else -given if sign == "negative" else np.abs(given)
        if not (signed.min(initial=1) > 0 and signed.max(initial=1) < np.inf):
            signed = signed[(signed > 0) & (signed < np.inf)]
        if not len(signed):
            kind = "non-zero" if sign == "both" else sign
            raise NoVerdictError(
                f"no verdict is possible: none of the {len(given):,} values is a {kind} number"
            )
        return cls(signed, given, sign)

    def __len__(self) -> int:
        return len(self.values)

    @property
    def positions(self) -> Ints:
        """Where each value stands in the input."""
        wanted = {"positive": self.given > 0, "negative": self.given < 0, "both": self.given != 0}[
            self.sign
        ]
        return np.flatnonzero(wanted & np.isfinite(self.given))

    @property
    def set_aside(self) -> dict[str, int]:
        """How many values were left out, by reason."""
        if len(self) == len(self.given):
            return {}
        finite = self.given[np.isfinite(self.given)]
        zeros = int((finite == 0).sum())
        other_sign = "negative" if self.sign == "positive" else "positive"
        counts = {
            "missing or infinite": len(self.given) - len(finite),
            "zero": zeros,
            other_sign: len(finite) - zeros - len(self),
        }
        return {reason: count for reason, count in counts.items() if count}

    @cached_property
    def ordered(self) -> Floats:
        return np.sort(self.values)

    def counts(self, digits: Digits) -> Ints:
        return count_digits(pl.Series(self.values), digits, "positive")

    def require_digits(self, places: int, purpose: str) -> None:
        """Refuse values that are all too short: their later digits are only padding."""
        if places == 1:
            return
        for values in (self.values[:32], self.values):
            # A value ends at a place if the float before it differs there.
            own, before = (
                _core.leads(pl.Series(v), "first_two") // 10 ** (3 - places)
                for v in (values, np.nextafter(values, 0))
            )
            if (own == before).any():
                return
        raise NoVerdictError(
            f"no verdict is possible on the {purpose}: no value has {places} significant digits"
        )

    def shortest(self, digits: Digits, decimals: int | None = None) -> tuple[float, Mask]:
        """Give the least amount that has these digits, and mark the values that end before them.

        In a column of whole numbers, 5 has no second digit. In one of cents, 5.00 has.
        """
        if last_place(digits) == 1:
            return 0, np.zeros(len(self), np.bool_)
        decimals = _core.usual_decimals(self.values, 9) if decimals is None else decimals
        least = float(f"1e{last_place(digits) - 1 - decimals}")
        is_short = self.values < least
        small = self.values[is_short]
        is_short[is_short] = small.round(decimals) == small
        return least, is_short

    def testable_counts(self, digits: Digits) -> Ints:
        self.require_digits(last_place(digits), spoken(digits))
        return self.counts(digits)


Values: TypeAlias = ColumnLike | Sample
