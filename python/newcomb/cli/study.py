"""`newcomb study`."""

import json
import shlex
from argparse import ArgumentParser
from pathlib import Path

from newcomb.api.studies import run_study
from newcomb.base.arrays import Record
from newcomb.base.errors import OptionError
from newcomb.base.files import atomically, check_outputs
from newcomb.cli.common import OnCluster, Outputs, Seeded, working
from newcomb.cli.flags import add_flags, given, parsed
from newcomb.output.study_tables import study_sheets
from newcomb.output.terminal import frame_text, study_text
from newcomb.output.writer import HTML_SUFFIXES, TABLE_SUFFIXES, write, write_sheets
from newcomb.reading.files import scan
from newcomb.studies.config import Count, MarketFile, Study
from newcomb.studies.files import built_in_studies, load_study, study_schema
from newcomb.studies.grendar import TABLES


class _Files(Outputs):
    """The files of a study, and its size.

    Args:
        out: The rates, as a .csv, .parquet or .json file, or all tables as an .xlsx file.
        p_values: The table of each trader's p-value under each test.
        write: Run nothing, and write the built-in study to this .toml file for editing.
        count: The traders to simulate in each cell, in place of the study's own numbers.
        market: Declarations or a saved market, in place of the one that the study names.
        checkpoint: A file to log finished work in and resume from. It is beside --out by default.
    """

    p_values: Path | None = None
    write: Path | None = None
    count: Count | None = None
    market: str | None = None
    checkpoint: Path | None = None


def describe(parser: ArgumentParser) -> None:
    """Add the command's arguments."""
    what = parser.add_mutually_exclusive_group(required=True)
    what.add_argument("name", nargs="?", default=None, metavar="NAME|FILE.toml")
    what.add_argument("--list", action="store_true", help="name the built-in studies")
    what.add_argument("--schema", action="store_true", help="print the JSON Schema of study files")
    add_flags(parser, "files", _Files)
    add_flags(parser, "running", Seeded, OnCluster)


def run(arguments: Record) -> None:
    """Run a study, or describe the studies."""
    name, files = arguments["name"], parsed(_Files, arguments)
    if "schema" in arguments:
        print(json.dumps(study_schema(), indent=1))
    elif "list" in arguments:
        for own in built_in_studies():
            print(f"{own}  {load_study(own).description}")
        for own in TABLES:
            print(f"{own}  Table {own.split('-')[-1].upper()} of Grendar et al. (2007).")
    elif name in TABLES:
        if unused := [
            flag.replace("_", "-")
            for flag in (*_Files.model_fields, "scheduler")
            if flag in arguments and flag != "out"
        ]:
            raise OptionError(f"--{unused[0]} is for simulations, and this table is computed")
        table = TABLES[name]()
        if files.out:
            write(table, files.out)
        print(frame_text(table))
    elif files.write:
        _write_out(name, files.write, arguments)
    else:
        study, changes = load_study(name), given(arguments, Seeded)
        changes |= {"market": MarketFile(path=files.market)} if files.market else {}
        changes |= {"keep_p_values": True} if files.p_values else {}
        if files.count:
            changes |= {"count": files.count, "honest_count": study.honest_count and files.count}
        _simulate(
            Study.parse(dict(study) | changes), Path(name), files, parsed(OnCluster, arguments)
        )


def _write_out(name: str, path: Path, arguments: Record) -> None:
    if name not in (built_in := built_in_studies()):
        raise OptionError(f"--write is for a built-in study: {', '.join(built_in)}")
    if others := sorted(set(arguments) - {"name", "write"}):
        raise OptionError(f"--write runs nothing, so --{others[0].replace('_', '-')} has no effect")
    check_outputs([(path, (".toml",))])
    with atomically(path) as file:
        file.write(built_in[name].read_bytes())
    print(f"Wrote {path}. Edit it, and then run: newcomb study {shlex.quote(str(path))}")


def _simulate(study: Study, path: Path, files: _Files, running: OnCluster) -> None:
    checkpoint = files.checkpoint or (files.out and Path(f"{files.out}.checkpoint"))
    markets = scan(study.market.path).paths.values() if isinstance(study.market, MarketFile) else ()
    check_outputs(
        [
            (files.out, TABLE_SUFFIXES),
            (files.p_values, TABLE_SUFFIXES),
            (files.report, HTML_SUFFIXES),
            (checkpoint, ()),
        ],
        [path, *markets],
    )
    with working(running):
        result = run_study(study, checkpoint=checkpoint, scheduler=running.scheduler)
    if files.out:
        write_sheets(study_sheets(result), files.out)
    if files.p_values:
        write(result.p_values, files.p_values)
    if files.report:
        result.report(files.report)
    if checkpoint and not files.checkpoint:
        checkpoint.unlink()
    print(study_text(result))
