"""What every digit law can do."""

from abc import abstractmethod
from typing import Annotated

import numpy as np
from pydantic import BeforeValidator

from newcomb.base import portable
from newcomb.base.arrays import Floats, Ints
from newcomb.base.family import Member, OfFamily, kind_from_name
from newcomb.laws.digits import Digits, DigitsField, checked_digits, labels, margin


class DigitLaw(Member):
    """A probability law of significant digits.

    A law of your own is a subclass that defines `shares_of`.

    Args:
        digits: The digits that the law is stated on. It then gives those and their margins. Left
            out, a law that has a form for any digits takes those it is asked for, or the first.
    """

    digits: DigitsField | None = None

    @abstractmethod
    def shares_of(self, digits: Digits) -> Floats:
        """Give the law on its own digits, or on any if it has none of its own."""

    def own_digits(self) -> Digits | None:
        """Say which digits the law is stated on."""
        return self.digits

    def finest_digits(self) -> Digits:
        """Say how much of a value the law can speak for."""
        return self.own_digits() or "first_three"

    def chosen(self, digits: Digits | None) -> Digits:
        """Resolve the digits that a caller means."""
        return checked_digits(digits or self.own_digits() or "first")

    @property
    def is_fitted(self) -> bool:
        """Whether the law takes its mean from the sample under test."""
        return False

    def family(self, digits: Digits) -> Floats:
        """Tabulate, one per row and by increasing mean, the laws that a sample may be held to."""
        return self.probabilities(digits)[None]

    def fit_counts(self, counts: Ints, digits: Digits) -> "DigitLaw":
        """Give the law that a sample with these counts is held to."""
        return self

    def probabilities(self, digits: Digits | None = None) -> Floats:
        """Give the probability of each value of the digits, from the smallest up."""
        digits = self.chosen(digits)
        own = self.own_digits() or digits
        return margin(self.shares_of(own), own, digits)

    def mean_digit(self, digits: Digits | None = None) -> float:
        """Give the expected value of the digits."""
        return float(portable.dot(self.probabilities(digits), labels(self.chosen(digits))))

    def sample(
        self, size: int, digits: Digits | None = None, *, seed: int | np.random.Generator = 0
    ) -> Ints:
        """Draw independent digits."""
        rng = np.random.default_rng(seed)
        return rng.choice(labels(self.chosen(digits)), size, p=self.probabilities(digits))


def _with_bel(given: object) -> object:
    named = kind_from_name(given)
    if isinstance(named, dict) and named.get("kind") == "bel":
        return {"reference": "benford", **named, "kind": "el"}
    return named


Law = Annotated[DigitLaw, OfFamily(DigitLaw), BeforeValidator(_with_bel)]
