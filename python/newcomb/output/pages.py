"""Self-contained HTML pages. They work offline and print well."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import polars as pl

from newcomb.base import runtime
from newcomb.base.arrays import Record, only, take
from newcomb.base.errors import DataError
from newcomb.base.files import atomically
from newcomb.detectors.findings import Exhibit
from newcomb.output import plots, tables
from newcomb.output.images import image
from newcomb.output.sheets import reproduction
from newcomb.output.study_plots import study_cells, study_panels
from newcomb.output.study_tables import study_notes, study_tables
from newcomb.output.templating import render
from newcomb.screening.across import plan_exhibits
from newcomb.screening.result import Order, ScreenRecord

if TYPE_CHECKING:
    from newcomb.studies.result import StudyRecord

# These keep a report small and quick, however large the market.
_SECTIONS, _BESIDE, _LISTED = 10, 20, 300
# The bars of a timeline, by the most days that it spans.
_PERIODS = [(100, "1d", "%Y-%m-%d"), (2_200, "1mo", "%Y-%m"), (10**7, "1y", "%Y")]
_PULLED: tuple[str, ...] = (
    "row",
    "declaration",
    "date",
    "product",
    "description",
    "quantity",
    "unit",
    "weight",
    "value",
)
_PULLED += ("reference_value", "value_gap", "reason")


def write_page(page: str, path: Path) -> None:
    """Write a page, whole or not at all."""
    with atomically(path) as file:
        file.write(page.encode(errors="replace"))


def _exhibit_view(exhibit: Exhibit, most_rows: int = _LISTED) -> Record:
    view = {"title": exhibit.title, "caption": exhibit.caption, "height": exhibit.table.height}
    if exhibit.chart:
        return view | {"image": image(partial(plots.plot_exhibit, exhibit))}
    return view | {"table": tables.exhibit_table(exhibit, most_rows)}


def trader_view(result: ScreenRecord, row: Record) -> Record:
    """Gather what a trader's section shows."""
    case = result.case_of(row)
    pull = only(case.declarations.head(10), *["file"] * (len(result.quality.files) > 1), *_PULLED)
    return {
        "row": result.with_findings(result.traders.slice(row["rank"] - 1, 1)).row(0, named=True),
        "finding": case.finding,
        "currency": row.get("currency") or result.currency or "",
        "exhibits": [_exhibit_view(one) for own in case.exhibits.values() for one in own],
        "declarations": tables.formatted(pull, *pull.columns),
    }


def _timeline(rows: pl.DataFrame, pulled: pl.DataFrame) -> list[Exhibit]:
    """Show when a trader declared, and when the rows in question were."""
    if "date" not in rows or not (days := rows["date"].drop_nulls()).len():
        return []
    first, last = days.sort()[[0, -1]]
    step, form = next(own[1:] for own in _PERIODS if (last - first).days < own[0])
    start = pl.col("date").dt.truncate(step)
    periods = rows.select(date=pl.date_range(start.min(), start.max(), step))

    def over_time(title: str, own: pl.DataFrame, heading: str, amount: pl.Expr) -> Exhibit:
        sums = periods.join(own.group_by(start).agg(amount.alias(heading)), on="date", how="left")
        table = sums.sort("date").select(
            pl.col("date").dt.strftime(form).alias("period"), pl.col(heading).fill_null(0)
        )
        return Exhibit(title, table, chart="bars")

    timeline = [over_time("Timeline", rows, "declared_value", pl.col("value").sum())]
    if pulled.height:
        timeline.append(over_time("Rows in question", pulled, "rows", pl.len()))
    return timeline


def case_view(result: ScreenRecord, row: Record) -> Record:
    """Gather a trader's section, with its timeline and the source's columns of the rows to pull."""
    case = result.case_of(row)
    pulled = only(case.declarations.head(10), "file", "row")
    # Finding those rows takes a pass over the files, which lasts as long as drawing the plots.
    with runtime.beside(partial(result.source_rows, pulled), True, is_local=True) as looked_up:
        view, timeline = (
            trader_view(result, row),
            _timeline(case.rows.transactions, case.declarations),
        )
        view["exhibits"][:0] = map(_exhibit_view, timeline)
        try:
            source = pulled.join(looked_up(), on=pulled.columns, maintain_order="left")
        except DataError as error:
            return view | {"sources": [], "no_source": str(error)}
    filled = [{name: cell for name, cell in own.items() if cell} for own in source.to_dicts()]
    return view | {"sources": filled, "no_source": ""}


def case_page(result: ScreenRecord, row: Record) -> str:
    """Make one trader's case file."""
    return render(
        "case.html", view=case_view(result, row), result=result, reproduction=reproduction(result)
    )


def screen_view(
    result: ScreenRecord, order: Order = "evidence", audits: int | None = None
) -> Record:
    """Gather the answer, the audit list and the overviews, for the report and the server."""
    leads = result.audit_list(order, audits)
    return {
        "result": result,
        "order": order,
        "leads": leads,
        "advice": result.advice(leads),
        "beside": [_exhibit_view(one, _BESIDE) for one in plan_exhibits(result)],
        "audit": tables.trader_table(leads.head(_LISTED)),
        "overviews": [
            (own, [_exhibit_view(one) for one in own.exhibits if one.table.height])
            for own in result.overviews.values()
        ],
        "reproduction": reproduction(result),
    }


def screen_page(
    result: ScreenRecord, order: Order = "evidence", audits: int | None = None, notice: str = ""
) -> str:
    """Make a screen's report."""
    view = screen_view(result, order, audits)
    leading = view["leads"].head(_SECTIONS).to_dicts()
    if audits is None:
        # Each detector's best deserve a section too, however far down the list they are.
        leading += take(result.traders, result.leading_ranks(0, 2) - 1).to_dicts()
    rows = {row["rank"]: row for row in leading if result.has_rows(row)}

    def link(row: Record) -> str | None:
        return f"#trader-{row['rank']}" if row.get("rank") in rows else None

    sections = [trader_view(result, row) for row in rows.values()]
    return render("screen.html", **view, sections=sections, link=link, notice=notice)


def study_page(result: "StudyRecord") -> str:
    """Make a study's report."""
    rates, figures = result.rates, []
    captions = {
        "size": "The share of honest traders who are picked. The dotted line is the level.",
        "power": "Power: the share of fraudsters who are picked.",
    }
    judges = rates.n_unique(["test", "level", "decision"])
    for rate, caption in captions.items():
        if cells := study_cells(rates, rate).height // judges:
            height = min(1.3 + cells * max(0.2, 0.09 * judges), 40)
            draw = partial(plots.plot_study, rates, rate)
            caption += " Bars span two standard errors each way."
            figures.append((image(draw, 8.6, height, left=2.9, legend=-(-judges // 3)), caption))
    panels = {
        heading: [(image(draw, legend=-(-lines // 2)), name) for name, lines, draw in own]
        for heading, own in study_panels(result).items()
    }
    settings = result.study.model_dump(mode="json", exclude_none=True, exclude={"description"})
    facts = {
        "newcomb version": result.version,
        "market fingerprint": result.fingerprint,
        **settings,
    }
    return render(
        "study.html",
        result=result,
        figures=figures,
        panels=panels,
        tables=study_tables(result),
        notes=study_notes(result),
        reproduction=facts,
    )
