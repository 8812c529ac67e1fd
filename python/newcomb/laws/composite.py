"""Laws made from other laws."""

from functools import lru_cache
from typing import Annotated, Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field, model_validator

from newcomb.base import portable
from newcomb.base.arrays import ColumnLike, Floats, Ints, as_series
from newcomb.base.errors import NoVerdictError, OptionError
from newcomb.laws.base import DigitLaw, Law
from newcomb.laws.digits import Digits, count_digits, labels, last_place, spoken
from newcomb.laws.fixed import Uniform
from newcomb.laws.optimiser import Solution, closest


class Mixture(DigitLaw):
    """A weighted mean of laws.

    Args:
        laws: The laws to mix.
        weights: One weight for each law. They are scaled to sum to 1.
    """

    kind: Literal["mixture"] = "mixture"
    laws: Annotated[tuple[Law, ...], Field(min_length=1)]
    weights: tuple[Annotated[float, Field(ge=0)], ...]

    @model_validator(mode="after")
    def _weighs_each_law(self) -> Self:
        if len(self.weights) != len(self.laws) or not any(self.weights):
            raise ValueError("give one weight per law, not all of them zero")
        return self

    def own_digits(self) -> Digits | None:
        stated = [own for law in self.laws if (own := law.own_digits())]
        return self.digits or min(stated, key=lambda own: len(labels(own)), default=None)

    def finest_digits(self) -> Digits:
        finest = [law.finest_digits() for law in self.laws]
        return self.digits or min(finest, key=lambda own: len(labels(own)))

    def shares_of(self, digits: Digits) -> Floats:
        parts = np.array([law.probabilities(digits) for law in self.laws])
        mixed: Floats = np.average(parts, axis=0, weights=self.weights)
        return mixed


class _Closest(DigitLaw):
    """The law with a given mean that is closest to `reference`.

    Args:
        mean: The mean digit. Without one, the law is fitted to each sample under test.
        reference: The law to stay close to, which is uniform unless another is given.
        gamma: The index of the Cressie-Read divergence that measures closeness.
    """

    mean: float | None = None
    reference: Law = Field(default_factory=Uniform)
    gamma: float

    @property
    def is_fitted(self) -> bool:
        return self.mean is None

    def finest_digits(self) -> Digits:
        return self.digits or "first"

    def solve(self, means: ArrayLike | None = None, digits: Digits | None = None) -> Solution:
        """Solve for the law's own mean, or for many means at once."""
        if means is None and self.mean is None:
            raise OptionError("this law has no mean yet: give `mean`, or call `fit` on some values")
        digits = self.chosen(digits)
        wanted = np.asarray(self.mean if means is None else means)
        return closest(self.reference.probabilities(digits), labels(digits), wanted, self.gamma)

    def fit(self, values: ColumnLike, digits: Digits | None = None) -> Self:
        """Give the law with the mean digit of the positive `values`."""
        digits = self.chosen(digits)
        counts = count_digits(as_series(values), digits, "positive")
        return self.model_copy(update={"mean": None}).fit_counts(counts, digits)

    def fit_counts(self, counts: Ints, digits: Digits) -> Self:
        if not self.is_fitted:
            return self
        if np.count_nonzero(counts) < 2:
            raise NoVerdictError(
                f"no law can be fitted: the values do not vary in their {spoken(digits)}"
            )
        mean = float(counts @ labels(digits) / counts.sum())
        return self.model_copy(update={"mean": mean, "digits": digits})

    def family(self, digits: Digits) -> Floats:
        return _family(self, digits) if self.is_fitted else super().family(digits)

    def shares_of(self, digits: Digits) -> Floats:
        return self.solve(digits=digits).probabilities


@lru_cache(maxsize=8)
def _family(law: _Closest, digits: Digits) -> Floats:
    """Tabulate so finely that mixing two neighbours is within about 1e-6 of solving."""
    if law.digits not in (None, digits):
        raise OptionError(
            f"a law fitted on the {spoken(law.digits)} cannot test the {spoken(digits)}"
        )
    values = labels(digits)
    ends = values[law.reference.probabilities(digits) > 0][[0, -1]]
    # Closer together near the ends, where the laws change fastest.
    knots = np.linspace(0, np.pi / 2, 4097 if last_place(digits) < 3 else 513)[1:-1]
    inner = law.solve(
        ends[0] + (ends[1] - ends[0]) * portable.sin(knots) ** 2, digits
    ).probabilities
    return np.vstack([values == ends[0], inner, values == ends[1]])


class EmpiricalLikelihood(_Closest):
    """The Benford-like law of Grendar et al.: EL with a uniform reference, BEL with Benford's.

    Args:
        mean: The mean digit. Without one, the law is fitted to each sample under test, and to each
            replicate.

    >>> EmpiricalLikelihood(mean=2.0).probabilities().round(3)[:3].tolist()
    [0.673, 0.111, 0.061]
    """

    kind: Literal["el"] = "el"
    gamma: Annotated[float, Field(ge=-1, le=-1, repr=False)] = -1


class MaximumEntropy(_Closest):
    """The law with the given mean and the least Kullback-Leibler divergence from the reference."""

    kind: Literal["maximum-entropy"] = "maximum-entropy"
    gamma: Annotated[float, Field(ge=0, le=0, repr=False)] = 0


class CressieRead(_Closest):
    """The closest law under any Cressie-Read `gamma`. Over 0, some digits may be impossible."""

    kind: Literal["cressie-read"] = "cressie-read"
    gamma: Annotated[float, Field(ge=-10, le=10)]
