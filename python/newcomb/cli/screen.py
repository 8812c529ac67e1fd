"""`newcomb screen`."""

from argparse import ArgumentParser
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from newcomb.api.result import ScreenResult
from newcomb.api.screen import PARTITION_ROWS, screen
from newcomb.base.arrays import Record
from newcomb.base.errors import FileError
from newcomb.base.family import kind_from_name
from newcomb.base.files import check_outputs
from newcomb.base.model import Model
from newcomb.cli.common import OnCluster, Outputs, working
from newcomb.cli.flags import Count, add_flags, given, parsed
from newcomb.inference.choices import Strategy
from newcomb.output.terminal import screen_text
from newcomb.output.writer import HTML_SUFFIXES, TABLE_SUFFIXES, write, write_sheets
from newcomb.reading.files import open_market, scan
from newcomb.reading.market import Market
from newcomb.reading.options import FileOptions
from newcomb.screening.result import Order
from newcomb.screening.settings import ScreenSettings


class _Inputs(Model):
    """What a screen reads beside the declarations.

    Args:
        config: A TOML or JSON file of settings and reading options, which flags override.
        reference: A model, a saved market or declarations, for the reference prices and the pools.
        past_audits: A table with a trader or a declaration, a date and an outcome.
        common: A further column in which to look for what the leads have in common.
    """

    config: Path | None = None
    reference: str | None = None
    past_audits: Path | None = None
    common: tuple[str, ...] = ()


class _Outputs(Outputs):
    """What a screen shows and writes.

    Args:
        out: The ranked list, as a .csv, .parquet, .xlsx or .json file, like the other tables.
        order: Whether the audit list starts with the strongest evidence or the most value at stake.
        audits: How many traders can be audited. Weak leads fill the places that others leave.
        top: The number of traders in each table of the summary.
        audit_list: The table of the traders to audit.
        declarations: The table of the rows to pull first.
        shipments: The table of single declarations, by the value at stake.
        low_rows: The table of every row with a low price.
        set_aside: The table of the unused rows, with their place and the reason.
        save: A file for the result, which `ScreenResult.load` opens.
        save_market: A file for the market, for a later --reference.
    """

    order: Order = "evidence"
    audits: Count | None = None
    top: Count = 10
    audit_list: Path | None = None
    declarations: Path | None = None
    shipments: Path | None = None
    low_rows: Path | None = None
    set_aside: Path | None = None
    save: Path | None = None
    save_market: Path | None = None


class _Running(OnCluster):
    """How a screen runs.

    Args:
        partition_rows: Beyond this many rows, the market is split into private files on disk.
        work_dir: The folder for those files, which the workers of a cluster must share.
    """

    partition_rows: int = PARTITION_ROWS
    work_dir: Path | None = None


def describe(parser: ArgumentParser) -> None:
    """Add the command's arguments."""
    parser.add_argument(
        "files", nargs="+", metavar="FILE", help="files or patterns, read as one market"
    )
    add_flags(parser, "output", _Outputs)
    add_flags(parser, "settings", _Inputs, ScreenSettings)
    add_flags(parser, "reading", FileOptions)
    add_flags(parser, "running", _Running)
    add_flags(parser, "options of the test, which not every test has", *Strategy.kinds.values())


def configuration(arguments: Record, config: Path | None) -> tuple[ScreenSettings, FileOptions]:
    """Lay the flags over the configuration file's keys."""
    fields, place = {}, ""
    if config:
        from newcomb.reading.config import read_config

        fields, place = read_config(config), f"{config}: "
    if "fdr" in arguments or "alpha" in arguments:
        fields = {name: value for name, value in fields.items() if name not in ("fdr", "alpha")}
    reading = {name: fields.pop(name) for name in FileOptions.model_fields if name in fields}
    others = given(arguments, ScreenSettings, FileOptions, _Inputs, _Outputs, _Running)
    flags = {name: value for name, value in arguments.items() if name not in (*others, "files")}
    test, chosen = kind_from_name(fields.get("test", {})), kind_from_name(arguments.get("test", {}))
    if isinstance(test, dict) and isinstance(chosen, dict):
        test = {"kind": ScreenSettings().test.kind} | test | chosen | flags
    settings = ScreenSettings.parse(
        fields | given(arguments, ScreenSettings) | {"test": test}, place
    )
    return settings, FileOptions.parse(reading | given(arguments, FileOptions), place)


def reference_market(path: str | None, reading: FileOptions) -> Market | None:
    """Open a reference. Declarations are read as the screened ones are, whatever their dates."""
    alike = reading.model_copy(update=dict.fromkeys(("date_from", "date_to", "by")))
    return open_market(path, alike) if path else None


def write_ranked(
    result: ScreenResult, path: Path, order: Order = "evidence", audits: int | None = None
) -> None:
    """Write the ranked list; a workbook gets the audit plan and the evidence too."""
    if path.suffix.lower() == ".xlsx":
        from newcomb.output.sheets import screen_sheets

        write_sheets(screen_sheets(result, order, audits), path)
    else:
        write(result.traders, path)


def run(arguments: Record) -> None:
    """Screen files, write what was asked for, and print the summary."""
    inputs, to, running = (
        parsed(_Inputs, arguments),
        parsed(_Outputs, arguments),
        parsed(_Running, arguments),
    )
    settings, reading = configuration(arguments, inputs.config)
    files = scan(arguments["files"], **dict(reading))
    references = scan(inputs.reference).paths.values() if inputs.reference else []
    tables = (to.out, to.audit_list, to.declarations, to.shipments, to.low_rows, to.set_aside)
    others = [(to.report, HTML_SUFFIXES), (to.save, ()), (to.save_market, ())]
    check_outputs(
        [*((path, TABLE_SUFFIXES) for path in tables), *others],
        [*files.paths.values(), *references, *filter(None, [inputs.config, inputs.past_audits])],
    )
    with working(running):
        data = Market(files) if to.save_market else files
        result = screen(
            data,
            settings=settings,
            reference=reference_market(inputs.reference, reading),
            scheduler=running.scheduler,
            partition_rows=running.partition_rows,
            work_dir=running.work_dir,
        )
        result = replace(result, compared_columns=inputs.common)
        if inputs.past_audits:
            result = result.with_audits(inputs.past_audits)
        summary = screen_text(result, to.top, to.order, to.audits)
        failures = _write(result, data, to)
    print(summary)
    if failures:
        raise FileError("; ".join(failures))


def _write(result: ScreenResult, data: object, to: _Outputs) -> list[str]:
    """Write each output, whatever becomes of the others, and say which ones failed."""
    writers: list[tuple[Path | None, Callable[[Path], None]]] = [
        (to.save, result.save),
        (to.out, lambda path: write_ranked(result, path, to.order, to.audits)),
        (to.audit_list, lambda path: write(result.audit_list(to.order, to.audits), path)),
        (
            to.declarations,
            lambda path: write(
                result.declarations(
                    to.order, to.audits or result.audit_list(to.order, to.audits).height
                ),
                path,
            ),
        ),
        (to.shipments, lambda path: write(result.shipments(), path)),
        (to.low_rows, lambda path: write(result.low_rows, path)),
        (to.set_aside, lambda path: write(result.set_aside, path)),
        (to.report, lambda path: result.report(path, to.order, to.audits)),
        *([(to.save_market, data.save)] if isinstance(data, Market) else []),
    ]
    failures = []
    for path, writer in writers:
        try:
            if path:
                writer(path)
        except FileError as error:
            failures.append(str(error))
    return failures
