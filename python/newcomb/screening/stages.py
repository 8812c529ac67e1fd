"""The work on one part of a market. Each stage is pure, so that a cluster can run it anywhere."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
import polars as pl

from newcomb import _core
from newcomb.base import runtime
from newcomb.base.errors import ContractError
from newcomb.data.roles import BEYOND_FINGERPRINT
from newcomb.data.rows import Rows
from newcomb.data.text import Lookup
from newcomb.detectors.findings import Findings
from newcomb.detectors.interface import Detector
from newcomb.reading.market import Market
from newcomb.screening.parts import Part
from newcomb.screening.spill import Narrowed, OnDisk

Outcome = TypeVar("Outcome")


@dataclass(frozen=True)
class Census:
    """Who is in a part that holds whole traders, and the checksums of its rows."""

    traders: pl.DataFrame
    checksum: int
    role_checksums: dict[str, int]

    @classmethod
    def of(cls, market: Market) -> "Census":
        columns = [
            market.traders.names.alias("trader"),
            *([usual_names(market)] if "name" in market.rows.text else []),
            pl.Series("n_transactions", market.trader_sizes),
            pl.Series("n_products", market.trader_products),
            pl.Series("total_value", market.by_trader.total_values()),
        ]
        roles = {role: market.checksum(role) for role in BEYOND_FINGERPRINT}
        return cls(pl.DataFrame(columns), market.checksum(), roles)


def usual_names(market: Market) -> pl.Series:
    """Give the name that most of each trader's rows have."""
    names = market.rows.text["name"]
    pairs, sizes = np.unique(
        market.traders.codes.astype(np.int64) * len(names.names) + names.codes, return_counts=True
    )
    traders, own = np.divmod(pairs, len(names.names))
    order = np.lexsort((-sizes * (own != names.find("")), traders))
    return names.names.gather(own[order][np.unique(traders[order], return_index=True)[1]]).alias(
        "name"
    )


def summarise(part: Part, detectors: Sequence[Detector]) -> list[object]:
    """Extract what each detector needs to know of the whole market."""
    market = part.load()
    return [detector.summarise(market) for detector in detectors]


def score(
    part: Part, scorers: Sequence[tuple[Detector, object]], counting: bool
) -> tuple[list[Findings], list[Narrowed | None], Census | None]:
    """Score a part with each detector and its state, and take its census if `counting`."""
    market, scored = part.load(), []
    for detector, state in scorers:
        runtime.report(f"Looking at {detector.kind}", 0)
        scored.append(checked(detector.score(market, state), f"{detector.kind}: score"))
    narrowed = [
        part.narrowed(market, own.revisited)
        if isinstance(part, OnDisk) and own.revisited is not None
        else None
        for own in scored
    ]
    return scored, narrowed, Census.of(market) if counting else None


def checked(findings: object, source: str) -> Findings:
    """Refuse anything else in the place of findings."""
    if not isinstance(findings, Findings):
        raise ContractError(f"{source} must give Findings, not {type(findings).__name__}")
    return findings


def revisit(visit: tuple[Part, object], task: Callable[..., Outcome], state: object) -> Outcome:
    """Run a detector's own task on a part."""
    part, request = visit
    return task(part.load(), state, request)


def rows_of(part: Part, traders: pl.Series) -> Rows | None:
    """Extract the rows of those named traders that are in this part."""
    market = part.load()
    wanted = Lookup(traders)(market.traders.names) >= 0
    return market.rows.take(market.traders.rows_with(wanted)) if wanted.any() else None


def sample_of(part: Part, goods: pl.Series, per_good: int) -> Rows | None:
    """Extract about `per_good` rows of those named goods that are in this part."""
    market = part.load()
    chance = np.where(Lookup(goods)(market.goods.names) >= 0, per_good / market.good_sizes, 0)
    bars = _core.recode(market.goods.codes, (chance.clip(max=1) * 2**31).astype(np.uint32))
    draws = np.random.PCG64(0).random_raw(len(bars) // 2 + 1).view(np.uint32)[: len(bars)]
    draws >>= 1
    rows = np.flatnonzero(draws < bars)
    return market.rows.take(rows) if len(rows) else None
