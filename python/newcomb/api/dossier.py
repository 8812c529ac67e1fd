"""Everything about one trader that tells an officer what to inspect."""

from pathlib import Path
from typing import TYPE_CHECKING

import polars as pl

from newcomb.base.arrays import Floats, Record
from newcomb.base.errors import DataError
from newcomb.base.fork import require_polars_threads
from newcomb.detectors import habits, thresholds
from newcomb.detectors.context import Case
from newcomb.detectors.digits.detector import DigitDetector
from newcomb.detectors.digits.evidence import DigitEvidence, require_tested
from newcomb.detectors.findings import Chart, Exhibit
from newcomb.detectors.prices.showing import telling_product
from newcomb.laws.digits import Digits
from newcomb.output.terminal import case_text
from newcomb.screening.cases import LiveCase, SavedCase
from newcomb.screening.result import ScreenRecord

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class Dossier:
    """One trader's evidence, from `ScreenResult.dossier`. Printing it shows all its exhibits.

    Args:
        row: The trader's row of `ScreenResult.traders`.
        case: The evidence, which is computed when it is asked for.
        low_rows: The trader's rows with a low unit price, with the reference price and value gap.
        result: The screen that it is from.
    """

    def __init__(
        self, row: Record, case: LiveCase | SavedCase, low_rows: pl.DataFrame, result: ScreenRecord
    ) -> None:
        self.row, self._evidence, self.low_rows = row, case, low_rows
        self._result = result

    @property
    def _source(self) -> LiveCase | SavedCase:
        require_polars_threads("a dossier")
        return self._evidence

    @property
    def _case(self) -> Case:
        source = self._source
        peers = source.seen_by("").peers if isinstance(source, LiveCase) else source.rows
        return Case(self.row, source.rows, self.low_rows, peers)

    @property
    def finding(self) -> str:
        """What stands out, in plain words."""
        return self._source.finding

    @property
    def exhibits(self) -> list[Exhibit]:
        """The tables and plots of every detector."""
        return [one for own in self._source.exhibits.values() for one in own]

    @property
    def transactions(self) -> pl.DataFrame:
        """The trader's rows, with their place in the source."""
        return self._source.rows.transactions

    @property
    def is_tested(self) -> bool:
        """Whether the trader's digits were tested."""
        return self.row.get("p_value") is not None

    def declarations(self, top: int = 10) -> pl.DataFrame:
        """List the `top` rows to pull first, by the value `at_stake` in each, with the `reason`.

        That is a low row's value gap, or the value times the chance that a value with these digits
        is one of those in excess, whichever is more.
        """
        return self._source.declarations.head(top)

    def _saved(self, kind: str, chart: Chart) -> Exhibit | None:
        exhibits = (
            self._source.exhibits.get(kind, []) if isinstance(self._source, SavedCase) else []
        )
        return next((one for one in exhibits if one.chart == chart), None)

    def _digit_evidence(self) -> DigitEvidence:
        require_tested(self._case)
        for detector, state in self._source.scorers if isinstance(self._source, LiveCase) else ():
            if isinstance(detector, DigitDetector):
                return detector.evidence(self._case, state)
        raise DataError(
            "a saved result keeps only the digits that show a pattern best: screen again"
        )

    def digits(self, digits: Digits | None = None) -> pl.DataFrame:
        """Set the `observed` share of each digit beside the `expected` one of the test's null.

        For each digit, 95% of honest traders like this one lie from `band_low` to `band_high`.
        Without `digits`, they are those in which the trader's pattern shows best.
        """
        saved = None if digits else self._saved("digits", "shares")
        return saved.table if saved else self._digit_evidence().digits(digits)

    def null_distribution(self) -> Floats:
        """Simulate the trader's `statistic`, were it honest."""
        saved = self._saved("digits", "histogram")
        return (
            saved.table.to_series().to_numpy()
            if saved
            else self._digit_evidence().null_distribution()
        )

    def repeated_values(self, top: int = 10) -> pl.DataFrame:
        """List the `top` values that recur, first those with varied quantities or goods."""
        return habits.repeated_values(self._source.rows, top)

    def recurring_amounts(self) -> pl.DataFrame:
        """List the narrow bands in which values crowd, such as one invoice at a drifting rate."""
        return habits.recurring_amounts(self._source.rows)

    def bunching(self) -> pl.DataFrame:
        """Count the values just `under` and just `over` each of the screen's thresholds."""
        return thresholds.bunching(self.row)

    def plot_digits(self, ax: "Axes | None" = None, digits: Digits | None = None) -> "Axes":
        """Draw the `digits` against the null's band, on `ax` or on new axes."""
        from newcomb.output.plots import plot_digits

        return plot_digits(self.digits(digits), ax)

    def plot_null(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the null distribution with the observed statistic, on `ax` or on new axes."""
        from newcomb.output.plots import plot_null

        return plot_null(self.null_distribution(), self.row["statistic"], ax)

    def plot_market(self, ax: "Axes | None" = None, product: str | None = None) -> "Axes":
        """Draw quantity against value, the trader among the market (the paper's Figure 1).

        The good is that of `product`, or else the one with the largest value gap or the most rows.
        """
        from newcomb.output.plots import plot_exhibit, plot_market

        if product is None and (saved := self._saved("prices", "scatter")):
            return plot_exhibit(saved, ax)
        return plot_market(*self._case.among_peers(product or telling_product(self._case)), ax)

    def report(self, path: str | Path) -> None:
        """Write the case file to `path`: one HTML page that works offline and prints well."""
        from newcomb.output.pages import case_page, write_page

        require_polars_threads("a case file")
        write_page(case_page(self._result, self.row), Path(path))

    def __repr__(self) -> str:
        return f"<Dossier of {self.row['trader']!r}: {self._evidence.finding}>"

    def __str__(self) -> str:
        return case_text(self.row["trader"], self._source)

    def _repr_html_(self) -> str:
        from newcomb.output.notebook import table_html

        return table_html(f"{self.row['trader']}: {self.finding}", self.declarations())
