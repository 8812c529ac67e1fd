"""Array types, and the way from whatever the user holds to Polars.

The screen itself keeps to NumPy and to Polars calls that stay on the calling thread. Polars's own
thread pool does not survive a fork, so a forked worker that touched it would hang.
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Protocol, TypeAlias

import numpy as np
import polars as pl
from numpy.typing import NDArray

from newcomb import _core
from newcomb.base.errors import DataError, first_line
from newcomb.base.fork import require_polars_threads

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
        if isinstance(column, np.ma.MaskedArray) or getattr(column, "dtype", None) == np.dtype("O"):
            column = column.tolist()
        if isinstance(column, np.ndarray) or hasattr(column, "__arrow_c_stream__"):
            return pl.Series(column)
        return pl.Series(column if hasattr(column, "type") else list(column), strict=False)
    except _CONVERSION_ERRORS as error:
        raise DataError(f"cannot read the column: {first_line(error)}") from None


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
    """Unwrap a pandas column without PyArrow, which the user may not have."""
    dtype = column.dtype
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


def texts(name: str, items: Sequence[str | None]) -> pl.Series:
    """Make a column of text."""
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
    numbers = pl.Series(rows.astype(np.uint32, copy=False))
    return pl.DataFrame([column.gather(numbers) for column in frame])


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
    arrays = []
    for key in keys:
        if not isinstance(key, str):
            arrays.append(key)
        elif (column := frame.get_column(key.removeprefix("-"), default=None)) is not None:
            is_text = column.dtype == pl.String
            numbers = _core.text_ranks(column) if is_text else column.cast(pl.Float64).to_numpy()
            arrays.append(-numbers.astype(np.float64) if key.startswith("-") else numbers)
    return take(frame, np.lexsort(arrays[::-1])) if arrays else frame
