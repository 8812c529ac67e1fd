"""The interface that every detector implements."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar, Generic, Literal, TypeAlias, cast

import numpy as np
import polars as pl
from typing_extensions import TypeVar

from newcomb.base.arrays import joined, only, take
from newcomb.base.family import Member, named_rng, sole
from newcomb.base.model import Seed
from newcomb.base.words import counted
from newcomb.detectors.context import Case, Roster, Run
from newcomb.detectors.findings import Exhibit, Findings, Overview
from newcomb.reading.market import Market

State = TypeVar("State", default=Any)
Split: TypeAlias = Literal["trader", "product"]


class Detector(Member, Generic[State]):
    """Learns what is usual from a market, and then scores rows against that.

    Only `score` must be written. A screen calls `summarise` on each part of the market, `merge` on
    their states, `score` on each part, and `settle` once. A part is never empty, and lies within
    one currency and one stratum, each of which has a state of its own. `explain` is called later,
    for the traders that someone looks at. `newcomb.check_detector` tries all this on a detector.

    A field that has the name of a setting of the screen, such as `seed` or `min_transactions`,
    takes the screen's value as long as it is left at its default.

    Args:
        seed: Fixes whatever the detector draws at random.

    >>> class Large(Detector):
    ...     def score(self, part, state):
    ...         names = [name for name, rows in part.each_trader() if part.values[rows].max() > 99]
    ...         return Findings([dict(trader=one, grade="weak", reason="Large.") for one in names])
    >>> from newcomb import screen
    >>> screen({"trader": ["A", "B"], "value": [5, 500]}, detectors=[Large()]).findings.row(0)
    ('B', 'large', 'weak', None, 'Large.', None)
    """

    seed: Seed = 0

    needs: ClassVar[frozenset[str]] = frozenset()
    """The roles, beside the trader and the value, without which it is skipped."""
    split_by: ClassVar[Split] = "trader"
    """Whether a part must hold all rows of its traders, or all rows of its products."""
    sort_by: ClassVar[tuple[str, ...]] = ()
    """The measures that order the ranked list, with a minus before one whose largest come first."""
    blank: ClassVar[dict[str, tuple[object, type[pl.DataType]]]] = {}
    """The value and type of each measure that the ranked list keeps if the detector is skipped."""
    survives_fork: ClassVar[bool] = False
    """Whether it runs no Polars query, so that it cannot hang in a forked process."""

    @property
    def summarise_by(self) -> Split:
        """How the market is split for `summarise`."""
        return self.split_by

    def summarise(self, part: Market) -> State:
        """Extract from one part what the detector needs to know of the whole market."""
        return cast(State, None)

    def merge(self, states: Sequence[State]) -> State:
        """Join the states of the parts. The outcome must not depend on how the market was split."""
        return sole(states, self.kind)

    def with_reference(self, state: State, reference: Market) -> State:
        """Learn from a reference market, such as last year's, in place of the screened one."""
        return self.merge([self.summarise(reference)])

    @abstractmethod
    def score(self, part: Market, state: State) -> Findings:
        """Judge the traders in one part."""

    def condense(self, findings: list[Findings], roster: Roster) -> list[Findings]:
        """Shrink the findings of the parts so far, for a detector that splits by product.

        Each such part may have measures of every trader, and all of them would not fit in memory.
        """
        return findings

    def settle(self, findings: Findings, run: Run) -> Findings:
        """Take the steps that need the findings of all parts, such as a false discovery rule."""
        return findings

    def explain(self, case: Case, state: State) -> list[Exhibit]:
        """Show the evidence on one trader, whether or not anything was found."""
        return []

    def rows_to_pull(self, case: Case, state: State) -> pl.DataFrame:
        """List one trader's declarations to pull, as the `rows` of `Findings` do."""
        return case.marked

    def remark(self, case: Case) -> str:
        """Say in a sentence, if it is worth one, why nothing was found on a trader."""
        return ""

    def overview(self, roster: Roster, found: pl.DataFrame, roles: frozenset[str]) -> Overview:
        """Sum the screen up, from the ranked `roster.traders` and this detector's findings."""
        places = roster.places(found)
        return Overview(
            f"The {self.kind} detector found something on {counted(len(set(places)), 'trader')}.",
            exhibits=[
                Exhibit(
                    f"Findings of {self.kind}",
                    joined(take(only(roster.traders, "rank"), places), *found),
                )
            ],
        )

    def rng(self, *names: object) -> np.random.Generator:
        """Give random numbers that depend on the seed and on `names`, such as a trader, alone."""
        return named_rng(self.seed, self.kind, *names)
