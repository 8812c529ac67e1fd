"""`screen`."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Unpack

from newcomb.api.result import ScreenResult
from newcomb.base import cluster, runtime
from newcomb.base.errors import OptionError
from newcomb.base.model import without_none
from newcomb.detectors.interface import Detector
from newcomb.inference.strategy import Strategy
from newcomb.reading.market import Market, MarketLike, as_market
from newcomb.reading.options import MarketKeywords, MarketOptions, spelling_out
from newcomb.reading.source import as_source
from newcomb.screening.job import Job, splits_for
from newcomb.screening.model import ModelRecord
from newcomb.screening.parts import partitioned
from newcomb.screening.settings import ScreenSettings

PARTITION_ROWS = 12_000_000


@spelling_out(MarketOptions, ScreenSettings)
def screen(
    data: MarketLike,
    test: Strategy | str | None = None,
    *,
    detectors: Sequence[Detector | str] | None = None,
    compare_tests: Sequence[Strategy | str] | None = None,
    fdr: float | None = None,
    alpha: float | None = None,
    min_transactions: int | None = None,
    seed: int | None = None,
    evidence: bool | None = None,
    thresholds: Sequence[float] | None = None,
    duty_rate: float | None = None,
    settings: ScreenSettings | None = None,
    reference: MarketLike | ModelRecord | None = None,
    threads: int | None = None,
    progress: runtime.Progress | None = None,
    scheduler: cluster.DaskClient | str | None = None,
    partition_rows: int = PARTITION_ROWS,
    work_dir: str | Path | None = None,
    **reading: Unpack[MarketKeywords],
) -> ScreenResult:
    """Run the detectors on a market, and rank its traders by what they find.

    The result does not depend on the order of the rows, nor on threads, partitions or workers.

    Args:
        data: A Polars, lazy Polars, pandas or Arrow table, a `Market`, or the result of `scan`.
        settings: The settings as one object. Those given as keywords override it.
        reference: A market or a model, such as last year's, that supplies the comparables and the
            pools of the market and basket tests. Goods that it lacks fall back on the data's own.
        threads: How many threads to use. The default is one for each core, and on a cluster
            one for each task.
        progress: Called with a stage's name, the units done and their total. Raise to cancel.
        scheduler: A Dask client or address, whose workers read the files, run the parts and
            share `work_dir`.
        partition_rows: Beyond this many rows, the market is split into private files on disk.
        work_dir: The folder for those files, in place of the system's temporary one.

    >>> from newcomb import DiracFraud, SyntheticMarket, plant
    >>> honest = SyntheticMarket(traders=50).generate()
    >>> result = screen(plant(honest, DiracFraud(pair=47), min_transactions=100).market)
    >>> result.findings.row(0)[1:3]
    ('digits', 'strong')
    """
    chosen = without_none(
        test=test, detectors=detectors, fdr=fdr, alpha=alpha, min_transactions=min_transactions,
        seed=seed, evidence=evidence, thresholds=thresholds, duty_rate=duty_rate,
        compare_tests=compare_tests,
    )  # fmt: skip
    settings = ScreenSettings.parse(dict(settings or {}) | chosen)
    if not (isinstance(partition_rows, int) and partition_rows > 0):
        raise OptionError(
            f"partition_rows: must be a positive whole number, not {partition_rows!r}"
        )
    if isinstance(data, Market) and reading:
        raise OptionError(
            f"{next(iter(reading))}: not a setting; a reading option goes to Market or read, which "
            "made this market"
        )
    reference = reference.market if isinstance(reference, ModelRecord) else reference
    source = data if isinstance(data, Market) else as_source(data, reading)
    with (
        runtime.running(threads, progress),
        cluster.connected(scheduler) as client,
        partitioned(
            source,
            most_rows=partition_rows,
            splits=splits_for(settings.configured_detectors()),
            client=client,
            work_dir=Path(work_dir) if work_dir else None,
        ) as market,
    ):
        job = Job(market, settings, None if reference is None else as_market(reference), client)
        record = job.run(source.options if isinstance(source, Market) else source.options.recorded)
        return ScreenResult.of(
            replace(record, source=source.source if isinstance(source, Market) else source)
        )
