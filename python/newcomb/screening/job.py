"""A screen from start to end: each detector's stages over the parts, and then the ranking."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from dataclasses import replace
from functools import partial
from itertools import zip_longest
from typing import TypeVar

import numpy as np
import polars as pl

from newcomb.base import cluster, runtime
from newcomb.base.arrays import (
    Ints,
    Record,
    constant,
    joined,
    only,
    order_of,
    ordered,
    reorder,
    stack_frames,
    take,
    where,
    without,
)
from newcomb.base.fork import require_polars_threads
from newcomb.base.memory import release_after
from newcomb.data.market import fingerprint_of
from newcomb.data.roles import BEYOND_FINGERPRINT
from newcomb.data.rows import Rows
from newcomb.detectors.context import Roster, Run
from newcomb.detectors.findings import KEYS, Findings, grade_numbers
from newcomb.detectors.interface import Detector
from newcomb.reading.market import Market
from newcomb.screening import ranking, stages
from newcomb.screening.cases import AtHand
from newcomb.screening.parts import InMemory, Part, Partitions
from newcomb.screening.result import KEPT_LEADS, ScreenRecord
from newcomb.screening.settings import ScreenSettings
from newcomb.screening.spill import Narrowed, Segment

Outcome = TypeVar("Outcome")

# After a screen in parts, the rows of the leads and of this many traders of each list stay at
# hand, up to this many rows, with about this many rows of each of their goods for comparison.
_KEPT_TRADERS, _KEPT_ROWS, _PEER_ROWS = 500, 4_000_000, 300
_ROWS_FOR_OVERLAP = 100_000


def splits_for(detectors: Sequence[Detector]) -> set[str]:
    """Say by which roles the market must be split."""
    return {"trader", *(split for own in detectors for split in (own.split_by, own.summarise_by))}


class Job:
    """One screen of a partitioned market."""

    def __init__(
        self,
        market: Partitions,
        settings: ScreenSettings,
        reference: Market | None,
        client: cluster.DaskClient | None,
    ) -> None:
        self.market, self.settings, self.reference, self.client = (
            market,
            settings,
            reference,
            client,
        )
        chosen = settings.configured_detectors()
        self.detectors = [own for own in chosen if market.roles >= set(own.needs)]
        self.skipped = [own for own in chosen if own not in self.detectors]
        for detector in self.detectors:
            if not detector.survives_fork:
                require_polars_threads(f"the {detector.kind} detector")
        self.states: dict[Segment, dict[str, object]] = {}
        self.narrowed: dict[str, list[Narrowed | None]] = {own.kind: [] for own in self.detectors}
        """What each detector needs again of each part that it has scored."""

    def _each(
        self, stage: str, task: Callable[..., Outcome], items: Sequence[object], *shared: object
    ) -> Iterator[Outcome]:
        return runtime.counting(
            stage, cluster.spread(self.client, task, items, *shared), len(items)
        )

    def _each_load(
        self, stage: str, task: Callable[..., Outcome], parts: Sequence[Part], *shared: object
    ) -> Iterator[Outcome]:
        """Run a task that does little but load its part, which leaves room for a second."""
        if self.client or len(parts) == 1:
            return self._each(stage, task, parts, *shared)
        return runtime.counting(stage, runtime.overlap(task, parts, *shared), len(parts))

    def run(self, options: Record) -> ScreenRecord:
        """Screen the market, which was read with these options."""
        references = self._references()
        self.states = {
            own: self._learn(own, references.get(own.currency)) for own in self.market.parts
        }
        censuses, roster, settled = self._detect()
        traders, findings = self._rank(roster, settled)
        record = ScreenRecord(
            traders=traders,
            ranked_findings=findings,
            marked_rows={kind: own.rows for kind, own in settled.items()},
            evidence={kind: own.evidence for kind, own in settled.items()},
            overviews={
                own.kind: own.overview(Roster(traders), settled[own.kind].found, self.market.roles)
                for own in self.detectors
            },
            skipped={
                own.kind: (
                    "the data have no "
                    f"{' and no '.join(sorted(set(own.needs) - self.market.roles))}"
                )
                for own in self.skipped
            },
            given_settings=self.settings,
            options=options,
            currency=next(iter(self.market.currencies)) or None
            if len(self.market.currencies) == 1
            else None,
            quality=self.market.quality,
            fingerprint=fingerprint_of(sum(census.checksum for census in censuses)),
            role_fingerprints={
                role: fingerprint_of(sum(census.role_checksums[role] for census in censuses))
                for role in BEYOND_FINGERPRINT
            },
            reference_fingerprint=self.reference.fingerprint if self.reference else None,
        )
        # With millions of traders, the unranked copies would crowd out the parts read next.
        del censuses, roster, settled
        release_after(traders.height)
        return replace(record, at_hand=self._gather(record))

    def _references(self) -> dict[str, Market]:
        if self.reference is None:
            return {}
        whole = self.reference.as_reference_for(self.market.currencies)
        return {
            currency: whole if rows is whole.rows else Market.of_rows(rows, whole.decimals)
            for currency, rows in whole.rows.split("currency")
        }

    def _learn(self, segment: Segment, reference: Market | None) -> dict[str, object]:
        states: dict[str, object] = {own.kind: None for own in self.detectors}
        learners = [own for own in self.detectors if type(own).summarise is not Detector.summarise]
        for split, parts in self.market.parts[segment].items():
            if group := [own for own in learners if own.summarise_by == split]:
                summaries = zip(
                    *self._each("Summarising the market", stages.summarise, parts, group),
                    strict=True,
                )
                states |= {
                    own.kind: own.merge(list(each))
                    for own, each in zip(group, summaries, strict=True)
                }
        if reference is None:
            return states
        return {own.kind: own.with_reference(states[own.kind], reference) for own in self.detectors}

    def _scorers(self, segment: Segment) -> list[tuple[Detector, object]]:
        return [(own, self.states[segment][own.kind]) for own in self.detectors]

    def _detect(self) -> tuple[list[stages.Census], Roster, dict[str, Findings]]:
        """Score and settle. The detectors of products run beside those of traders."""
        counted: Future[Roster] = Future()

        def settled(scored: dict[str, list[Findings]]) -> dict[str, Findings]:
            own = [one for one in self.detectors if one.kind in scored]
            return {
                one.kind: self._settle(one, scored.pop(one.kind), counted.result()) for one in own
            }

        is_large = self.market.quality.rows_used > _ROWS_FOR_OVERLAP
        with runtime.beside(
            lambda: settled(self._score("product", counted.result)[1]),
            is_large,
            is_local=not self.client,
        ) as of_products:
            try:
                censuses, scored = self._score("trader")
                counted.set_result(Roster(stack_frames([census.traders for census in censuses])))
            finally:
                counted.cancel()
            found = settled(scored) | of_products()
        return censuses, counted.result(), {own.kind: found[own.kind] for own in self.detectors}

    def _score(
        self, split: str, roster: Callable[[], Roster] | None = None
    ) -> tuple[list[stages.Census], dict[str, list[Findings]]]:
        censuses: list[stages.Census] = []
        scored: dict[str, list[Findings]] = {
            own.kind: [] for own in self.detectors if own.split_by == split
        }
        for segment, splits in self.market.parts.items() if scored or split == "trader" else ():
            label = partial(_labelled, self.market.labels(segment))
            scorers = [pair for pair in self._scorers(segment) if pair[0].kind in scored]
            for findings, narrowed, census in self._each(
                f"Looking at {split}s", stages.score, splits[split], scorers, split == "trader"
            ):
                censuses += [replace(census, traders=label(census.traders))] if census else []
                for (detector, _), own, again in zip(scorers, findings, narrowed, strict=True):
                    own.found, own.measures, own.rows, own.evidence = map(
                        label, (own.found, own.measures, own.rows, own.evidence)
                    )
                    scored[detector.kind].append(own)
                    self.narrowed[detector.kind].append(again)
                    if roster:
                        scored[detector.kind] = detector.condense(scored[detector.kind], roster())
        return censuses, scored

    def _settle(self, detector: Detector, parts: list[Findings], roster: Roster) -> Findings:
        def revisit(
            task: Callable[..., Outcome], requests: Sequence[object], traders: Sequence[Ints] = ()
        ) -> list[Outcome]:
            outcomes: list[Outcome] = []
            remaining = zip_longest(requests, traders, self.narrowed[detector.kind])
            for segment, splits in self.market.parts.items():
                visits = [
                    (_smallest(part, narrowed, wanted), request)
                    for part, (request, wanted, narrowed) in zip(
                        splits[detector.split_by], remaining, strict=False
                    )
                    if request is not None
                ]
                if visits:
                    state = self.states[segment][detector.kind]
                    outcomes += self._each(
                        f"Settling {detector.kind}", stages.revisit, visits, task, state
                    )
            return outcomes

        # In a fixed order, so that the parts leave no trace.
        findings = Findings.concat(parts)
        parts.clear()
        found = findings.found
        findings.found = ordered(
            found, grade_numbers(found), "p_value", "-value_at_stake", *KEYS, "reason"
        )
        reorder(findings.rows, order_of(findings.rows, "file", "row"))
        release_after(roster.traders.height)
        settled = detector.settle(findings, Run(roster, self.market.decimals, revisit))
        release_after(roster.traders.height)
        return stages.checked(settled, f"{detector.kind}: settle")

    def _rank(
        self, roster: Roster, settled: dict[str, Findings]
    ) -> tuple[pl.DataFrame, pl.DataFrame]:
        traders = ranking.with_measures(
            roster, {kind: own.measures for kind, own in settled.items()}
        )
        blanks = [
            pl.Series(name, [value], dtype).new_from_index(0, traders.height)
            for own in self.skipped
            for name, (value, dtype) in own.blank.items()
        ]
        findings = ranking.all_findings(roster, {kind: own.found for kind, own in settled.items()})
        sort_by = [key for own in self.detectors for key in own.sort_by]
        traders = joined(traders, *blanks)
        # With millions of traders, there is no room for their measures in two orders.
        for own in settled.values():
            own.measures = own.measures.clear()
        return ranking.ranked(traders, findings, sort_by)

    def _gather(self, record: ScreenRecord) -> dict[tuple[str | None, str | None], AtHand]:
        """Keep the rows that dossiers need."""
        leading = take(record.traders, record.leading_ranks(KEPT_LEADS, _KEPT_TRADERS) - 1)
        sizes = leading["n_transactions"].to_numpy()
        fits = sizes <= _KEPT_ROWS
        kept, at_hand = where(leading, fits & (np.cumsum(sizes * fits) <= _KEPT_ROWS)), {}
        for segment, splits in self.market.parts.items():
            labels, own = self.market.labels(segment), kept
            if isinstance(first := splits["trader"][0], InMemory):
                market = peers = first.market
            else:
                for name, label in labels.items():
                    own = where(own, own[name] == label)
                if not own.height:
                    continue
                market = self._joined(stages.rows_of, segment, "trader", own["trader"])
                split = "product" if "product" in splits else "trader"
                peers = self._joined(
                    stages.sample_of, segment, split, market.goods.names, _PEER_ROWS
                )
            at_hand[labels.get("currency"), labels.get("stratum")] = AtHand(
                market, peers, self._scorers(segment)
            )
        return at_hand

    def _joined(
        self, extract: Callable[..., Rows | None], segment: Segment, split: str, *wanted: object
    ) -> Market:
        pieces = self._each_load(
            "Gathering evidence", extract, self.market.parts[segment][split], *wanted
        )
        rows = Rows.concat([own for own in pieces if own])
        release_after(len(rows))
        return Market.of_rows(rows, self.market.decimals)


def _smallest(part: Part, narrowed: Narrowed | None, traders: Ints | None) -> Part:
    """Choose what must be loaded to see these traders, or all."""
    if narrowed and traders is not None and np.isin(traders, narrowed.traders).all():
        return narrowed
    return part


def _labelled(labels: dict[str, str], frame: pl.DataFrame) -> pl.DataFrame:
    """Put a segment's currency and stratum after the trader."""
    if not labels:
        return frame
    columns = [constant(name, label, frame.height) for name, label in labels.items()]
    return joined(only(frame, "trader"), *columns, *without(frame, *labels))
