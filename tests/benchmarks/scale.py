"""Markets past memory, and on a cluster."""

import newcomb as nc
import polars as pl

from tests.benchmarks.jobs import ROWS, market, year
from tests.benchmarks.timing import best, command, faster, megabytes, within

CAP, FILES = 4 * 10**9, 20


def scale(folder):
    """200M rows of 2M traders, as twenty files."""
    for part in range(FILES):
        rows = market(ROWS, 100_000, seed=part).with_columns(trader=pl.col("trader") + f"-{part}")
        rows.write_csv(folder / f"union-{part}.csv")
    in_memory = command("screen", folder / "union-0.csv").seconds
    out = ("--out", folder / "ranked.parquet", "--work-dir", folder)
    used = command("screen", folder / "union-*.csv", *out, runs=1, cap=CAP)
    within(
        f"10M rows of 200M, which took {used.seconds:.0f} s",
        used.seconds / FILES,
        in_memory,
        "in memory",
        1.3,
    )
    within(
        "  peak resident memory, under an enforced cap",
        used.megabytes,
        CAP / 2**20,
        "cap",
        1,
        megabytes,
    )
    assert pl.read_parquet(out[1])["n_transactions"].sum() == FILES * ROWS


def cluster(folder):
    from distributed import Client, LocalCluster

    files, seconds = nc.scan(year(folder)), []
    alone = nc.screen(files).traders
    for count in (1, 2):
        with (
            LocalCluster(
                n_workers=count,
                threads_per_worker=1,
                host="127.0.0.1",
                dashboard_address="127.0.0.1:0",
            ) as workers,
            Client(workers) as client,
        ):
            assert nc.screen(files, scheduler=client).traders.equals(alone)
            seconds.append(best(lambda client=client: nc.screen(files, scheduler=client), 0, 2))
    faster("10M rows on two one-thread Dask workers", seconds[1], seconds[0], "one worker", 1.6)
