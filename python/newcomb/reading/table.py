"""One table of a file or a frame, whose columns can be read in any selection and again."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl

from newcomb import _core
from newcomb.base import limits
from newcomb.base.arrays import Codes, Index, Mask, as_floats, nulls, stack, texts
from newcomb.base.errors import DataError, LimitError

BATCH_ROWS, SAMPLED_ROWS = 1_000_000, 50_000
# Columns are judged by some runs of neighbouring rows, from all over the first block.
_SAMPLE_RUNS, _SAMPLE_RUN = 12, 40
_TYPED_NUMBER = re.compile(r"(-?\d+\.\d+)e0")


@dataclass(frozen=True)
class Block:
    """Some rows of a table, without the blank ones."""

    columns: dict[int, pl.Series]
    """The columns that were asked for, by their positions."""
    rows: Codes
    """Each row's number in its source, from 1, as a spreadsheet shows it."""
    whole: Callable[[Codes], list[pl.Series]]
    """Gives every column of the rows with these numbers."""
    faults: dict[str, Mask] = field(default_factory=dict)
    """The rows whose cells cannot be trusted, by the reason."""
    merged: dict[int, pl.Series] = field(default_factory=dict)
    """Some columns again, with a merged cell's text in each of its rows."""

    def cut(self, start: int, end: int | None = None) -> Self:
        """Keep the rows at these places."""
        return replace(
            self,
            columns={at: column[start:end] for at, column in self.columns.items()},
            rows=self.rows[start:end],
            faults={reason: rows[start:end] for reason, rows in self.faults.items()},
            merged={at: column[start:end] for at, column in self.merged.items()},
        )

    def after(self, row: int) -> Self:
        """Keep the rows with a higher number."""
        start = int(self.rows.searchsorted(np.uint32(min(row, 2**32 - 1)), "right"))
        return self.cut(start) if start else self


@dataclass(frozen=True)
class Share:
    """Some consecutive rows of a table, which can be read without the others."""

    span: range
    """Their bytes, or their row groups."""
    first_row: int = 1


@dataclass
class Table(ABC):
    """A header and the rows under it."""

    name: str
    """What results and errors call it."""
    headings: list[str]
    header_row: int = 0
    """The number of the row that holds the headings, or 0 if no row does."""
    titles: int = 0
    """How many rows above the header are not blank."""
    notes: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        if len(self.headings) > limits.COLUMNS:
            raise LimitError(
                f"the table has {len(self.headings):,} columns; the limit is {limits.COLUMNS:,}"
            )

    @abstractmethod
    def blocks(self, wanted: Sequence[int], most_rows: int = BATCH_ROWS) -> Iterator[Block]:
        """Read some columns from the start, in blocks that need not be longer than `most_rows`."""

    def shares(self, count: int) -> list[Share]:
        """Cut the table into about this many shares, if it can be cut. Each starts at row 1."""
        return []

    def limited_to(self, share: Share) -> Self:
        """Give the table whose `blocks` are only those of one of its `shares`."""
        raise NotImplementedError

    def height(self) -> int:
        """Count the rows, with any that are blank or above the header."""
        return sum(len(block.rows) for block in self.blocks([]))

    @property
    def layout(self) -> dict[str, str]:
        """How the file is written, as far as it has been read."""
        return {}

    def under(self, row: int, headings: list[str]) -> Self:
        """Give the table that starts at a later header."""
        return replace(self, headings=headings, header_row=row, titles=0, notes=[])

    def label(self, at: int) -> str:
        """Name a column for people."""
        return self.headings[at].strip() or f"#{at + 1}"

    @cached_property
    def sample(self) -> list[pl.Series]:
        """Every column of some hundreds of rows."""
        blocks = self.blocks(range(len(self.headings)), SAMPLED_ROWS)
        block = next((own for own in blocks if len(own.rows)), None)
        if block is None:
            return [nulls(0)] * len(self.headings)
        starts = np.linspace(0, max(len(block.rows) - _SAMPLE_RUN, 0), _SAMPLE_RUNS).astype(int)
        places = np.unique(
            np.add.outer(starts, np.arange(_SAMPLE_RUN)).clip(0, len(block.rows) - 1)
        )
        return [(block.merged.get(at, own)).gather(places) for at, own in block.columns.items()]

    def preview(self, rows: int = 6) -> list[list[str | None]]:
        """Give the first rows as text."""
        return list(map(list, zip(*(shown(own.head(rows)) for own in self.sample), strict=True)))

    def rows_at(self, numbers: Codes) -> Iterator[tuple[Codes, list[pl.Series]]]:
        """Yield every column of the rows with these numbers, which are in order, block by block."""
        for block in self.blocks([]):
            if len(block.rows):
                here = numbers[(numbers >= block.rows[0]) & (numbers <= block.rows[-1])]
                if len(here):
                    yield here, block.whole(here)
                if block.rows[-1] >= numbers[-1]:
                    return


def gathered(columns: Sequence[pl.Series], places: Index) -> list[pl.Series]:
    """Pick the same rows of several columns."""
    return [column.gather(places) for column in columns]


def is_text(cells: pl.Series) -> bool:
    """Tell text from numbers and dates."""
    return isinstance(cells.dtype, pl.String | pl.Categorical | pl.Enum)


def as_text(cells: pl.Series) -> pl.Series:
    """Make ids text. Whole numbers lose their ".0", as pandas gives it to ids with gaps."""
    if cells.dtype == pl.String:
        return cells
    if cells.dtype.is_nested() or cells.dtype == pl.Object:
        raise DataError(f"the column {cells.name!r} holds {cells.dtype}, not text or numbers")
    if cells.dtype.is_float() or cells.dtype.is_decimal():
        floats = as_floats(cells)
        if np.all(np.isnan(floats) | ((floats == np.trunc(floats)) & (np.abs(floats) < 2**63))):
            whole = cells if cells.dtype.is_decimal() else pl.Series(floats, nan_to_null=True)
            cells = whole.cast(pl.Int64).alias(cells.name)
        elif cells.dtype.is_float():
            cells = pl.Series(cells.name, floats, nan_to_null=True)
    try:
        return cells.cast(pl.String)
    except pl.exceptions.PolarsError:
        raise DataError(f"the column {cells.name!r} holds {cells.dtype}, not text") from None


def stripped(cells: pl.Series) -> pl.Series:
    """Take off the padding and the guards around text. A placeholder or a null becomes empty."""
    return stack([texts("", own) for own in _core.tidied(cells)] or [nulls(0)])


def as_written(cell: str) -> str:
    """Drop the exponent that marks a typed number among text."""
    return typed[1] if cell.endswith("e0") and (typed := _TYPED_NUMBER.fullmatch(cell)) else cell


def shown(cells: pl.Series) -> list[str | None]:
    """Write a few cells of any type for people."""
    try:
        items = as_text(cells).to_list()
    except DataError:
        items = [None if cell is None else str(cell) for cell in cells.to_list()]
    return [cell and as_written(cell) for cell in items]
