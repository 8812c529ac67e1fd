"""How a job runs: on how many threads or which cluster, and who hears of its progress."""

import threading
from collections.abc import Callable, Generator, Iterable, Iterator, Sized
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, Generic, Protocol, TypeAlias, TypeVar

from newcomb import _core
from newcomb.base import limits
from newcomb.base.errors import ClusterError, MissingExtraError, OptionError

Progress: TypeAlias = Callable[[str, int, int], object]
"""Called with a stage's name, the units done and their total (0 if unknown). Raise to cancel."""


class DaskClient(Protocol):
    """What newcomb uses of a `distributed.Client`."""

    @property
    def submit(self) -> Callable[..., Any]: ...
    @property
    def cancel(self) -> Callable[..., object]: ...
    @property
    def nthreads(self) -> Callable[..., Sized]: ...


Item = TypeVar("Item")
Outcome = TypeVar("Outcome")

_settings: ContextVar[tuple[int, Progress | None]] = ContextVar("settings", default=(0, None))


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
    if progress := _settings.get()[1]:
        progress(name, done, total)


@contextmanager
def stage(name: str, total: int) -> Iterator[None]:
    """Report the core's progress through `total` traders under this name."""
    report(name, 0, total)
    with _core_reports(lambda done: report(name, done, total)):
        yield


@contextmanager
def _core_reports(callback: Callable[[int], None] | None) -> Iterator[None]:
    previous = _core.configure(_settings.get()[0], callback)
    try:
        yield
    finally:
        _core.configure(*previous)


@contextmanager
def connected(scheduler: DaskClient | str | None) -> Iterator[DaskClient | None]:
    """Turn a Dask scheduler's address into a client for the block. A client or None passes."""
    if not isinstance(scheduler, str):
        yield scheduler
        return
    try:
        from distributed import Client
    except ImportError:
        raise MissingExtraError.of("distributed") from None
    try:
        client = Client(scheduler, timeout=10, set_as_default=False)  # type: ignore[no-untyped-call]
    except (OSError, ValueError) as error:
        raise ClusterError(f"cannot reach the Dask scheduler at {scheduler}: {error}") from None
    with client:
        yield client


def spread(
    client: DaskClient | None, task: Callable[..., Outcome], items: Iterable[Item], *shared: object
) -> Generator[Outcome, None, None]:
    """Yield `task(item, *shared)` for each item in order, computed here or by a Dask client.

    Tasks are pure, so Dask may run one again after losing a worker.
    """
    if client is None:
        yield from (task(item, *shared) for item in items)
        return
    # Submitted and not scattered: the scheduler can then make them again for a new worker.
    held = client.submit(_Parcel(shared), pure=False)
    futures = [client.submit(_run_parcel, task, _Parcel(item), held, pure=False) for item in items]
    try:
        yield from (future.result() for future in futures)
    finally:
        client.cancel([*futures, held])


def overlap(
    task: Callable[..., Outcome], items: Iterable[Item], *shared: object
) -> Generator[Outcome, None, None]:
    """Like `spread` on this machine, with two small tasks at a time, which report no progress.

    While one is in Python or another serial stretch, the other keeps the core's threads busy.
    """
    threads, stopping = _settings.get()[0], threading.Event()

    def stop_if_asked(*_: object) -> None:
        if stopping.is_set():
            raise CancelledError

    def run(item: Item) -> Outcome:
        with running(threads or None, stop_if_asked), _core_reports(stop_if_asked):
            return task(item, *shared)

    pool = ThreadPoolExecutor(1 if threads == 1 else 2)
    try:
        yield from pool.map(run, items)
    finally:
        stopping.set()
        pool.shutdown(cancel_futures=True)


class _Parcel(Generic[Item]):
    """Keeps Dask from taking our tuples and dataclasses apart in search of futures."""

    def __init__(self, content: Item) -> None:
        self.content = content

    def __call__(self) -> "_Parcel[Item]":
        return self


def _run_parcel(
    task: Callable[..., Outcome], item: _Parcel[object], shared: _Parcel[tuple[object, ...]]
) -> Outcome:
    return task(item.content, *shared.content)
