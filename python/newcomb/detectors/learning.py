"""How a detector that runs a digit test learns the market."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from newcomb.detectors.interface import Split
from newcomb.inference.choices import Test
from newcomb.reading.market import Market


class LearnsByTest:
    """Leaves the summary of the market to the detector's `test`."""

    # Hidden from pydantic, so that each detector's own fields keep their stored order.
    if TYPE_CHECKING:
        test: Test

    @property
    def summarise_by(self) -> Split:
        return "product" if self.test.pools_goods else "trader"

    def summarise(self, part: Market) -> object:
        return self.test.summarise(part)

    def merge(self, states: Sequence[object]) -> object:
        return self.test.merge(states)

    def with_reference(self, state: object, reference: Market) -> object:
        return self.test.with_reference(state, reference)
