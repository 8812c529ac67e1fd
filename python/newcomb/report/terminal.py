"""Results as plain text."""

import textwrap
from typing import TYPE_CHECKING

import polars as pl

from newcomb.market.quality import Quality
from newcomb.report import tables
from newcomb.report.tables import Shown, shown
from newcomb.screening.result import Order, ScreenResult

if TYPE_CHECKING:
    from newcomb.inference.check import CheckResult
    from newcomb.studies.result import StudyResult

_WIDTH = 100
_LONGEST_CELL = 60


def printable(text: str) -> str:
    """Spell out control characters, with which a name in the data could drive the terminal."""
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)


def table_text(table: Shown) -> str:
    """Align a table's columns."""
    rows = [
        [
            printable(cell if len(cell) <= _LONGEST_CELL else cell[: _LONGEST_CELL - 3] + "...")
            for cell in row
        ]
        for row in [table.headings, *table.cells]
    ]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    rows.insert(1, ["-" * width for width in widths])
    aligned = (
        "  ".join(
            cell.rjust(width) if numeric else cell.ljust(width)
            for cell, width, numeric in zip(row, widths, table.numeric, strict=True)
        )
        for row in rows
    )
    return "\n".join(f"  {line}".rstrip() for line in aligned)


def paragraphs(*texts: str) -> str:
    """Wrap each text to the width of a terminal."""
    return "\n".join(
        textwrap.fill(printable(text), _WIDTH, break_on_hyphens=False) for text in texts
    )


def quality_text(quality: Quality) -> str:
    """State which columns were taken, and account for every row."""
    taken = ", ".join(f"{role} = {name}" for role, name in quality.columns.items())
    return "\n".join(
        printable(line)
        for line in [*([f"Columns: {taken}"] if taken else []), quality.account(), *quality.notes]
    )


def screen_text(
    result: ScreenResult, top: int = 10, order: Order = "evidence", audits: int | None = None
) -> str:
    """Summarise a screen. With `audits` or an order by value, the audit list is shown too."""
    settings, health = result.settings, result.health
    method = f"Test: {settings.test.label}; {settings.rule}; seed {settings.seed}."
    parts = [
        paragraphs(result.headline, method, "A flag is a lead for audit, not a finding of fraud.")
    ]
    parts += [paragraphs(f"Caution: {caution}") for caution in result.cautions]
    if leading := min(top, health.tested):
        parts.append(
            "Most suspicious digits\n"
            + table_text(tables.ranked_table(result.traders.head(leading)))
        )
    if settings.evidence and (low := int(result.traders["low_prices"].sum())):
        listing = table_text(tables.low_price_table(result.low_prices.head(min(low, top, 5))))
        parts.append(
            f"Low prices: {low:,} traders have over a quarter of their comparable rows far under "
            f"their peers'\n{listing}"
        )
    if audits is not None or order != "evidence":
        parts.append(
            f"Audit list, by {order}\n"
            + table_text(
                tables.audit_table(result.audit_list(order, top if audits is None else audits))
            )
        )
    coverage = table_text(
        shown(health.coverage, "status", "traders", "trader_share", "row_share", "value_share")
    )
    parts.append(f"Coverage (a test needs {settings.min_transactions} rows)\n{coverage}")
    sound = [paragraphs(health.message)] if health.is_sound else []
    return "\n\n".join([*parts, "\n".join([*sound, quality_text(result.quality)])])


def check_text(result: "CheckResult") -> str:
    """Summarise every analysis of one column."""
    parts = [paragraphs(result.verdict)]
    if result.laws:
        parts.append("Shares of each digit\n" + table_text(tables.side_by_side(result.laws)))
    if (tests := result.table).height:
        parts.append("Tests (an effect size under 0.1 is slight)\n" + table_text(shown(tests)))
    for title, frame in tables.check_lists(result):
        parts.append(f"{title}\n{table_text(frame)}")
    skipped = [f"Not done ({name}): {reason}." for name, reason in result.skipped.items()]
    return "\n\n".join(
        [*parts, *([paragraphs(*skipped)] if skipped else []), quality_text(result.quality)]
    )


def study_text(result: "StudyResult") -> str:
    """Lay a study's rates out as the paper does."""
    parts = [paragraphs(result.study.description or result.study.name)]
    parts += [f"{title}\n{table_text(table)}" for title, table in tables.study_tables(result.rates)]
    return "\n\n".join(parts + ([quality_text(result.quality)] if result.quality.columns else []))


def frame_text(frame: pl.DataFrame) -> str:
    """Show any frame under its own column names, with three decimals."""
    formats = {
        name: (name, "{:.3f}".format if dtype.is_float() else str)
        for name, dtype in frame.schema.items()
    }
    return table_text(shown(frame, formats=formats))
