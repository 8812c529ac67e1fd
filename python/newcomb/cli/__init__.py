"""The `newcomb` command. Nothing heavy loads until the arguments have been read."""

import gc
import importlib
import io
import os
import signal
import sys
from collections.abc import Sequence

from newcomb.cli.arguments import parser
from newcomb.errors import NewcombError

_BAD_INPUT, _INTERRUPTED = 2, 130


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command, and give 0 if the job ran or 2 for bad input or options."""
    arguments = parser().parse_args(argv)
    if argv is None:
        _own_the_process(getattr(arguments, "threads", None))
    try:
        importlib.import_module(f"newcomb.cli.{arguments.command}").run(arguments)
        sys.stdout.flush()
    except NewcombError as error:
        from newcomb.report.terminal import printable

        print(f"newcomb: error: {printable(str(error))}", file=sys.stderr)
        return _BAD_INPUT
    except KeyboardInterrupt:
        print("newcomb: interrupted", file=sys.stderr)
        return _INTERRUPTED
    except BrokenPipeError:
        # Whoever read the summary has seen enough. Python would complain again on its way out.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    return 0


def _own_the_process(threads: int | None) -> None:
    # The matrices here are tiny, and starting BLAS's threads takes longer than a small screen.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    if threads is not None and 0 < threads <= (os.cpu_count() or 1):
        os.environ["POLARS_MAX_THREADS"] = str(threads)
    # Loading libraries makes many objects and no garbage, so early collections only cost time.
    gc.set_threshold(200_000)
    # As an exception, a termination still removes temporary files.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
