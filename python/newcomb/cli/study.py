"""`newcomb study`."""

import json
from argparse import Namespace
from pathlib import Path

from newcomb.cli.common import given, working
from newcomb.errors import OptionError
from newcomb.io.reader import scan
from newcomb.io.studies import built_in_studies, load_study, run_study
from newcomb.io.writer import HTML_SUFFIXES, TABLE_SUFFIXES, check_outputs, write
from newcomb.report.terminal import frame_text, study_text
from newcomb.studies.config import MarketFile, Study
from newcomb.studies.grendar import TABLES


def run(arguments: Namespace) -> None:
    """Run a study, or describe the studies."""
    if arguments.schema:
        print(json.dumps(Study.model_json_schema(), indent=1))
    elif arguments.list:
        print("\n".join(f"{name}  {load_study(name).description}" for name in built_in_studies()))
        print(
            "\n".join(
                f"{name}  Table {name.split('-')[-1].upper()} of Grendar et al. (2007)."
                for name in TABLES
            )
        )
    elif arguments.name in TABLES:
        if unused := given(arguments, ("report", "market", "checkpoint", "scheduler")):
            raise OptionError(
                f"--{next(iter(unused))} is for simulations, and this table is computed"
            )
        table = TABLES[arguments.name]()
        if arguments.out:
            write(table, arguments.out)
        print(frame_text(table))
    else:
        _simulate(arguments)


def _simulate(arguments: Namespace) -> None:
    market = {"market": MarketFile(path=arguments.market)} if arguments.market else {}
    study = Study.parse(dict(load_study(arguments.name)) | market | given(arguments, ["seed"]))
    out: Path | None = arguments.out
    checkpoint = arguments.checkpoint or (out and Path(f"{out}.checkpoint"))
    inputs = [
        Path(arguments.name),
        *(scan(study.market.path).paths.values() if isinstance(study.market, MarketFile) else ()),
    ]
    check_outputs(
        [(out, TABLE_SUFFIXES), (arguments.report, HTML_SUFFIXES), (checkpoint, ())], inputs
    )
    with working(arguments):
        result = run_study(study, checkpoint=checkpoint, scheduler=arguments.scheduler)
    if out:
        write(result.rates, out)
    if arguments.report:
        result.report(arguments.report)
    if checkpoint and not arguments.checkpoint:
        checkpoint.unlink()
    print(study_text(result))
