"""Resumable Monte Carlo state, and the p-values that it gives."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Self

import numpy as np
from numpy.typing import NDArray

from newcomb import _core
from newcomb.arrays import Codes, Floats, Index, Ints, Mask

NEVER = 2**63


@dataclass(frozen=True)
class Plan:
    """How far a run goes."""

    until: int
    """The number of replicates to reach."""
    stop_at: int = NEVER
    """The number of exceedances at which a score stops early (Besag and Clifford 1991)."""
    critical_rank: int = 0
    """If not 0, the critical value is the simulated score with this rank from the top."""


@dataclass
class Tracks:
    """One row per trader, and where there are two axes, one column per score."""

    samples: Codes
    """The values tested, their groups, and the cells of the most telling digits and first digit."""
    observed: Floats
    departure: Floats
    """How far the digits depart from the law, which orders traders with equal p-values."""
    critical: Floats
    state: NDArray[np.uint64]
    """Each score's replicates and exceedances."""
    p_values: Floats
    running: Mask
    """Whether more replicates could still lower the trader's p-value."""

    @classmethod
    def run(
        cls,
        test: _core.Test,
        scores: int,
        traders: Ints,
        plan: Plan,
        resumed: NDArray[np.uint64] | None = None,
    ) -> Self:
        """Run the traders on from `resumed`, their `state` so far."""
        start = np.zeros(0, np.uint64) if resumed is None else resumed.ravel()
        samples, scored, state = test.advance(
            traders, start, plan.until, plan.stop_at, plan.critical_rank
        )
        samples, state = samples.reshape(-1, 4), state.reshape(-1, scores, 2)
        observed, departure, critical, p_values = scored.reshape(-1, scores, 4).transpose(2, 0, 1)
        tested = samples[:, 0] > 0
        p_values[~tested] = np.nan
        running = tested & (state[:, :, 1] < plan.stop_at).any(axis=1) & (plan.stop_at != NEVER)
        return cls(samples, observed, departure, critical, state, p_values, running)

    @classmethod
    def concat(cls, parts: Sequence[Self]) -> Self:
        return cls(
            *(
                np.concatenate([getattr(part, field.name) for part in parts])
                for field in fields(cls)
            )
        )

    def update(self, traders: Index, later: Self) -> None:
        """Take over the later state of some traders."""
        for field in fields(self):
            getattr(self, field.name)[traders] = getattr(later, field.name)

    @property
    def combined_p(self) -> Floats:
        """The smallest p-value of each trader, times the number of scores."""
        combined: Floats = np.minimum(1, self.p_values.shape[1] * self.p_values.min(axis=1))
        return combined

    @property
    def leading_score(self) -> Ints:
        """The score with the smallest p-value and, among equals, the largest departure."""
        smallest = self.p_values <= self.p_values.min(axis=1, keepdims=True)
        leading: Ints = np.where(smallest, self.departure, -np.inf).argmax(axis=1)
        return leading


@dataclass(frozen=True)
class Findings:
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
