"""`newcomb study`."""

import json
from argparse import ArgumentParser
from pathlib import Path

from newcomb.api.studies import run_study
from newcomb.base.arrays import Record
from newcomb.base.errors import OptionError
from newcomb.base.files import check_outputs
from newcomb.cli.common import OnCluster, Outputs, Seeded, working
from newcomb.cli.flags import add_flags, given, parsed
from newcomb.output.terminal import frame_text, study_text
from newcomb.output.writer import HTML_SUFFIXES, TABLE_SUFFIXES, write
from newcomb.reading.files import scan
from newcomb.studies.config import MarketFile, Study
from newcomb.studies.files import built_in_studies, load_study, study_schema
from newcomb.studies.grendar import TABLES


class _Files(Outputs):
    """The files of a study.

    Args:
        out: The rates, as a .csv, .parquet, .xlsx or .json file.
        market: Declarations or a saved market, in place of the one that the study names.
        checkpoint: A file to log finished work in and resume from. It is beside --out by default.
    """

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
            flag for flag in ("report", "market", "checkpoint", "scheduler") if flag in arguments
        ]:
            raise OptionError(f"--{unused[0]} is for simulations, and this table is computed")
        table = TABLES[name]()
        if files.out:
            write(table, files.out)
        print(frame_text(table))
    else:
        market = {"market": MarketFile(path=files.market)} if files.market else {}
        study = Study.parse(dict(load_study(name)) | market | given(arguments, Seeded))
        _simulate(study, Path(name), files, parsed(OnCluster, arguments))


def _simulate(study: Study, path: Path, files: _Files, running: OnCluster) -> None:
    checkpoint = files.checkpoint or (files.out and Path(f"{files.out}.checkpoint"))
    markets = scan(study.market.path).paths.values() if isinstance(study.market, MarketFile) else ()
    check_outputs(
        [(files.out, TABLE_SUFFIXES), (files.report, HTML_SUFFIXES), (checkpoint, ())],
        [path, *markets],
    )
    with working(running):
        result = run_study(study, checkpoint=checkpoint, scheduler=running.scheduler)
    if files.out:
        write(result.rates, files.out)
    if files.report:
        result.report(files.report)
    if checkpoint and not files.checkpoint:
        checkpoint.unlink()
    print(study_text(result))
