"""The report on one column."""

from functools import partial

import polars as pl

from newcomb.inference.checked import CheckRecord
from newcomb.inference.excesses import money
from newcomb.output import check_papers as papers
from newcomb.output import plots
from newcomb.output.images import image
from newcomb.output.tables import Style, TextTable, formatted
from newcomb.output.templating import render

_LISTED_ROWS, _LISTED_ENTRIES = 100, 20


def check_page(result: CheckRecord) -> str:
    """Make the report on one column."""
    fits = {
        **{fit.digits: fit for fit in result.positions.values()},
        **{fit.digits: fit for fit in list(result.laws.values())[:1]},
    }
    frames = {
        f"{digits.capitalize()} ({fit.evidence}).": fit.banded for digits, fit in fits.items()
    }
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
    rows = [papers.excess_rows(result, own, _LISTED_ROWS) for own in result.excesses]
    return render(
        "check.html",
        result=result,
        mad=papers.mad_sentence(result),
        leads=papers.other_leads(result),
        rows=list(map(_as_written, rows)),
        figures=figures,
        laws=papers.side_by_side(result) if result.laws else None,
        tests=formatted(papers.battery(result)),
        lists=papers.leading_lists(result, _LISTED_ENTRIES),
    )


def _as_written(rows: pl.DataFrame) -> TextTable:
    formats: dict[str, Style] = {
        own.name: (own.name, money if own.dtype.is_float() else str) for own in rows
    }
    return formatted(rows, formats=formats)
