"""`run_study`, and what it returns."""

from pathlib import Path
from typing import TYPE_CHECKING, Literal

import polars as pl

from newcomb.base import cluster, runtime
from newcomb.base.arrays import Record
from newcomb.base.errors import OptionError
from newcomb.base.fork import uses_polars_threads
from newcomb.reading.market import MarketLike, as_market
from newcomb.studies.config import Study
from newcomb.studies.files import journal_in, load_study, market_of
from newcomb.studies.result import StudyRecord
from newcomb.studies.runner import run

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class StudyResult(StudyRecord):
    """What `run_study` returns: `rates` for each cell, under each test and each screen.

    `size` is the share of honest traders who are picked, and `power` that of fraudsters. `fpr` is,
    as in the paper, the share of picks that are wrong, and `precision` is the rest. A screen's
    `fdr` is the mean share of wrong picks in a screened market. Each has its Monte Carlo standard
    error. Real traders that are used several times count once in it.
    """

    def plot(
        self, ax: "Axes | None" = None, rate: Literal["size", "power", "fpr"] = "size"
    ) -> "Axes":
        """Draw one `rate` for each cell and test, with two standard errors, on `ax` or new axes."""
        from newcomb.output.plots import plot_study

        return plot_study(self.rates, rate, ax)

    @uses_polars_threads
    def plot_power(
        self, ax: "Axes | None" = None, over: Literal["tau", "n"] = "tau", **only: object
    ) -> "Axes":
        """Draw power curves `over` tau or n, on `ax` or new axes. `only` picks cells, as n=100."""
        from newcomb.output.plots import plot_power

        return plot_power(_only(self.rates, only), over, ax)

    @uses_polars_threads
    def plot_size(self, ax: "Axes | None" = None, **only: object) -> "Axes":
        """Draw size against the nominal level, on `ax` or new axes. `only` picks cells."""
        from newcomb.output.plots import plot_size

        return plot_size(_only(self.curves, only), ax)

    @uses_polars_threads
    def plot_roc(self, ax: "Axes | None" = None, **only: object) -> "Axes":
        """Draw ROC curves, on `ax` or new axes. `only` picks cells. A screen is a point."""
        from newcomb.output.plots import plot_roc

        return plot_roc(_only(self.curves, only), _only(self.rates, only), ax)

    @uses_polars_threads
    def report(self, path: str | Path) -> None:
        """Write a self-contained HTML report to `path`."""
        from newcomb.output.pages import study_page, write_page

        write_page(study_page(self), Path(path))

    def __repr__(self) -> str:
        return f"<StudyResult {self.study.name!r}: {self.rates.height} rows of rates>"

    def _repr_html_(self) -> str:
        from newcomb.output.notebook import table_html

        return table_html(self.study.name, self.rates)


def _only(frame: pl.DataFrame, wanted: Record) -> pl.DataFrame:
    if strange := set(wanted) - set(frame.columns):
        raise OptionError(f"{strange.pop()}: the rates have no such column")
    return frame.filter(**wanted) if wanted else frame


def run_study(
    study: Study | str | Path,
    market: MarketLike | None = None,
    *,
    checkpoint: str | Path | None = None,
    threads: int | None = None,
    progress: runtime.Progress | None = None,
    scheduler: cluster.DaskClient | str | None = None,
) -> StudyResult:
    """Estimate size, power and the share of wrong flags in every cell of a study.

    The study and the market alone decide the result.

    Args:
        study: A `Study`, the path of its file, or the name of a built-in one.
        market: A market to use in place of the one that the study names.
        checkpoint: A file to which finished work is added, and from which a killed run resumes.
        threads: How many threads to use. The default is one for each core.
        progress: Called with a stage's name, the units done and their total. Raise to cancel.
        scheduler: A Dask client or address to run on.

    >>> from newcomb import DiracFraud, IdealisedTraders, SyntheticMarket
    >>> fraud, traders = DiracFraud(tau=0.8), IdealisedTraders(m=20, n=100)
    >>> study = Study(traders=[traders], contaminations=[fraud], tests=["exact"], count=200)
    >>> run_study(study, SyntheticMarket(traders=100).generate()).rates["power"].to_list()
    [1.0]
    """
    study = study if isinstance(study, Study) else load_study(study)
    with runtime.running(threads, progress), cluster.connected(scheduler) as client:
        base = market_of(study.market) if market is None else as_market(market)
        with journal_in(None if checkpoint is None else Path(checkpoint), study, base) as journal:
            return StudyResult(**vars(run(study, base, journal, client)))
