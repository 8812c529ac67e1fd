"""What the commands share: progress on standard error, and options as keyword arguments."""

import sys
import time
from argparse import Namespace
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from newcomb import runtime

# A job that ends sooner shows no bar, and does not pay for loading one.
_PATIENCE = 1.0


def given(arguments: Namespace, names: Iterable[str]) -> dict[str, Any]:
    """Pick those of the named options that the user gave."""
    return {name: value for name in names if (value := getattr(arguments, name, None)) is not None}


class _Bar:
    def __init__(self) -> None:
        self.start, self.stage = time.monotonic(), ("", 0)
        self.bar: Any = None

    def __call__(self, name: str, done: int, total: int) -> None:
        if time.monotonic() - self.start < _PATIENCE:
            return
        if (name, total) != self.stage:
            from tqdm import tqdm

            self.close()
            shape = None if total else "{desc}: {n_fmt}" if done else "{desc}"
            self.stage, self.bar = (
                (name, total),
                tqdm(
                    desc=name,
                    total=total or None,
                    initial=done,
                    leave=False,
                    unit="",
                    unit_scale=not total,
                    bar_format=shape,
                ),
            )
        self.bar.update(done - self.bar.n)

    def close(self) -> None:
        if self.bar is not None:
            self.bar.close()


@contextmanager
def working(arguments: Namespace) -> Iterator[None]:
    """Run on the threads that were asked for, with a progress bar if someone is watching."""
    bar = _Bar()
    try:
        with runtime.running(
            arguments.threads, bar if arguments.progress or sys.stderr.isatty() else None
        ):
            yield
    finally:
        bar.close()
