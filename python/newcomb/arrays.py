"""Array types, and the way from whatever the user holds to Polars.

The screen itself keeps to NumPy and to Polars calls that stay on the calling thread. Polars's own
thread pool does not survive a fork, so a forked worker that touched it would hang.
"""

from typing import Any, TypeAlias

import numpy as np
import polars as pl
from numpy.typing import NDArray

from newcomb import _core
from newcomb.errors import DataError

Floats: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[np.int64]
Codes: TypeAlias = NDArray[np.uint32]
Mask: TypeAlias = NDArray[np.bool_]
Index: TypeAlias = NDArray[np.integer[Any]]

_CONVERSION_ERRORS = (TypeError, ValueError, OverflowError, pl.exceptions.PolarsError)


def as_series(values: Any) -> pl.Series:
    """Take one column from Polars, pandas, Arrow, NumPy or a list."""
    if isinstance(values, pl.Series):
        return values
    if isinstance(values, pl.LazyFrame) or hasattr(values, "columns"):
        frame = as_frame(values)
        if frame.width != 1:
            raise DataError(f"expected one column, not a table of {frame.width}")
        return frame.to_series()
    if isinstance(values, str | bytes) or not hasattr(values, "__iter__"):
        raise DataError(f"expected a column of values, not {type(values).__name__}")
    try:
        if _is_pandas(values):
            values = _from_pandas(values)
        if isinstance(values, np.ma.MaskedArray) or getattr(values, "dtype", None) == np.dtype("O"):
            values = values.tolist()
        if isinstance(values, np.ndarray) or hasattr(values, "__arrow_c_stream__"):
            return pl.Series(values)
        return pl.Series(values if hasattr(values, "type") else list(values), strict=False)
    except _CONVERSION_ERRORS as error:
        raise DataError(f"cannot read the column: {first_line(error)}") from None


def as_frame(table: Any) -> pl.DataFrame:
    """Take a table from Polars, pandas, Arrow, NumPy, or a dictionary or list of them."""
    if isinstance(table, pl.DataFrame):
        return table
    if isinstance(table, str) or hasattr(table, "__fspath__"):
        raise DataError("expected a table; to use a file, pass newcomb.scan(path)")
    try:
        if isinstance(table, pl.LazyFrame):
            return table.collect()
        if isinstance(table, dict) or _is_pandas(table):
            columns: dict[str, pl.Series] = {}
            for name, cells in table.items():
                # Polars needs distinct names, and the reader ignores padding.
                while (name := str(name)) in columns:
                    name += " "
                columns[name] = as_series(cells)
            return pl.DataFrame(columns)
        return pl.DataFrame(table, infer_schema_length=None, strict=False)
    except _CONVERSION_ERRORS as error:
        raise DataError(f"cannot read the table: {first_line(error)}") from None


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


def texts(name: str, items: Any) -> pl.Series:
    """Make a column of text."""
    return pl.Series(name, items, dtype=pl.String)


def nulls(length: int, dtype: type[pl.DataType] = pl.String) -> pl.Series:
    """Make a column with nothing in it."""
    return pl.Series([None], dtype=dtype).new_from_index(0, length)


def nullable(name: str, values: NDArray[Any], dtype: type[pl.DataType] = pl.Float64) -> pl.Series:
    """Make a column in which NaN is null."""
    return pl.Series(name, values.astype(np.float64), nan_to_null=True).cast(dtype)


def frame_of(columns: dict[str, NDArray[Any]]) -> pl.DataFrame:
    """Make a frame of arrays. Given several arrays at once, Polars starts threads to scan them."""
    return pl.DataFrame([pl.Series(name, column) for name, column in columns.items()])


def stack(columns: list[pl.Series]) -> pl.Series:
    """Put columns end to end."""
    stacked = columns[0].clone()
    for column in columns[1:]:
        stacked.append(column)
    return stacked


def stack_frames(frames: list[pl.DataFrame]) -> pl.DataFrame:
    """Put frames with the same columns end to end."""
    return pl.DataFrame([stack([frame[name] for frame in frames]) for name in frames[0].columns])


def take(frame: pl.DataFrame, rows: Index) -> pl.DataFrame:
    """Pick rows by their numbers."""
    return pl.DataFrame([column.gather(rows) for column in frame])


def first_line(error: BaseException) -> str:
    """Shorten a library's message to what fits in a one-line error."""
    return (str(error).strip().splitlines() or [type(error).__name__])[0][:200]
