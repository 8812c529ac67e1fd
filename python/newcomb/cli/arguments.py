"""The commands' arguments. The configuration models check their values."""

from argparse import Action, ArgumentParser, ArgumentTypeError
from pathlib import Path
from typing import Any, NoReturn

_TABLE = "a .csv, .parquet, .xlsx or .json file"


class _Parser(ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: error: {message} (see {self.prog} --help)\n")


def _count(text: str) -> int:
    if not text.isdecimal():
        raise ArgumentTypeError(f"must be a whole number, not {text!r}")
    return int(text)


def _kind(text: str) -> Any:
    """Take a law or contamination by its name, or with its fields as a TOML inline table."""
    if not text.lstrip().startswith("{"):
        return text
    import tomllib

    try:
        return tomllib.loads(f"given = {text}")["given"]
    except tomllib.TOMLDecodeError as error:
        raise ArgumentTypeError(f"not a TOML inline table: {error}") from None


def _reading(command: ArgumentParser) -> None:
    group = command.add_argument_group(
        "columns", "found by their usual names unless given; '#3' is the third, and '' none"
    )
    for role in (
        "trader",
        "product",
        "quantity",
        "value",
        "date",
        "origin",
        "unit",
        "currency",
        "declaration",
    ):
        group.add_argument(f"--{role}", metavar="COL")
    group = command.add_argument_group("reading", "found out unless given")
    group.add_argument("--encoding", metavar="NAME", help="such as cp1250")
    group.add_argument("--separator", metavar="CHAR", help="one character, or tab")
    group.add_argument("--decimal-mark", metavar=".|,")
    group.add_argument("--date-format", metavar="FORMAT", help="such as %%d/%%m/%%Y")
    group.add_argument("--header-row", type=int, metavar="N")
    group.add_argument("--sheet", metavar="NAME", help="or '*' for all that have the columns")
    group = command.add_argument_group("choosing rows")
    group.add_argument("--date-from", metavar="YYYY-MM-DD")
    group.add_argument("--date-to", metavar="YYYY-MM-DD", help="the last day kept")
    group.add_argument("--only-currency", metavar="CODE")
    group.add_argument(
        "--product-digits", type=int, metavar="N", help="keep the first N of each code"
    )
    group.add_argument("--decimals", type=int, metavar="N", help="the market's precision (2)")


def _running(command: ArgumentParser, cluster: bool = False) -> None:
    command.add_argument("--seed", type=_count, help="fixes the result (0)")
    command.add_argument("--threads", type=int, metavar="N", help="all cores by default")
    command.add_argument("--progress", action="store_true", help="show a bar even off a terminal")
    if cluster:
        command.add_argument("--scheduler", metavar="ADDRESS", help="run on this Dask cluster")


def _outputs(command: ArgumentParser, what: str) -> None:
    command.add_argument("--out", type=Path, metavar="FILE", help=f"{what}, as {_TABLE}")
    command.add_argument("--report", type=Path, metavar="FILE.html", help="a self-contained page")


def _measure(command: ArgumentParser, scope: str = "") -> None:
    command.add_argument(
        "--digits", metavar="D", help=f"first, second, first-two, third or first-three{scope}"
    )
    command.add_argument(
        "--law",
        type=_kind,
        metavar="L",
        help="benford, uniform, el, bel, maximum-entropy, or '{kind=\"el\", mean=3}'",
    )


def _screen(command: ArgumentParser) -> None:
    command.add_argument(
        "files", nargs="+", metavar="FILE", help="files or patterns, read as one market"
    )
    _outputs(command, "the ranked list")
    command.add_argument(
        "--test",
        metavar="T",
        help="rescaling (the default), basket, market, two-stage, exact or asymptotic",
    )
    rule = command.add_mutually_exclusive_group()
    rule.add_argument(
        "--fdr", type=float, metavar="RATE", help="the expected share of wrong flags (0.05)"
    )
    rule.add_argument(
        "--alpha", type=float, metavar="LEVEL", help="instead, test each trader at this level"
    )
    _measure(command, "; not for rescaling")
    command.add_argument(
        "--statistic", metavar="S", help="chi2, g, kuiper, ks, mad, ...; not for rescaling"
    )
    command.add_argument("--replicates", type=int, metavar="N", help="behind each critical value")
    command.add_argument("--by", metavar="COL", help="screen each value of this column separately")
    command.add_argument(
        "--min-transactions", type=int, metavar="N", help="rows needed for a test (50)"
    )
    command.add_argument(
        "--config", type=Path, metavar="FILE.toml", help="settings, which options override"
    )
    command.add_argument(
        "--reference", metavar="FILE", help="a saved market or declarations, for pools and prices"
    )
    _running(command, cluster=True)
    command.add_argument(
        "--partition-rows", type=int, metavar="N", help="rows held in memory at once (12000000)"
    )
    command.add_argument(
        "--work-dir", type=Path, metavar="DIR", help="where partitions go; workers must share it"
    )
    group = command.add_argument_group("evidence")
    group.add_argument(
        "--threshold",
        dest="thresholds",
        type=float,
        action="append",
        metavar="VALUE",
        help="count bunching under it; may be repeated",
    )
    group.add_argument(
        "--duty-rate", type=float, metavar="RATE", help="such as 0.12, for the duty at risk"
    )
    group.add_argument(
        "--order", choices=("evidence", "value"), default="evidence", help="of the audit list"
    )
    group.add_argument("--audits", type=_count, metavar="N", help="cut the audit list to this many")
    group.add_argument(
        "--no-evidence", dest="evidence", action="store_false", default=None, help="digits only"
    )
    group.add_argument(
        "--top", type=_count, default=10, metavar="N", help="traders in the summary (10)"
    )
    group = command.add_argument_group("more output", f"each table as {_TABLE}")
    group.add_argument("--audit-list", type=Path, metavar="FILE")
    group.add_argument("--declarations", type=Path, metavar="FILE", help="the rows to pull first")
    group.add_argument("--low-rows", type=Path, metavar="FILE", help="every row with a low price")
    group.add_argument(
        "--set-aside", type=Path, metavar="FILE", help="unused rows, with their place and reason"
    )
    group.add_argument(
        "--save", type=Path, metavar="FILE", help="the result, for ScreenResult.load"
    )
    group.add_argument(
        "--save-market", type=Path, metavar="FILE", help="the market, for a later --reference"
    )
    _reading(command)


def _check(command: ArgumentParser) -> None:
    command.add_argument("files", nargs="+", metavar="FILE")
    _outputs(command, "the table of tests")
    _measure(command)
    command.add_argument(
        "--sign", choices=("positive", "negative", "both"), help="the values to test (positive)"
    )
    command.add_argument(
        "--period",
        choices=("day", "week", "month", "quarter", "year"),
        help="with a date column (month)",
    )
    command.add_argument("--replicates", type=int, metavar="N", help="behind each p-value (2000)")
    command.add_argument(
        "--set-aside", type=Path, metavar="FILE", help="unused rows, with their place and reason"
    )
    _running(command)
    _reading(command)


def _simulate(command: ArgumentParser) -> None:
    command.add_argument(
        "--out",
        type=Path,
        metavar="FILE",
        required=True,
        help=f"the rows and the truth, as {_TABLE}",
    )
    command.add_argument("--traders", type=int, metavar="N", help="how many (5000)")
    command.add_argument(
        "--rows", type=int, metavar="N", help="of the synthetic market (100 per trader)"
    )
    command.add_argument("--goods", type=int, metavar="N", help="of the synthetic market (2000)")
    command.add_argument("--market", metavar="FILE", help="start from these declarations instead")
    command.add_argument("--m", type=int, help="draw idealised traders with this many goods ...")
    command.add_argument("--n", type=int, help="... and rows")
    command.add_argument(
        "--fraud",
        type=_kind,
        default="dirac",
        metavar="KIND",
        help=(
            "dirac (the default), uniform, rounding, undervaluation, none, or "
            "'{kind=\"threshold\", threshold=150}'"
        ),
    )
    command.add_argument(
        "--tau", type=float, help="the share of a fraudster's values that are manipulated (0.5)"
    )
    command.add_argument(
        "--share", type=float, help="the share of traders who are fraudsters (0.05)"
    )
    command.add_argument(
        "--per", choices=("row", "value"), help="plant per row, or per distinct value"
    )
    command.add_argument(
        "--min-transactions",
        type=int,
        default=1,
        metavar="N",
        help="rows that a fraudster has at least",
    )
    _running(command)
    _reading(command)


def _study(command: ArgumentParser) -> None:
    what = command.add_mutually_exclusive_group(required=True)
    what.add_argument("name", nargs="?", metavar="NAME|FILE.toml")
    what.add_argument("--list", action="store_true", help="name the built-in studies")
    what.add_argument("--schema", action="store_true", help="print the JSON Schema of study files")
    _outputs(command, "the rates")
    command.add_argument("--market", metavar="FILE", help="use these declarations as the market")
    command.add_argument(
        "--checkpoint", type=Path, metavar="FILE", help="resume from here (beside --out by default)"
    )
    _running(command, cluster=True)


def _demo(command: ArgumentParser) -> None:
    _outputs(command, "the ranked list")
    command.set_defaults(report=Path("newcomb-demo.html"))
    _running(command)


def _serve(command: ArgumentParser) -> None:
    command.add_argument("--port", type=_count, default=8750, help="0 for any free one (8750)")
    command.add_argument("--max-upload-mb", type=_count, default=1024, metavar="N", help="(1024)")
    command.add_argument(
        "--max-jobs", type=_count, default=2, metavar="N", help="running at once (2)"
    )


class _Version(Action):
    def __call__(self, parser: ArgumentParser, *_: Any, **__: Any) -> NoReturn:
        from newcomb._core import VERSION

        print(f"newcomb {VERSION}")
        parser.exit()


def parser() -> ArgumentParser:
    """Describe every command."""
    root = _Parser(
        prog="newcomb",
        description="Screen customs declarations for invented values by their digits.",
        allow_abbrev=False,
    )
    root.add_argument("--version", action=_Version, nargs=0, help="show the version and exit")
    commands = root.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, describe, purpose in (
        ("demo", _demo, "screen a synthetic market with planted fraud, and write a report"),
        ("screen", _screen, "rank the traders in files of declarations"),
        ("check", _check, "run every test and diagnostic on one column"),
        ("simulate", _simulate, "write a market with known fraudsters"),
        ("study", _study, "estimate size and power over a grid of conditions"),
        ("serve", _serve, "run the web application, on this computer only"),
    ):
        describe(commands.add_parser(name, help=purpose, description=purpose, allow_abbrev=False))
    return root
