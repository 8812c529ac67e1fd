"""The statistics of digit counts by name. The core computes them all."""

from functools import lru_cache
from typing import Annotated, Literal, Self, TypeAlias

import numpy as np
from pydantic import BeforeValidator, Field, model_validator

from newcomb import _core
from newcomb.arrays import Floats
from newcomb.laws.base import DigitLaw
from newcomb.laws.composite import Law
from newcomb.laws.digits import Digits, DigitsField
from newcomb.laws.fixed import Benford
from newcomb.model import Model, tidy_name

Statistic: TypeAlias = Literal[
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


@lru_cache(maxsize=64)
def _scorer(statistic: str, power: float, law: DigitLaw, digits: Digits) -> _core.Scorer:
    laws = law.family(digits)
    return _core.Scorer(statistic, power, laws.ravel(), laws.shape[1])


class Measure(Model):
    """A statistic of some digits against a law."""

    digits: DigitsField = "first"
    statistic: Annotated[Statistic, BeforeValidator(tidy_name)] = "chi2"
    power: Annotated[float, Field(ge=-5, le=5)] = 2 / 3
    """The Cressie-Read index of "power_divergence"."""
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

    def scorer(self) -> _core.Scorer:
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
        from scipy.special import chdtrc

        return np.maximum(chdtrc(self._freedom(), scores), np.finfo(np.float64).tiny)

    def chi_square_point(self, alpha: float) -> float:
        """Give the asymptotic critical value of a divergence."""
        from scipy.special import chdtri

        return float(chdtri(self._freedom(), alpha))

    def _freedom(self) -> int:
        return max(1, int(np.count_nonzero(self.law.probabilities(self.digits))) - 1)
