"""The two-stage test."""

from dataclasses import replace
from functools import lru_cache
from typing import Annotated, ClassVar, Literal, Self, get_args

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field, model_validator

from newcomb import _core
from newcomb._core import StoppingRule
from newcomb.base import limits, runtime
from newcomb.base.arrays import Codes, Floats, Ints
from newcomb.base.errors import LimitError, OptionError
from newcomb.inference.comparisons import Comparisons, Conclusions
from newcomb.inference.statistics import Measure
from newcomb.inference.strategy import (
    FEW_VALUES,
    INDEPENDENCE_WARNING,
    Strategy,
    check_level,
    check_seed,
)
from newcomb.laws.base import DigitLaw, Law
from newcomb.laws.digits import DigitsField
from newcomb.laws.fixed import Benford
from newcomb.reading.market import Market

# The sizes at which critical values are simulated. They change by less than their Monte Carlo error
# beyond the last, and are close to linear in 1/n between neighbours.
_ANCHORS = np.r_[1:50, 50 * 2 ** np.arange(11)]
_Stage = Literal["first_two", "first", "second"]
_STAGES: tuple[_Stage, ...] = get_args(_Stage)


class TwoStageTest(Strategy):
    """Tests the first two digits, and then asks which digit is to blame (Barabesi et al. 2018).

    A trader is rejected when V12 passes its exact 1 - alpha quantile, and V1 or V2 passes its own
    among the replicates that did so too. That decision, at `alpha` (0.01 by default), is `flagged`,
    and `pattern` names the digit. The `p_value` is that of the first stage alone, so it can be
    small without a flag. The null hypothesis is that the rows are independent draws from `law`.
    Real traders repeat shipments, so this raises many false alarms on real data.

    Args:
        law: The law that honest digits follow. It cannot be a fitted one.
        kept: How many replicates beyond the first stage set the second stage's critical values.
        digits: Which of V12, V1 and V2 is reported as the statistic. The decision always uses all
            three.
    """

    kind: Literal["two-stage"] = "two-stage"
    law: Law = Field(default_factory=Benford)
    kept: Annotated[int, Field(ge=100, le=1_000_000)] = 5_000
    digits: DigitsField = "first_two"

    caution: ClassVar[str | None] = INDEPENDENCE_WARNING
    own_level: ClassVar[float | None] = 0.01

    @model_validator(mode="after")
    def _has_two_digits(self) -> Self:
        if self.law.is_fitted or self.digits not in _STAGES:
            raise ValueError(
                "the two-stage test needs a law that is not fitted, and the first two digits"
            )
        self.law.probabilities("first_two")
        return self

    def expected(self, counts: Codes) -> Floats:
        return self.law.probabilities("first_two")

    def bind(self, market: Market, summary: None, seed: int) -> _core.Test:
        scorer = Measure(digits="first_two", law=self.law).scorer()
        return _core.Test.exact(market.by_trader, "first_two", scorer, seed, limiting=False)

    def null_scores(self, market: Market, summary: None, trader: int, seed: int) -> Floats:
        scorer = Measure(digits=self.digits, law=self.law).scorer()
        test = _core.Test.exact(market.by_trader, self.digits, scorer, seed, limiting=False)
        return test.null_scores(trader, self.replicates)[:, 0]

    def run(
        self,
        market: Market,
        summary: None,
        traders: Ints,
        seed: int,
        rule: StoppingRule,
        earlier: Comparisons | None = None,
    ) -> Comparisons:
        first_stage = StoppingRule(rule.until, self.exceedances, open_ended=True)
        comparisons = super().run(market, summary, traders, seed, first_stage, earlier)
        observed = _stages(self.law).observe(market.by_trader, traders)
        return replace(comparisons, observed=np.stack([observed[stage] for stage in _STAGES], 1))

    def rule_to_decide(self, alpha: float) -> StoppingRule:
        return StoppingRule(0)

    def critical_values(self, n: ArrayLike, alpha: float = 0.01, *, seed: int = 0) -> Floats:
        """Give c12, c1 and c2 for traders with `n` rows, along a new last axis."""
        check_level(alpha)
        check_seed(seed)
        if self.kept / alpha > 10 * limits.REPLICATES:
            raise LimitError(
                f"alpha: keeping {self.kept:,} at {alpha:g} takes over {10 * limits.REPLICATES:,} "
                "replicates"
            )
        sizes = np.minimum(np.asarray(n), _ANCHORS[-1])
        if sizes.min(initial=1) < 1:
            raise OptionError("n: a trader has at least one row")
        around = np.searchsorted(_ANCHORS, sizes), np.searchsorted(_ANCHORS, sizes, "right") - 1
        anchors = _ANCHORS[np.unique(around)] if sizes.size else _ANCHORS[:1]
        simulated = []
        for done, anchor in enumerate(anchors.tolist()):
            runtime.report("Simulating critical values", done, len(anchors))
            simulated.append(_critical_values(self.law, anchor, alpha, self.kept, seed))
        return np.stack(
            [np.interp(-1 / sizes, -1 / anchors, stage) for stage in np.transpose(simulated)],
            axis=-1,
        )

    def conclude(self, comparisons: Comparisons, alpha: float | None, seed: int) -> Conclusions:
        critical = self.critical_values(comparisons.tested, alpha or 0.01, seed=seed)
        joint, first, second = (comparisons.observed > critical * (1 + 1e-11)).T
        names = np.array(["first two digits", "first digit", "second digit", "both digits"])
        stage = _STAGES.index(self.digits)
        return Conclusions(
            statistic=comparisons.observed[:, stage],
            p_value=comparisons.combined_p,
            critical_value=critical[:, stage],
            departure=comparisons.observed[:, 0],
            pattern=names[joint * (first + 2 * second)],
            digits=comparisons.peak_cell.astype(np.float64) + 10,
            weak=comparisons.tested < FEW_VALUES,
            rejected=joint & (first | second),
        )


def _stages(law: DigitLaw) -> _core.TwoStage:
    return _core.TwoStage(law.probabilities("first_two"))


@lru_cache(maxsize=1024)
def _critical_values(law: DigitLaw, size: int, alpha: float, kept: int, seed: int) -> list[float]:
    critical = _stages(law).critical_values(size, alpha, kept, seed)
    return [critical[stage] for stage in _STAGES]
