"""The digit detector: a test of each trader, and a rule that turns p-values into flags."""

from functools import partial
from itertools import chain
from typing import Annotated, ClassVar, Literal, Self, cast

import numpy as np
import polars as pl
from pydantic import Field, model_validator

from newcomb._core import StoppingRule
from newcomb.base import runtime
from newcomb.base.arrays import (
    Codes,
    Floats,
    Ints,
    Mask,
    frame_of,
    joined,
    nullable,
    nulls,
    only,
    placed,
    stack_frames,
    texts,
)
from newcomb.base.model import Level, Model
from newcomb.detectors.context import Case, Roster, Run
from newcomb.detectors.digits import wording
from newcomb.detectors.digits.confirmation import EXAMINED, examined
from newcomb.detectors.digits.entrants import Entrants, Started
from newcomb.detectors.digits.evidence import DigitEvidence
from newcomb.detectors.digits.health import STATUSES
from newcomb.detectors.digits.invented import invented_shares
from newcomb.detectors.digits.overview import digit_overview
from newcomb.detectors.digits.rounds import (
    RESOLUTION,
    replicates_for,
    rounds,
    sharpening,
)
from newcomb.detectors.findings import KEYS, Exhibit, Findings, Overview
from newcomb.detectors.interface import Detector
from newcomb.detectors.learning import LearnsByTest
from newcomb.inference.choices import RescalingTest, Test
from newcomb.inference.comparisons import Comparisons
from newcomb.inference.cuts import Cut, Spread
from newcomb.inference.discoveries import q_values
from newcomb.reading.market import Market

_EXAMINED = 1_000


class DigitSettings(Model):
    """The settings that a screen shares with the digit detector.

    Args:
        test: The test of each trader's digits: "rescaling", which is the default, "basket",
            "market", "two-stage", "exact" or "asymptotic".
        fdr: The expected share of flags that are due to chance. It is 0.05 unless `alpha` is given.
        alpha: Instead of `fdr`, test each trader at this level, as the paper does.
        min_transactions: The usable rows that a trader needs for a test. The default is 10 for
            the rescaling test, and 50 for the others.
    """

    test: Test = Field(default_factory=RescalingTest)
    fdr: Level | None = None
    alpha: Level | None = None
    min_transactions: Annotated[int, Field(ge=1, le=2**32)] | None = None

    @model_validator(mode="after")
    def _one_rule(self) -> Self:
        if self.fdr and self.alpha:
            raise ValueError("give fdr or alpha, not both")
        if self.fdr and self.test.own_level:
            raise ValueError(f"fdr: the {self.test.kind} test decides at a level, so give alpha")
        return self

    @property
    def fewest_rows(self) -> int:
        return self.min_transactions or self.test.fewest_rows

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


