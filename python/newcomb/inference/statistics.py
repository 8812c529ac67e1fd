"""The statistics of digit counts: those of the core by name, and users' own."""

from abc import abstractmethod
from functools import lru_cache
from typing import Annotated, Literal, Self, TypeAlias, get_args

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field, model_validator

from newcomb import _core
from newcomb.base import portable
from newcomb.base.arrays import Codes, Floats, Ints
from newcomb.base.errors import ContractError
from newcomb.base.family import Member, OfFamily
from newcomb.base.model import Model
from newcomb.laws.base import DigitLaw, Law
from newcomb.laws.digits import Digits, DigitsField
from newcomb.laws.fixed import Benford

StatisticName: TypeAlias = Literal[
    "chi2",
    "g",
    "freeman_tukey",
    "neyman",
    "power_divergence",
    "kuiper",
    "ks",
    "chebyshev",
    "euclidean",
    "freedman",
    "mean_digit",
    "correlation",
    "mad",
    "ssd",
    "bayes_factor",
]
_NAMED_POWERS = {"g": 0.0, "freeman_tukey": -0.5, "neyman": -2.0}


class Statistic(Member):
    """The base of a statistic of your own, which scores digit counts against a law.

    It works with every law and every null that a built-in statistic does. The nulls are drawn in
    Rust, and `score` is handed up to 4,096 replicates at a time.

    >>> class LargestGap(Statistic):
    ...     def score(self, counts, expected):
    ...         return np.abs(counts / counts.sum(axis=1, keepdims=True) - expected).max(axis=1)
    >>> from newcomb import conformance
    >>> fit = conformance(counts=[50, 18, 12, 10, 4, 3, 1, 1, 1], statistic="largest-gap")
    >>> round(fit.statistic, 3)
    0.199
    """

    @abstractmethod
    def score(self, counts: Ints, expected: Floats) -> ArrayLike:
        """Give one number for each sample, which is larger the worse the sample fits.

        Args:
            counts: One row per sample, and one column per digit, from the smallest up.
            expected: The law's probabilities, in the same shape. A fitted law differs by row.
        """

    def _scores(self, counts: Codes, laws: Floats) -> Floats:
        scores = self.score(counts.astype(np.int64), np.broadcast_to(laws, counts.shape))
        return checked_scores(scores, len(counts), f"{self.kind}: score")


def checked_scores(scores: ArrayLike, size: int, source: str) -> Floats:
    """Refuse a user's scores that could not be ranked, and would pass for evidence."""
    array = np.asarray(scores, np.float64)
    if array.shape != (size,) or np.isnan(array).any():
        found = "NaN" if array.shape == (size,) else f"an array of shape {array.shape}"
        raise ContractError(f"{source} must give {size:,} numbers here, but it gave {found}")
    return array


@lru_cache(maxsize=64)
def _scorer(statistic: str, power: float, law: DigitLaw, digits: Digits) -> _core.Scorer:
    laws = law.family(digits)
    return _core.Scorer(statistic, power, laws.ravel(), laws.shape[1])


class Measure(Model):
    """A statistic of some digits against a law.

    Args:
        digits: The digits that are tested: "first", "second", "third", "first_two" or
            "first_three".
        statistic: What measures the gap between the digits and the law, such as "chi2", "g",
            "kuiper", "ks" or "mad".
        power: The Cressie-Read index of the "power_divergence" statistic.
        law: The law that honest digits follow, such as "benford", "el" or "bel".
    """

    digits: DigitsField = "first"
    statistic: Annotated[
        StatisticName | Statistic, OfFamily(Statistic, names=get_args(StatisticName))
    ] = "chi2"
    power: Annotated[float, Field(ge=-5, le=5)] = 2 / 3
    law: Law = Field(default_factory=Benford)

    @model_validator(mode="after")
    def _is_defined(self) -> Self:
        if self.law.is_fitted:
            if self.statistic == "mean_digit":
                raise ValueError(
                    "a fitted law has the sample's mean digit, so mean_digit cannot test it"
                )
        elif (
            np.ptp(self.law.probabilities(self.digits)) < 1e-12 and self.statistic == "correlation"
        ):
            raise ValueError("the correlation with a uniform law is not defined")
        return self

    @property
    def is_divergence(self) -> bool:
        """Whether the statistic tends to chi-square under a law that is not fitted."""
        return self.statistic in ("chi2", "power_divergence", *_NAMED_POWERS)

    @property
    def is_built_in(self) -> bool:
        return isinstance(self.statistic, str)

    @property
    def statistic_name(self) -> str:
        return self.statistic if isinstance(self.statistic, str) else self.statistic.kind

    def scorer(self) -> _core.Scorer:
        if isinstance(self.statistic, Statistic):
            return _scorer("chi2", 0, self.law, self.digits).with_statistic(self.statistic._scores)
        named = self.statistic in _NAMED_POWERS
        power = _NAMED_POWERS.get(self.statistic, self.power)
        return _scorer(
            "power_divergence" if named else self.statistic, power, self.law, self.digits
        )

    def reported(self, scores: Floats) -> Floats:
        """Turn scores, which are large when the fit is bad, into the statistic as it is quoted."""
        return 1 - scores if self.statistic == "correlation" else scores

    def chi_square_tail(self, scores: Floats) -> Floats:
        """Give the asymptotic p-values of a divergence, kept above zero."""
        return portable.chi_square_tail(self._freedom(), scores)

    def chi_square_point(self, alpha: float) -> float:
        """Give the asymptotic critical value of a divergence."""
        return portable.chi_square_point(self._freedom(), alpha)

    def _freedom(self) -> int:
        return max(1, int(np.count_nonzero(self.law.probabilities(self.digits))) - 1)
