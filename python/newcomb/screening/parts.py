"""A market as parts that each fit in memory: one part, or private files on disk.

Rows are written twice, by trader and by product, so that a part holds either all rows of its
traders or all rows of its goods.
"""

import pickle
import tempfile
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import numpy as np

from newcomb import _core, limits
from newcomb.errors import FileError, LimitError
from newcomb.market.coded import Coded
from newcomb.market.intake import read_tables
from newcomb.market.market import Market
from newcomb.market.quality import Quality
from newcomb.market.source import Source
from newcomb.market.table import Table

# Enough that a bucket of a two-billion-row market still fits in a part.
_BUCKETS = 256


class Part(Protocol):
    """Some whole traders, or some whole goods."""

    def load(self) -> Market: ...


@dataclass(frozen=True)
class Held:
    """A part that is in memory."""

    market: Market

    def load(self) -> Market:
        return self.market


@dataclass(frozen=True)
class _Stored:
    files: list[Path]
    decimals: int
    currencies: list[str]

    def load(self) -> Market:
        pieces = []
        for path in self.files:
            with path.open("rb") as file:
                # Only this job wrote these, in a folder that no other user can enter.
                while file.peek(1):
                    pieces.append(pickle.load(file))
        return Market.of_table(Table.concat(pieces).in_currency(self.currencies), self.decimals)


@dataclass(frozen=True)
class Stratum:
    """Rows that are screened together."""

    name: str | None
    by_trader: list[Part]
    by_good: list[Part]
    decimals: int


@dataclass(frozen=True)
class Parts:
    """A whole market, ready to screen."""

    strata: list[Stratum]
    quality: Quality
    currencies: list[str]


def _split(table: Table) -> Iterator[tuple[str | None, Table]]:
    if (strata := table.text.get("by")) is None:
        yield None, table
        return
    _check_strata(len(strata.names))
    yield from (
        (strata.names[code], piece)
        for code, piece in _grouped(table, strata.codes.astype(np.uint16))
    )


def _check_strata(count: int) -> None:
    if count > limits.STRATA:
        raise LimitError(
            f"by: the column has {count:,} distinct values or more; the limit is {limits.STRATA:,}"
        )


def _grouped(table: Table, codes: np.typing.NDArray[np.uint16]) -> Iterator[tuple[int, Table]]:
    order, ends = np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes))
    yield from (
        (code, table.take(rows))
        for code, rows in enumerate(np.split(order, ends[:-1]))
        if len(rows)
    )


def _in_memory(market: Market) -> Parts:
    strata = []
    for name, table in _split(market.table):
        whole: list[Part] = [
            Held(market if name is None else Market.of_table(table, market.decimals))
        ]
        strata.append(Stratum(name, whole, whole, market.decimals))
    return Parts(strata, market.quality, market.table.currencies)


class _Spill:
    def __init__(self, folder: Path, roles: list[str]) -> None:
        self.folder, self.roles = folder, roles
        self.strata: dict[str | None, int] = {}
        self.sizes: Counter[tuple[int, str, int]] = Counter()
        self.currencies: set[str] = set()

    def _path(self, stratum: int, role: str, bucket: int) -> Path:
        return self.folder / f"{stratum}-{role}-{bucket}"

    def write(self, rows: Table) -> None:
        self.currencies.update(rows.currencies)
        for name, table in _split(rows):
            stratum = self.strata.setdefault(name, len(self.strata))
            _check_strata(len(self.strata))
            for role in self.roles:
                column = table.text.get(role) or Coded.constant("", len(table))
                buckets = (
                    (_core.text_hashes(column.names) % _BUCKETS)
                    .astype(np.uint16)
                    .take(column.codes)
                )
                for bucket, piece in _grouped(table, buckets):
                    with self._path(stratum, role, bucket).open("ab") as file:
                        pickle.dump(piece, file, pickle.HIGHEST_PROTOCOL)
                    self.sizes[stratum, role, bucket] += len(piece)

    def _parts(self, stratum: int, role: str, most_rows: int, decimals: int) -> list[Part]:
        groups: list[list[Path]] = []
        room = 0
        for bucket in range(_BUCKETS):
            if size := self.sizes[stratum, role, bucket]:
                if size > room:
                    groups.append([])
                    room = most_rows
                groups[-1].append(self._path(stratum, role, bucket))
                room -= size
        return [_Stored(files, decimals, sorted(self.currencies)) for files in groups]

    def finish(self, quality: Quality, most_rows: int, decimals: int) -> Parts:
        strata = [
            Stratum(
                name,
                self._parts(stratum, "trader", most_rows, decimals),
                self._parts(stratum, "product", most_rows, decimals),
                decimals,
            )
            for name, stratum in sorted(self.strata.items(), key=lambda item: item[0] or "")
        ]
        return Parts(strata, quality, sorted(self.currencies))


@contextmanager
def partitioned(
    data: Market | Source, *, most_rows: int, by_good: bool, workers: int, work_dir: Path | None
) -> Iterator[Parts]:
    """Hold the market in memory if it is small and stays on this machine, or else on disk."""
    if isinstance(data, Market):
        quality, decimals, tables = data.quality, data.decimals, iter([(data.table, True)])
    else:
        quality, decimals = Quality(), data.options.decimals
        tables = read_tables(data, quality, most_rows=most_rows)
    table, is_last = next(tables)
    if is_last and not workers and len(table) <= most_rows:
        whole = (
            data
            if isinstance(data, Market)
            else Market.of_table(table.in_currency(table.currencies), decimals, quality)
        )
        yield _in_memory(whole)
        return
    with ExitStack() as stack:
        try:
            folder = stack.enter_context(
                tempfile.TemporaryDirectory(prefix="newcomb-", dir=work_dir)
            )
            spill = _Spill(Path(folder).resolve(), ["trader", "product"] if by_good else ["trader"])
            spill.write(table)
            del table
            for table, _ in tables:
                spill.write(table)
                del table
        except OSError as error:
            place = work_dir or tempfile.gettempdir()
            raise FileError(
                f"cannot write partitions in {place}: {error.strerror}; choose another --work-dir"
            ) from None
        share = quality.rows_used // (2 * workers) + 1 if workers else most_rows
        # Half, since a part is held twice while its pieces are joined.
        yield spill.finish(quality, min(share, most_rows // 2 + 1), decimals)
