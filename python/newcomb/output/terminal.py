"""Results as plain text."""

import textwrap
from typing import TYPE_CHECKING

import polars as pl

from newcomb.base.arrays import Record
from newcomb.data.quality import Quality
from newcomb.detectors.findings import KEYS, Exhibit
from newcomb.output import tables
from newcomb.output.study_tables import study_notes, study_tables
from newcomb.output.tables import TextTable, formatted
from newcomb.reading.inspection import Inspected
from newcomb.screening.across import plan_exhibits
from newcomb.screening.cases import LiveCase, SavedCase
from newcomb.screening.result import PARTIES, Order, ScreenRecord

if TYPE_CHECKING:
    from newcomb.studies.result import StudyRecord

_WIDTH = 100
_LONGEST_CELL = 60


def printable(text: str) -> str:
    """Spell out control characters, with which a name in the data could drive the terminal."""
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)


def table_text(table: TextTable) -> str:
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


def paragraphs(*texts: str, indent: int = 0) -> str:
    """Wrap each text to the width of a terminal, with an `indent` from its second line on."""
    return "\n".join(
        textwrap.fill(
            printable(text), _WIDTH, break_on_hyphens=False, subsequent_indent=" " * indent
        )
        for text in texts
    )


def quality_text(quality: Quality) -> str:
    """State which columns were taken, and account for every row."""
    taken = ", ".join(f"{role} = {name}" for role, name in quality.columns.items())
    return "\n".join(
        printable(line)
        for line in [*([f"Columns: {taken}"] if taken else []), quality.account(), *quality.notes]
    )


def lines(text: str) -> str:
    """Make each line printable."""
    return "\n".join(map(printable, text.split("\n")))


def inspection_text(found: Inspected) -> str:
    """Show how a table would be read, and why."""
    layout = "; ".join(f"{name}: {own}" for name, own in found.layout.items())
    why = [
        f"The {role.replace('_', ' ')} is {column}, {reason}."
        for role, column, _, reason in found.roles.iter_rows()
        if reason
    ]
    parts = [
        paragraphs(f"{found.table.name} ({layout})"),
        table_text(formatted(found.roles.drop("reason"))),
        paragraphs(*found.table.notes, *why),
        paragraphs(f"Kept only for the rows that are shown: {', '.join(found.unused)}.")
        * bool(found.unused),
        lines(f"A screen would stop, since {found.question}") * bool(found.question),
    ]
    return "\n\n".join(filter(None, parts))


def exhibit_text(exhibit: Exhibit, most_rows: int = 100) -> str:
    """Show an exhibit as a titled table."""
    table = table_text(tables.exhibit_table(exhibit, most_rows))
    return "\n".join(filter(None, [printable(exhibit.title), table, paragraphs(exhibit.caption)]))


def _narrowed(exhibit: Exhibit) -> Exhibit:
    table = exhibit.table.drop("file", "description", "name", "n_low_rows", strict=False)
    return Exhibit(exhibit.title, table, caption=exhibit.caption)


def _lead_text(lead: Record) -> str:
    who = ", ".join(dict.fromkeys(str(lead[key]) for key in ("name", *KEYS) if lead.get(key)))
    stake = f", {lead['value_at_stake']:,.0f} at stake" if lead["value_at_stake"] else ""
    reason = textwrap.fill(
        printable(lead["reason"]), _WIDTH, initial_indent=" " * 6, subsequent_indent=" " * 6
    )
    return f"{lead['place']:4}. {printable(who)} ({lead['grade']}{stake})\n{reason}"


def screen_text(
    result: ScreenRecord, top: int = 10, order: Order = "evidence", audits: int | None = None
) -> str:
    """Say whom to audit and what could not be checked, and then what each detector saw."""
    leads = result.audit_list(order, audits)
    shown = leads.head(top if audits is None else audits)
    parts = [
        paragraphs(
            result.advice(leads),
            result.headline,
            "A flag is a lead for audit, not a finding of fraud.",
        )
    ]
    parts += [paragraphs(f"Caution: {caution}") for caution in result.cautions]
    if shown.height:
        parts.append("\n".join([f"Audit list, by {order}", *map(_lead_text, shown.to_dicts())]))
    beside = plan_exhibits(result, PARTIES, top) if top else []
    parts += [exhibit_text(_narrowed(one), top) for one in beside]
    for overview in result.overviews.values():
        headline = [overview.headline] * (overview.headline != result.headline)
        parts.append(paragraphs(*headline, *overview.notes))
        for exhibit in overview.exhibits:
            rows = min(exhibit.table.height, top if "trader" in exhibit.table else 100)
            parts += [exhibit_text(exhibit, rows)] if rows else []
    return "\n\n".join(filter(None, [*parts, quality_text(result.quality)]))


def case_text(trader: str, case: LiveCase | SavedCase) -> str:
    """Show all the evidence on one trader."""
    pull = Exhibit("Declarations to pull first", case.declarations.head(10))
    exhibits = [one for own in [*case.exhibits.values(), [pull]] for one in own if one.table.height]
    return "\n\n".join([paragraphs(f"{trader}: {case.finding}"), *map(exhibit_text, exhibits)])


def study_text(result: "StudyRecord") -> str:
    """Lay a study's rates out as the paper does."""
    parts = [paragraphs(result.study.description or result.study.name)]
    parts += [f"{title}\n{table_text(table)}" for title, table in study_tables(result)]
    parts += map(paragraphs, study_notes(result))
    return "\n\n".join(parts + ([quality_text(result.quality)] if result.quality.columns else []))


def frame_text(frame: pl.DataFrame) -> str:
    """Show any frame under its own column names, with three decimals."""
    formats = {
        name: (name, "{:.3f}".format if dtype.is_float() else str)
        for name, dtype in frame.schema.items()
    }
    return table_text(formatted(frame, formats=formats))
