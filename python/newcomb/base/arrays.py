"""Array types, and the way from whatever the user holds to Polars.

The screen itself keeps to NumPy and to Polars calls that stay on the calling thread. Polars's own
thread pool does not survive a fork, so a forked worker that touched it would hang.
"""

from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from decimal import Decimal
from typing import Any, Protocol, TypeAlias

import numpy as np
import polars as pl
from numpy.typing import NDArray

from newcomb import _core
from newcomb.base.errors import DataError, first_line
from newcomb.base.fork import require_polars_threads
from newcomb.base.memory import release_after

Floats: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[np.int64]
Codes: TypeAlias = NDArray[np.uint32]
Mask: TypeAlias = NDArray[np.bool_]
Index: TypeAlias = NDArray[np.integer[Any]]
Array: TypeAlias = NDArray[Any]
Record: TypeAlias = dict[str, Any]
"""A row of a table, or an object of JSON, whose keys decide the types of its values."""


class ArrowStream(Protocol):
    """A table or column of pandas, PyArrow, DuckDB or any other library that speaks Arrow."""

    def __arrow_c_stream__(self) -> object: ...


ColumnLike: TypeAlias = pl.Series | pl.LazyFrame | ArrowStream | Iterable[object]
"""One column: of Polars, pandas, Arrow or NumPy, a list, or a table with no other."""
TableLike: TypeAlias = (
    pl.DataFrame
    | pl.LazyFrame
    | ArrowStream
    | Mapping[str, ColumnLike]
    | Sequence[Mapping[str, object]]
    | Array
)
"""A table: of Polars, pandas or Arrow, a dictionary of columns, or a list of records."""

_RESERVED_ROWS = 2**24
_CONVERSION_ERRORS = (TypeError, ValueError, OverflowError, pl.exceptions.PolarsError)


def is_table(data: object) -> bool:
    """Tell a table from a column."""
    return isinstance(data, Mapping | pl.LazyFrame) or hasattr(data, "columns")


def as_series(values: ColumnLike) -> pl.Series:
    """Take one column from Polars, pandas, Arrow, NumPy or a list."""
    column: Any = values
    if isinstance(column, pl.Series):
        return column
    if is_table(column):
        frame = as_frame(column)
        if frame.width != 1:
            raise DataError(f"expected one column, not a table of {frame.width}")
        return frame.to_series()
    if isinstance(column, str | bytes) or not hasattr(column, "__iter__"):
        raise DataError(f"expected a column of values, not {type(column).__name__}")
    try:
        if _is_pandas(column):
            column = _from_pandas(column)
        if isinstance(column, np.ndarray):
            return _from_numpy(column)
        if hasattr(column, "type"):
            return pl.Series(_from_arrow(column))
        if hasattr(column, "__arrow_c_stream__"):
            return pl.Series(column)
        return _from_objects(list(column))
    except _CONVERSION_ERRORS as error:
        raise DataError(f"cannot read the column: {first_line(error)}") from None


def _from_numpy(column: Array) -> pl.Series:
    if isinstance(column, np.ma.MaskedArray):
        gap: Any = {"f": np.nan, "M": np.datetime64("NaT")}.get(column.dtype.kind)
        return _from_objects(column.tolist()) if gap is None else _from_numpy(column.filled(gap))
    if column.dtype.kind in "Mm" and np.datetime_data(column.dtype)[0] not in ("ms", "us", "ns"):
        is_days = column.dtype == np.dtype("datetime64[D]")
        column = column if is_days else column.astype(f"{column.dtype.kind}8[ms]")
    return _from_objects(column.tolist()) if column.dtype.kind == "O" else pl.Series(column)


def _from_arrow(column: Any) -> Any:
    """Put aside the types that Polars lacks: zones such as +05:30, and 256-bit decimals."""
    if getattr(column.type, "tz", None):
        from pyarrow.compute import local_timestamp

        return local_timestamp(column)
    if str(column.type).startswith("decimal256"):
        return column.cast("string").cast("float64")
    return column


def _exact(cell: object) -> str | None:
    """Write a cell of a mixed column. An exponent keeps 1.125 from reading as 1,125."""
    if not isinstance(cell, float | Decimal):
        return None if cell is None else str(cell)
    text = str(cell).removesuffix(".0")
    return text + "e0" * ("." in text and "e" not in text.lower())


def _from_objects(cells: list[Any]) -> pl.Series:
    """Make a column without letting its first cell decide what becomes of the others."""
    kinds = set(map(type, cells))
    if any(issubclass(kind, np.generic) for kind in kinds):
        # Through text, so that a float32 keeps the digits that it prints with.
        cells = [
            float(str(cell))
            if isinstance(cell, np.floating)
            else cell.item()
            if isinstance(cell, np.generic)
            else cell
            for cell in cells
        ]
        kinds = set(map(type, cells))
    kinds.discard(type(None))
    if any(issubclass(kind, datetime) for kind in kinds):
        # The day on the clock where the time was taken, whatever its zone.
        cells = [
            cell.replace(tzinfo=None) if isinstance(cell, datetime) else cell for cell in cells
        ]
    if len(kinds) < 2:
        return pl.Series(cells, strict=False)
    if kinds <= {int, float, Decimal} and all(
        abs(cell) < 2**53 for cell in cells if type(cell) is int
    ):
        return pl.Series(
            [cell if cell is None else float(cell) for cell in cells], dtype=pl.Float64
        )
    return texts("", list(map(_exact, cells)))


