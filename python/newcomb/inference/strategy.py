"""The interface that every test strategy implements."""

import math
from abc import abstractmethod
from collections.abc import Sequence
from typing import Annotated, Any, ClassVar

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from newcomb import _core
from newcomb.arrays import Codes, Floats, Ints
from newcomb.errors import OptionError
from newcomb.inference.statistics import Measure
from newcomb.inference.tracks import Findings, Plan, Tracks
from newcomb.laws.digits import Digits, labels, spoken
from newcomb.market.market import Market, as_market
from newcomb.model import Model, Replicates

INDEPENDENCE_WARNING = (
    "This test takes a trader's rows as independent. Real traders repeat shipments, so it raises "
    "many false alarms on real data. Use the rescaling test to choose audits."
)
# Fewer values than this can show only the grossest patterns.
FEW_VALUES = 20


class Strategy(Model):
    """A test of whether one trader's digits are honest.

    A screen uses it in stages, so that a market in parts needs no other code: `summarise` each
    part, `merge` the summaries, `run` the traders of each part as far as needed, and `conclude`.
    """

    kind: str
    replicates: Replicates = 10_000
    """The size of the null distribution behind a critical value, or a p-value under `alpha`."""
    exceedances: Annotated[int, Field(ge=1, le=10_000)] = 10
    """Under `fdr`, a trader stops at this many. With 10, its p-value is good to a third."""

    score_names: ClassVar[tuple[str, ...]] = ("statistic",)
    caution: ClassVar[str | None] = INDEPENDENCE_WARNING
    pools_goods: ClassVar[bool] = False
    """Whether `summarise` must see all rows of a good together."""
    own_level: ClassVar[float | None] = None
    """The default `alpha` of a test that decides at a level, and knows no false discovery rate."""

    def summarise(self, market: Market) -> Any:
        """Extract what the test needs to know of the whole market from one part of it."""
        return None

    def merge(self, summaries: Sequence[Any], reference: Market | None) -> Any:
        """Join the parts' summaries, and any reference market, into the one that `bind` takes."""
        return None

    @abstractmethod
    def bind(self, market: Market, summary: Any, seed: int) -> _core.Test:
        """Set the test up in the core for the traders of `market`."""

    def band_test(self, market: Market, summary: Any, seed: int) -> _core.Test:
        """Set up the null whose digit counts show what is usual for a trader."""
        return self.bind(market, summary, seed)

    @abstractmethod
    def conclude(self, tracks: Tracks, alpha: float | None, seed: int) -> Findings:
        """Read the findings off finished tracks."""

    @abstractmethod
    def expected(self, counts: Codes) -> Floats:
        """Give the law that these counts of the `null_digits` are held to."""

    def tested_counts(self, market: Market, summary: Any, traders: Ints, digits: Digits) -> Codes:
        """Count the digits of the values that are tested, one row per trader."""
        return market.book.counts(traders, digits).reshape(len(traders), -1)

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
        summary: Any,
        traders: Ints,
        seed: int,
        plan: Plan,
        resumed: NDArray[np.uint64] | None = None,
    ) -> Tracks:
        """Score the traders and compare them with replicates, as far as `plan` says."""
        return Tracks.run(
            self.bind(market, summary, seed), len(self.score_names), traders, plan, resumed
        )

    def plan_at(self, alpha: float) -> Plan:
        """Plan the paper's rule: a fixed number of replicates, at least 10 beyond the level."""
        level = alpha / len(self.score_names)
        replicates = max(self.replicates, math.ceil(10 / level))
        return Plan(replicates, critical_rank=math.floor(level * (replicates + 1) + 1e-9))

    def plan_to_decide(self, alpha: float) -> Plan:
        """Plan only for the decision of `plan_at`, which is known at the critical rank."""
        full = self.plan_at(alpha)
        return Plan(full.until, stop_at=full.critical_rank)

    def summary_of(self, market: Market, reference: Market | None = None) -> Any:
        """Summarise a whole market, once."""
        if reference is not None:
            return self.merge(
                [self.summarise(market)], reference.as_reference_for(market.table.currencies)
            )
        if self not in market.prepared:
            market.prepared[self] = self.merge([self.summarise(market)], None)
        return market.prepared[self]

    def null_distribution(
        self,
        market: Any,
        trader: object,
        *,
        seed: int = 0,
        currency: str | None = None,
        reference: Market | None = None,
    ) -> Floats:
        """Simulate `replicates` values of the statistic for one trader, were it honest.

        A test with several scores gives one column for each of `score_names`.
        """
        check_seed(seed)
        market = as_market(market)
        account = market.account_of(trader, currency)
        return self.simulate(market, self.summary_of(market, reference), account, seed)

    def simulate(self, market: Market, summary: Any, account: int, seed: int) -> Floats:
        """Give the null distribution of an account."""
        scores = self.bind(market, summary, seed).null_scores(account, self.replicates)
        return scores.reshape(self.replicates, -1) if len(self.score_names) > 1 else scores

    def critical_value(
        self,
        market: Any,
        trader: object,
        alpha: float = 0.01,
        *,
        seed: int = 0,
        currency: str | None = None,
        reference: Market | None = None,
    ) -> float:
        """Give the value that one trader's statistic must pass to be rejected at `alpha`."""
        check_seed(seed)
        check_level(alpha)
        market = as_market(market)
        account = np.array([market.account_of(trader, currency)])
        tracks = self.run(
            market, self.summary_of(market, reference), account, seed, self.plan_at(alpha)
        )
        return float(self.conclude(tracks, alpha, seed).critical_value[0])


def check_seed(seed: int) -> None:
    """Refuse a seed that the core cannot take."""
    if not (isinstance(seed, int | np.integer) and 0 <= seed < 2**64):
        raise OptionError(f"seed: must be a whole number from 0 to 2^64 - 1, not {seed!r}")


def check_level(alpha: float) -> None:
    """Refuse a level that no simulation could resolve."""
    if not 1e-6 <= alpha <= 0.5:
        raise OptionError(f"alpha: must be from 0.000001 to 0.5, not {alpha!r}")


class CountStrategy(Strategy, Measure):
    """A test that compares one statistic of all of a trader's rows with its null."""

    @property
    def null_digits(self) -> Digits:
        return self.digits

    def expected(self, counts: Codes) -> Floats:
        if self.law.is_fitted and np.count_nonzero(counts) == 1:
            return np.where(counts > 0, 1.0, 0.0)
        return self.law.fit_counts(counts.astype(np.int64), self.digits).probabilities(self.digits)

    def simulate(self, market: Market, summary: Any, account: int, seed: int) -> Floats:
        return self.reported(super().simulate(market, summary, account, seed))

    def conclude(self, tracks: Tracks, alpha: float | None, seed: int) -> Findings:
        return Findings(
            statistic=self.reported(tracks.observed[:, 0]),
            p_value=tracks.combined_p,
            critical_value=self.reported(tracks.critical[:, 0]),
            departure=tracks.observed[:, 0],
            pattern=np.full(len(tracks.samples), spoken(self.digits)),
            digits=labels(self.digits)[tracks.samples[:, 2]].astype(np.float64),
            weak=tracks.samples[:, 0] < FEW_VALUES,
        )