class DigitDetector(LearnsByTest, Detector[object], DigitSettings):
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
        eligible = np.flatnonzero(sizes >= self.fewest_rows)
        with runtime.stage("Testing traders", len(eligible)):
            comparisons = self.test.run(part, state, eligible, self.seed, self._first_round)
        cut = self._cut(state)
        measures = [
            part.traders.names.alias("trader"),
            # The paper's rule of thumb for when Benford's law can stand for a trader's own.
            pl.Series("many_products", 5 * part.trader_products >= sizes),
            *(
                nullable(f"file_{name}", np.full(len(sizes), own))
                for name, own in cut._asdict().items()
                if own
            ),
        ]
        return Findings(
            measures=pl.DataFrame(measures),
            pending=[Started(sizes, eligible, comparisons)],
            revisited=eligible[
                comparisons.unsettled | (comparisons.combined_p <= 3 * wording.NOTABLE)
            ],
        )

    def _cut(self, state: object) -> Cut:
        return self.test.cut(cast(Spread, state)) if isinstance(self.test, RescalingTest) else Cut()

    def settle(self, findings: Findings, run: Run) -> Findings:
        entrants = Entrants(cast(list[Started], findings.pending), run)
        comparisons, everyone = entrants.comparisons, np.ones(len(entrants.codes), np.bool_)
        suspected, q = self._pass(entrants, everyone)
        concluded = self.test.conclude(comparisons, self.level, self.seed)
        notable = np.flatnonzero(suspected | (concluded.p_value <= wording.NOTABLE))
        is_unknown = np.zeros(len(everyone), np.bool_)
        if not isinstance(self.test, RescalingTest):
            # These flags do not wait on confirmation, and there may be one for every third trader.
            is_unknown[notable] = ~_sampled(
                concluded.p_value[notable], concluded.departure[notable]
            )
            notable = notable[~is_unknown[notable]]
        shapes = self._examined(entrants, notable)
        confirmed = placed(shapes, notable, len(everyone))["confirmed"].to_numpy() == 1
        flagged = suspected
        if isinstance(self.test, RescalingTest):
            # The unconfirmed must not lower the bar for the others.
            flagged, own_q = self._pass(entrants, confirmed, is_last=True)
            q = np.where(confirmed, own_q, q)
        own, size = findings.measures, findings.measures.height
        shapes = placed(shapes, entrants.places[notable], size)
        is_confirmed = pl.Series("confirmed", shapes["confirmed"].to_numpy() == 1)
        unknown = entrants.places[is_unknown] if self._is_confirmable else np.arange(size)
        measures = joined(
            only(own, *KEYS),
            *self._decided(entrants, size, q, flagged),
            *shapes,
            is_confirmed.scatter(unknown, None),
            pl.Series("suspected", entrants.spread(suspected | flagged, size, 0) > 0),
            *placed(
                self._invented(entrants, np.flatnonzero(flagged)), entrants.places[flagged], size
            ),
            *own,
        )
        sizes = only(run.roster.traders, "n_transactions", "total_value")
        places = run.roster.places(own)
        listed = joined(measures, *(own.gather(places) for own in sizes))
        behind = listed["invented_share"].to_numpy() * listed["total_value"].to_numpy()
        return Findings(
            wording.digit_findings(listed),
            measures=joined(measures, nullable("value_in_doubt", behind)),
        )

    @property
    def _is_confirmable(self) -> bool:
        """Whether the test looks for the patterns that confirmation knows."""
        return isinstance(self.test, RescalingTest) or bool(self.test.caution)

    def _pass(
        self, entrants: Entrants, counted: Mask, is_last: bool = False
    ) -> tuple[Mask, Floats]:
        """Run the suspects on until more replicates could not change who passes, and give that."""
        comparisons = entrants.comparisons
        if not self.level:
            steps = rounds(comparisons, entrants.weights, counted, self.rate, self.test.exceedances)
            is_last |= not isinstance(self.test, RescalingTest)
            for until, running in chain(steps, sharpening(comparisons, counted) if is_last else ()):
                later = entrants.visit(partial(self._resume, self._until(until)), running)
                comparisons.update(running, Comparisons.concat(later))
        concluded = self.test.conclude(comparisons, self.level, self.seed)
        p = np.where(comparisons.tested > 0, concluded.p_value, np.nan)
        q = np.maximum(q_values(np.where(counted, p / entrants.weights, np.inf + p)), p)
        passes = concluded.at_level(self.level) if self.level else q <= self.rate
        return passes & counted & (comparisons.tested > 0), q

    def _examined(self, entrants: Entrants, notable: Ints) -> pl.DataFrame:
        found = entrants.visit(self._examine, notable) if self._is_confirmable else []
        blank = pl.DataFrame(
            [nulls(len(notable), own).alias(name) for name, own in EXAMINED.items()]
        )
        return stack_frames(found) if found else blank

    def _examine(
        self, part: Market, state: object, request: tuple[Ints, Comparisons]
    ) -> pl.DataFrame:
        traders, p_values = request[0], request[1].p_values
        suspected = np.ones((len(traders), 3), np.bool_)
        if isinstance(self.test, RescalingTest):
            suspected = p_values <= np.maximum(wording.NOTABLE, p_values.min(axis=1, keepdims=True))
        # Where few values of anyone go higher, invented digits end as abruptly as a cap does.
        highest_cap = state.quantile(0.9) if isinstance(state, Spread) else np.inf
        return examined(part, traders, suspected, self._cut(state), highest_cap)

    def _invented(self, entrants: Entrants, flagged: Ints) -> pl.DataFrame:
        shares = np.zeros((0, 3))
        if len(flagged):
            tested, all_rows = np.concatenate(entrants.visit(self._pair_counts, flagged), axis=1)
            level = self.level or self.rate * len(flagged) / len(entrants.codes)
            # Repeats make the count of rows noisy. The distinct values bound it: either no invented
            # value repeats, or they do so as often as the others.
            most = invented_shares(tested, level)
            least = most * (tested.sum(axis=1) / entrants.sizes[flagged])[:, None]
            shares = invented_shares(all_rows, level).clip(least, most)
        names = ("invented_share", "invented_low_share", "invented_high_share")
        return frame_of(dict(zip(names, shares.round(2).T.copy(), strict=True)))

    def _pair_counts(self, part: Market, state: object, request: tuple[Ints, Comparisons]) -> Codes:
        tested = self.test.tested_counts(part, state, request[0], "first_two")
        return np.stack([tested, part.by_trader.counts(request[0], "first_two")])

    def _resume(
        self, rule: StoppingRule, part: Market, state: object, request: tuple[Ints, Comparisons]
    ) -> Comparisons:
        traders, earlier = request
        with runtime.stage("Settling suspects", len(traders)):
            return self.test.run(part, state, traders, self.seed, rule, earlier)

    def _decided(self, entrants: Entrants, size: int, q: Floats, flagged: Mask) -> list[pl.Series]:
        level, comparisons = self.level, entrants.comparisons
        concluded, spread = (
            self.test.conclude(comparisons, level, self.seed),
            partial(entrants.spread, size=size),
        )
        status = np.full(size, 3)
        status[entrants.places] = np.where(comparisons.tested > 0, concluded.weak, 2)
        patterns = np.sort(np.unique_values(concluded.pattern))
        pattern_codes = np.searchsorted(patterns, concluded.pattern)
        never_reached = ((comparisons.exceedances == 0) & (comparisons.replicates > 0)).any(axis=1)
        at_limit = comparisons.unsettled | (
            never_reached & (comparisons.combined_p > comparisons.least_p)
        )
        return [
            pl.Series("n_tested", spread(comparisons.tested, filler=0).astype(np.int64)),
            pl.Series("n_groups", spread(comparisons.groups, filler=0).astype(np.int64)),
            texts("status", STATUSES).gather(status),
            nullable("statistic", spread(concluded.statistic)),
            *([nullable("critical_value", spread(concluded.critical_value))] if level else []),
            nullable("p_value", spread(concluded.p_value)),
            nullable("q_value", spread(q)),
            pl.Series("flagged", spread(flagged, filler=0) > 0),
            # The replicates ran out before the exceedances did, so p and q are upper bounds.
            pl.Series("at_limit", spread(at_limit, filler=0) > 0),
            texts("pattern", [*patterns.tolist(), None]).gather(
                spread(pattern_codes, filler=len(patterns)).astype(np.int64)
            ),
            nullable("digits", spread(concluded.digits), pl.Int64),
            nullable("departure", spread(concluded.departure)),
            pl.Series("replicates", spread(comparisons.most_replicates, filler=0).astype(np.int64)),
        ]

    def evidence(self, case: Case, state: object) -> DigitEvidence:
        return DigitEvidence(case, self.test, state, self.seed)

    def explain(self, case: Case, state: object) -> list[Exhibit]:
        exhibits = [] if case.row["p_value"] is None else self.evidence(case, state).exhibits()
        compared = {name: [own] for name, own in case.row.items() if name.endswith("_p_value")}
        if compared:
            own = {name: [case.row[name]] for name in ("p_value", "at_limit")}
            table = pl.DataFrame(
                own | compared,
                dict.fromkeys(["p_value", *compared], pl.Float64) | {"at_limit": pl.Boolean},
            )
            caption = f"The first is that of the {self.test.label} test, which alone decides."
            exhibits.append(Exhibit("Tests side by side", table, caption=caption))
        return exhibits

    def rows_to_pull(self, case: Case, state: object) -> pl.DataFrame:
        return (
            case.marked
            if case.row["p_value"] is None
            else self.evidence(case, state).rows_to_pull()
        )

    def remark(self, case: Case) -> str:
        return wording.sentence(case.row)

    def overview(self, roster: Roster, found: pl.DataFrame, roles: frozenset[str]) -> Overview:
        method = f"Test: {self.test.label}; {self.rule}; seed {self.seed}."
        promise = (
            "At most about that share of honest traders is flagged by chance."
            if self.level
            else "On average, at most that share of the flags is due to chance."
        )
        return digit_overview(
            roster.traders, roles, f"{method} {promise}", self.fewest_rows, self.test.caution
        )


def _sampled(p_values: Floats, departures: Floats) -> Mask:
    """Mark the clearest suspects, and as many of the others at even steps. Equals go together."""
    order = np.lexsort((-departures, p_values))
    is_new = np.ones(len(order), np.bool_)
    is_new[1:] = (np.diff(p_values[order]) != 0) | (np.diff(departures[order]) != 0)
    places = np.empty(len(order), np.int64)
    places[order] = np.maximum.accumulate(np.arange(len(order)) * is_new)
    return np.asarray((places < _EXAMINED) | (places % max(len(order) // _EXAMINED, 1) == 0))
