"""Digit laws with a closed form, or given as numbers."""

from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from newcomb.base import portable
from newcomb.base.arrays import ColumnLike, Floats, as_series
from newcomb.base.errors import DataError
from newcomb.laws.base import DigitLaw
from newcomb.laws.digits import Digits, Sign, checked_digits, count_digits, labels, margin, spoken

_BY_CELLS: dict[int, Digits] = {9: "first", 10: "second", 90: "first_two", 900: "first_three"}


def digits_with_cells(cells: int, stated: Digits | None) -> Digits:
    """Say which digits a vector of this length is about."""
    digits = stated or _BY_CELLS.get(cells)
    if digits is None or len(labels(digits)) != cells:
        needed = f"{len(labels(stated))} for the {spoken(stated)}" if stated else "9, 10, 90 or 900"
        raise DataError(f"expected one number per digit ({needed}), not {cells}")
    return digits


class Benford(DigitLaw):
    """The Newcomb-Benford law: leading digits d have the probability log10(1 + 1/d)."""

    kind: Literal["benford"] = "benford"

    def shares_of(self, digits: Digits) -> Floats:
        joint = _joint(digits)
        return margin(portable.log1p(1 / labels(joint)) / portable.log(10), joint, digits)


class GeneralisedBenford(DigitLaw):
    """Significands with the distribution function (s^theta - 1)/(10^theta - 1).

    Args:
        theta: The exponent: 0 gives Benford's law, and 1 the uniform one.
    """

    kind: Literal["generalised-benford"] = "generalised-benford"
    theta: Annotated[float, Field(ge=-50, le=50)]

    def shares_of(self, digits: Digits) -> Floats:
        leads = labels(joint := _joint(digits))
        widths = portable.log1p(1 / leads)
        if abs(self.theta) > 1e-100:
            widths = portable.power(leads / leads[0], self.theta) * portable.expm1(
                self.theta * widths
            )
        return margin(widths / widths.sum(), joint, digits)


def _joint(digits: Digits) -> Digits:
    return "first_two" if digits == "second" else "first_three" if digits == "third" else digits


class Uniform(DigitLaw):
    """Every value of the digits is equally likely."""

    kind: Literal["uniform"] = "uniform"

    def shares_of(self, digits: Digits) -> Floats:
        return np.full(len(labels(digits)), 1 / len(labels(digits)))


class Dirac(DigitLaw):
    """Always the same leading digits, such as 7 or 73.

    Args:
        digit: The digits that every value starts with.
    """

    kind: Literal["dirac"] = "dirac"
    digit: Annotated[int, Field(ge=0, le=999)]

    def own_digits(self) -> Digits:
        by_length: list[Digits] = ["first", "first_two", "first_three"]
        return self.digits or by_length[len(str(self.digit)) - 1]

    @model_validator(mode="after")
    def _possible(self) -> Self:
        if self.digit not in labels(self.own_digits()):
            raise ValueError(f"the {spoken(self.own_digits())} cannot be {self.digit}")
        return self

    def shares_of(self, digits: Digits) -> Floats:
        return np.where(labels(digits) == self.digit, 1.0, 0.0)


class Given(DigitLaw):
    """Probabilities given one by one.

    Args:
        shares: 9, 10, 90 or 900 probabilities, from the smallest digit up. They may be rounded, and
            must sum to 1 within 0.01.
    """

    kind: Literal["given"] = "given"
    shares: tuple[Annotated[float, Field(ge=0)], ...]

    def own_digits(self) -> Digits:
        return digits_with_cells(len(self.shares), self.digits)

    @model_validator(mode="after")
    def _is_a_law(self) -> Self:
        self.own_digits()
        if abs(sum(self.shares) - 1) > 0.01:
            raise ValueError(f"shares must sum to 1, not {sum(self.shares):g}")
        return self

    def shares_of(self, digits: Digits) -> Floats:
        return np.array(self.shares, np.float64) / float(sum(self.shares))


class Estimated(DigitLaw):
    """The digit shares of other data, such as last year's, taken as known.

    Args:
        counts: How often each digit occurs in the other data, from the smallest digit up.
        smoothing: What is added to every count, so that a digit that the other data lack stays
            possible.
    """

    kind: Literal["estimated"] = "estimated"
    counts: tuple[Annotated[int, Field(ge=0)], ...]
    smoothing: Annotated[float, Field(ge=0)] = 0.5

    @classmethod
    def from_values(
        cls,
        values: ColumnLike,
        digits: Digits = "first",
        *,
        smoothing: float = 0.5,
        sign: Sign = "positive",
    ) -> Self:
        """Count the digits of `values`."""
        counts = count_digits(as_series(values), checked_digits(digits), sign)
        return cls.parse({"counts": counts.tolist(), "digits": digits, "smoothing": smoothing})

    def own_digits(self) -> Digits:
        return digits_with_cells(len(self.counts), self.digits)

    @model_validator(mode="after")
    def _has_data(self) -> Self:
        self.own_digits()
        if not any(self.counts):
            raise ValueError("a law cannot be estimated from no values")
        return self

    def shares_of(self, digits: Digits) -> Floats:
        weights = np.array(self.counts, np.float64) + self.smoothing
        return weights / float(weights.sum())
