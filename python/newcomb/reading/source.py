"""Tables that have not been read yet, with the options for reading them."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from copy import copy
from functools import cached_property

import polars as pl

from newcomb.base.arrays import TableLike, as_frame
from newcomb.base.errors import DataError, first_line
from newcomb.base.fork import require_polars_threads
from newcomb.reading.options import MarketOptions
from newcomb.reading.table import Table
from newcomb.reading.typed import InMemory, Lazy


class Source(ABC):
    """Tables that have not been read yet."""

    options: MarketOptions

    @abstractmethod
    def tables(self) -> Iterator[Table]:
        """Open each table in turn."""

    def is_unchanged(self) -> bool:
        """Say whether a second reading would find the same rows."""
        return True


class Frames(Source):
    """A table passed from Python."""

    def __init__(self, table: TableLike, options: MarketOptions) -> None:
        self.table, self.options = table, options

    @cached_property
    def _frame(self) -> pl.DataFrame:
        return as_frame(self.table)

    def tables(self) -> Iterator[Table]:
        if not isinstance(self.table, pl.LazyFrame):
            yield InMemory("", self._frame.columns, columns=self._frame.get_columns())
            return
        require_polars_threads("reading a lazy frame")
        try:
            names = self.table.collect_schema().names()
        except pl.exceptions.PolarsError as error:
            raise DataError(f"the lazy frame failed: {first_line(error)}") from None
        yield Lazy("", names, query=self.table)


def as_source(data: TableLike | Source, options: Mapping[str, object]) -> Source:
    """Wrap a table with its options. Files bring their own, which these override."""
    if not isinstance(data, Source):
        return Frames(data, MarketOptions.parse(options))
    source = copy(data)
    source.options = data.options.parse({**data.options.model_dump(exclude_unset=True), **options})
    return source
