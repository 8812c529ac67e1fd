"""The traders with enough rows for a test, from all parts of a market."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from newcomb.base.arrays import Array, Floats, Ints
from newcomb.detectors.context import Run
from newcomb.detectors.digits.rounds import size_weights
from newcomb.inference.comparisons import Comparisons

Outcome = TypeVar("Outcome")


@dataclass(frozen=True)
class Started:
    """The first round of a part: its traders' sizes, those with enough rows, and how they fared."""

    sizes: Ints
    eligible: Ints
    comparisons: Comparisons


class Entrants:
    """The eligible traders of all parts, one after another."""

    def __init__(self, parts: Sequence[Started], run: Run) -> None:
        self.run = run
        self.comparisons = Comparisons.concat([part.comparisons for part in parts])
        self.codes = np.concatenate([part.eligible for part in parts])
        self.sizes = np.concatenate([part.sizes[part.eligible] for part in parts])
        firsts = np.cumsum([0] + [len(part.sizes) for part in parts])
        self.places = np.concatenate(
            [at + part.eligible for at, part in zip(firsts, parts, strict=False)]
        )
        """Each one's place among all traders."""
        self._ends = np.cumsum([len(part.eligible) for part in parts])
        self._is_tested = self.comparisons.tested > 0
        self.weights = np.ones(len(self.codes))
        self.weights[self._is_tested] = size_weights(self.sizes[self._is_tested])

    def visit(self, task: Callable[..., Outcome], chosen: Ints) -> list[Outcome]:
        """Run a task on each part with any of the chosen, on their codes and comparisons."""
        shares = np.split(chosen, np.searchsorted(chosen, self._ends[:-1]))
        requests = [
            (self.codes[own], self.comparisons.take(own)) if len(own) else None for own in shares
        ]
        return self.run.revisit(task, requests, [self.codes[own] for own in shares])

    def spread(self, values: Array, size: int, filler: float = np.nan) -> Floats:
        """Give each of all traders a value, of which only the tested have their own."""
        full = np.full(size, filler, np.float64)
        full[self.places[self._is_tested]] = values[self._is_tested]
        return full
