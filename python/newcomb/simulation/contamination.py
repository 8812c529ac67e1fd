"""Contamination models: what a fraudster does, as a digit law (eq. 5) and to transactions."""

from abc import abstractmethod
from typing import Annotated, Literal, Self

import numpy as np
import polars as pl
from pydantic import Field, model_validator

from newcomb import _core
from newcomb.base import portable
from newcomb.base.arrays import Floats, Ints
from newcomb.base.errors import OptionError
from newcomb.base.family import Member, OfFamily
from newcomb.base.model import Share
from newcomb.laws.base import DigitLaw, Law
from newcomb.laws.composite import Mixture
from newcomb.laws.digits import Digits, labels, margin
from newcomb.laws.fixed import Benford, Dirac, Given, Uniform
from newcomb.simulation.synthetic import round_significant

# The significands at which one cell of the first three digits ends and the next begins.
_EDGES = np.arange(100, 1001) / 100


class Contamination(Member):
    """What a fraudster does to some of its values.

    A contamination of your own is a subclass that defines `manipulate`.

    Args:
        tau: The share of a fraudster's values that are manipulated.
        share: The share of the traders who are fraudsters.
        per: Whether rows are chosen one by one, or distinct values with all their repeats.

    >>> class Halving(Contamination):
    ...     def manipulate(self, values, fraudsters, rng, unit):
    ...         return values / 2
    >>> Halving(tau=1).digit_law(Dirac(digit=8), "first").mean_digit()
    4.0
    """

    tau: Share = 0.5
    share: Share = 0.05
    per: Literal["row", "value"] = "row"

    @abstractmethod
    def manipulate(
        self, values: Floats, fraudsters: Ints, rng: np.random.Generator, unit: float
    ) -> Floats:
        """Give what is declared in place of the true values.

        Args:
            values: The true values that were chosen for manipulation, of all fraudsters at once.
            fraudsters: A number for the fraudster that each value belongs to.
            rng: The only source of chance that keeps a study reproducible.
            unit: The market's smallest amount, such as 0.01.
        """

    def invented(self, genuine: DigitLaw) -> Floats:
        """Give the law of a manipulated value's first three digits: the paper's upsilon.

        Unless a subclass knows it exactly, it is measured on 900,000 values from 1,000 to 10,000.
        """
        values, rng = 1000 + (np.arange(900_000) + 0.5) / 100, np.random.default_rng(0)
        declared = self.manipulate(values, np.arange(len(values)) % 997, rng, 0.01)
        leads = _core.leads(pl.Series(declared, dtype=pl.Float64), "first_three")
        weights = np.bincount(leads, np.repeat(_spread(genuine), 1000), 1000)[100:]
        return np.asarray(weights / weights.sum(), np.float64)

    def digit_law(self, genuine: DigitLaw | None = None, digits: Digits = "first_two") -> Mixture:
        """Give a fraudster's digit law (eq. 5), by default on top of Benford's."""
        genuine = genuine or Benford()
        parts = [
            genuine.probabilities(digits),
            margin(self.invented(genuine), "first_three", digits),
        ]
        laws = tuple(Given(shares=tuple(part), digits=digits) for part in parts)
        return Mixture(laws=laws, weights=(1 - self.tau, self.tau))

    @property
    def label(self) -> str:
        """A short name for tables."""
        own = self.model_dump(exclude_defaults=True, exclude={"kind", "tau", "share"})
        details = "".join(
            f" {name}={value}"
            for name, value in own.items()
            if isinstance(value, str | float | int)
        )
        return self.kind + details


ContaminationField = Annotated[Contamination, OfFamily(Contamination)]


def _leading_digits(law: DigitLaw) -> Digits:
    digits = law.finest_digits()
    if digits in ("second", "third"):
        raise OptionError(f"law: values need leading digits, and this law has only the {digits}")
    return digits


