"""The interface that every test strategy implements."""

import math
from abc import abstractmethod
from collections.abc import Sequence
from typing import Annotated, Any, ClassVar, Generic, cast

import numpy as np
from pydantic import Field
from typing_extensions import TypeVar

from newcomb import _core
from newcomb._core import StoppingRule
from newcomb.base.arrays import Codes, Floats, Ints
from newcomb.base.errors import OptionError
from newcomb.base.family import Member, sole
from newcomb.base.model import Replicates
from newcomb.inference.comparisons import Comparisons, Conclusions
from newcomb.inference.statistics import Measure
from newcomb.laws.digits import Digits, labels, spoken
from newcomb.laws.fixed import Benford
from newcomb.reading.market import Market, MarketLike, as_market

Summary = TypeVar("Summary", default=Any)
INDEPENDENCE_WARNING = (
    "This test takes a trader's rows as independent. Real traders repeat shipments, so it raises "
    "many false alarms on real data. Use the rescaling test to choose audits."
)
# Fewer values than this can show only the grossest patterns.
FEW_VALUES = 20


class Strategy(Member, Generic[Summary]):
    """A test of whether one trader's digits are honest. Write your own as a `SimulatedTest`.

    A screen uses it in stages, so that a market in parts needs no other code: `summarise` each
    part, `merge` the summaries, `run` the traders of each part as far as needed, and `conclude`.

    Args:
        replicates: The size of the null distribution behind a critical value, or behind a p-value
            under `alpha`.
        exceedances: Under `fdr`, a trader's simulation stops once this many replicates have
            reached its score. With 10, its p-value is good to a third.
    """

    replicates: Replicates = 10_000
    exceedances: Annotated[int, Field(ge=1, le=10_000)] = 10

    score_names: ClassVar[tuple[str, ...]] = ("statistic",)
    fewest_rows: ClassVar[int] = 50
    """The rows that a trader needs for a test, unless a screen says otherwise."""
    caution: ClassVar[str | None] = None
    pools_goods: ClassVar[bool] = False
    """Whether `summarise` must see all rows of a good together."""
    own_level: ClassVar[float | None] = None
    """The default `alpha` of a test that decides at a level, and knows no false discovery rate."""

    def summarise(self, market: Market) -> Summary:
        """Extract what the test needs to know of the whole market from one part of it."""
        return cast(Summary, None)

    def merge(self, summaries: Sequence[Summary]) -> Summary:
        """Join the summaries of the parts."""
        return sole(summaries, self.kind)

    def with_reference(self, summary: Summary, reference: Market) -> Summary:
        """Let a reference market, such as last year's, inform the summary. Most tests ignore it."""
        return summary

    @abstractmethod
    def bind(self, market: Market, summary: Summary, seed: int) -> _core.Test:
        """Set the test up in the core for the traders of `market`."""

    def band_test(self, market: Market, summary: Summary, seed: int) -> _core.Test:
        """Set up the null whose digit counts show what is usual for a trader."""
        return self.bind(market, summary, seed)

    @abstractmethod
    def conclude(self, comparisons: Comparisons, alpha: float | None, seed: int) -> Conclusions:
        """Read the conclusions off finished comparisons."""

    def expected(self, counts: Codes) -> Floats:
        """Give the law that these counts of the `null_digits` are held to."""
        return Benford().probabilities(self.null_digits)

    def tested_counts(
        self, market: Market, summary: Summary, traders: Ints, digits: Digits
    ) -> Codes:
        """Count the digits of the values that are tested, one row per trader."""
        return market.by_trader.counts(traders, digits)

    @property
    def null_digits(self) -> Digits:
        """The digits whose counts the null simulates."""
        return "first_two"

    @property
    def label(self) -> str:
        """A short name for tables."""
        own = self.model_dump(exclude_defaults=True, exclude={"kind", "replicates", "exceedances"})
        values = [getattr(self, name) for name in own]
        return " ".join([self.kind, *(str(getattr(value, "kind", value)) for value in values)])

    def run(
        self,
        market: Market,
        summary: Summary,
        traders: Ints,
        seed: int,
        rule: StoppingRule,
        earlier: Comparisons | None = None,
    ) -> Comparisons:
        """Score the traders and compare them with replicates, as far as `rule` says."""
        return Comparisons.run(self.bind(market, summary, seed), traders, rule, earlier)

    def rule_at(self, alpha: float) -> StoppingRule:
        """Give the paper's rule: a fixed number of replicates, at least 10 beyond the level."""
        level = alpha / len(self.score_names)
        replicates = max(self.replicates, math.ceil(10 / level))
        return StoppingRule(replicates, critical_rank=math.floor(level * (replicates + 1) + 1e-9))

    def rule_to_decide(self, alpha: float) -> StoppingRule:
        """Give a rule for the decision of `rule_at` alone, which is known at the critical rank."""
        full = self.rule_at(alpha)
        return StoppingRule(full.until, stop_at=full.critical_rank)

    def summary_of(self, market: Market, reference: Market | None = None) -> Summary:
        """Summarise a whole market, once."""
        summary = market.once(self, lambda: self.merge([self.summarise(market)]))
        if reference is None:
            return summary
        return self.with_reference(summary, reference.as_reference_for(market.rows.currencies))

    def null_distribution(
        self,
        market: MarketLike,
        trader: object,
        *,
        seed: int = 0,
        currency: str | None = None,
        reference: Market | None = None,
    ) -> Floats:
        """Simulate `replicates` values of the statistic for one trader, were it honest.

        A test with several scores gives one column for each of `score_names`.

        Args:
            market: The market that the trader is in.
            trader: The trader's id.
            seed: Fixes the replicates, which are those of a screen with the same seed.
            currency: Which of the trader's currencies is meant, if it has several.
            reference: A market that supplies the pools, such as last year's.
        """
        check_seed(seed)
        own, code = as_market(market).locate(trader, currency)
        return self.null_scores(own, self.summary_of(own, reference), code, seed)

    def null_scores(self, market: Market, summary: Summary, trader: int, seed: int) -> Floats:
        """Give the null distribution of the trader with this code."""
        scores = self.bind(market, summary, seed).null_scores(trader, self.replicates)
        return scores if len(self.score_names) > 1 else scores[:, 0]

    def critical_value(
        self,
        market: MarketLike,
        trader: object,
        alpha: float = 0.01,
        *,
        seed: int = 0,
        currency: str | None = None,
        reference: Market | None = None,
    ) -> float:
        """Give the value that one trader's statistic must pass to be rejected at `alpha`.

        The other arguments are those of `null_distribution`.
        """
        check_seed(seed)
        check_level(alpha)
        own, code = as_market(market).locate(trader, currency)
        summary, rule = self.summary_of(own, reference), self.rule_at(alpha)
        comparisons = self.run(own, summary, np.array([code]), seed, rule)
        return float(self.conclude(comparisons, alpha, seed).critical_value[0])


