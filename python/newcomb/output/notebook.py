"""Results in a notebook."""

from collections.abc import Sequence

import polars as pl

from newcomb.output.tables import TextTable, formatted
from newcomb.output.templating import render

_ROWS = 30


def table_html(headline: str, table: pl.DataFrame | TextTable, lines: Sequence[str] = ()) -> str:
    """Show some sentences over the first rows of a table."""
    if isinstance(table, pl.DataFrame):
        lines = [*lines, *[f"The first {_ROWS} of {table.height:,} rows."] * (table.height > _ROWS)]
        table = formatted(table.head(_ROWS), *table.columns)
    return render("notebook.html", headline=headline, lines=lines, table=table)