def as_frame(table: TableLike) -> pl.DataFrame:
    """Take a table from Polars, pandas, Arrow, NumPy, or a dictionary or list of them."""
    foreign: Any = table
    if isinstance(foreign, pl.DataFrame):
        return foreign
    if isinstance(foreign, str) or hasattr(foreign, "__fspath__"):
        raise DataError("expected a table; to use a file, pass newcomb.scan(path)")
    try:
        if isinstance(foreign, Mapping) or _is_pandas(foreign):
            return _of_columns(foreign.items())
        if hasattr(foreign, "column_names"):
            return _of_columns(zip(foreign.column_names, foreign.columns, strict=True))
        if isinstance(foreign, Sequence) and all(isinstance(row, Mapping) for row in foreign):
            keys = dict.fromkeys(key for row in foreign for key in row)
            return _of_columns((key, [row.get(key) for row in foreign]) for key in keys)
        if not isinstance(foreign, Sequence):
            require_polars_threads(f"reading a {type(foreign).__name__}")
        if isinstance(foreign, pl.LazyFrame):
            return foreign.collect()
        return pl.DataFrame(foreign, infer_schema_length=None, strict=False)
    except _CONVERSION_ERRORS as error:
        raise DataError(f"cannot read the table: {first_line(error)}") from None


def _of_columns(named: Iterable[tuple[object, ColumnLike]]) -> pl.DataFrame:
    columns: dict[str, pl.Series] = {}
    for key, cells in named:
        name = str(key)
        # Polars needs distinct names, and the reader ignores padding.
        while name in columns:
            name += " "
        columns[name] = as_series(cells)
    return pl.DataFrame(columns)


def _is_pandas(data: object) -> bool:
    return hasattr(data, "iloc")


def _from_pandas(column: Any) -> Any:
    """Unwrap a pandas column, as NumPy or Arrow."""
    dtype = column.dtype
    if getattr(dtype, "tz", None):
        return column.dt.tz_localize(None).to_numpy()
    if str(dtype) == "category" and dtype.categories.dtype.kind == "f":
        return column.astype(dtype.categories.dtype).to_numpy()
    if getattr(dtype, "storage", None) == "pyarrow":
        return column.array.__arrow_array__()
    if dtype.kind == "f":
        return column.to_numpy(getattr(dtype, "numpy_dtype", dtype), na_value=np.nan)
    if isinstance(dtype, np.dtype) and dtype.kind != "O":
        return column.to_numpy()
    if str(dtype).startswith("period"):
        return column.dt.to_timestamp().to_numpy()
    return column.to_numpy(object, na_value=None)


def numeric(series: pl.Series) -> pl.Series:
    """Widen a column of numbers, without loss, to a type that the core reads."""
    dtype = series.dtype
    if dtype in (pl.Float64, pl.Float32, pl.Int64, pl.UInt64) or dtype.is_decimal():
        return series
    if dtype in (pl.Int128, pl.UInt128):
        wide = series.cast(pl.Decimal(38, 0), strict=False)
        if wide.null_count() > series.null_count():
            raise DataError("integers of more than 38 digits are not supported")
        return wide
    if dtype.is_integer() or series.null_count() == len(series):
        return series.cast(pl.Int64, strict=False)
    if dtype.is_float():
        return series.cast(pl.String).cast(pl.Float64)
    raise DataError(
        f"expected numbers, not {dtype}" + (f", in {series.name!r}" if series.name else "")
    )


def as_floats(series: pl.Series) -> Floats:
    """Convert numbers to floats with the same leading digits, and nulls to NaN."""
    if series.dtype == pl.Float64:
        return np.ascontiguousarray(series.to_numpy())
    return _core.floats(numeric(series))


def texts(name: str, items: Sequence[str | None] | _core.Texts) -> pl.Series:
    """Make a column of text."""
    if isinstance(items, _core.Texts):
        return pl.Series(name, items)
    return pl.Series(name, items, dtype=pl.String)


def nulls(length: int, dtype: pl.DataType | type[pl.DataType] = pl.String) -> pl.Series:
    """Make a column with nothing in it."""
    return pl.Series([None], dtype=dtype).new_from_index(0, length)


def constant(name: str, text: str, length: int) -> pl.Series:
    """Make a column with the same text in each row."""
    return texts(name, [text]).new_from_index(0, length)


def nullable(name: str, values: Array, dtype: type[pl.DataType] = pl.Float64) -> pl.Series:
    """Make a column in which NaN is null."""
    return pl.Series(name, values.astype(np.float64), nan_to_null=True).cast(dtype)


