import multiprocessing
import os
import signal
import stat
import sys
from concurrent.futures import ThreadPoolExecutor

import newcomb as nc
import polars as pl
import pytest


def work(frame):
    """What a worker might do, with a result that crosses processes."""
    results = [nc.screen(frame, test) for test in ("rescaling", "basket")]
    return (
        [result.traders["p_value"].to_list() for result in results],
        nc.conformance(frame["value"]).statistic,
        nc.digit_counts(frame["value"]).rows(),
    )


@pytest.fixture(scope="module")
def untidy(frame):
    return pl.concat(
        [frame, frame.head(3).with_columns(trader=pl.lit("N/A"), value=None)],
        how="vertical_relaxed",
        rechunk=False,
    )


def test_threads_share_one_market(planted):
    expected = nc.screen(planted.market, "market").traders
    market = nc.Market(planted.market.transactions)
    with ThreadPoolExecutor(4) as pool:
        assert all(
            pool.map(lambda _: nc.screen(market, "market").traders.equals(expected), range(8))
        )


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
@pytest.mark.parametrize("method", ["spawn", "fork"])
def test_worker_processes(untidy, method):
    expected = work(untidy)
    with multiprocessing.get_context(method).Pool(1) as pool:
        assert pool.apply_async(work, (untidy,)).get(30) == expected


def test_a_signal_stops_a_job_that_would_run_for_minutes(frame):
    def interrupt(stage, done, total):
        if stage == "Testing traders" and done:
            os.kill(os.getpid(), signal.SIGINT)

    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            nc.screen(frame, nc.BasketTest(replicates=10_000_000), alpha=0.01, progress=interrupt)
    finally:
        signal.signal(signal.SIGINT, previous)


@pytest.mark.skipif(sys.platform == "win32", reason="checks POSIX permissions")
def test_partitions_are_private_and_removed_on_failure(frame, tmp_path):
    modes = []

    def fail(stage, done, total):
        if stage == "Testing traders":
            modes.extend(stat.S_IMODE(path.stat().st_mode) for path in tmp_path.iterdir())
            raise RuntimeError("stop")

    with pytest.raises(RuntimeError, match="stop"):
        nc.screen(frame, partition_rows=5_000, work_dir=tmp_path, progress=fail)
    assert modes == [0o700]
    assert not list(tmp_path.iterdir())


def test_a_streamed_source_is_spilled_in_pieces(frame, tmp_path, monkeypatch):
    monkeypatch.setattr("newcomb.market.source.BATCH_ROWS", 4_000)
    # Only the later rows show the currency, which must still be that of all.
    marked = pl.when(pl.int_range(pl.len()) > 20_000).then(pl.lit("$")).otherwise(
        pl.lit("")
    ) + pl.col("value").cast(pl.String)
    frame.sample(fraction=1, shuffle=True, seed=0).with_columns(value=marked).write_parquet(
        path := tmp_path / "market.parquet"
    )
    assert nc.screen(nc.scan(path), partition_rows=7_000).traders.equals(nc.screen(frame).traders)
