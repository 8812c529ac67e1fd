"""The `newcomb` command. Nothing heavy loads until a command has been chosen."""

import atexit
import gc
import importlib
import io
import os
import shlex
import signal
import sys
from argparse import SUPPRESS, ArgumentParser
from collections.abc import Sequence
from typing import NoReturn

from newcomb.base.errors import ColumnError, NewcombError

_BAD_INPUT, _INTERRUPTED = 2, 130
COMMANDS = {
    "demo": "screen a synthetic market with planted fraud, and write a report",
    "inspect": "show which columns of a file would be taken, and why",
    "screen": "rank the traders in files of declarations",
    "case": "write the case file of one trader",
    "fit": "learn a market's prices, and save them as a model",
    "score": "price new declarations against a model",
    "check": "test the digits of one column, and write working papers",
    "simulate": "write a market with known fraudsters",
    "study": "estimate size and power over a grid of conditions",
    "serve": "run the web application, on this computer only",
}
_OPERANDS = {
    "inspect": " FILE...",
    "screen": " FILE...",
    "case": " FILE... --of TRADER --report FILE.html",
    "fit": " FILE... --out MODEL",
    "score": " FILE... --model MODEL",
    "check": " FILE...",
    "study": " NAME|FILE.toml",
}


class _Parser(ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(_BAD_INPUT, f"{self.prog}: error: {message} (see {self.prog} --help)\n")


def usage(name: str) -> str:
    """Show how a command is called."""
    return f"newcomb {name}{_OPERANDS.get(name, '')} [options]"


def _chosen(words: Sequence[str]) -> str:
    root = _Parser(
        prog="newcomb",
        description="Screen customs declarations, and say whom to audit and why.",
        allow_abbrev=False,
    )
    root.add_argument("--version", action="store_true", help="show the version and exit")
    commands = root.add_subparsers(dest="command", metavar="COMMAND")
    for name, purpose in COMMANDS.items():
        commands.add_parser(name, help=purpose)
    first = root.parse_args(words[:1])
    if first.version:
        from newcomb._core import VERSION

        print(f"newcomb {VERSION}")
        root.exit()
    return str(first.command or root.error("the following arguments are required: COMMAND"))


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command, and give 0 if the job ran or 2 for bad input or options."""
    words = sys.argv[1:] if argv is None else list(argv)
    name = _chosen(words)
    parser = _Parser(
        prog=f"newcomb {name}",
        description=COMMANDS[name],
        usage=usage(name),
        allow_abbrev=False,
        argument_default=SUPPRESS,
    )
    # These two must act before the libraries load and the other flags are known.
    early = _Parser(prog=parser.prog, add_help=False, allow_abbrev=False)
    early.add_argument("--threads")
    early.add_argument("--plugin", action="append", default=[])
    first = early.parse_known_args(words[1:])[0]
    if argv is None:
        _own_the_process(first.threads)
    try:
        from newcomb.base.family import load_plugin
        from newcomb.base.files import overwriting
        from newcomb.base.scratch import clear_abandoned

        clear_abandoned()
        command = importlib.import_module(f"newcomb.cli.{name}")
        for plugin in first.plugin:
            load_plugin(plugin)
        command.describe(parser)
        if name != "serve":
            parser.add_argument(
                "--overwrite",
                action="store_true",
                help="replace files that are not newcomb's results",
            )
        arguments = vars(parser.parse_args(words[1:]))
        with overwriting(arguments.pop("overwrite", False)):
            command.run(arguments)
        sys.stdout.flush()
    except NewcombError as error:
        from newcomb.output.terminal import lines, printable

        message = printable(str(error))
        if isinstance(error, ColumnError) and error.flags:
            command_line = f"newcomb {shlex.join(words)} {error.flags}"
            message = lines(f"{error}\nTo take the first of each, run:\n  {command_line}")
        print(f"newcomb: error: {message}", file=sys.stderr)
        return _BAD_INPUT
    except KeyboardInterrupt:
        print("newcomb: interrupted", file=sys.stderr)
        return _INTERRUPTED
    except BrokenPipeError:
        # Whoever read the summary has seen enough. Python would complain again on its way out.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except MemoryError:
        print("newcomb: error: there is not enough memory for this job", file=sys.stderr)
        return _BAD_INPUT
    except OSError as error:
        print(f"newcomb: error: {error}", file=sys.stderr)
        return _BAD_INPUT
    return 0


def _own_the_process(threads: str | None) -> None:
    # The matrices here are tiny, and starting BLAS's threads takes longer than a small screen.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    if threads and threads.isdecimal() and 0 < int(threads) <= (os.cpu_count() or 1):
        os.environ["POLARS_MAX_THREADS"] = threads
    # Loading libraries makes many objects and no garbage, so early collections only cost time.
    gc.set_threshold(500_000)
    # Nor need they be searched for cycles on the way out, which takes as long as a small screen.
    atexit.register(gc.freeze)
    # As an exception, a termination still removes temporary files. A closed terminal ends the
    # command in the same way, unless it was started with nohup.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) == signal.SIG_DFL:
        signal.signal(signal.SIGHUP, lambda *_: signal.raise_signal(signal.SIGTERM))
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
