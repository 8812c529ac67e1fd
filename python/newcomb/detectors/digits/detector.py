"""The digit detector: a test of each trader, and a rule that turns p-values into flags."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Annotated, ClassVar, Literal, Self, cast

import numpy as np
import polars as pl
from pydantic import Field, model_validator

from newcomb._core import StoppingRule
from newcomb.base import runtime
from newcomb.base.arrays import Array, Floats, Ints, joined, nullable, only, ordered, texts, where
from newcomb.base.model import Level, Model
from newcomb.base.words import counted
from newcomb.detectors.context import Case, Roster, Run
from newcomb.detectors.digits import wording
from newcomb.detectors.digits.discoveries import RESOLUTION, q_values, replicates_for, rounds
from newcomb.detectors.digits.evidence import DigitEvidence
from newcomb.detectors.digits.health import STATUSES, Health
from newcomb.detectors.digits.invented import WORTH_ESTIMATING, invented_shares
from newcomb.detectors.findings import KEYS, Exhibit, Findings, Overview
from newcomb.detectors.interface import Detector, Split
from newcomb.inference.choices import RescalingTest, Test
from newcomb.inference.comparisons import Comparisons
from newcomb.reading.market import Market

_LISTED = 300


class DigitSettings(Model):
    """The settings that a screen shares with the digit detector.

    Args:
        test: The test of each trader's digits: "rescaling", which is the default, "basket",
            "market", "two-stage", "exact" or "asymptotic".
        fdr: The expected share of flags that are due to chance. It is 0.05 unless `alpha` is given.
        alpha: Instead of `fdr`, test each trader at this level, as the paper does.
        min_transactions: The usable rows that a trader needs for a test.
    """

    test: Test = Field(default_factory=RescalingTest)
    fdr: Level | None = None
    alpha: Level | None = None
    min_transactions: Annotated[int, Field(ge=1, le=2**32)] = 50

    @model_validator(mode="after")
    def _one_rule(self) -> Self:
        if self.fdr and self.alpha:
            raise ValueError("give fdr or alpha, not both")
        return self

    @property
    def level(self) -> float | None:
        """The level of each trader's test, or None under the false discovery rate."""
        return self.alpha or self.test.own_level

    @property
    def rate(self) -> float:
        """The false discovery rate that is controlled when there is no `level`."""
        return self.fdr or 0.05

    @property
    def rule(self) -> str:
        """The rule for a flag, in words."""
        if self.level:
            return f"each trader tested at {100 * self.level:g}%"
        return f"false discovery rate {100 * self.rate:g}%"


@dataclass(frozen=True)
class _Started:
    """The first round of a part: the codes of the traders with enough rows, and how they fared."""

    traders: int
    eligible: Ints
    comparisons: Comparisons


