"""The work on one part of a market. Each stage is pure, so that a cluster can run it anywhere."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from newcomb import runtime
from newcomb.arrays import Ints
from newcomb.inference.strategy import Strategy
from newcomb.inference.tracks import Plan, Tracks
from newcomb.market.coded import Lookup
from newcomb.market.table import Table
from newcomb.screening import habits
from newcomb.screening.parts import Part
from newcomb.screening.settings import ScreenSettings


@dataclass(frozen=True)
class Started:
    """A part's accounts, and the first round for those with enough rows."""

    accounts: pl.DataFrame
    eligible: Ints
    tracks: Tracks
    checksum: int


def summarise(part: Part, test: Strategy) -> Any:
    """Extract what the test needs to know of the whole market."""
    return test.summarise(part.load())


def start(part: Part, settings: ScreenSettings, summary: Any, plan: Plan) -> Started:
    """Describe every account, and run those with enough rows as far as `plan`."""
    market, test = part.load(), settings.test
    sizes = market.book.sizes()
    eligible = np.flatnonzero(sizes >= settings.min_transactions)
    with runtime.stage("Testing traders", len(eligible)):
        tracks = test.run(market, summary, eligible, settings.seed, plan)
    products = market.book.distinct(market.good_products).astype(np.int64)
    columns = [
        market.accounts.names.alias("account"),
        market.account_traders,
        market.account_currencies,
        pl.Series("n_transactions", sizes),
        pl.Series("n_products", products),
        pl.Series("total_value", market.book.total_values()),
    ]
    if settings.evidence:
        columns += habits.describe(market, settings.thresholds)
        shares = np.full(len(sizes), np.nan)
        if len(suspects := eligible[tracks.combined_p <= habits.WORTH_ESTIMATING]):
            shares[suspects] = habits.invented_shares(
                test.tested_counts(market, summary, suspects, "first_two")
            )
        columns.append(pl.Series("invented_share", shares, nan_to_null=True))
    return Started(pl.DataFrame(columns), eligible, tracks, market.checksum)


def resume(
    task: tuple[Part, Ints, NDArray[np.uint64]], settings: ScreenSettings, summary: Any, plan: Plan
) -> Tracks:
    """Run some accounts on from their state so far."""
    part, accounts, state = task
    with runtime.stage("Settling suspects", len(accounts)):
        return settings.test.run(part.load(), summary, accounts, settings.seed, plan, state)


def rows_of(part: Part, accounts: pl.Series) -> Table | None:
    """Extract the rows of those named accounts that are in this part."""
    market = part.load()
    wanted = Lookup(accounts)(market.accounts.names) >= 0
    return (
        market.table.take(np.flatnonzero(wanted.take(market.accounts.codes)))
        if wanted.any()
        else None
    )


def sample_of(part: Part, goods: pl.Series, per_good: int) -> Table | None:
    """Extract about `per_good` rows of those named goods that are in this part."""
    market = part.load()
    chance = np.where(Lookup(goods)(market.goods.names) >= 0, per_good / market.good_sizes, 0)
    rows = np.flatnonzero(
        np.random.default_rng(0).random(len(market)) < chance.take(market.goods.codes)
    )
    return market.table.take(rows) if len(rows) else None