def _spread(law: DigitLaw) -> Floats:
    """Extend a law to three digits, with the further ones uniform."""
    shares = law.probabilities(_leading_digits(law))
    return np.repeat(shares, 900 // len(shares)) / (900 // len(shares))


def _with_leads(values: Floats, leads: Ints, rng: np.random.Generator, unit: float) -> Floats:
    """Keep each value's magnitude, and give it these leading digits and random further ones."""
    own = _core.leads(pl.Series(values), "first_two")
    decade = np.round(portable.log10(values / own)) + 1
    step = portable.power(10, decade - np.floor(portable.log10(leads)))
    # Rounding down keeps the leading digits, where rounding to nearest could carry into them.
    invented: Floats = np.floor((leads + rng.random(len(values))) * step / unit + 1e-6) * unit
    return invented


class UniformFraud(Contamination):
    """The first two digits become uniform on 10 to 99 (eq. 12)."""

    kind: Literal["uniform"] = "uniform"

    def manipulate(
        self, values: Floats, fraudsters: Ints, rng: np.random.Generator, unit: float
    ) -> Floats:
        return _with_leads(values, rng.integers(10, 100, len(values)), rng, unit)

    def invented(self, genuine: DigitLaw) -> Floats:
        return _spread(Uniform())


class DiracFraud(Contamination):
    """The first two digits become `pair`, or one random pair per fraudster (eq. 13).

    The digit law of a random pair is the mean over fraudsters, which is uniform.

    Args:
        pair: The two digits that every fraudster uses, in place of a random pair each.
    """

    kind: Literal["dirac"] = "dirac"
    pair: Annotated[int, Field(ge=10, le=99)] | None = None

    def manipulate(
        self, values: Floats, fraudsters: Ints, rng: np.random.Generator, unit: float
    ) -> Floats:
        pairs = rng.integers(self.pair or 10, (self.pair or 99) + 1, fraudsters.max(initial=0) + 1)
        return _with_leads(values, pairs[fraudsters], rng, unit)

    def invented(self, genuine: DigitLaw) -> Floats:
        return _spread(Dirac(digit=self.pair) if self.pair else Uniform())


class LawFraud(Contamination):
    """The leading digits are drawn from any law.

    Args:
        law: The law of the invented leading digits.
    """

    kind: Literal["law"] = "law"
    law: Law

    def manipulate(
        self, values: Floats, fraudsters: Ints, rng: np.random.Generator, unit: float
    ) -> Floats:
        return _with_leads(
            values, self.law.sample(len(values), _leading_digits(self.law), seed=rng), rng, unit
        )

    def invented(self, genuine: DigitLaw) -> Floats:
        return _spread(self.law)


class ThresholdFraud(Contamination):
    """Values are declared evenly within the share `window` under a threshold.

    Args:
        threshold: The value that fraudsters stay under.
        window: How far under the threshold the values reach, as a share of it.
    """

    kind: Literal["threshold"] = "threshold"
    threshold: Annotated[float, Field(gt=0)]
    window: Annotated[float, Field(gt=0, le=0.9)] = 0.05

    def manipulate(
        self, values: Floats, fraudsters: Ints, rng: np.random.Generator, unit: float
    ) -> Floats:
        under = self.threshold * (1 - self.window * (1 - rng.random(len(values))))
        declared: Floats = np.floor(under / unit) * unit
        return declared

    def invented(self, genuine: DigitLaw) -> Floats:
        edges = _EDGES * portable.decade(self.threshold) / np.array([[10], [1]])
        shares: Floats = (
            np.diff((edges / self.threshold).clip(1 - self.window, 1)).sum(axis=0) / self.window
        )
        return shares


class RoundingFraud(Contamination):
    """Values are rounded to one or two significant digits.

    Args:
        significant_digits: How many digits are kept.
    """

    kind: Literal["rounding"] = "rounding"
    significant_digits: Annotated[int, Field(ge=1, le=2)] = 1

    def manipulate(
        self, values: Floats, fraudsters: Ints, rng: np.random.Generator, unit: float
    ) -> Floats:
        return round_significant(values, self.significant_digits)

    def invented(self, genuine: DigitLaw) -> Floats:
        leads = round_significant(
            labels("first_three").astype(np.float64) + 0.5, self.significant_digits
        ).astype(np.int64)
        return np.bincount(np.where(leads == 1000, 0, leads - 100), _spread(genuine), 900).astype(
            np.float64
        )


class Undervaluation(Contamination):
    """Values are multiplied by `factor`. Benford's law is blind to this; low prices are not.

    Args:
        factor: The share of the true value that is declared.
    """

    kind: Literal["undervaluation"] = "undervaluation"
    factor: Annotated[float, Field(gt=0, le=1)] = 0.3

    def manipulate(
        self, values: Floats, fraudsters: Ints, rng: np.random.Generator, unit: float
    ) -> Floats:
        return values * self.factor

    def invented(self, genuine: DigitLaw) -> Floats:
        turns, mantissas = np.divmod(portable.log10(_EDGES / self.factor), 1)
        return np.diff(
            turns
            + np.interp(mantissas, portable.log10(_EDGES), np.r_[0, np.cumsum(_spread(genuine))])
        ).clip(0)


class MixedFraud(Contamination):
    """Each manipulated value follows one of `parts`, whose own tau and share play no role.

    Args:
        parts: The contaminations to choose from.
        weights: The relative chance of each part. They are equal unless given.
    """

    kind: Literal["mixture"] = "mixture"
    parts: Annotated[tuple[ContaminationField, ...], Field(min_length=1)]
    weights: tuple[Annotated[float, Field(gt=0)], ...] | None = None

    @model_validator(mode="after")
    def _weighs_each_part(self) -> Self:
        if self.weights and len(self.weights) != len(self.parts):
            raise ValueError("give one weight per part")
        return self

    def _chances(self) -> Floats:
        weights = np.array(self.weights or [1.0] * len(self.parts), np.float64)
        return weights / float(weights.sum())

    def manipulate(
        self, values: Floats, fraudsters: Ints, rng: np.random.Generator, unit: float
    ) -> Floats:
        chosen, declared = (
            rng.choice(len(self.parts), len(values), p=self._chances()),
            values.copy(),
        )
        for index, part in enumerate(self.parts):
            rows = chosen == index
            declared[rows] = part.manipulate(values[rows], fraudsters[rows], rng, unit)
        return declared

    def invented(self, genuine: DigitLaw) -> Floats:
        mixed: Floats = portable.dot(
            self._chances(), [part.invented(genuine) for part in self.parts]
        )
        return mixed