class DigitDetector(Detector[object], DigitSettings):
    """Flags traders whose values have leading digits that look invented.

    >>> from newcomb import DiracFraud, SyntheticMarket, plant, screen
    >>> market = SyntheticMarket(traders=50).generate()
    >>> planted = plant(market, DiracFraud(pair=47), min_transactions=100)
    >>> screen(planted.market, detectors=[DigitDetector(fdr=0.01)]).flagged["digits"].to_list()
    [47]
    """

    kind: Literal["digits"] = "digits"

    sort_by: ClassVar[tuple[str, ...]] = wording.SORT_BY
    survives_fork: ClassVar[bool] = True

    @property
    def summarise_by(self) -> Split:
        return "product" if self.test.pools_goods else "trader"

    def summarise(self, part: Market) -> object:
        return self.test.summarise(part)

    def merge(self, states: Sequence[object]) -> object:
        return self.test.merge(states)

    def with_reference(self, state: object, reference: Market) -> object:
        return self.test.with_reference(state, reference)

    def _until(self, replicates: int) -> StoppingRule:
        return StoppingRule(replicates, self.test.exceedances, open_ended=True)

    @property
    def _first_round(self) -> StoppingRule:
        if self.level:
            return self.test.rule_at(self.level)
        return self._until(
            replicates_for(RESOLUTION, self.test.exceedances, len(self.test.score_names))
        )

    def score(self, part: Market, state: object) -> Findings:
        sizes = part.trader_sizes
        eligible = np.flatnonzero(sizes >= self.min_transactions)
        with runtime.stage("Testing traders", len(eligible)):
            comparisons = self.test.run(part, state, eligible, self.seed, self._first_round)
        shares = np.full(len(sizes), np.nan)
        if len(suspects := eligible[comparisons.combined_p <= WORTH_ESTIMATING]):
            shares[suspects] = invented_shares(
                self.test.tested_counts(part, state, suspects, "first_two")
            )
        measures = [
            part.traders.names.alias("trader"),
            # The paper's rule of thumb for when Benford's law can stand for a trader's own.
            pl.Series("many_products", 5 * part.trader_products >= sizes),
            nullable("invented_share", shares),
        ]
        return Findings(
            measures=pl.DataFrame(measures), pending=[_Started(len(sizes), eligible, comparisons)]
        )

    def settle(self, findings: Findings, run: Run) -> Findings:
        parts = cast(list[_Started], findings.pending)
        comparisons = Comparisons.concat([part.comparisons for part in parts])
        if not self.level:
            self._settle_suspects(parts, comparisons, run)
        firsts = np.cumsum([0] + [part.traders for part in parts])
        eligible = np.concatenate(
            [at + part.eligible for at, part in zip(firsts, parts, strict=False)]
        )
        own = findings.measures
        measures = joined(only(own, *KEYS), *self._decided(own.height, eligible, comparisons), *own)
        sizes = only(run.roster.traders, "n_transactions", "total_value")
        places = run.roster.places(own)
        found = wording.digit_findings(joined(measures, *(size.gather(places) for size in sizes)))
        return Findings(found, measures=measures)

    def _settle_suspects(self, parts: list[_Started], comparisons: Comparisons, run: Run) -> None:
        """Run the suspects on, in rounds, until more replicates could not change a flag."""
        ends = np.cumsum([len(part.eligible) for part in parts])
        codes = np.concatenate([part.eligible for part in parts])
        for until in rounds(comparisons, self.rate, self.test.exceedances, self._first_round.until):
            suspects = np.flatnonzero(comparisons.unsettled)
            requests = [
                (codes[own], comparisons.take(own)) if len(own) else None
                for own in np.split(suspects, np.searchsorted(suspects, ends[:-1]))
            ]
            later = run.revisit(partial(self._resume, self._until(until)), requests)
            comparisons.update(suspects, Comparisons.concat(later))

    def _resume(
        self, rule: StoppingRule, part: Market, state: object, request: tuple[Ints, Comparisons]
    ) -> Comparisons:
        traders, earlier = request
        with runtime.stage("Settling suspects", len(traders)):
            return self.test.run(part, state, traders, self.seed, rule, earlier)

    def _decided(self, traders: int, eligible: Ints, comparisons: Comparisons) -> list[pl.Series]:
        level, has_values = self.level, comparisons.tested > 0
        concluded, tested = self.test.conclude(comparisons, level, self.seed), eligible[has_values]

        def spread(values: Array, filler: float = np.nan) -> Floats:
            """Give every trader a value, of which only the tested have their own."""
            full = np.full(traders, filler, np.float64)
            full[tested] = values[has_values]
            return full

        q = q_values(spread(concluded.p_value))
        flagged = spread(concluded.at_level(level), 0) > 0 if level else q <= self.rate
        status = np.full(traders, 3)
        status[eligible] = np.where(has_values, concluded.weak, 2)
        patterns, pattern_codes = np.unique(concluded.pattern, return_inverse=True)
        return [
            pl.Series("n_tested", spread(comparisons.tested, 0).astype(np.int64)),
            pl.Series("n_groups", spread(comparisons.groups, 0).astype(np.int64)),
            texts("status", STATUSES).gather(status),
            nullable("statistic", spread(concluded.statistic)),
            *([nullable("critical_value", spread(concluded.critical_value))] if level else []),
            nullable("p_value", spread(concluded.p_value)),
            nullable("q_value", q),
            pl.Series("flagged", flagged),
            # The replicates ran out before the exceedances did, so p and q are upper bounds.
            pl.Series("at_limit", spread(comparisons.unsettled, 0) > 0),
            texts("pattern", [*patterns.tolist(), None]).gather(
                spread(pattern_codes, len(patterns)).astype(np.int64)
            ),
            nullable("digits", spread(concluded.digits), pl.Int64),
            nullable("departure", spread(concluded.departure)),
            pl.Series("replicates", spread(comparisons.replicates.max(axis=1), 0).astype(np.int64)),
        ]

    def evidence(self, case: Case, state: object) -> DigitEvidence:
        return DigitEvidence(case, self.test, state, self.seed)

    def explain(self, case: Case, state: object) -> list[Exhibit]:
        return [] if case.row["p_value"] is None else self.evidence(case, state).exhibits()

    def rows_to_pull(self, case: Case, state: object) -> pl.DataFrame:
        return (
            case.marked
            if case.row["p_value"] is None
            else self.evidence(case, state).rows_to_pull()
        )

    def remark(self, case: Case) -> str:
        return wording.sentence(case.row)

    def overview(self, roster: Roster, found: pl.DataFrame, roles: frozenset[str]) -> Overview:
        traders, health = roster.traders, Health.of(roster.traders)
        flags, tested = int(traders["flagged"].sum()), health.tested
        headline = (
            f"{flags:,} of {tested:,} tested traders {'is' if flags == 1 else 'are'} flagged "
            "for digits that look invented."
            if tested
            else f"None of the {traders.height:,} traders could be tested."
        )
        promise = (
            "About that share of honest traders is flagged by chance."
            if self.level
            else "On average, at most that share of the flags is due to chance."
        )
        covered = "row" if "currency" in traders else "value"
        share = float(health.coverage[f"{covered}_share"].head(2).sum())
        leading = ordered(
            where(traders, ~np.isnan(traders["p_value"].to_numpy())), *self.sort_by
        ).head(_LISTED)
        listing = joined(
            only(
                leading,
                "rank",
                *KEYS,
                "flagged",
                "n_transactions",
                "n_tested",
                "p_value",
                "q_value",
                "at_limit",
            ),
            texts("digits", [wording.in_brief(row) for row in leading.iter_rows(named=True)]),
        )
        return Overview(
            headline,
            notes=[
                f"Test: {self.test.label}; {self.rule}; seed {self.seed}. {promise}",
                *[health.message] * health.is_sound,
            ],
            cautions=self._cautions(traders, health, roles),
            figures=[
                (f"{flags:,}", "flagged for their digits"),
                (f"{tested:,}", f"tested, of {counted(traders.height, 'trader')}"),
                (
                    f"{share:.0%}",
                    f"of all {'rows are' if covered == 'row' else 'value is'} from tested traders",
                ),
            ],
            exhibits=[
                Exhibit("Most suspicious digits", listing),
                Exhibit(
                    "Coverage of the digit test",
                    health.coverage,
                    caption=f"A test needs {counted(self.min_transactions, 'row')}.",
                ),
            ],
        )

    def _cautions(self, traders: pl.DataFrame, health: Health, roles: frozenset[str]) -> list[str]:
        test, cautions = self.test, []
        if test.caution and health.tested:
            many = traders["many_products"].to_numpy() & ~np.isnan(traders["p_value"].to_numpy())
            cautions.append(
                f"{test.caution} {many.sum():,} of {health.tested:,} tested traders meet the "
                "paper's rule of thumb, m >= 0.2 n."
            )
        if test.own_level and self.fdr:
            cautions.append(
                f"The {test.kind} test decides at a level, so the false discovery rate was "
                "not used."
            )
        if "quantity" not in roles:
            cautions.append("The data have no quantities, so the digit test is weak.")
        return cautions + ([] if health.is_sound else [health.message])
