"""Tables to CSV, Parquet, Excel and JSON: whole or not at all, and never over an input."""

from collections.abc import Mapping
from pathlib import Path
from typing import IO

import polars as pl

from newcomb import _core
from newcomb.base.arrays import TableLike, as_floats, as_frame
from newcomb.base.files import atomically, check_suffix, overwriting
from newcomb.base.fork import uses_polars_threads
from newcomb.base.own import MAKER, has_own_headings
from newcomb.output.tables import excel_format

TABLE_SUFFIXES = (".csv", ".parquet", ".xlsx", ".json")
HTML_SUFFIXES = (".html", ".htm")
_SHEET_ROWS = 1_048_575
_LONGEST_CELL = 32_767
# Excel keeps 15 digits of a number.
_LARGEST_EXACT = 10**15
# Where a spreadsheet would start a formula: it may split a line at semicolons or tabs too.
_FORMULA = r"""(^|[;\t\r\n]"?)(\s*[=+\-@])|^([\t\r])"""
_NUMBER = r"^\s*[-+][\d.,]*\s*$"


@uses_polars_threads
def write(frame: TableLike, path: str | Path, *, overwrite: bool = False) -> None:
    """Write a frame in the format that the name ends in: .csv, .parquet, .xlsx or .json.

    Text stays text in spreadsheets: in CSV, a cell that would be a formula gets a leading `'`.

    Args:
        frame: Any table.
        path: The file, which is written whole or not at all.
        overwrite: Let one of newcomb's result tables replace a file that is not such a result.
    """
    table = as_frame(frame)
    with overwriting(overwrite or not has_own_headings(set(table.columns))):
        write_sheets({"Table": table}, Path(path))


def write_sheets(sheets: Mapping[str, pl.DataFrame], path: Path) -> None:
    """Write all sheets to a workbook, or the first to a format that holds one table."""
    check_suffix(path, TABLE_SUFFIXES)
    frame, suffix = next(iter(sheets.values())), path.suffix.lower()
    with atomically(path) as file:
        if suffix == ".xlsx":
            write_workbook(sheets, file)
        elif suffix == ".csv":
            write_csv(frame, file)
        elif suffix == ".json":
            frame.write_json(file)
        else:
            frame.write_parquet(
                file, metadata={"made by": MAKER} if has_own_headings(set(frame.columns)) else None
            )


def write_csv(frame: pl.DataFrame, file: IO[bytes]) -> None:
    """Write CSV that Excel opens in UTF-8, and in which no text would run as a formula."""
    headings = _defused(pl.Series(frame.columns, dtype=pl.String))
    columns = (
        _defused(own.cast(pl.String)) if own.dtype in (pl.String, pl.Categorical, pl.Enum) else own
        for own in frame
    )
    pl.DataFrame(dict(zip(headings, columns, strict=True))).write_csv(file, include_bom=True)


def _defused(column: pl.Series) -> pl.Series:
    risky = column.str.contains(_FORMULA)
    if not risky.any():
        return column
    return column.str.replace_all(_FORMULA, "${1}'${2}${3}").zip_with(
        risky & ~column.str.contains(_NUMBER), column
    )


def write_workbook(sheets: Mapping[str, pl.DataFrame], file: IO[bytes]) -> None:
    """Write sheets, going on in "Name 2" where one has more rows than Excel allows."""
    parts = [
        (
            name if part == 1 else f"{name} {part}",
            [(_for_excel(own.slice(start, _SHEET_ROWS)), excel_format(own)) for own in frame],
        )
        for name, frame in sheets.items()
        for part, start in enumerate(range(0, max(frame.height, 1), _SHEET_ROWS), 1)
    ]
    is_result = len(sheets) > 1 or has_own_headings(set(next(iter(sheets.values())).columns))
    file.write(_core.workbook(parts, MAKER * is_result))


def _for_excel(column: pl.Series) -> pl.Series:
    if column.dtype in (pl.Boolean, pl.Date):
        return column.rechunk()
    if column.dtype.is_numeric():
        numbers = pl.Series(column.name, as_floats(column), nan_to_null=True)
        if column.dtype.is_float() or not (numbers.abs() >= _LARGEST_EXACT).any():
            return numbers
    return column.cast(pl.String).str.slice(0, _LONGEST_CELL).rechunk()
