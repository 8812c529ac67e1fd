"""`newcomb screen`."""

from argparse import Namespace
from pathlib import Path
from typing import Any

from newcomb.cli.common import given, working
from newcomb.io.reader import scan
from newcomb.io.writer import HTML_SUFFIXES, TABLE_SUFFIXES, check_outputs, write, write_sheets
from newcomb.market.market import Market
from newcomb.market.options import FileOptions
from newcomb.model import kind_from_name
from newcomb.report.terminal import screen_text
from newcomb.screening.job import screen
from newcomb.screening.result import Order, ScreenResult
from newcomb.screening.settings import ScreenSettings


def _configuration(arguments: Namespace) -> tuple[ScreenSettings, dict[str, Any]]:
    """Lay the options over the configuration file's keys."""
    fields, place = {}, ""
    if arguments.config:
        from newcomb.io.config import read_config

        fields, place = read_config(arguments.config), f"{arguments.config}: "
    if arguments.fdr is not None or arguments.alpha is not None:
        fields = {name: value for name, value in fields.items() if name not in ("fdr", "alpha")}
    reading = {name: fields.pop(name) for name in FileOptions.model_fields if name in fields}
    test = kind_from_name(fields.get("test", "rescaling"))
    if isinstance(test, dict):
        test = test | given(arguments, ("digits", "statistic", "law", "replicates"))
        test |= {"kind": arguments.test or test.get("kind", "rescaling")}
    settings = ScreenSettings.parse(
        fields | given(arguments, ScreenSettings.model_fields) | {"test": test}, place
    )
    return settings, reading | given(arguments, FileOptions.model_fields)


def write_ranked(
    result: ScreenResult, path: Path, order: Order = "evidence", audits: int | None = None
) -> None:
    """Write the ranked list; a workbook gets the audit plan and the evidence too."""
    if path.suffix.lower() == ".xlsx":
        from newcomb.io.sheets import screen_sheets

        write_sheets(screen_sheets(result, order, audits), path)
    else:
        write(result.traders, path)


def run(arguments: Namespace) -> None:
    """Screen files, write what was asked for, and print the summary."""
    settings, reading = _configuration(arguments)
    files, order, audits = scan(arguments.files, **reading), arguments.order, arguments.audits
    references = list(scan(arguments.reference).paths.values()) if arguments.reference else []
    tables = (
        arguments.out,
        arguments.audit_list,
        arguments.declarations,
        arguments.low_rows,
        arguments.set_aside,
    )
    others = [(arguments.report, HTML_SUFFIXES), (arguments.save, ()), (arguments.save_market, ())]
    check_outputs(
        [*((path, TABLE_SUFFIXES) for path in tables), *others],
        [*files.paths.values(), *references, *filter(None, [arguments.config])],
    )
    with working(arguments):
        reference = None
        if references:
            from newcomb.io.archive import is_archive

            # Declarations are read as the screened ones are, but whatever their dates.
            alike = {
                name: value
                for name, value in reading.items()
                if name not in ("date_from", "date_to", "by")
            }
            reference = (
                Market.load(references[0])
                if is_archive(references[0])
                else Market(scan(references, **alike))
            )
        data = Market(files) if arguments.save_market else files
        result = screen(
            data,
            settings=settings,
            reference=reference,
            **given(arguments, ("scheduler", "partition_rows", "work_dir")),
        )
        summary = screen_text(result, arguments.top, order, audits)
        if arguments.out:
            write_ranked(result, arguments.out, order, audits)
        if arguments.audit_list:
            write(result.audit_list(order, audits), arguments.audit_list)
        if arguments.declarations:
            write(
                result.declarations(order, result.traders.height if audits is None else audits),
                arguments.declarations,
            )
        if arguments.low_rows:
            write(result.low_rows, arguments.low_rows)
        if arguments.set_aside:
            write(result.set_aside, arguments.set_aside)
        if arguments.report:
            result.report(arguments.report, order, audits)
        if arguments.save:
            result.save(arguments.save)
        if isinstance(data, Market):
            data.save(arguments.save_market)
    print(summary)
