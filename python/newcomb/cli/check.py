"""`newcomb check`."""

from argparse import ArgumentParser
from pathlib import Path
from typing import Annotated

from pydantic import Field

from newcomb.api.samples import check
from newcomb.base.arrays import Record
from newcomb.base.files import check_outputs
from newcomb.cli.common import Outputs, Running, working
from newcomb.cli.flags import add_flags, given, parsed
from newcomb.inference.check import CheckSettings
from newcomb.output.check_papers import check_text
from newcomb.output.writer import HTML_SUFFIXES, TABLE_SUFFIXES, write
from newcomb.reading.files import scan
from newcomb.reading.options import FileOptions


class _Outputs(Outputs):
    """Where the result of a check goes.

    Args:
        out: The working papers as an .xlsx file, or the tests as a .csv, .parquet or .json file.
        full: Print every test and diagnostic, and not only the verdict.
        set_aside: The unused rows, with their place and the reason.
    """

    set_aside: Path | None = None
    full: bool = False


class _Reading(FileOptions):
    """How a check reads its files.

    Args:
        by: A column, such as the vendor, or "year", "quarter" or "month", to test each of too.
        decimals: The decimal place at which the values end. By default it is found out.
    """

    decimals: Annotated[int, Field(ge=0, le=9)] | None = None  # type: ignore[assignment]


def describe(parser: ArgumentParser) -> None:
    """Add the command's arguments."""
    parser.add_argument("files", nargs="+", metavar="FILE", help="files or patterns, read as one")
    add_flags(parser, "output", _Outputs)
    add_flags(parser, "settings", CheckSettings)
    add_flags(parser, "reading", _Reading)
    add_flags(parser, "running", Running)


def run(arguments: Record) -> None:
    """Analyse one column, write what was asked for, and print the findings."""
    files, to = (
        scan(arguments["files"], **given(arguments, FileOptions)),
        parsed(_Outputs, arguments),
    )
    outputs = [(to.out, TABLE_SUFFIXES), (to.set_aside, TABLE_SUFFIXES), (to.report, HTML_SUFFIXES)]
    check_outputs(outputs, files.paths.values())
    with working(parsed(Running, arguments)):
        result = check(files, **given(arguments, CheckSettings))
    if to.out and to.out.suffix.lower() == ".xlsx":
        result.workbook(to.out)
    elif to.out:
        write(result.table, to.out)
    if to.set_aside:
        write(result.quality.set_aside, to.set_aside)
    if to.report:
        result.report(to.report)
    print(check_text(result, to.full))
