"""The evidence on single traders: computed when it is asked for, or as it was saved."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import polars as pl

from newcomb.base.arrays import Record
from newcomb.detectors.context import Case
from newcomb.detectors.findings import Exhibit
from newcomb.detectors.interface import Detector
from newcomb.reading.market import Market


@dataclass(frozen=True)
class AtHand:
    """The rows behind one segment's result."""

    market: Market
    """All traders, or after a screen in parts the leading ones."""
    peers: Market
    """All rows, or after a screen in parts a sample of each good."""
    scorers: Sequence[tuple[Detector, object]]
    """Each detector that ran, with its state."""


@dataclass(frozen=True)
class SavedCase:
    """What a saved result keeps of one trader."""

    rows: Market
    finding: str
    exhibits: dict[str, list[Exhibit]]
    declarations: pl.DataFrame


class LiveCase:
    """The same, from the detectors."""

    def __init__(
        self,
        row: Record,
        at_hand: AtHand,
        marked: Mapping[str, tuple[pl.DataFrame, pl.DataFrame]],
        reasons: Sequence[tuple[str, str]],
    ) -> None:
        market, self.scorers, self._reasons = at_hand.market, at_hand.scorers, reasons
        code = market.traders.find(row["trader"])
        assert code is not None
        self.rows = Market.of_rows(market.rows.take(market.by_trader.rows(code)), market.decimals)
        self._case, self._marked = Case(row, self.rows, pl.DataFrame(), at_hand.peers), marked

    def seen_by(self, kind: str) -> Case:
        marked, evidence = self._marked.get(kind, (pl.DataFrame(), pl.DataFrame()))
        return replace(self._case, marked=marked, evidence=evidence)

    @cached_property
    def finding(self) -> str:
        """The reasons of all findings, and then the remarks of the detectors that have none."""
        found = {kind for kind, _ in self._reasons}
        remarks = [
            own.remark(self.seen_by(own.kind)) for own, _ in self.scorers if own.kind not in found
        ]
        sentences = [reason for _, reason in self._reasons] + remarks
        return " ".join(filter(None, sentences)) or "Nothing was found."

    @cached_property
    def exhibits(self) -> dict[str, list[Exhibit]]:
        """Each detector's exhibits that have anything in them."""
        return {
            own.kind: [
                one for one in own.explain(self.seen_by(own.kind), state) if one.table.height
            ]
            for own, state in self.scorers
        }

    @cached_property
    def declarations(self) -> pl.DataFrame:
        """The rows that detectors point at, for the best finding first, by the value `at_stake`."""
        rows = self.rows.transactions.drop("by", strict=False)
        place = [name for name in ("file", "row") if name in rows]
        frames = [
            rows.select(place)
            .clear()
            .with_columns(reason=pl.lit(""), at_stake=pl.lit(0.0), turn=pl.lit(0, pl.Int64))
        ]
        for own, state in self.scorers:
            pulled = own.rows_to_pull(self.seen_by(own.kind), state)
            reason = pl.col("reason") if "reason" in pulled else pl.lit(own.kind)
            found = [kind for kind, _ in self._reasons]
            turn = found.index(own.kind) if own.kind in found else len(found)
            frames.append(pulled.with_columns(reason=reason, turn=pl.lit(turn, pl.Int64)))
        stacked = pl.concat(frames, how="diagonal_relaxed")
        further = [
            name
            for name in stacked.columns
            if name not in (*rows.columns, "file", "stratum", "reason", "at_stake", "turn")
        ]
        merged = (
            stacked.cast({"row": pl.UInt32})
            .group_by(place)
            .agg(
                pl.col(further).drop_nulls().first(),
                pl.col("reason").str.join(" and "),
                pl.col("at_stake").max(),
                pl.col("turn").min(),
            )
        )
        descending = [False, True] + [False] * len(place)
        return (
            rows.join(merged, on=place)
            .sort("turn", "at_stake", *place, descending=descending, nulls_last=True)
            .drop("turn")
        )
