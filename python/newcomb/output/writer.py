"""Tables to CSV, Parquet, Excel and JSON: whole or not at all, and never over an input."""

from collections.abc import Mapping
from pathlib import Path
from typing import IO

import polars as pl

from newcomb import _core
from newcomb.base.arrays import TableLike, as_floats, as_frame
from newcomb.base.files import atomically, check_outputs
from newcomb.base.fork import uses_polars_threads
from newcomb.base.own import MAKER, has_own_headings

TABLE_SUFFIXES = (".csv", ".parquet", ".xlsx", ".json")
HTML_SUFFIXES = (".html", ".htm")
_SHEET_ROWS = 1_048_575
# Text that a spreadsheet would run as a formula, which a plain negative number is not.
_FORMULA, _NUMBER = r"^(\s*[=+\-@]|[\t\r])", r"^\s*[-+][\d.,]*\s*$"


@uses_polars_threads
def write(frame: TableLike, path: str | Path) -> None:
    """Write a frame in the format that the name ends in: .csv, .parquet, .xlsx or .json.

    Text stays text in spreadsheets: in CSV, a cell that would be a formula gets a leading `'`.

    Args:
        frame: Any table.
        path: The file, which is written whole or not at all.
    """
    write_sheets({"Table": as_frame(frame)}, Path(path))


def write_sheets(sheets: Mapping[str, pl.DataFrame], path: Path) -> None:
    """Write all sheets to a workbook, or the first to a format that holds one table."""
    check_outputs([(path, TABLE_SUFFIXES)])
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
    """Write CSV in which no text would run as a formula."""
    frame.with_columns(_defused(column) for column in frame if column.dtype == pl.String).write_csv(
        file
    )


def _defused(column: pl.Series) -> pl.Series:
    risky = column.str.contains(_FORMULA)
    if not risky.any():
        return column
    return ("'" + column).zip_with(risky & ~column.str.contains(_NUMBER), column).alias(column.name)


def write_workbook(sheets: Mapping[str, pl.DataFrame], file: IO[bytes]) -> None:
    """Write sheets, going on in "Name 2" where one has more rows than Excel allows."""
    parts = [
        (
            name if part == 1 else f"{name} {part}",
            list(map(_for_excel, frame.slice(start, _SHEET_ROWS))),
        )
        for name, frame in sheets.items()
        for part, start in enumerate(range(0, max(frame.height, 1), _SHEET_ROWS), 1)
    ]
    is_result = len(sheets) > 1 or has_own_headings(set(next(iter(sheets.values())).columns))
    file.write(_core.workbook(parts, MAKER * is_result))


def _for_excel(column: pl.Series) -> pl.Series:
    if column.dtype not in (pl.Boolean, pl.Date):
        column = (
            pl.Series(column.name, as_floats(column), nan_to_null=True)
            if column.dtype.is_numeric()
            else column.cast(pl.String)
        )
    return column.rechunk()
