"""`newcomb fit`."""

from argparse import ArgumentParser
from pathlib import Path

from newcomb.api.model import Period, fit
from newcomb.base.arrays import Record
from newcomb.base.files import check_outputs
from newcomb.base.model import Model
from newcomb.base.words import counted
from newcomb.cli.common import Running, working
from newcomb.cli.flags import add_flags, parsed
from newcomb.output.terminal import paragraphs
from newcomb.output.writer import TABLE_SUFFIXES, write
from newcomb.reading.files import scan
from newcomb.reading.options import FileOptions
from newcomb.screening.settings import ScreenSettings


class _Outputs(Model):
    """What is written.

    Args:
        out: The file for the model, which `newcomb score` and `--reference` take.
        reference_prices: A table of unit prices by good, origin and period.
        period: The length of a period in that table.
    """

    out: Path
    reference_prices: Path | None = None
    period: Period = "quarter"


def describe(parser: ArgumentParser) -> None:
    """Add the command's arguments."""
    parser.add_argument(
        "files", nargs="+", metavar="FILE", help="files or patterns, read as one market"
    )
    add_flags(parser, "output", _Outputs)
    add_flags(parser, "settings of the screen that gives the traders' findings", ScreenSettings)
    add_flags(parser, "reading", FileOptions)
    add_flags(parser, "running", Running)


def run(arguments: Record) -> None:
    """Learn a market, and save the model."""
    to, settings = parsed(_Outputs, arguments), parsed(ScreenSettings, arguments)
    files = scan(arguments["files"], **dict(parsed(FileOptions, arguments)))
    check_outputs([(to.out, ()), (to.reference_prices, TABLE_SUFFIXES)], files.paths.values())
    with working(parsed(Running, arguments)):
        model = fit(files, settings=settings)
        model.save(to.out)
        if to.reference_prices:
            write(model.reference_prices(to.period), to.reference_prices)
    market = model.market
    learnt = (
        f"The model of {counted(len(market.goods.names), 'good')} and "
        f"{counted(len(market.traders.names), 'trader')} is in {to.out}. It holds every row, so it "
        "is as confidential as the declarations."
    )
    print(paragraphs(market.quality.account(), *market.quality.notes, learnt))
