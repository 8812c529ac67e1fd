"""`newcomb check`."""

from argparse import ArgumentParser
from pathlib import Path

from newcomb.api.samples import check
from newcomb.base.arrays import Record
from newcomb.base.files import check_outputs
from newcomb.cli.common import Outputs, Running, working
from newcomb.cli.flags import add_flags, given, parsed
from newcomb.inference.check import CheckSettings
from newcomb.output.terminal import check_text
from newcomb.output.writer import HTML_SUFFIXES, TABLE_SUFFIXES, write
from newcomb.reading.files import scan
from newcomb.reading.options import FileOptions


class _Outputs(Outputs):
    """Where the result of a check goes.

    Args:
        out: The table of tests, as a .csv, .parquet, .xlsx or .json file.
        set_aside: The unused rows, with their place and the reason.
    """

    set_aside: Path | None = None


def describe(parser: ArgumentParser) -> None:
    """Add the command's arguments."""
    parser.add_argument("files", nargs="+", metavar="FILE", help="files or patterns, read as one")
    add_flags(parser, "output", _Outputs)
    add_flags(parser, "settings", CheckSettings)
    add_flags(parser, "reading", FileOptions, leave_out=("by",))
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
    if to.out:
        write(result.table, to.out)
    if to.set_aside:
        write(result.quality.set_aside, to.set_aside)
    if to.report:
        result.report(to.report)
    print(check_text(result))
