"""Raw cells, batch by batch, from frames in memory or from files."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, field
from itertools import chain

import numpy as np
import polars as pl

from newcomb.base.arrays import Codes, Mask, TableLike, as_frame
from newcomb.base.errors import ColumnError, DataError, first_line
from newcomb.base.fork import require_polars_threads
from newcomb.data.roles import AMOUNTS
from newcomb.reading.columns import currency_named, find_columns
from newcomb.reading.options import MarketOptions

BATCH_ROWS = 1_000_000


@dataclass(frozen=True)
class Batch:
    """Some rows of one table, with a column for each role that was found."""

    cells: dict[str, pl.Series]
    rows: Codes
    """Each row's number in its source, from 1, as an editor or spreadsheet shows it."""
    overlong: Mask | None = None
    """Rows with more fields than the header, whose cells cannot be trusted."""


@dataclass
class Sheet:
    """One table: a file or a frame. Its number and date formats are decided once."""

    name: str
    columns: dict[str, str]
    """The name of the column taken for each role."""
    batches: Iterator[Batch]
    notes: list[str] = field(default_factory=list)


class Source(ABC):
    """Tables that have not been read yet."""

    options: MarketOptions

    @abstractmethod
    def sheets(self, needed: Sequence[str]) -> Iterator[Sheet]:
        """Open each table in turn, insisting on a column for each of the `needed` roles."""


@dataclass(frozen=True)
class Block:
    """Some rows of one table, with all its columns. Their names may repeat."""

    columns: list[pl.Series]
    rows: Codes
    overlong: Mask | None = None
    as_amounts: dict[int, pl.Series] = field(default_factory=dict)
    """Other renderings of some columns, for use as a quantity or a value."""
    notes: list[str] = field(default_factory=list)

    def preview(self, rows: int = 6) -> list[list[str | None]]:
        """Give the first rows as text."""
        cells = zip(*(column.head(rows) for column in self.columns), strict=True)
        return [
            [None if cell is None else str(cell).removesuffix(".0")[:200] for cell in row]
            for row in cells
        ]

    def batch(self, found: dict[str, int], currency: str | None) -> Batch:
        cells = {role: self.columns[at] for role, at in found.items()}
        amounts = {
            role: self.as_amounts[at]
            for role, at in found.items()
            if role in AMOUNTS and at in self.as_amounts
        }
        if currency:
            cells["currency"] = pl.Series([currency]).new_from_index(0, len(self.rows))
        return Batch(cells | amounts, self.rows, self.overlong)


def blocks_of(frames: Iterable[pl.DataFrame]) -> Iterator[Block]:
    """Number the rows of consecutive frames."""
    start = 1
    for frame in frames:
        yield Block(frame.get_columns(), np.arange(start, start + frame.height, dtype=np.uint32))
        start += frame.height


def sheet_of(
    name: str, blocks: Iterator[Block], options: MarketOptions, needed: Sequence[str]
) -> Sheet:
    """Find the columns of a table, which has at least one block, from its first."""
    first = next(blocks)
    notes = list(first.notes)
    try:
        found = find_columns(first.columns, options, needed, notes)
    except ColumnError as error:
        raise ColumnError(f"{name}: {error}" if name else str(error)) from None
    names = {role: first.columns[at].name.strip() for role, at in found.items()}
    stated = "currency" in found or options.currency == ""
    currency = None if stated else currency_named(names["value"])
    return Sheet(
        name, names, (block.batch(found, currency) for block in chain([first], blocks)), notes
    )


def streamed(query: pl.LazyFrame) -> Iterator[pl.DataFrame]:
    """Run a query in batches, giving an empty frame if it has no rows."""
    empty = True
    for frame in query.collect_batches(chunk_size=BATCH_ROWS, lazy=True):
        empty = False
        yield frame
    if empty:
        yield pl.DataFrame(schema=query.collect_schema())


class Frames(Source):
    """A table passed from Python."""

    def __init__(self, table: TableLike, options: MarketOptions) -> None:
        self.table, self.options = table, options

    def sheets(self, needed: Sequence[str]) -> Iterator[Sheet]:
        yield sheet_of("", blocks_of(self._frames()), self.options, needed)

    def _frames(self) -> Iterator[pl.DataFrame]:
        if isinstance(self.table, pl.LazyFrame):
            require_polars_threads("reading a lazy frame")
            try:
                yield from streamed(self.table)
            except pl.exceptions.PolarsError as error:
                raise DataError(f"the lazy frame failed: {first_line(error)}") from None
        else:
            frame = as_frame(self.table)
            for start in range(0, max(frame.height, 1), BATCH_ROWS):
                yield frame.slice(start, BATCH_ROWS)


def as_source(data: TableLike | Source, options: Mapping[str, object]) -> Source:
    """Wrap a table with its options. Files bring their own, which these override."""
    if not isinstance(data, Source):
        return Frames(data, MarketOptions.parse(options))
    source = copy(data)
    source.options = data.options.parse({**dict(data.options), **options})
    return source
