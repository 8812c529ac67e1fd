"""A market as parts that each fit in memory: one part, or private files on disk.

A part holds either all rows of its traders or all rows of its products, in one stratum and
currency.
"""

import os
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Protocol

from newcomb.base import cluster, runtime
from newcomb.base.errors import ClusterError, FileError
from newcomb.base.scratch import clear_abandoned, private_folder
from newcomb.data.quality import Quality
from newcomb.reading.files import Files
from newcomb.reading.identity import Identity
from newcomb.reading.intake import read_rows, require_rows
from newcomb.reading.market import Market
from newcomb.reading.source import Source
from newcomb.screening.shares import Order, spilled_by_workers
from newcomb.screening.spill import Segment, Spill, Spilled, segments


class Part(Protocol):
    """Some whole traders, or some whole products."""

    def load(self) -> Market: ...


@dataclass(frozen=True)
class InMemory:
    """A part that needs no loading."""

    market: Market

    def load(self) -> Market:
        return self.market


@dataclass(frozen=True)
class Partitions:
    """A whole market, ready to screen."""

    parts: Mapping[Segment, Mapping[str, Sequence[Part]]]
    """The parts of each segment, split by "trader" and by "product"."""
    quality: Quality
    roles: frozenset[str]
    decimals: int

    @property
    def currencies(self) -> list[str]:
        return sorted({segment.currency for segment in self.parts} - {""})

    def labels(self, segment: Segment) -> dict[str, str]:
        """Give the columns that tell a segment's traders from those of the others."""
        currency = (
            {"currency": segment.currency} if len({own.currency for own in self.parts}) > 1 else {}
        )
        return currency | ({"stratum": segment.stratum} if "by" in self.roles else {})


def in_memory(market: Market) -> Partitions:
    """Take a market as one part for each stratum and currency."""
    parts: dict[Segment, Mapping[str, Sequence[Part]]] = {}
    for segment, rows in segments(market.rows):
        whole = [InMemory(market if rows is market.rows else Market.of_rows(rows, market.decimals))]
        parts[segment] = {"trader": whole, "product": whole}
    return Partitions(parts, market.quality, market.rows.roles, market.decimals)


@contextmanager
def partitioned(
    data: Market | Source,
    *,
    most_rows: int,
    splits: set[str],
    client: cluster.DaskClient | None,
    work_dir: Path | None,
) -> Iterator[Partitions]:
    """Hold the market in memory if it is small and stays on this machine, or else on disk."""
    if isinstance(data, Market):
        quality, decimals, batches = data.quality, data.decimals, iter([(data.rows, True)])
        identity = None
    else:
        quality, decimals = Quality(), data.options.decimals
        batches = read_rows(data, quality, most_rows=most_rows)
        identity = Identity(data.options.product_digits, quality)
    if work_dir:
        clear_abandoned(work_dir)
    if not client:
        first = [next(batches)]
        if first[0][1] and len(first[0][0]) <= most_rows:
            if identity:
                data = Market.of_rows(identity.of_rows(first.pop()[0]), decimals, quality)
            assert isinstance(data, Market)
            yield in_memory(data)
            return
        # Taken out of the list, so that it can be let go once it is written.
        batches = chain((first.pop() for _ in range(1)), batches)
    with ExitStack() as stack:
        try:
            folder = stack.enter_context(private_folder(work_dir))
            if client:
                _require_shared(client, folder)
            if (
                client
                and isinstance(data, Files)
                and _are_seen(client, files := data.from_anywhere())
            ):
                order = Order(data.options, folder, sorted(splits), most_rows // 2 + 1)
                spills = spilled_by_workers(client, files, order, quality)
                require_rows(quality)
            else:
                with closing(runtime.ahead(batches)) as ahead:
                    spills = [Spill.of(ahead, folder, sorted(splits), identity)]
            spilled = Spilled(spills, identity)
        except OSError as error:
            place = work_dir or tempfile.gettempdir()
            raise FileError(
                f"cannot write partitions in {place}: {error.strerror}; choose another --work-dir"
            ) from None
        # Half, since two parts are worked on at once; and enough parts for all workers.
        size = min(most_rows, quality.rows_used // cluster.slots(client) if client else most_rows)
        yield Partitions(spilled.parts(size // 2 + 1, decimals), quality, spilled.roles, decimals)


def _require_shared(client: cluster.DaskClient, folder: Path) -> None:
    for worker, may in cluster.on_each_worker(
        client, os.access, folder, os.R_OK | os.W_OK | os.X_OK
    ).items():
        if not may:
            raise ClusterError(
                f"the worker {worker} cannot use {folder}: give a --work-dir that all share, and "
                "run the workers as this user"
            )


def _are_seen(client: cluster.DaskClient, files: Files) -> bool:
    """Say whether every worker finds the files as they are here. If not, they are read here."""
    return all(cluster.on_each_worker(client, files.is_unchanged).values())
