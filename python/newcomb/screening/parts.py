"""A market as parts that each fit in memory: one part, or private files on disk.

A part holds either all rows of its traders or all rows of its products, in one stratum and
currency.
"""

import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Protocol

from newcomb.base.errors import FileError
from newcomb.data.quality import Quality
from newcomb.data.rows import Rows, check_strata
from newcomb.reading.identity import Identity
from newcomb.reading.intake import read_rows
from newcomb.reading.market import Market
from newcomb.reading.source import Source
from newcomb.screening.spill import Spill


class Part(Protocol):
    """Some whole traders, or some whole products."""

    def load(self) -> Market: ...


@dataclass(frozen=True)
class InMemory:
    """A part that needs no loading."""

    market: Market

    def load(self) -> Market:
        return self.market


class Segment(NamedTuple):
    """Names rows that are screened together, and never pooled with others. Empty is unstated."""

    stratum: str
    currency: str


@dataclass(frozen=True)
class Partitions:
    """A whole market, ready to screen."""

    parts: dict[Segment, Mapping[str, Sequence[Part]]]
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


def _segments(rows: Rows) -> Iterator[tuple[Segment, Rows]]:
    for stratum, layer in rows.split("by"):
        yield from ((Segment(stratum, currency), own) for currency, own in layer.split("currency"))


def in_memory(market: Market) -> Partitions:
    """Take a market as one part for each stratum and currency."""
    parts: dict[Segment, Mapping[str, Sequence[Part]]] = {}
    for segment, rows in _segments(market.rows):
        whole = [InMemory(market if rows is market.rows else Market.of_rows(rows, market.decimals))]
        parts[segment] = {"trader": whole, "product": whole}
    return Partitions(parts, market.quality, market.rows.roles, market.decimals)


def _spill(spill: Spill, rows: Rows, numbers: dict[Segment, int]) -> None:
    for segment, own in _segments(rows):
        spill.write(numbers.setdefault(segment, len(numbers)), own)
    check_strata("by", len({segment.stratum for segment in numbers}))


@contextmanager
def partitioned(
    data: Market | Source, *, most_rows: int, splits: set[str], workers: int, work_dir: Path | None
) -> Iterator[Partitions]:
    """Hold the market in memory if it is small and stays on this machine, or else on disk."""
    if isinstance(data, Market):
        quality, decimals, batches = data.quality, data.decimals, iter([(data.rows, True)])
        identity = None
    else:
        quality, decimals = Quality(), data.options.decimals
        batches = read_rows(data, quality, most_rows=most_rows)
        identity = Identity(data.options.product_digits, quality)
    rows, is_last = next(batches)
    if is_last and not workers and len(rows) <= most_rows:
        if identity:
            data = Market.of_rows(identity.of_rows(rows), decimals, quality)
        del rows
        assert isinstance(data, Market)
        yield in_memory(data)
        return
    numbers: dict[Segment, int] = {}
    with ExitStack() as stack:
        try:
            folder = stack.enter_context(
                tempfile.TemporaryDirectory(prefix="newcomb-", dir=work_dir)
            )
            spill = Spill(Path(folder).resolve(), sorted(splits), identity)
            _spill(spill, rows, numbers)
            # Each batch is let go before the next is read.
            del rows
            for rows, _ in batches:
                _spill(spill, rows, numbers)
                del rows
            currencies = spill.close()
        except OSError as error:
            place = work_dir or tempfile.gettempdir()
            raise FileError(
                f"cannot write partitions in {place}: {error.strerror}; choose another --work-dir"
            ) from None
        # Half, since a part is held twice while its pieces are joined; and enough for all workers.
        size = min(most_rows, quality.rows_used // workers if workers else most_rows) // 2 + 1
        groups: dict[Segment, list[int]] = {}
        for segment, number in sorted(numbers.items()):
            # Only now is it known whether one currency is that of every row.
            currency = currencies.get(segment.currency, "")
            groups.setdefault(Segment(segment.stratum, currency), []).append(number)
        parts: dict[Segment, Mapping[str, Sequence[Part]]] = {
            segment: {role: spill.parts(own, role, size, decimals) for role in splits}
            for segment, own in groups.items()
        }
        yield Partitions(parts, quality, frozenset(spill.roles), decimals)
