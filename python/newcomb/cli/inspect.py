"""`newcomb inspect`."""

from argparse import ArgumentParser
from pathlib import Path

from newcomb.base.arrays import Record
from newcomb.base.files import atomically, check_outputs
from newcomb.base.model import Model
from newcomb.cli.flags import add_flags, given, parsed
from newcomb.output.terminal import inspection_text
from newcomb.reading.files import scan
from newcomb.reading.inspection import inspected
from newcomb.reading.options import FileOptions


class _Outputs(Model):
    """Where the choices go.

    Args:
        out: A .toml file with the first table's columns, to edit and pass to screen as --config.
    """

    out: Path | None = None


def describe(parser: ArgumentParser) -> None:
    """Add the command's arguments."""
    parser.add_argument("files", nargs="+", metavar="FILE", help="files, folders or patterns")
    add_flags(parser, "output", _Outputs)
    add_flags(parser, "reading", FileOptions)


def run(arguments: Record) -> None:
    """Show how each table would be read."""
    files, out = (
        scan(arguments["files"], **given(arguments, FileOptions)),
        parsed(_Outputs, arguments).out,
    )
    check_outputs([(out, (".toml",))], files.paths.values())
    tables = inspected(files)
    if out:
        with atomically(out) as file:
            file.write(tables[0].configuration.encode())
    print("\n\n".join(map(inspection_text, tables)))
