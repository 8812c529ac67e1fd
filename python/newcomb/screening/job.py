"""A screen from start to end: summary, rounds, evidence, ranking."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from newcomb import runtime
from newcomb.arrays import Floats, Ints, stack_frames, texts
from newcomb.errors import ClusterError, OptionError
from newcomb.inference.strategy import Strategy
from newcomb.inference.tracks import Plan, Tracks
from newcomb.market.coded import Lookup
from newcomb.market.market import Market, as_market, fingerprint_of
from newcomb.market.source import as_source
from newcomb.market.table import Table
from newcomb.screening import prices, ranking, stages
from newcomb.screening.discoveries import RESOLUTION, replicates_for, rounds
from newcomb.screening.dossier import Details
from newcomb.screening.parts import Held, Parts, Stratum, partitioned
from newcomb.screening.result import ScreenResult
from newcomb.screening.settings import ScreenSettings

PARTITION_ROWS = 12_000_000
# After a screen in parts, the rows of this many leading traders stay at hand, up to this many rows.
_KEPT_TRADERS, _KEPT_ROWS = 500, 4_000_000


def screen(
    data: Any,
    test: Strategy | str | None = None,
    *,
    settings: ScreenSettings | None = None,
    reference: Any = None,
    threads: int | None = None,
    progress: runtime.Progress | None = None,
    scheduler: Any = None,
    partition_rows: int = PARTITION_ROWS,
    work_dir: str | Path | None = None,
    **options: Any,
) -> ScreenResult:
    """Rank traders by how invented their values look, and flag those beyond chance.

    `data` is a `Market`, anything that makes one, or the result of `newcomb.scan`. `test` is a
    strategy, by default `RescalingTest()`. `options` are the fields of `ScreenSettings` (`fdr`,
    `alpha`, `min_transactions`, `seed`, ...) and of `MarketOptions` (`trader`, `value`, `by`, ...).

    A `reference` market, such as last year's, supplies the pools of the market and basket tests and
    the reference prices. Goods that it lacks fall back on the screened data's own rows.

    Beyond `partition_rows` rows, the market is split by trader into private files under `work_dir`.
    `scheduler`, a Dask client or address, runs those parts on workers that share that folder.
    Neither changes the result, nor do `threads` or the order of the rows.
    """
    chosen = {name: options.pop(name) for name in ScreenSettings.model_fields if name in options}
    chosen = {name: value for name, value in chosen.items() if value is not None} | (
        {"test": test} if test else {}
    )
    settings = ScreenSettings.parse(dict(settings or {}) | chosen)
    if not (isinstance(partition_rows, int) and partition_rows > 0):
        raise OptionError(
            f"partition_rows: must be a positive whole number, not {partition_rows!r}"
        )
    if isinstance(data, Market) and options:
        raise OptionError(
            f"{next(iter(options))}: not a setting; a reading option goes to Market or read, which "
            "made this market"
        )
    source = data if isinstance(data, Market) else as_source(data, options)
    with runtime.running(threads, progress), runtime.connected(scheduler) as client:
        workers = max(1, len(client.nthreads())) if client else 0
        by_good = settings.evidence or settings.test.pools_goods
        folder = Path(work_dir) if work_dir else None
        with partitioned(
            source, most_rows=partition_rows, by_good=by_good, workers=workers, work_dir=folder
        ) as parts:
            peers = None if reference is None else as_market(reference)
            try:
                return _Job(parts, settings, peers, client).result(source)
            except FileNotFoundError as error:
                if client is None:
                    raise
                raise ClusterError(
                    f"a worker cannot see {error.filename}: give a --work-dir that all share"
                ) from None


class _Screened(NamedTuple):
    traders: pl.DataFrame
    low_rows: pl.DataFrame
    summary: Any
    checksum: int


class _Job:
    def __init__(
        self, parts: Parts, settings: ScreenSettings, reference: Market | None, client: Any
    ) -> None:
        self.parts, self.settings, self.test, self.client = parts, settings, settings.test, client
        self.given_reference = reference
        self.reference = reference.as_reference_for(parts.currencies) if reference else None

    def result(self, source: Any) -> ScreenResult:
        frames, low_frames, summaries, checksums = zip(
            *map(self._screen, self.parts.strata), strict=True
        )
        traders = ranking.ranked(stack_frames(list(frames)))
        # With millions of traders, the unranked copy would crowd out the parts read next.
        del frames
        details = {
            stratum.name: self._details(stratum, summary, traders)
            for stratum, summary in zip(self.parts.strata, summaries, strict=True)
        }
        unused = ["account"] + ["currency"] * (len(self.parts.currencies) < 2)
        low_rows = stack_frames(list(low_frames))
        return ScreenResult(
            traders=pl.DataFrame([column for column in traders if column.name not in unused]),
            low_rows=pl.DataFrame([column for column in low_rows if column.name not in unused]),
            settings=self.settings,
            options={}
            if isinstance(source, Market)
            else source.options.model_dump(mode="json", exclude_defaults=True),
            quality=self.parts.quality,
            fingerprint=fingerprint_of(sum(checksums)),
            reference_fingerprint=self.given_reference.fingerprint
            if self.given_reference
            else None,
            details=details,
        )

    def _screen(self, stratum: Stratum) -> _Screened:
        settings, test, client = self.settings, self.test, self.client
        summarised = stratum.by_good if test.pools_goods else stratum.by_trader
        runtime.report("Summarising the market", 0)
        summary = test.merge(
            list(runtime.spread(client, stages.summarise, summarised, test)), self.reference
        )

        level = settings.level
        resolving = Plan(
            replicates_for(RESOLUTION, test.exceedances, len(test.score_names)), test.exceedances
        )
        plan = test.plan_at(level) if level else resolving
        started = list(
            runtime.spread(client, stages.start, stratum.by_trader, settings, summary, plan)
        )
        tracks = Tracks.concat([part.tracks for part in started])
        if not level:
            self._settle(stratum, [part.eligible for part in started], tracks, summary, plan)

        accounts = stack_frames([part.accounts for part in started])
        firsts = np.cumsum([0] + [part.accounts.height for part in started])
        eligible = np.concatenate(
            [first + part.eligible for first, part in zip(firsts, started, strict=False)]
        )
        columns = ranking.decided(accounts, eligible, tracks, settings)
        low_rows = pl.DataFrame(schema=prices.LOW_ROW_SCHEMA)
        if settings.evidence:
            totals, low_rows = self._prices(stratum, accounts["account"])
            columns += ranking.evidence(accounts, totals, settings.duty_rate)
        low_columns = low_rows.get_columns()
        if stratum.name is not None:
            columns.insert(2, texts("stratum", [stratum.name] * accounts.height))
            low_columns.insert(2, texts("stratum", [stratum.name] * low_rows.height))
        return _Screened(
            pl.DataFrame(columns),
            pl.DataFrame(low_columns),
            summary,
            sum(part.checksum for part in started),
        )

    def _settle(
        self, stratum: Stratum, eligible: list[Ints], tracks: Tracks, summary: Any, plan: Plan
    ) -> None:
        """Run the suspects on, in rounds, until more replicates could not change a flag."""
        part_of = np.repeat(np.arange(len(eligible)), [len(accounts) for accounts in eligible])
        account_of = np.concatenate(eligible)
        for until in rounds(tracks, self.settings.rate, self.test.exceedances, plan.until):
            plan = Plan(until, self.test.exceedances)
            running = np.flatnonzero(tracks.running)
            shares = np.split(running, np.flatnonzero(np.diff(part_of[running])) + 1)
            tasks = [
                (stratum.by_trader[part_of[own[0]]], account_of[own], tracks.state[own])
                for own in shares
            ]
            later = runtime.spread(self.client, stages.resume, tasks, self.settings, summary, plan)
            tracks.update(running, Tracks.concat(list(later)))

    def _prices(self, stratum: Stratum, accounts: pl.Series) -> tuple[Floats, pl.DataFrame]:
        runtime.report("Comparing prices", 0)
        find, totals = Lookup(accounts), np.zeros((3, len(accounts)))
        rows = [pl.DataFrame(schema=prices.LOW_ROW_SCHEMA)]
        for priced in filter(
            None, runtime.spread(self.client, prices.price, stratum.by_good, self.reference)
        ):
            totals[:, find(priced.accounts)] += np.stack(
                [priced.compared, priced.low, priced.gap_units]
            )
            rows.append(priced.rows)
        totals[2] /= 10.0**stratum.decimals
        return totals, prices.largest_gap_first(stack_frames(rows))

    def _details(self, stratum: Stratum, summary: Any, traders: pl.DataFrame) -> Details | None:
        first = stratum.by_trader[0]
        if isinstance(first, Held):
            return Details(first.market, first.market, summary)
        own = traders if stratum.name is None else traders.filter(pl.col("stratum") == stratum.name)
        lists = [own.head(50), ranking.audit_leads(own), ranking.low_priced(own).head(50), own]
        leading = pl.concat(
            each.select("account", "n_transactions").head(_KEPT_TRADERS) for each in lists
        )
        sizes = pl.col("n_transactions")
        leading = leading.unique("account", maintain_order=True).filter(sizes <= _KEPT_ROWS)
        kept = leading.filter(sizes.cum_sum() <= _KEPT_ROWS)["account"]
        runtime.report("Gathering evidence", 0)
        pieces = [
            rows
            for rows in runtime.spread(self.client, stages.rows_of, stratum.by_trader, kept)
            if rows
        ]
        if not pieces:
            return None
        market = Market.of_table(Table.concat(pieces), stratum.decimals)
        samples = runtime.spread(
            self.client, stages.sample_of, stratum.by_good, market.goods.names, 300
        )
        peers = Market.of_table(
            Table.concat([rows for rows in samples if rows] or pieces), stratum.decimals
        )
        return Details(market, peers, summary)
