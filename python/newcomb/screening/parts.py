"""A market as parts that each fit in memory: one part, or private files on disk.

A part holds either all rows of its traders or all rows of its goods.
"""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from newcomb import limits
from newcomb.errors import FileError, LimitError
from newcomb.market.coded import rows_by_code
from newcomb.market.intake import read_tables
from newcomb.market.market import Market
from newcomb.market.quality import Quality
from newcomb.market.source import Source
from newcomb.market.table import Table
from newcomb.screening.spill import Spill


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
class Stratum:
    """Rows that are screened together."""

    name: str | None
    by_trader: Sequence[Part]
    by_good: Sequence[Part]
    decimals: int


@dataclass(frozen=True)
class Parts:
    """A whole market, ready to screen."""

    strata: list[Stratum]
    quality: Quality
    currencies: list[str]


def _strata(table: Table) -> Iterator[tuple[str | None, Table]]:
    if (strata := table.text.get("by")) is None:
        yield None, table
        return
    _check_strata(len(strata.names))
    yield from ((strata.names[code], table.take(rows)) for code, rows in rows_by_code(strata.codes))


def _check_strata(count: int) -> None:
    if count > limits.STRATA:
        raise LimitError(
            f"by: the column has {count:,} distinct values or more; the limit is {limits.STRATA:,}"
        )


def _in_memory(market: Market) -> Parts:
    strata = []
    for name, table in _strata(market.table):
        whole = [Held(market if name is None else Market.of_table(table, market.decimals))]
        strata.append(Stratum(name, whole, whole, market.decimals))
    return Parts(strata, market.quality, market.table.currencies)


def _spill(spill: Spill, rows: Table, numbers: dict[str | None, int]) -> None:
    for name, table in _strata(rows):
        spill.write(numbers.setdefault(name, len(numbers)), table)
        _check_strata(len(numbers))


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
        yield _in_memory(
            data
            if isinstance(data, Market)
            else Market.of_table(table.in_currency(table.currencies), decimals, quality)
        )
        return
    numbers: dict[str | None, int] = {}
    with ExitStack() as stack:
        try:
            folder = stack.enter_context(
                tempfile.TemporaryDirectory(prefix="newcomb-", dir=work_dir)
            )
            spill = Spill(Path(folder).resolve(), ["trader", "product"] if by_good else ["trader"])
            _spill(spill, table, numbers)
            # Each table is let go before the next is read.
            del table
            for table, _ in tables:
                _spill(spill, table, numbers)
                del table
            spill.close()
        except OSError as error:
            place = work_dir or tempfile.gettempdir()
            raise FileError(
                f"cannot write partitions in {place}: {error.strerror}; choose another --work-dir"
            ) from None
        # Half, since a part is held twice while its pieces are joined; and enough for all workers.
        size = min(most_rows, quality.rows_used // workers if workers else most_rows) // 2 + 1
        strata = [
            Stratum(
                name,
                spill.parts(number, "trader", size, decimals),
                spill.parts(number, "product", size, decimals),
                decimals,
            )
            for name, number in sorted(numbers.items(), key=lambda item: item[0] or "")
        ]
        yield Parts(strata, quality, sorted(spill.currencies))
