"""Whole jobs, through Python, the command line and the web API."""

import subprocess
import sys
from contextlib import contextmanager

import httpx
import newcomb as nc
import polars as pl

from tests.benchmarks.timing import best, command, megabytes, note, once, python, within

ROWS = 10_000_000


def market(rows, traders, goods=5_000, share=0.01, seed=0):
    """A synthetic market in no particular order."""
    honest = nc.SyntheticMarket(traders=traders, rows=rows, goods=goods, seed=seed).generate()
    frauds = [nc.DiracFraud(tau=0.4, share=share / 2), nc.UniformFraud(tau=0.8, share=share / 2)]
    return (
        nc.plant(honest, frauds)
        .market.transactions.drop("row")
        .sample(fraction=1, shuffle=True, seed=0)
    )


def year(folder):
    if not (path := folder / "year.csv").exists():
        market(ROWS, 100_000).write_csv(path)
    return path


@contextmanager
def server(*options):
    arguments = [sys.executable, "-m", "newcomb", "serve", "--port", "0", *options]
    with subprocess.Popen(arguments, stdout=subprocess.PIPE, text=True) as process:
        try:
            address, token = process.stdout.readline().split()[1].split("/?token=")
            headers = {"Authorization": f"Bearer {token}"}
            with httpx.Client(
                base_url=address, headers=headers, timeout=600, trust_env=False
            ) as client:
                yield client
        finally:
            process.terminate()


def screen_by_api(client, path):
    with path.open("rb") as file:
        upload = client.post("/api/uploads", files={"file": file}).json()["id"]
    job = client.post("/api/jobs", json={"upload": upload}).json()
    while job["state"] == "running":
        job = client.get(f"/api/jobs/{job['id']}?wait=30").json()
    assert job["state"] == "done", job
    return job["id"]


def start(folder):
    market(1_000, 10).write_csv(small := folder / "small.csv")
    base = python("-c", "import polars", runs=9).seconds
    within("newcomb --help", command("--help", runs=9).seconds, base, "import polars", 1)
    within(
        "newcomb screen, 1,000 rows",
        command("screen", small, runs=9).seconds,
        base,
        "import polars",
        3,
    )
    note("newcomb check, 1,000 rows", command("check", small).seconds)
    note("newcomb demo, with its report", command("demo", "--report", folder / "demo.html").seconds)


def screen(folder):
    path = year(folder)
    reading = python("-c", f"import polars; polars.read_csv({str(path)!r})")
    bare = command("screen", path, "--no-evidence").seconds
    within("newcomb screen --no-evidence, 10M-row CSV", bare, reading.seconds, "read_csv", 2.5)
    ours = command("screen", path)
    within("newcomb screen, all detectors", ours.seconds, reading.seconds, "read_csv", 5)
    within("  its memory", ours.megabytes, reading.megabytes, "read_csv", 2, megabytes)

    basket = command("screen", path, "--test", "basket", runs=2).seconds
    within("  with --test basket", basket, ours.seconds, "default", 1.5)

    report = folder / "report.html"
    full = command("screen", path, "--report", report, runs=2).seconds
    within("  added by evidence and report", full - bare, bare, "screen", 2)
    within("  size of the report", report.stat().st_size / 1e6, 5, "limit", 1, "{:.1f} MB".format)
    note(
        "  with the workbook", command("screen", path, "--out", folder / "out.xlsx", runs=1).seconds
    )

    named = pl.read_csv(path, schema_overrides={"product": pl.String}).with_columns(
        trader="é" + pl.col("trader")
    )
    (european := folder / "european.csv").write_bytes(
        named.write_csv(separator=";", decimal_comma=True).encode("cp1252")
    )
    within(
        "  semicolons, decimal commas, Windows-1252",
        command("screen", european).seconds,
        ours.seconds,
        "clean",
        2,
    )

    market(ROWS // 10, 10_000).write_csv(tenth := folder / "tenth.csv")
    smaller = command("screen", tenth)
    within("  growth in time from 1M rows", ours.seconds, smaller.seconds, "1M", 10)
    within(
        "  growth in memory from 1M rows", ours.megabytes, smaller.megabytes, "1M", 10, megabytes
    )


def tests(folder):
    frame = pl.read_csv(year(folder), schema_overrides={"product": pl.String})
    default = best(lambda: nc.screen(frame), 0, 2)
    for name, target in (
        ("asymptotic", 3),
        ("exact", 3),
        ("market", 3),
        ("two-stage", 10),
    ):
        within(
            f"nc.screen, 10M rows, {name}",
            once(lambda name=name: nc.screen(frame, name)),
            default,
            "default",
            target,
        )
    note("nc.screen, 10M rows, default, alpha=0.01", once(lambda: nc.screen(frame, alpha=0.01)))
    note("nc.check, 10M values", once(lambda: nc.check(frame["value"])))


def web(folder):
    path = year(folder)
    bare = command("screen", path, "--no-evidence", runs=1).seconds
    with server() as client:
        jobs = []
        note(
            "Web API: upload and screen 10M rows",
            once(lambda: jobs.append(screen_by_api(client, path))),
        )
        pages = [
            once(lambda rank=rank: client.get(f"/jobs/{jobs[0]}/traders/{rank}").raise_for_status())
            for rank in (1, 2, 300, 20_000)
        ]
        within("  a trader's page, the slowest of four", max(pages), bare, "screen", 0.1)
        note(
            "  searching the list",
            once(lambda: client.get(f"/jobs/{jobs[0]}?q=T0123").raise_for_status()),
        )


def studies(_):
    total = sum(command("study", f"cerioli-table-{table}", runs=1).seconds for table in range(1, 6))
    within("The five tables of Cerioli et al.", total, 60, "limit", 1)
