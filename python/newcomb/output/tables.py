"""Tables for people: which columns, under which headings, in which format.

The terminal, the report, the web application and notebooks all show these.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import polars as pl

from newcomb.base.arrays import Record, only
from newcomb.base.words import probability
from newcomb.detectors.findings import KEYS, Exhibit

Style: TypeAlias = tuple[str, Callable[[Any], str]]
"""A column's heading, and how each of its cells is written."""


@dataclass(frozen=True)
class TextTable:
    """A table whose cells are text."""

    headings: list[str]
    cells: list[list[str]]
    numeric: list[bool]
    records: list[Record]
    """The values behind each row."""
    names: list[str]


def number(value: float) -> str:
    """Write a number with thousands separators and no more digits than help."""
    if isinstance(value, int) or abs(value) >= 1000:
        return f"{value:,.0f}"
    return f"{value:.4g}"


def _money(value: float) -> str:
    return f"{value:,.2f}" if abs(value) >= 0.1 else f"{value:.3g}"


def _whole(value: float) -> str:
    return f"{value:,.0f}"


def _percent(value: float) -> str:
    return "<1%" if 0 < value < 0.005 else f"{value:.0%}"


_HEADINGS = {
    "n_transactions": "Rows",
    "place": "No.",
    "total_value": "Declared value",
    "value_in_doubt": "Declared value behind a digit flag",
    "n": "Values",
    "mad": "MAD",
    "mad_label": "Nigrini's label",
    "p_value": "p-value",
    "q_value": "q-value",
    "trader_share": "Of traders",
    "row_share": "Of rows",
    "value_share": "Of value",
}
# The first ending that fits a column's name decides how its numbers are written.
_BY_ENDING: list[tuple[tuple[str, ...], Callable[[float], str]]] = [
    (("_p_value", "_q_value"), probability),
    (("_share",), _percent),
    (("_gap", "_at_risk", "_at_stake", "_total_value", "_in_doubt"), _whole),
    (("_price", "_value", "_total", "_low", "_high"), _money),
    (("_effect_size",), "{:.3f}".format),
]


def _style(column: pl.Series) -> Style:
    name = column.name
    heading = _HEADINGS.get(name, name.removeprefix("n_").replace("_", " ").capitalize())
    if name.endswith("_p_value"):
        # A test that is only compared stops at its replicates, so a smaller figure is a bound.
        return heading.replace(" p value", " p"), lambda p: probability(max(p, 0.001), p < 0.001)
    if column.dtype == pl.Boolean:
        return heading, lambda holds: "yes" if holds else ""
    if name == "row" or not column.dtype.is_numeric():
        return heading, str
    fitting = (
        write for ends, write in _BY_ENDING if column.dtype.is_float() and f"_{name}".endswith(ends)
    )
    return heading, next(fitting, number)


def excel_format(column: pl.Series) -> str:
    """Give the number format that shows a column in a workbook as it is shown in a page."""
    if column.dtype == pl.Date:
        return "yyyy-mm-dd"
    plain = column.name.split(" (")[0].lower().replace(" ", "_")
    name = next(
        (
            own
            for own, words in _HEADINGS.items()
            if column.name.startswith(words + " (") or column.name == words
        ),
        plain,
    )
    formats: dict[object, str] = {_whole: "#,##0", _money: "#,##0.00", _percent: "0%"}
    return formats.get(_style(column.alias(name))[1], "General")


def plainly_headed(frame: pl.DataFrame, currency: str | None) -> pl.DataFrame:
    """Give a table the headings that people read, with the currency in those of money."""
    styles = {own.name: _style(own) for own in frame}
    return frame.rename(
        {
            name: f"{heading} ({currency})" if currency and write in (_whole, _money) else heading
            for name, (heading, write) in styles.items()
        }
    )


def formatted(frame: pl.DataFrame, *names: str, formats: Mapping[str, Style] = {}) -> TextTable:
    """Format the named columns that the frame has and that are not empty, or all of them.

    A column `at_limit` is not shown. It marks the rows whose p-value and q-value are upper bounds.
    """
    filled = [
        name for name in names if name in frame and frame[name].null_count() < max(frame.height, 1)
    ]
    chosen = [name for name in filled or frame.columns if name != "at_limit"]
    styles = {name: formats.get(name) or _style(frame[name]) for name in chosen}

    def cell(record: Record, name: str) -> str:
        write = styles[name][1]
        if record[name] is None or record[name] != record[name]:
            return ""
        is_bound = write is probability and record.get("at_limit")
        return probability(record[name], is_bound=True) if is_bound else write(record[name])

    records = frame.to_dicts()
    return TextTable(
        [heading for heading, _ in styles.values()],
        [[cell(record, name) for name in chosen] for record in records],
        [frame[name].dtype.is_numeric() for name in chosen],
        records,
        chosen,
    )


def exhibit_frame(exhibit: Exhibit) -> pl.DataFrame:
    """Give an exhibit as a table. A cloud of points or of replicates is summed up."""
    table = exhibit.table
    if exhibit.chart == "histogram":
        levels = [0.5, 0.95, 0.99, 1]
        points = np.quantile(table.to_series().to_numpy(), levels, method="inverted_cdf").tolist()
        names = ["median", "95th percentile", "99th percentile", "largest", "this trader"]
        return pl.DataFrame(
            {"point": names, table.columns[0]: [*map(float, points), exhibit.mark]}
        ).drop_nulls()
    if exhibit.chart == "scatter" and "own" in table:
        return table.filter("own").drop("own").unique(maintain_order=True)
    return table


def exhibit_table(exhibit: Exhibit, most_rows: int) -> TextTable:
    """Format the first rows of an exhibit."""
    frame = exhibit_frame(exhibit).head(most_rows)
    return formatted(frame, *frame.columns)


def lead_columns(traders: pl.DataFrame) -> pl.DataFrame:
    """Keep what an officer reads of traders with their findings, as an audit list has them."""
    first = "place" if "place" in traders else "rank"
    money = ("value_at_stake", "duty_at_risk", "value_in_doubt", "total_value")
    return only(traders, first, *KEYS, "name", "grade", *money, "n_transactions", "reason")


def trader_table(traders: pl.DataFrame) -> TextTable:
    """Show those columns. The records keep each trader's rank, for links."""
    return formatted(traders, *lead_columns(traders).columns)
