"""Tables whose columns have names and types: frames, Parquet, Arrow IPC and JSON."""

import json
from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import pairwise
from pathlib import Path
from typing import Any, Self
from urllib.parse import unquote

import numpy as np
import polars as pl

from newcomb.base import runtime
from newcomb.base.arrays import Codes, as_series, constant, texts
from newcomb.base.errors import DataError, FileError, first_line
from newcomb.base.scratch import private_folder
from newcomb.reading.containers import Stored
from newcomb.reading.table import BATCH_ROWS, SAMPLED_ROWS, Block, Share, Table, gathered, shown
from newcomb.reading.text import Text

Batches = Iterator[tuple[int, list[pl.Series]]]
"""The number of rows and the wanted columns, batch after batch."""


@dataclass
class Typed(Table):
    """A table whose rows are numbered from 1."""

    first_row: int = field(default=1, kw_only=True)

    @abstractmethod
    def batches(self, wanted: list[int], most_rows: int) -> Batches: ...

    def _whole(self, numbers: Codes) -> list[pl.Series]:
        pieces = [columns for _, columns in self.rows_at(numbers)]
        return [
            texts("", [cell for one in own for cell in shown(one)])
            for own in zip(*pieces, strict=True)
        ]

    def rows_at(self, numbers: Codes) -> Iterator[tuple[Codes, list[pl.Series]]]:
        start = self.first_row
        for height, columns in self.batches(list(range(len(self.headings))), BATCH_ROWS // 8):
            if len(here := numbers[(numbers >= start) & (numbers < start + height)]):
                yield here, gathered(columns, here - start)
            if (start := start + height) > numbers[-1]:
                return

    def blocks(self, wanted: Sequence[int], most_rows: int = BATCH_ROWS) -> Iterator[Block]:
        start = self.first_row
        for height, columns in self.batches(list(wanted), most_rows):
            rows = np.arange(start, start := start + height, dtype=np.uint32)
            yield Block(dict(zip(wanted, columns, strict=True)), rows, self._whole).after(
                self.header_row
            )


@dataclass
class InMemory(Typed):
    """A frame."""

    columns: list[pl.Series] = field(kw_only=True)

    def _whole(self, numbers: Codes) -> list[pl.Series]:
        return gathered(self.columns, numbers - 1)

    def rows_at(self, numbers: Codes) -> Iterator[tuple[Codes, list[pl.Series]]]:
        yield numbers, self._whole(numbers)

    def batches(self, wanted: list[int], most_rows: int) -> Batches:
        height = len(self.columns[0]) if self.columns else 0
        for start in range(0, height, most_rows):
            columns = [self.columns[at].slice(start, most_rows) for at in wanted]
            yield min(most_rows, height - start), columns


@dataclass
class Lazy(Typed):
    """A Polars query, which is run again for each reading."""

    query: pl.LazyFrame = field(kw_only=True)

    def batches(self, wanted: list[int], most_rows: int) -> Batches:
        query = self.query.select(pl.nth(wanted or [0]))
        with _query_errors():
            frame = query.head(most_rows + 1).collect()
        if frame.height <= most_rows:
            yield frame.height, frame.get_columns()[: len(wanted)]
            return
        # All from one run, since a query may give its rows in another order each time.
        with private_folder() as folder:
            with _query_errors():
                query.sink_ipc(folder / "rows", compression="uncompressed")
            written = open_columnar("", Stored(folder / "rows"), is_parquet=False)
            yield from written.batches(list(range(len(wanted))), most_rows)

    @cached_property
    def sample(self) -> list[pl.Series]:
        with _query_errors():
            head = self.query.head(SAMPLED_ROWS).collect()
        return InMemory("", self.headings, columns=head.get_columns()).sample

    def rows_at(self, numbers: Codes) -> Iterator[tuple[Codes, list[pl.Series]]]:
        is_wanted = pl.int_range(1, pl.len() + 1).is_in(pl.Series(numbers).implode())
        with _query_errors():
            rows = self.query.filter(is_wanted).collect(engine="streaming")
        yield numbers[: rows.height], rows.get_columns()


@contextmanager
def _query_errors() -> Iterator[None]:
    try:
        yield
    except pl.exceptions.PolarsError as error:
        raise DataError(f"the lazy frame failed: {first_line(error)}") from None


@dataclass
class Columnar(Typed):
    """A Parquet or Arrow file, and the columns that its folders name, as in `year=2026`."""

    read: Callable[..., Iterator[Any]] = field(kw_only=True)
    partition: list[str | None] = field(kw_only=True)
    groups: list[int] = field(kw_only=True)
    """The rows in each of a Parquet file's row groups."""

    def shares(self, count: int) -> list[Share]:
        cuts = np.unique(np.linspace(0, len(self.groups), count + 1).astype(int)).tolist()
        return [Share(range(*ends)) for ends in pairwise(cuts)]

    def limited_to(self, share: Share) -> Self:
        read, groups = partial(self.read, groups=share.span), [self.groups[at] for at in share.span]
        return replace(self, read=read, groups=groups, first_row=share.first_row)

    def height(self) -> int:
        return sum(self.groups) if self.groups else super().height()

    def batches(self, wanted: list[int], most_rows: int) -> Batches:
        stored = len(self.headings) - len(self.partition)
        own = [at for at in wanted if at < stored]
        for batch in self.read(own, most_rows):
            columns = dict(zip(own, map(as_series, batch.columns), strict=True))
            for at, cell in enumerate(self.partition, stored):
                columns[at] = constant("", cell or "", batch.num_rows)
            yield batch.num_rows, [columns[at].alias(self.headings[at]) for at in wanted]


def _source(stored: Stored) -> Any:
    import pyarrow as pa

    return pa.BufferReader(stored.content()) if stored.is_packed else pa.OSFile(str(stored.path))


def _parquet_batches(
    stored: Stored, wanted: list[int], most_rows: int, groups: range | None = None
) -> Iterator[Any]:
    from pyarrow.parquet import ParquetFile

    with _source(stored) as source:
        file = ParquetFile(source)
        names = [file.schema_arrow.names[at] for at in wanted]
        yield from file.iter_batches(
            most_rows, groups and list(groups), names, use_threads=runtime.thread_limit() != 1
        )


def _ipc_batches(stored: Stored, wanted: list[int], most_rows: int) -> Iterator[Any]:
    with _source(stored) as source:
        reader = _ipc_reader(stored, source)
        is_file = hasattr(reader, "get_batch")
        for batch in map(reader.get_batch, range(reader.num_record_batches)) if is_file else reader:
            for start in range(0, batch.num_rows, most_rows):
                yield batch.select(wanted).slice(start, most_rows)


def _ipc_reader(stored: Stored, source: Any) -> Any:
    from pyarrow import ipc

    return (ipc.open_file if stored.start(6) == b"ARROW1" else ipc.open_stream)(source)


def _guarded(
    read: Callable[..., Iterator[Any]], *arguments: object, **named: object
) -> Iterator[Any]:
    from pyarrow import ArrowException

    try:
        yield from read(*arguments, **named)
    except ArrowException as error:
        raise FileError(f"it is damaged or cut short ({first_line(error)})") from None


def _outline(stored: Stored, is_parquet: bool) -> Iterator[tuple[list[str], list[int]]]:
    from pyarrow.parquet import ParquetFile

    with _source(stored) as source:
        if is_parquet:
            file = ParquetFile(source)
            groups = map(file.metadata.row_group, range(file.num_row_groups))
            yield file.schema_arrow.names, [group.num_rows for group in groups]
        else:
            yield _ipc_reader(stored, source).schema.names, []


def open_columnar(name: str, stored: Stored, is_parquet: bool) -> Columnar:
    """Read the names of the columns."""
    ((names, groups),) = _guarded(_outline, stored, is_parquet)
    folders = (part.partition("=") for part in Path(stored.entry or stored.path).parent.parts)
    partition = {
        unquote(key): None if cell == "__HIVE_DEFAULT_PARTITION__" else unquote(cell)
        for key, sign, cell in folders
        if sign and unquote(key) not in names
    }
    read = partial(_guarded, _parquet_batches if is_parquet else _ipc_batches, stored)
    return Columnar(
        name, [*names, *partition], read=read, partition=list(partition.values()), groups=groups
    )


@dataclass
class Json(Typed):
    """JSON Lines, or an array of records."""

    text: Text = field(kw_only=True)

    @property
    def layout(self) -> dict[str, str]:
        return {"encoding": self.text.encoding}

    def batches(self, wanted: list[int], most_rows: int) -> Batches:
        for records in _records(self.text):
            keys = (self.headings[at] for at in wanted)
            yield (
                len(records),
                [_converted_list([own.get(key) for own in records]).alias(key) for key in keys],
            )


def _converted_list(cells: list[object]) -> pl.Series:
    is_nested = not {dict, list}.isdisjoint(map(type, cells))
    return as_series([json.dumps(cell) for cell in cells] if is_nested else cells)


def _records(text: Text) -> Iterator[list[dict[str, object]]]:
    chunks = text.chunks()
    carried, done = next(chunks), 0
    if carried.lstrip().startswith(b"["):
        yield _parsed(b"".join([carried, *chunks]), 0)
        return
    for chunk in chunks:
        lines, _, carried = (carried + chunk).rpartition(b"\n")
        yield _parsed(_as_array(lines), done)
        done += lines.count(b"\n") + 1
    yield _parsed(_as_array(carried), done)


def _as_array(lines: bytes) -> bytes:
    return b"[" + b",\n".join(line for line in lines.splitlines() if line.strip()) + b"]"


def _parsed(array: bytes, lines_before: int) -> list[dict[str, object]]:
    try:
        records = json.loads(array)
    except (ValueError, RecursionError) as error:
        line = lines_before + getattr(error, "lineno", 1)
        raise FileError(
            f"line {line}: it is damaged or cut short, or its records are not one to a line "
            f"({getattr(error, 'msg', 'too deep')})"
        ) from None
    if not all(isinstance(record, dict) for record in records):
        raise FileError("it holds something else than records with keys")
    return list(records)


def open_json(name: str, text: Text) -> Json:
    """Find the keys, which any record may be the first to have."""
    keys: dict[str, object] = {}
    count = 0
    for records in _records(text):
        count += len(records)
        for record in records:
            keys.update(record)
    if count == 1 and (lists := [key for key, own in keys.items() if isinstance(own, list)]):
        raise FileError(f"its records are nested under {lists[0]!r}; save them one per line")
    return Json(name, list(keys), text=text)
