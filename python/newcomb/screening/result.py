"""The outcome of a screen, as a plain record."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

import numpy as np
import polars as pl

from newcomb import _core
from newcomb.base.arrays import Ints, Record, joined, only, ordered, take, where, without
from newcomb.base.errors import DataError, OptionError
from newcomb.base.fork import uses_polars_threads
from newcomb.base.words import counted
from newcomb.data.quality import Quality
from newcomb.detectors.findings import GRADES, KEYS, Overview, grade_numbers
from newcomb.reading.lookup import source_rows
from newcomb.reading.source import Source
from newcomb.screening import ranking
from newcomb.screening.cases import AtHand, LiveCase, SavedCase
from newcomb.screening.history import History
from newcomb.screening.settings import ScreenSettings

Order = Literal["evidence", "value"]
# A saved result, and a screen in parts, keep the evidence on this many leads.
KEPT_LEADS = 2_000
PARTIES = ("broker", "office", "supplier")
_NOT_AT_HAND = (
    f"a saved result and a screen in parts keep those of the first {KEPT_LEADS:,} leads, and a "
    "result saved by newcomb 0.1 keeps none"
)


@dataclass(frozen=True, eq=False, repr=False)
class ScreenRecord:
    """A ranked list of traders, with the evidence and all that is needed to reproduce it."""

    traders: pl.DataFrame
    """One row per trader (and currency and stratum, if several), most suspicious first."""
    ranked_findings: pl.DataFrame
    """The findings, each with the `rank` of its trader."""
    marked_rows: dict[str, pl.DataFrame]
    """The declarations that each detector points at."""
    overviews: dict[str, Overview]
    """What each detector that ran says of the whole screen."""
    skipped: dict[str, str]
    """Why each of the others did not run."""
    given_settings: ScreenSettings | Record
    """As saved, they may name a user's class that is not loaded, so they are read on first use."""
    options: Record
    """The reading options that were given."""
    quality: Quality
    fingerprint: str
    role_fingerprints: dict[str, str]
    """The same for the rows with each role that `fingerprint` does not cover."""
    reference_fingerprint: str | None = None
    version: str = _core.VERSION
    evidence: dict[str, pl.DataFrame] = field(default_factory=dict)
    """What else each detector needs in order to explain its findings."""
    at_hand: dict[tuple[str | None, str | None], AtHand] = field(default_factory=dict)
    """The rows of each currency and stratum."""
    saved_cases: dict[int, SavedCase] = field(default_factory=dict)
    currency: str | None = None
    """The currency of all values, if the data state one and have no other."""
    saved_common: pl.DataFrame | None = None
    """What the leads have in common, in a result that no longer has every row."""
    excesses: dict[str, pl.DataFrame] = field(default_factory=dict)
    """The same for each column that has been looked at, since that takes a pass over the rows."""
    source: Source | None = None
    """Where the rows' other columns can be looked up."""
    history: History = field(default_factory=History)
    """What past audits say of this screen's traders."""
    compared_columns: tuple[str, ...] = ()
    """Further columns in which to look for what the leads have in common."""

    @cached_property
    def settings(self) -> ScreenSettings:
        """The settings that the screen ran with."""
        given = self.given_settings
        return given if isinstance(given, ScreenSettings) else ScreenSettings.parse(given)

    @property
    def settings_record(self) -> Record:
        given = self.given_settings
        return given.model_dump(mode="json") if isinstance(given, ScreenSettings) else given

    @property
    def findings(self) -> pl.DataFrame:
        """Each finding's `trader`, `detector`, `grade`, `p_value`, `reason`, `value_at_stake`."""
        return without(self.ranked_findings, "rank", "strength")

    @property
    def set_aside(self) -> pl.DataFrame:
        """The rows that were not used, with the reason."""
        return self.quality.set_aside

    @property
    def headline(self) -> str:
        """The answer, in one sentence."""
        headlines = (own.headline for own in self.overviews.values() if own.headline)
        return next(headlines, "No detector looked for anything in these data.")

    @property
    def cautions(self) -> list[str]:
        """What a reader must know before trusting the list."""
        skipped = [f"The {kind} detector was skipped: {why}." for kind, why in self.skipped.items()]
        is_compared = self.has_all_rows if self.saved_common is None else self.saved_common.width
        if not is_compared and set(PARTIES) & set(self.quality.columns):
            skipped.append(
                "What the leads have in common was not looked for, since the rows were screened in "
                "parts."
            )
        return [caution for own in self.overviews.values() for caution in own.cautions] + skipped

    @property
    def has_all_rows(self) -> bool:
        # A screen in parts, and a saved result, keep only the rows of the leads.
        return sum(len(own.market) for own in self.at_hand.values()) == self.quality.rows_used

    def with_findings(self, traders: pl.DataFrame) -> pl.DataFrame:
        """Give some rows of `traders` their `grade`, `reason` and `value_at_stake`."""
        return ranking.with_findings(traders, self.ranked_findings)

    def audit_list(self, order: Order = "evidence", audits: int | None = None) -> pl.DataFrame:
        """List the traders to audit, each with its `place` in the plan.

        Each has its best `grade`, the `reason` of each finding, and the largest `value_at_stake`.

        Args:
            order: Whether the strongest "evidence" comes first, or the largest "value" at stake.
            audits: How many traders can be audited. Weak leads fill the places that the others
                leave. By default, all with a strong or a moderate finding are listed.
        """
        if order not in ("evidence", "value") or (audits is not None and audits < 0):
            raise OptionError("order must be evidence or value, and audits not negative")
        ranks = ranking.lead_ranks(self.ranked_findings, with_weak=audits is not None)
        ranks = ranks[~np.isin(ranks, self.history.excused["rank"].to_numpy())]
        leads = self.with_findings(
            take(self.traders, (ranks[:audits] if order == "evidence" else ranks) - 1)
        )
        if order == "value":
            if "currency" in leads and len(set(leads["currency"])) > 1:
                raise OptionError(
                    "order: values in different currencies cannot be ranked; use only_currency"
                )
            leads = ordered(leads, grade_numbers(leads) == GRADES.index("weak"), "-value_at_stake")[
                :audits
            ]
        return joined(leads, pl.Series("place", np.arange(1, leads.height + 1)))

    def advice(self, leads: pl.DataFrame) -> str:
        """Say in a few sentences what an audit list asks for."""
        if not leads.height:
            return "No trader needs an audit on this evidence."
        grades = [
            f"{count:,} {grade}"
            for grade in GRADES
            if (count := int((leads["grade"] == grade).sum()))
        ]
        words = [f"The plan has {counted(leads.height, 'lead')}: {', '.join(grades)}."]
        if (
            stake := where(leads, leads["grade"] != "weak")["value_at_stake"].sum()
        ) and "currency" not in leads:
            money = f"{stake:,.0f} {self.currency or 'in value'}"
            words.append(
                f"About {money} may not have been declared by the strong and moderate ones."
            )
        if "weak" in leads["grade"]:
            words.append("A weak lead is often honest, and only fills a free place.")
        return " ".join(words)

    @uses_polars_threads
    def source_rows(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Read again, as text, every column of the source for some `rows` with `file` and `row`."""
        if self.source is None or not self.source.is_unchanged():
            raise DataError(
                "the source is not at hand: the result was loaded, or its files have changed"
            )
        return source_rows(self.source, rows, self.quality.later_headers)

    def leading_ranks(self, leads: int, each: int) -> Ints:
        """List the first `leads`, and the first `each` of the ranked list and of every detector."""
        findings = self.ranked_findings
        lists = [ranking.lead_ranks(findings)[:leads], self.traders["rank"].to_numpy()[:each]]
        lists += [
            where(findings, findings["detector"] == kind)["rank"].to_numpy()[:each]
            for kind in self.overviews
        ]
        return ranking.first_mentions(np.concatenate(lists))

    def has_rows(self, row: Record) -> bool:
        """Say whether the evidence on a row of `traders` is at hand."""
        segment = self.at_hand.get((row.get("currency"), row.get("stratum")))
        is_live = segment is not None and segment.market.traders.find(row["trader"]) is not None
        return is_live or row["rank"] in self.saved_cases

    @uses_polars_threads
    def case_of(self, row: Record) -> LiveCase | SavedCase:
        """Gather the evidence on a row of `traders`."""
        if not self.has_rows(row):
            raise DataError(f"the rows of trader {row['trader']!r} are not at hand: {_NOT_AT_HAND}")
        if saved := self.saved_cases.get(row["rank"]):
            return saved
        marked = {
            kind: (matching(rows, row), matching(self.evidence[kind], row))
            for kind, rows in self.marked_rows.items()
        }
        reasons = self.ranked_findings.filter(rank=row["rank"]).select("detector", "reason").rows()
        return LiveCase(row, self.at_hand[row.get("currency"), row.get("stratum")], marked, reasons)

    @uses_polars_threads
    def declarations(
        self, order: Order = "evidence", audits: int | None = None, each: int = 10
    ) -> pl.DataFrame:
        """List the rows to pull first for the traders of the audit list.

        A lead whose rows are not at hand has one line that says so.

        Args:
            order: The order of the audit list.
            audits: As for the audit list. By default, its first 100 traders are taken.
            each: How many rows are listed for each of them.
        """
        leads = self.audit_list(order, audits).head(100 if audits is None else audits)
        if leads.height and not (self.at_hand or self.saved_cases):
            raise DataError(f"the rows of the leads are not at hand: {_NOT_AT_HAND}")
        frames = [
            self.case_of(row).declarations.head(each)
            if self.has_rows(row)
            else only(leads.slice(at, 1), *KEYS).with_columns(reason=pl.lit("rows not at hand"))
            for at, row in enumerate(leads.iter_rows(named=True))
        ]
        empty = pl.DataFrame(schema={"trader": pl.String, "row": pl.UInt32, "reason": pl.String})
        return pl.concat(frames, how="diagonal_relaxed") if frames else empty


def matching(frame: pl.DataFrame, row: Record) -> pl.DataFrame:
    """Keep the rows of the trader, and of its currency and stratum where `row` names them."""
    keys = {key: row[key] for key in KEYS if key in frame and row.get(key) is not None}
    return frame.filter(**keys) if keys else frame
