"""The source's own columns for a few rows, which are read again and not held for all."""

from collections import Counter

import numpy as np
import polars as pl

from newcomb.base.arrays import constant, stack_frames, texts
from newcomb.base.errors import LimitError
from newcomb.reading.source import Source
from newcomb.reading.table import Table, shown

_SHEET_ROWS = 1_048_576


def _headings(table: Table) -> list[str]:
    """Name the columns so that they differ from one another, and from `file` and `row`."""
    seen, names = Counter(["file", "row"]), []
    for at in range(len(table.headings)):
        seen[name := table.label(at)] += 1
        names.append(name if seen[name] == 1 else f"{name} (#{at + 1})")
    return names


def source_rows(
    source: Source, places: pl.DataFrame, headers: list[tuple[str, int, list[str]]]
) -> pl.DataFrame:
    """Give `file`, `row` and every column as text, for the rows at these `places`.

    `headers` lists the file, the row and the headings of each header below a table's first.
    """
    files = places.get_column("file", default=constant("", "", places.height)).to_numpy()
    frames = [pl.DataFrame(schema={"file": pl.String, "row": pl.UInt32})]
    for first in source.tables() if places.height else ():
        wanted = np.unique(places["row"].to_numpy()[np.where(files, files, "") == first.name])
        later = [first.under(row, names) for file, row, names in headers if file == first.name]
        parts = np.split(wanted, np.searchsorted(wanted, [own.header_row for own in later]))
        for table, numbers in zip([first, *later], parts, strict=True):
            for rows, columns in table.rows_at(numbers) if len(numbers) else ():
                cells = (
                    texts(name, shown(own))
                    for name, own in zip(_headings(table), columns, strict=False)
                )
                frames.append(
                    pl.DataFrame(
                        [constant("file", table.name, len(rows)), pl.Series("row", rows), *cells]
                    )
                )
    return stack_frames(frames)


def whole_table(source: Source) -> pl.DataFrame:
    """Give every row and column of a table that fits in a worksheet, as text."""
    numbers = np.arange(1, _SHEET_ROWS + 2, dtype=np.uint32)
    tables = list(source.tables())
    places = [pl.DataFrame({"file": own.name, "row": numbers}) for own in tables]
    headers = [pl.DataFrame(schema=dict.fromkeys(_headings(own), pl.String)) for own in tables]
    rows = stack_frames([source_rows(source, pl.concat(places), []), *headers])
    if (rows["row"] > _SHEET_ROWS).any():
        raise LimitError(f"a side table may have at most {_SHEET_ROWS:,} rows")
    return rows
