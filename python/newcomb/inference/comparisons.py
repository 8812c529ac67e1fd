"""How traders' scores have fared against their nulls so far, and what a test concludes."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import reduce
from typing import Self

import numpy as np
from numpy.typing import NDArray

from newcomb import _core
from newcomb.base.arrays import Codes, Floats, Index, Ints, Mask


@dataclass
class Comparisons:
    """One row per trader, and where there are two axes, one column per score."""

    tested: Codes
    """The number of values that the test used."""
    groups: Codes
    """The number of independent units that they form."""
    peak_cell: Codes
    """The cell with the most telling excess."""
    peak_first_cell: Codes
    least_p: Floats
    """A bound under which the trader's p-value cannot fall."""
    observed: Floats
    departure: Floats
    """How far the digits depart from the law, which orders traders with equal p-values."""
    critical: Floats
    p_values: Floats
    replicates: NDArray[np.uint64]
    exceedances: NDArray[np.uint64]
    unsettled: Mask
    """Whether more replicates could still lower the trader's p-value."""

    @classmethod
    def run(
        cls,
        test: _core.Test,
        traders: Ints,
        rule: _core.StoppingRule,
        earlier: "Comparisons | None" = None,
    ) -> Self:
        """Run the traders as far as `rule` says, from where an `earlier` run left them."""
        resumed = (earlier.replicates, earlier.exceedances) if earlier else ()
        return cls(**test.advance(traders, rule, *resumed))

    @classmethod
    def concat(cls, parts: Sequence[Self]) -> Self:
        return cls(
            *(np.concatenate([getattr(part, own.name) for part in parts]) for own in fields(cls))
        )

    def take(self, traders: Index) -> Self:
        return type(self)(*(getattr(self, own.name)[traders] for own in fields(self)))

    def update(self, traders: Index, later: Self) -> None:
        """Take over the later state of some traders."""
        for own in fields(self):
            getattr(self, own.name)[traders] = getattr(later, own.name)

    @property
    def _smallest_p(self) -> Floats:
        # Column by column, since NumPy is slow along short rows.
        return np.asarray(reduce(np.minimum, self.p_values.T))

    @property
    def most_replicates(self) -> NDArray[np.uint64]:
        """How far each trader's longest run has come."""
        return np.asarray(reduce(np.maximum, self.replicates.T))

    @property
    def combined_p(self) -> Floats:
        """The smallest p-value of each trader, times the number of scores."""
        combined: Floats = np.clip(self.p_values.shape[1] * self._smallest_p, self.least_p, 1)
        return combined

    @property
    def leading_score(self) -> Ints:
        """The score with the smallest p-value and, among equals, the largest departure."""
        smallest = self.p_values <= self._smallest_p[:, None]
        leading: Ints = np.where(smallest, self.departure, -np.inf).argmax(axis=1)
        return leading


@dataclass(frozen=True)
class Conclusions:
    """What a test concludes, one entry per trader."""

    statistic: Floats
    p_value: Floats
    critical_value: Floats
    departure: Floats
    pattern: NDArray[np.str_]
    digits: Floats
    """The digits with the most telling excess, or NaN."""
    weak: Mask
    rejected: Mask | None = None
    """The test's own decision, if that is not simply the p-value against the level."""

    def at_level(self, alpha: float) -> Mask:
        """Decide for each trader on its own."""
        return self.p_value <= alpha * (1 + 1e-12) if self.rejected is None else self.rejected
