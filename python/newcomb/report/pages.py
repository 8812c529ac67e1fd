"""Self-contained HTML pages. They work offline and print well."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl

from newcomb.io.sheets import reproduction
from newcomb.io.writer import atomically
from newcomb.report import plots, tables
from newcomb.report.images import image
from newcomb.report.tables import shown
from newcomb.report.templating import render
from newcomb.screening.dossier import Dossier
from newcomb.screening.result import Order, ScreenResult

if TYPE_CHECKING:
    from newcomb.inference.check import CheckResult
    from newcomb.studies.result import StudyResult

# These keep a report small and quick, however large the market.
_SECTIONS, _LISTED, _LOW_LISTED = 10, 300, 50


def write_page(page: str, path: Path) -> None:
    """Write a page, whole or not at all."""
    with atomically(path) as file:
        file.write(page.encode(errors="replace"))


def trader_view(dossier: Dossier) -> dict[str, Any]:
    """Gather what a trader's section shows."""
    figures = []
    if dossier.is_tested:
        band = (
            "Tested values by their digits. The pale band holds 95% of honest traders like this "
            "one."
        )
        figures.append((image(dossier.plot_digits), band))
        figures.append(
            (
                image(dossier.plot_null, left=0.35),
                "How far the digits are from what is expected, against simulated honest traders.",
            )
        )
    good, rows = dossier.among_peers()
    if rows.height:
        caption = "Declarations of one good. Rows with the same unit price lie on one diagonal."
        figures.append((image(partial(plots.plot_market, good, rows)), caption))
    pull = (
        "file",
        "row",
        "declaration",
        "date",
        "product",
        "quantity",
        "value",
        "reference_price",
        "reason",
        "at_stake",
    )
    lists = {
        "Values that recur": shown(dossier.repeated_values(5)),
        "Recurring amounts": shown(dossier.recurring_amounts().head(5)),
        "Within 5% of a threshold": shown(dossier.bunching()),
    }
    return {
        "row": dossier.row,
        "finding": dossier.finding,
        "figures": figures,
        "declarations": shown(dossier.declarations(), *pull),
        "lists": {title: table for title, table in lists.items() if table.cells},
    }


def screen_view(
    result: ScreenResult, order: Order = "evidence", audits: int | None = None
) -> dict[str, Any]:
    """Gather the answer, the audit list and the account, which the report and the server share."""
    leads = result.audit_list(order, audits)
    low = result.low_prices
    return {
        "result": result,
        "order": order,
        "leads": leads,
        "audit": tables.audit_table(leads.head(_LISTED)),
        "low": tables.low_price_table(low.head(_LOW_LISTED)),
        "low_count": low.height,
        "mostly_low": int(low["low_prices"].sum()) if result.settings.evidence else None,
        "flag_count": result.flagged.height,
        "reproduction": reproduction(result),
    }


def screen_page(
    result: ScreenResult, order: Order = "evidence", audits: int | None = None, notice: str = ""
) -> str:
    """Make a screen's report."""
    view = screen_view(result, order, audits)
    leads: pl.DataFrame = view["leads"]
    leading = leads.head(_SECTIONS).to_dicts()
    if audits is None:
        # Low prices come last in the list, yet deserve some sections; so do the best of no flags.
        others = [
            *leads.filter(~pl.col("flagged")).head(2).to_dicts(),
            *result.traders.head(3).drop_nulls("p_value").to_dicts(),
        ]
        leading = list({row["rank"]: row for row in leading + others}.values())
    sections = [trader_view(result.dossier_of(row)) for row in leading if result.has_rows(row)]
    anchors = {section["row"]["rank"] for section in sections}

    def link(row: dict[str, Any]) -> str | None:
        return f"#trader-{row['rank']}" if row["rank"] in anchors else None

    listed = tables.ranked_table(result.traders.head(_LISTED))
    return render("screen.html", **view, sections=sections, ranked=listed, link=link, notice=notice)


def check_page(result: "CheckResult") -> str:
    """Make the report on one column."""
    fits = {
        **{fit.digits: fit for fit in result.positions.values()},
        **{fit.digits: fit for fit in list(result.laws.values())[:1]},
    }
    frames = {f"{digits.capitalize()}. {fit.verdict}": fit.banded for digits, fit in fits.items()}
    last_two = result.last_two.table if result.last_two else None
    others = {
        "Last two digits, which should be about equally common.": last_two,
        "Summation: a tall bar is a few large or much repeated amounts.": result.summation,
        "Second order: the digits of the gaps between sorted values.": result.second_order,
    }
    figures = [
        (image(partial(plots.plot_digits, frame)), caption)
        for caption, frame in (frames | others).items()
        if frame is not None
    ]
    if result.mantissa_arc:
        figures.append(
            (
                image(partial(plots.plot_arc, result.mantissa_arc)),
                "Mantissa arc: Benford values balance at the centre.",
            )
        )
    if result.periods is not None:
        figures.append(
            (
                image(partial(plots.plot_periods, result.periods)),
                "The gap from the law in each period.",
            )
        )
    laws = tables.side_by_side(result.laws) if result.laws else None
    return render(
        "check.html", result=result, figures=figures, laws=laws, lists=tables.check_lists(result)
    )


def study_page(result: "StudyResult") -> str:
    """Make a study's report."""
    rates, figures = result.rates, []
    captions = {
        "size": "Size: the share of honest traders rejected. The dotted line is the level.",
        "power": "Power: the share of fraudsters rejected.",
    }
    for rate, caption in captions.items():
        if cells := plots.study_cells(rates, rate).height // len(result.study.tests):
            height = min(1.3 + cells * max(0.2, 0.09 * len(result.study.tests)), 40)
            figures.append(
                (
                    image(partial(plots.plot_study, rates, rate), 8.6, height, left=2.9),
                    f"{caption} Bars span two standard errors each way.",
                )
            )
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
        tables=tables.study_tables(rates),
        reproduction=facts,
    )
