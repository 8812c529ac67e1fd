"""`newcomb demo`."""

from argparse import ArgumentParser
from pathlib import Path

import polars as pl

from newcomb.api.result import ScreenResult
from newcomb.api.screen import screen
from newcomb.base.arrays import Record
from newcomb.base.files import atomically, check_outputs
from newcomb.cli.common import Outputs, Running, Seeded, working
from newcomb.cli.flags import add_flags, parsed
from newcomb.cli.screen import write_ranked
from newcomb.output.pages import screen_page, write_page
from newcomb.output.terminal import paragraphs, screen_text
from newcomb.output.writer import HTML_SUFFIXES, TABLE_SUFFIXES
from newcomb.simulation.demo import demo_market
from newcomb.simulation.planting import Planted
from newcomb.simulation.samples import sample_export, sample_ledger


class _Outputs(Outputs):
    """Where the demo's result goes.

    Args:
        report: A self-contained .html page, which is newcomb-demo.html unless it is named.
        export: Screen nothing, and write a synthetic customs export to this .csv file.
        ledger: Screen nothing, and write a synthetic ledger of payments to this .csv file.
    """

    report: Path = Path("newcomb-demo.html")
    export: Path | None = None
    ledger: Path | None = None


def describe(parser: ArgumentParser) -> None:
    """Add the command's arguments."""
    add_flags(parser, "output", _Outputs)
    add_flags(parser, "running", Seeded, Running)


def _score(planted: Planted, result: ScreenResult) -> str:
    frauds, flagged = planted.fraudsters, set(result.flagged["trader"])
    cutters = set(frauds.filter(fraud="undervaluation")["trader"])
    inventors, low = (
        set(frauds.filter(pl.col("fraud").is_in(["dirac", "uniform"]))["trader"]),
        set(result.traders.filter("low_prices")["trader"]),
    )
    return (
        f"This market is synthetic. The screen caught {len(flagged & inventors)} of the "
        f"{len(inventors)} "
        f"planted fraudsters who invent digits; {len(flagged - set(frauds['trader']))} of its "
        f"{len(flagged)} "
        "flags were wrong. "
        f"The low-price list has {len(low & cutters)} of the {len(cutters)} who cut their prices "
        "to 30%."
    )


def run(arguments: Record) -> None:
    """Screen the demo's market, and say how well that went."""
    to, seed = parsed(_Outputs, arguments), parsed(Seeded, arguments).seed
    if to.export or to.ledger:
        samples = [(to.export, sample_export), (to.ledger, sample_ledger)]
        check_outputs([(path, (".csv",)) for path, _ in samples])
        for path, sample in samples:
            if path:
                with atomically(path) as file:
                    file.write(sample(seed))
                print(f"Wrote {path}. Its contents are synthetic.")
        return
    check_outputs([(to.out, TABLE_SUFFIXES), (to.report, HTML_SUFFIXES)])
    with working(parsed(Running, arguments)):
        planted = demo_market(seed)
        result = screen(planted.market, seed=seed)
        score = _score(planted, result)
        write_page(screen_page(result, notice=score), to.report)
        if to.out:
            write_ranked(result, to.out)
    print(f"{screen_text(result)}\n\n{paragraphs(score)}\nThe report is in {to.report}")
