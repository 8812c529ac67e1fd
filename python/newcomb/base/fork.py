"""Refusing, in place of hanging, in a process whose Polars threads did not survive a fork."""

import os
import sys
import threading
from collections.abc import Callable
from functools import cache, wraps
from typing import ParamSpec, TypeVar

import polars as pl

from newcomb.base import STARTING_PROCESS
from newcomb.base.errors import ForkError

Arguments = ParamSpec("Arguments")
Outcome = TypeVar("Outcome")

# A healthy pool answers in a millisecond.
_PATIENCE_SECONDS = 2


def _is_forked() -> bool:
    workers = sys.modules.get("multiprocessing")
    return os.getpid() != STARTING_PROCESS or bool(
        workers and workers.parent_process() and workers.get_start_method(allow_none=True) == "fork"
    )


@cache
def _polars_answers(_process: int) -> bool:
    """Try a query. Polars works after a fork if the parent had not started its threads yet."""
    query = pl.LazyFrame({"one": [1, 2]}).filter(pl.col("one") == 1)
    probe = threading.Thread(target=query.collect, daemon=True)
    probe.start()
    probe.join(_PATIENCE_SECONDS)
    return not probe.is_alive()


def require_polars_threads(what: str) -> None:
    """Raise a `ForkError` where a Polars query would wait for ever."""
    if _is_forked() and not _polars_answers(os.getpid()):
        raise ForkError(
            f"{what} cannot run in this forked process, since the threads of Polars did not "
            'survive the fork: spawn the worker instead, with multiprocessing.get_context("spawn")'
        )


def uses_polars_threads(function: Callable[Arguments, Outcome]) -> Callable[Arguments, Outcome]:
    """Mark a function that runs Polars queries."""

    @wraps(function)
    def guarded(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> Outcome:
        require_polars_threads(function.__name__)
        return function(*arguments, **keywords)

    return guarded