def check_seed(seed: int) -> None:
    """Refuse a seed that the core cannot take."""
    if not (isinstance(seed, int | np.integer) and 0 <= seed < 2**64):
        raise OptionError(f"seed: must be a whole number from 0 to 2^64 - 1, not {seed!r}")


def check_level(alpha: float) -> None:
    """Refuse a level that no simulation could resolve."""
    if not 1e-6 <= alpha <= 0.5:
        raise OptionError(f"alpha: must be from 0.000001 to 0.5, not {alpha!r}")


class CountStrategy(Strategy[Summary], Measure):
    """A test that compares one statistic of all of a trader's rows with its null."""

    caution: ClassVar[str | None] = INDEPENDENCE_WARNING

    @property
    def null_digits(self) -> Digits:
        return self.digits

    def expected(self, counts: Codes) -> Floats:
        if self.law.is_fitted and np.count_nonzero(counts) == 1:
            return np.where(counts > 0, 1.0, 0.0)
        return self.law.fit_counts(counts.astype(np.int64), self.digits).probabilities(self.digits)

    def null_scores(self, market: Market, summary: Summary, trader: int, seed: int) -> Floats:
        return self.reported(super().null_scores(market, summary, trader, seed))

    def conclude(self, comparisons: Comparisons, alpha: float | None, seed: int) -> Conclusions:
        return Conclusions(
            statistic=self.reported(comparisons.observed[:, 0]),
            p_value=comparisons.combined_p,
            critical_value=self.reported(comparisons.critical[:, 0]),
            departure=comparisons.observed[:, 0],
            pattern=np.full(len(comparisons.tested), spoken(self.digits)),
            digits=labels(self.digits)[comparisons.peak_cell].astype(np.float64),
            weak=comparisons.tested < FEW_VALUES,
        )
