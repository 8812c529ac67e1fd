"""`newcomb case`."""

from argparse import ArgumentParser
from pathlib import Path

from newcomb.api.result import ScreenResult
from newcomb.api.screen import screen
from newcomb.base.arrays import Record
from newcomb.base.files import check_outputs
from newcomb.base.model import Model
from newcomb.base.own import is_archive
from newcomb.cli.common import Running, working
from newcomb.cli.flags import add_flags, given, parsed
from newcomb.cli.screen import configuration, reference_market
from newcomb.output.terminal import paragraphs
from newcomb.output.writer import HTML_SUFFIXES
from newcomb.reading.files import scan
from newcomb.reading.options import FileOptions
from newcomb.screening.settings import ScreenSettings


class _Case(Model):
    """What a case file is made from, and where it goes.

    Args:
        of: The trader's id or name.
        report: The .html page, which is case.html unless it is named.
        config: A TOML or JSON file of settings and reading options, which flags override.
        reference: A model, a saved market or declarations, for the reference prices and the pools.
        in_currency: Which of the trader's currencies is meant, if it is listed once for each.
        in_stratum: Which of its strata is meant, if it is listed once for each.
    """

    of: str
    report: Path = Path("case.html")
    config: Path | None = None
    reference: str | None = None
    in_currency: str | None = None
    in_stratum: str | None = None


def describe(parser: ArgumentParser) -> None:
    """Add the command's arguments."""
    parser.add_argument(
        "files", nargs="+", metavar="FILE", help="the declarations, or a saved result"
    )
    add_flags(parser, "case", _Case)
    add_flags(parser, "settings", ScreenSettings)
    add_flags(parser, "reading", FileOptions)
    add_flags(parser, "running", Running)


def run(arguments: Record) -> None:
    """Screen the files or open a result, and write one trader's case file."""
    case, first = parsed(_Case, arguments), Path(arguments["files"][0])
    settings, reading = configuration(given(arguments, ScreenSettings, FileOptions), case.config)
    check_outputs([(case.report, HTML_SUFFIXES)], map(Path, arguments["files"]))
    with working(parsed(Running, arguments)):
        if is_archive(first):
            result = ScreenResult.load(first)
        else:
            reference = reference_market(case.reference, reading)
            result = screen(
                scan(arguments["files"], **dict(reading)), settings=settings, reference=reference
            )
        dossier = result.dossier(case.of, currency=case.in_currency, stratum=case.in_stratum)
        dossier.report(case.report)
    print(
        paragraphs(
            f"{dossier.row['trader']}: {dossier.finding}", f"The case file is in {case.report}"
        )
    )
