"""Each job through each interface, on markets of unusual shapes and of several sizes."""

import newcomb as nc
import numpy as np
import polars as pl

from tests.benchmarks.jobs import market, screen_by_api, server
from tests.benchmarks.prices import described
from tests.benchmarks.timing import command, megabytes, note, once, within

_SIZES = (1_000, 100_000, 1_000_000, 10_000_000)


def wide(rows):
    """An export with 60 columns and descriptions of about 130 characters."""
    rng = np.random.default_rng(1)

    def any_of(pattern, count):
        return pl.format(pattern, pl.Series(rng.integers(count, size=rows)))

    days = pl.Series(np.datetime64("2026-01-01") + rng.integers(365, size=rows))
    packing = "{}, packed in cartons, as per invoice and packing list, {}"
    columns = {
        "Declaration No": pl.int_range(rows).floordiv(3).cast(pl.String).str.zfill(14),
        "Date": days.dt.strftime("%d/%m/%Y"),
        "Importer ID": "trader",
        "Importer Name": pl.format("{} TRADING COMPANY LIMITED", "trader"),
        "HS Code": "product",
        "Goods Description": pl.format(packing, "description", any_of("REF {}", 10**6)),
        "Country of Origin": "origin",
        "Quantity": "quantity",
        "Unit": pl.lit("PCS"),
        "Net Weight": "weight",
        "CIF Value": "value",
        "Supplier Name": any_of("SUPPLIER {} GMBH", rows // 50 + 1),
        "Broker": any_of("Broker {}", 200),
    }
    others = {
        f"Field {at}": pl.Series(rng.integers(1_000, size=rows, dtype=np.int16)) for at in range(47)
    }
    return described(rows, max(5, rows // 1_000)).select(**columns, **others)


def ordinary(rows):
    return market(rows, max(10, rows // 100), goods=min(5_000, rows // 20), seed=1)


def one_good(rows):
    return ordinary(rows).with_columns(product=pl.lit("0901"))


def tiny_traders(rows):
    return ordinary(rows).with_columns(trader=pl.format("T{}", pl.int_range(rows) % (rows // 5)))


_SHAPES = {
    "wide export": (wide, ".csv", _SIZES),
    # A sheet holds about a million rows.
    "workbook": (ordinary, ".xlsx", _SIZES[:3]),
    "one good": (one_good, ".csv", _SIZES),
    "traders of 5 rows": (tiny_traders, ".csv", _SIZES),
}


def _in_python(frame):
    jobs = {"screen": nc.screen, "check": nc.check, "fit": lambda rows: models.append(nc.fit(rows))}
    models = []
    seconds = {name: once(lambda job=job: job(frame)) for name, job in jobs.items()}
    return seconds | {"score": once(lambda: models[0].score(frame.head(100_000)))}


def _by_command(path, new, folder):
    model = folder / "shape.model"
    jobs = {
        "screen": (path,),
        "check": (path,),
        "fit": (path, "--out", model),
        "score": (new, "--model", model, "--out", folder / "scores.parquet"),
    }
    return {name: command(name, *arguments, runs=1) for name, arguments in jobs.items()}


def _on_the_web(path):
    with server("--max-upload-mb", "10000") as client:
        return once(lambda: screen_by_api(client, path))


def shapes(folder):
    """A model scores up to 100,000 rows."""
    for name, (make, ending, sizes) in _SHAPES.items():
        usages = []
        for size in sizes:
            frame, path, new = make(size), folder / f"shape{ending}", folder / f"new{ending}"
            nc.write(frame, path)
            nc.write(frame.head(100_000), new)
            in_python = _in_python(frame)
            del frame
            usages.append(_by_command(path, new, folder))
            for job, used in usages[-1].items():
                web = f", {_on_the_web(path):.2f} s (web)" if job == "screen" else ""
                remark = f"(Python), {used.seconds:.2f} s (command){web}"
                note(f"{name}, {size:,} rows: {job}", in_python[job], remark)
        for job in ("screen", "check", "fit"):
            small, large = (own[job] for own in usages[-2:])
            within(
                f"  ten times the rows: {job}, time", large.seconds, small.seconds, "a tenth", 12
            )
            within("    and memory", large.megabytes, small.megabytes, "a tenth", 12, megabytes)