def frame_of(columns: dict[str, Array]) -> pl.DataFrame:
    """Make a frame of arrays. Given several arrays at once, Polars starts threads to scan them."""
    return pl.DataFrame([pl.Series(name, column) for name, column in columns.items()])


def stack(columns: list[pl.Series]) -> pl.Series:
    """Put columns end to end."""
    stacked = columns[0].clone()
    for column in columns[1:]:
        stacked.append(column)
    return stacked


def stack_frames(frames: Sequence[pl.DataFrame]) -> pl.DataFrame:
    """Put frames end to end. A column that a frame lacks, or has nothing in, is null there."""
    types: dict[str, pl.DataType] = {}
    for column in (column for frame in frames for column in frame):
        if column.name not in types or column.null_count() < len(column):
            types[column.name] = column.dtype

    def of(frame: pl.DataFrame, name: str) -> pl.Series:
        return frame[name].cast(types[name]) if name in frame else nulls(frame.height, types[name])

    return pl.DataFrame(
        [stack([of(frame, name) for frame in frames]).alias(name) for name in types]
    )


def take(frame: pl.DataFrame, rows: Index) -> pl.DataFrame:
    """Pick rows by their numbers."""
    if len(rows) == 0:
        return frame.clear()
    if len(rows) == frame.height and np.array_equal(rows, np.arange(len(rows))):
        return frame
    # Indexing takes a seventh of the time of `gather`, which first builds a query.
    numbers = pl.Series(rows.astype(np.uint32, copy=False))
    return pl.DataFrame([column[numbers] for column in frame])


def where(frame: pl.DataFrame, chosen: Mask | pl.Series) -> pl.DataFrame:
    """Pick the rows that are marked."""
    return take(frame, np.flatnonzero(chosen))


def joined(frame: pl.DataFrame, *columns: pl.Series) -> pl.DataFrame:
    """Add columns, or replace those of the same names."""
    return pl.DataFrame(list({column.name: column for column in (*frame, *columns)}.values()))


def only(frame: pl.DataFrame, *names: str) -> pl.DataFrame:
    """Keep those of the named columns that the frame has."""
    return pl.DataFrame([frame[name] for name in names if name in frame])


def without(frame: pl.DataFrame, *names: str) -> pl.DataFrame:
    """Drop those of the named columns that the frame has."""
    return pl.DataFrame([column for column in frame if column.name not in names])


def ordered(frame: pl.DataFrame, *keys: str | Array) -> pl.DataFrame:
    """Sort stably by arrays, or by columns if the frame has them, with "-name" for descending.

    Nulls come last.
    """
    return take(frame, order_of(frame, *keys))


def reorder(frame: pl.DataFrame, order: Index) -> None:
    """Put a frame's rows in this order, one column at a time, so that it is never held twice."""
    numbers = pl.Series(order.astype(np.uint32, copy=False))
    for at in range(frame.width if frame.height else 0):
        frame.replace_column(at, frame.to_series(at)[numbers])
        release_after(frame.height)


def order_of(frame: pl.DataFrame, *keys: str | Array) -> Ints:
    """Give the rows of `ordered` by their numbers."""
    arrays = []
    for key in keys:
        if not isinstance(key, str):
            arrays.append(key)
        elif (column := frame.get_column(key.removeprefix("-"), default=None)) is not None:
            is_text = column.dtype == pl.String
            numbers = _core.text_ranks(column) if is_text else column.cast(pl.Float64).to_numpy()
            arrays.append(-numbers.astype(np.float64) if key.startswith("-") else numbers)
    return np.lexsort(arrays[::-1]) if arrays else np.arange(frame.height)


def placed(frame: pl.DataFrame, places: Index, height: int) -> pl.DataFrame:
    """Put a frame's rows at these places of a longer one, whose other rows are null."""
    rows = np.full(height, frame.height)
    rows[places] = np.arange(frame.height)
    return take(pl.DataFrame([stack([own, nulls(1, own.dtype)]) for own in frame]), rows)


class Growing:
    """A column that batches are added to, and that is written to memory only once.

    It reserves far more room than it needs, which costs nothing until it is written to.
    """

    def __init__(self, first: Array) -> None:
        self._items, self._length, self._is_own = first, len(first), False

    def __len__(self) -> int:
        return self._length

    def add(self, batch: Array) -> None:
        end = self._length + len(batch)
        if end > len(self._items):
            earlier, self._is_own = self._items[: self._length], True
            self._items = np.empty(min(64 * end, max(2 * end, _RESERVED_ROWS)), earlier.dtype)
            self._items[: self._length] = earlier
        if len(batch):
            self._items[self._length : end], self._length = batch, end

    def finished(self) -> Array:
        """Give all the items, in memory that nothing else holds."""
        if not self._is_own:
            return self._items.copy()
        self._items.resize(self._length, refcheck=False)
        return self._items
