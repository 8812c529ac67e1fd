"""What the commands share: how a job runs, and its progress on standard error."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn

from newcomb.base import runtime
from newcomb.base.model import Model, Seed

if TYPE_CHECKING:
    from tqdm import tqdm

# A job that ends sooner shows no bar, and does not pay for loading one.
_PATIENCE = 1.0


class Running(Model):
    """How a command runs.

    Args:
        threads: How many threads to use. The default is one for each core.
        progress: Show a progress bar even off a terminal.
        plugins: A Python file or module with your own detectors, tests or other models.
    """

    threads: int | None = None
    progress: bool = False
    plugins: tuple[str, ...] = ()


class OnCluster(Running):
    """The same, for a job that Dask can run.

    Args:
        scheduler: The address of a Dask scheduler to run on.
    """

    scheduler: str | None = None


class Outputs(Model):
    """Where a command's result goes.

    Args:
        out: The main table, as a .csv, .parquet, .xlsx or .json file.
        report: A self-contained .html page.
    """

    out: Path | None = None
    report: Path | None = None


class Seeded(Model):
    """The seed of a command that has no other settings.

    Args:
        seed: Fixes the result.
    """

    seed: Seed = 0


class _Bar:
    def __init__(self) -> None:
        self.start, self.stage = time.monotonic(), ("", 0)
        self.bar: tqdm[NoReturn] | None = None

    def __call__(self, name: str, done: int, total: int) -> None:
        if time.monotonic() - self.start < _PATIENCE:
            return
        if self.bar is None or (name, total) != self.stage:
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
def working(running: Running) -> Iterator[None]:
    """Run on the threads that were asked for, with a progress bar if someone is watching."""
    bar = _Bar()
    try:
        with runtime.running(
            running.threads, bar if running.progress or sys.stderr.isatty() else None
        ):
            yield
    finally:
        bar.close()
