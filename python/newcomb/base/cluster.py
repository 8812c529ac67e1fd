"""Running pure tasks on a Dask cluster, or here if there is none."""

import time
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from itertools import cycle
from typing import Any, Generic, Protocol, TypeVar

from newcomb import _core
from newcomb.base import runtime
from newcomb.base.errors import ClusterError, MissingExtraError, first_line

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")

# Seconds for which a job waits on a cluster without workers, in case one is starting.
_PATIENCE = 20.0


class DaskClient(Protocol):
    """What newcomb uses of a `distributed.Client`."""

    @property
    def submit(self) -> Callable[..., Any]: ...
    @property
    def cancel(self) -> Callable[..., object]: ...
    @property
    def nthreads(self) -> Callable[..., Any]: ...
    @property
    def run(self) -> Callable[..., Any]: ...


@contextmanager
def connected(scheduler: DaskClient | str | None) -> Iterator[DaskClient | None]:
    """Give a client whose workers run this version of newcomb, from one or from an address."""
    if scheduler is None:
        yield None
    elif isinstance(scheduler, str):
        with _client_at(scheduler) as client:
            yield _checked(client)
    else:
        yield _checked(scheduler)


def _client_at(address: str) -> Any:
    try:
        from distributed import Client
    except ImportError:
        raise MissingExtraError.of("distributed") from None
    try:
        return Client(address, timeout=10, set_as_default=False)  # type: ignore[no-untyped-call]
    except (OSError, ValueError) as error:
        raise ClusterError(f"cannot reach the Dask scheduler at {address}: {error}") from None


def _checked(client: DaskClient) -> DaskClient:
    # A nested function travels whole, so it runs whatever the worker has installed.
    def version() -> str | None:
        try:
            return str(__import__("newcomb").__version__)
        except (ImportError, AttributeError):
            return None

    runtime.report("Waiting for workers", 0)
    with _failures():
        # A task that waits makes an adaptive cluster start a worker.
        _outcome(client, client.submit(int, pure=False))
    for worker, found in on_each_worker(client, version).items():
        if found != _core.VERSION:
            raise _other_version(worker, found, _core.VERSION)
    return client


def _other_version(worker: str, found: str | None, wanted: str) -> ClusterError:
    has = f"has newcomb {found}" if found else "cannot import newcomb"
    return ClusterError(f"the worker {worker} {has}, and this job needs {wanted}: install it there")


def on_each_worker(
    client: DaskClient, task: Callable[..., Outcome], *given: object
) -> dict[str, Outcome]:
    """Run a short task on every worker that answers, and give the outcomes by their addresses."""
    with _failures():
        return dict(client.run(task, *given, on_error="ignore"))


def slots(client: DaskClient) -> int:
    """Say how many tasks the cluster runs at once."""
    with _failures():
        return max(1, sum(client.nthreads().values()))


@contextmanager
def _failures() -> Iterator[None]:
    from distributed import KilledWorker
    from distributed.client import ClosedClientError

    try:
        yield
    except KilledWorker:
        raise ClusterError(
            "one task ended every worker that took it up. They may lack memory: give a smaller "
            "--partition-rows"
        ) from None
    except (CancelledError, ClosedClientError, OSError) as error:
        raise ClusterError(f"the cluster failed: {first_line(error)}") from None


def _outcome(client: DaskClient, future: Any) -> Any:
    staffed = asked = time.monotonic()
    while True:
        with suppress(TimeoutError):
            future.exception(timeout=runtime.POLL)
            return future.result()
        runtime.repeat()
        if time.monotonic() - asked > 1:
            asked = time.monotonic()
            staffed = asked if client.nthreads() else staffed
            if asked - staffed > _PATIENCE:
                raise ClusterError(f"the cluster has had no worker for {_PATIENCE:.0f} seconds")


def spread(
    client: DaskClient | None, task: Callable[..., Outcome], items: Iterable[Item], *shared: object
) -> Generator[Outcome, None, None]:
    """Yield `task(item, *shared)` for each item in order, computed here or by a Dask client.

    Tasks are pure, so Dask may run one again after losing a worker.
    """
    if client is None:
        yield from (task(item, *shared) for item in items)
        return
    futures, settings = [], (_core.VERSION, runtime.thread_limit() or 1)
    try:
        with _failures():
            # Submitted and not scattered: the scheduler can then make them again for a new worker.
            held = client.submit(_Parcel(shared), pure=False)
            # Left to itself, Dask would queue every task at the worker that holds that parcel.
            threads = client.nthreads()
            turns = [
                own
                for turn in range(max(threads.values(), default=0))
                for own in threads
                if turn < threads[own]
            ]
            for item, worker in zip(items, cycle(turns or [None])):
                where = {"workers": worker, "allow_other_workers": bool(worker)}
                futures.append(
                    client.submit(
                        _run_parcel, task, _Parcel(item), held, *settings, pure=False, **where
                    )
                )
            while futures:
                outcome = _outcome(client, futures[0])
                del futures[0]
                yield outcome
    finally:
        with suppress(ClusterError), _failures():
            client.cancel(futures)


class _Parcel(Generic[Item]):
    """Keeps Dask from taking our tuples and dataclasses apart in search of futures."""

    def __init__(self, content: Item) -> None:
        self.content = content

    def __call__(self) -> "_Parcel[Item]":
        return self


def _run_parcel(
    task: Callable[..., Outcome],
    item: _Parcel[object],
    shared: _Parcel[tuple[object, ...]],
    version: str,
    threads: int,
) -> Outcome:
    from distributed import get_worker

    worker = get_worker()
    # A worker may have joined since the job began.
    if version != _core.VERSION:
        raise _other_version(worker.address, _core.VERSION, version)
    state = worker.state.tasks[worker.get_current_task()]

    def stop_if_cancelled(*_: object) -> None:
        if state.state == "cancelled":
            raise ClusterError("the job was cancelled")

    with runtime.running(threads, stop_if_cancelled):
        return task(item.content, *shared.content)
