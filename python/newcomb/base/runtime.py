"""How a job runs: on how many threads, and who hears of its progress."""

import threading
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from itertools import islice
from typing import Any, TypeAlias, TypeVar

from newcomb import _core
from newcomb.base import limits
from newcomb.base.errors import OptionError

Progress: TypeAlias = Callable[[str, int, int], object]
"""Called with a stage's name, the units done and their total (0 if unknown). Raise to cancel."""


Item = TypeVar("Item")
Outcome = TypeVar("Outcome")

_settings: ContextVar[tuple[int, Progress | None]] = ContextVar("settings", default=(0, None))
_latest = ContextVar("latest", default=("Working", 0, 0))
# Seconds between two chances to cancel.
POLL = 0.1


@contextmanager
def running(threads: int | None = None, progress: Progress | None = None) -> Iterator[None]:
    """Run the enclosed calls on `threads` threads, reporting to `progress`.

    Args:
        threads: How many threads the Rust core may use. The default is one for each core.
        progress: Called with a stage's name, the units done and their total, which is 0 if it is
            not known. An exception from it cancels the job.
    """
    if threads is not None and threads not in range(1, limits.THREADS + 1):
        raise OptionError(f"threads: must be from 1 to {limits.THREADS}, not {threads!r}")
    outer_threads, outer_progress = _settings.get()
    token = _settings.set((int(threads or outer_threads), progress or outer_progress))
    try:
        with _core_reports(None):
            yield
    finally:
        _settings.reset(token)


def report(name: str, done: int, total: int = 0) -> None:
    """Tell the listener, if there is one, how far a stage has come."""
    _latest.set((name, done, total))
    if progress := _settings.get()[1]:
        progress(name, done, total)


def counting(name: str, items: Iterable[Item], total: int) -> Iterator[Item]:
    """Pass the items on, and report how many have come."""
    report(name, 0, total)
    for done, item in enumerate(items, 1):
        yield item
        report(name, done, total)


def repeat() -> None:
    """Report the latest progress again, which lets the listener cancel the job."""
    report(*_latest.get())


def thread_limit() -> int:
    """Give the number of threads that was asked for, or 0 for all."""
    return _settings.get()[0]


@contextmanager
def stage(name: str, total: int) -> Iterator[None]:
    """Report the core's progress through `total` traders under this name."""
    report(name, 0, total)
    with _core_reports(lambda done: report(name, done, total)):
        yield


@contextmanager
def _core_reports(callback: Callable[[int], None] | None) -> Iterator[None]:
    """Have the core call back while it works. Without a callback, it repeats the latest report."""
    previous = _core.configure(_settings.get()[0], callback or (lambda _: repeat()))
    try:
        yield
    finally:
        _core.configure(*previous)


def overlap(
    task: Callable[..., Outcome], items: Iterable[Item], *shared: object
) -> Generator[Outcome, None, None]:
    """Yield `task(item, *shared)` for each item, two at a time. The tasks report no progress.

    While one is in Python or another serial stretch, the other keeps the core's threads busy.
    """
    threads = _settings.get()[0]
    with _helpers(1 if threads == 1 else 2, threads) as submit:
        for future in [submit(partial(task, item, *shared)) for item in items]:
            yield awaited(future)


def ahead(items: Iterator[Item]) -> Generator[Item, None, None]:
    """Make each item on another thread, while the caller works on the one before."""
    if thread_limit() == 1:
        yield from items
        return
    with _helpers(1, _own_pool()) as submit:
        # In a list, so that no item is held here while the caller works on it.
        held = list(islice(items, 1))
        while held:
            following = submit(partial(list, islice(items, 1)))
            yield held.pop()
            held = awaited(following)


@contextmanager
def beside(
    task: Callable[[], Outcome], is_worth_it: bool, is_local: bool
) -> Iterator[Callable[[], Outcome]]:
    """Run a task while the block does, so that each fills the other's serial stretches.

    The block gets a call that gives the outcome. Under a limit on this machine's threads, that call
    runs the task.
    """
    if not is_worth_it or (is_local and thread_limit()):
        yield task
        return
    with _helpers(1, _own_pool() if is_local else thread_limit()) as submit:
        yield partial(awaited, submit(task))


def _own_pool() -> int:
    """State the number of threads. That gives a pool in which short calls wait for no long ones."""
    return thread_limit() or _core.thread_count()


def awaited(future: Future[Outcome]) -> Outcome:
    """Wait for an outcome, while the listener hears from the job and so can cancel it."""
    while not wait([future], POLL).done:
        repeat()
    return future.result()


@contextmanager
def _helpers(count: int, threads: int) -> Iterator[Callable[[Callable[[], Any]], Future[Any]]]:
    """Give threads for tasks, which are cancelled when the block ends."""
    stopping = threading.Event()

    def stop_if_asked(*_: object) -> None:
        if stopping.is_set():
            raise CancelledError

    def run(task: Callable[[], object]) -> object:
        with running(threads or None, stop_if_asked):
            return task()

    pool = ThreadPoolExecutor(count)
    try:
        yield lambda task: pool.submit(run, task)
    finally:
        stopping.set()
        pool.shutdown(cancel_futures=True)
