"""Results in a notebook."""

from typing import TYPE_CHECKING

import polars as pl

from newcomb.report.tables import Shown, ranked_table, shown
from newcomb.report.templating import render
from newcomb.screening.result import ScreenResult

if TYPE_CHECKING:
    from newcomb.inference.conformance import Fit

_ROWS = 30


def _html(headline: str, lines: list[str], table: Shown) -> str:
    return render("notebook.html", headline=headline, lines=lines, table=table)


def table_html(headline: str, frame: pl.DataFrame) -> str:
    """Show a sentence over the first rows of a frame."""
    more = [f"The first {_ROWS} of {frame.height:,} rows."] if frame.height > _ROWS else []
    return _html(headline, more, shown(frame.head(_ROWS), *frame.columns))


def fit_html(fit: "Fit") -> str:
    """Show a verdict over its digits."""
    return table_html(
        f"{fit.name} = {fit.statistic:.4g} on {fit.n:,} values. {fit.verdict}", fit.table
    )


def screen_html(result: ScreenResult) -> str:
    """Show the answer over the leading traders."""
    return _html(
        result.headline,
        [*result.cautions, result.quality.account()],
        ranked_table(result.traders.head(10)),
    )
