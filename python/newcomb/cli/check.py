"""`newcomb check`."""

from argparse import Namespace

from newcomb.cli.common import given, working
from newcomb.inference.check import check
from newcomb.io.reader import scan
from newcomb.io.writer import HTML_SUFFIXES, TABLE_SUFFIXES, check_outputs, write
from newcomb.market.options import FileOptions
from newcomb.report.terminal import check_text


def run(arguments: Namespace) -> None:
    """Analyse one column, write what was asked for, and print the findings."""
    files = scan(arguments.files, **given(arguments, FileOptions.model_fields))
    outputs = [
        (arguments.out, TABLE_SUFFIXES),
        (arguments.set_aside, TABLE_SUFFIXES),
        (arguments.report, HTML_SUFFIXES),
    ]
    check_outputs(outputs, files.paths.values())
    with working(arguments):
        result = check(
            files, **given(arguments, ("digits", "law", "sign", "period", "replicates", "seed"))
        )
    if arguments.out:
        write(result.table, arguments.out)
    if arguments.set_aside:
        write(result.quality.set_aside, arguments.set_aside)
    if arguments.report:
        result.report(arguments.report)
    print(check_text(result))
