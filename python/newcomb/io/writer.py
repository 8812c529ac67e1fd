"""Tables to CSV, Parquet, Excel and JSON: whole or not at all, and never over an input."""

import os
import secrets
import shutil
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from io import BufferedWriter
from pathlib import Path
from typing import IO, Any

import polars as pl

from newcomb import _core
from newcomb.arrays import as_floats, as_frame, first_line
from newcomb.errors import FileError, OptionError

TABLE_SUFFIXES = (".csv", ".parquet", ".xlsx", ".json")
HTML_SUFFIXES = (".html", ".htm")
_SHEET_ROWS = 1_048_575
# Text that a spreadsheet would run as a formula, which a plain negative number is not.
_FORMULA, _NUMBER = r"^(\s*[=+\-@]|[\t\r])", r"^\s*[-+][\d.,]*\s*$"


def check_outputs(
    outputs: Sequence[tuple[Path | None, Sequence[str]]], inputs: Iterable[Path] = ()
) -> None:
    """Refuse, before any work, outputs that cannot be written or would replace an input.

    Each output comes with the endings that it may have, or with none if any will do.
    """
    taken = dict.fromkeys(inputs, "an input")
    for path, suffixes in outputs:
        if path is None:
            continue
        if suffixes and path.suffix.lower() not in suffixes:
            raise OptionError(f"{path}: the name must end in {' or '.join(suffixes)}")
        with _failing_as(path):
            for other, role in taken.items():
                if path.resolve() == other.resolve() or (
                    path.exists() and other.exists() and path.samefile(other)
                ):
                    raise FileError(f"{path} is also {role}, and would be overwritten")
            if path.exists() and not (path.is_file() and os.access(path, os.W_OK)):
                raise FileError(f"cannot write {path}: it is read-only or not a regular file")
            probe = _beside(path)
            probe.touch(exist_ok=False)
            probe.unlink()
        taken[path] = "another output"


def _beside(path: Path) -> Path:
    return path.resolve().with_name(f".{secrets.token_hex(8)}.part")


@contextmanager
def _failing_as(path: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, pl.exceptions.PolarsError) as error:
        raise FileError(
            f"cannot write {path}: {getattr(error, 'strerror', None) or first_line(error)}"
        ) from None


@contextmanager
def atomically(path: Path) -> Iterator[BufferedWriter]:
    """Open a file that takes the place of `path` only once it is complete."""
    with _failing_as(path):
        draft = _beside(path)
        try:
            with draft.open("xb") as file:
                if path.exists():
                    shutil.copymode(path, draft)
                yield file
            draft.replace(path.resolve())
        finally:
            draft.unlink(missing_ok=True)


def write(frame: Any, path: str | Path) -> None:
    """Write a frame in the format that the name ends in: .csv, .parquet, .xlsx or .json.

    Text stays text in spreadsheets: in CSV, a cell that would be a formula gets a leading `'`.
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
            frame.write_parquet(file)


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
    file.write(_core.workbook(parts))


def _for_excel(column: pl.Series) -> pl.Series:
    if column.dtype not in (pl.Boolean, pl.Date):
        column = (
            pl.Series(column.name, as_floats(column), nan_to_null=True)
            if column.dtype.is_numeric()
            else column.cast(pl.String)
        )
    return column.rechunk()
