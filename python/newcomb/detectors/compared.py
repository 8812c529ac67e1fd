"""A further digit test, whose p-values stand beside those of the test that decides."""

import re
from typing import Annotated, ClassVar, Literal

import numpy as np
import polars as pl
from pydantic import Field

from newcomb._core import StoppingRule
from newcomb.base import runtime
from newcomb.base.arrays import nullable
from newcomb.detectors.context import Roster
from newcomb.detectors.findings import Findings, Overview
from newcomb.detectors.interface import Detector
from newcomb.detectors.learning import LearnsByTest
from newcomb.inference.choices import Test
from newcomb.reading.market import Market

# With so many replicates beyond its score, a trader's p-value is good to a tenth.
_EXCEEDANCES = 100


class ComparedTest(LearnsByTest, Detector[object]):
    """Adds one test's p-values to the ranked list, as in the case study of Cerioli et al. (2019).

    Args:
        test: The test.
        min_transactions: The usable rows that a trader needs for it.
    """

    kind: Literal["compared-test"] = "compared-test"
    test: Test
    min_transactions: Annotated[int, Field(ge=1, le=2**32)] | None = None

    survives_fork: ClassVar[bool] = True

    def score(self, part: Market, state: object) -> Findings:
        test, p_values = self.test, np.full(len(part.trader_sizes), np.nan)
        eligible = np.flatnonzero(part.trader_sizes >= (self.min_transactions or test.fewest_rows))
        rule = StoppingRule(test.replicates, stop_at=_EXCEEDANCES)
        with runtime.stage(f"Running the {test.label} test", len(eligible)):
            comparisons = test.run(part, state, eligible, self.seed, rule)
        p_values[eligible] = np.where(comparisons.tested > 0, comparisons.combined_p, np.nan)
        name = re.sub(r"\W+", "_", test.label)
        measures = [part.traders.names.alias("trader"), nullable(f"{name}_p_value", p_values)]
        return Findings(measures=pl.DataFrame(measures))

    def overview(self, roster: Roster, found: pl.DataFrame, roles: frozenset[str]) -> Overview:
        if not self.test.caution:
            return Overview("")
        return Overview(
            "",
            notes=[
                f"The {self.test.label} test is only shown for comparison. It takes rows as "
                "independent, so it gives small p-values to many honest traders."
            ],
        )
