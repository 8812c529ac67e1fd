"""The analyses of one column: `conformance` and `check`."""

from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Self, Unpack

from newcomb.base.arrays import ColumnLike, Record, TableLike
from newcomb.base.files import check_suffix
from newcomb.base.fork import uses_polars_threads
from newcomb.inference.check import CheckSettings, analyse
from newcomb.inference.checked import CheckRecord
from newcomb.inference.conformance import Method, fit_sample
from newcomb.inference.diagnostics import Period
from newcomb.inference.fit import FitRecord
from newcomb.inference.statistics import Statistic
from newcomb.laws.base import DigitLaw
from newcomb.laws.digits import Digits, Sign
from newcomb.reading.options import MarketKeywords, MarketOptions, spelling_out
from newcomb.reading.source import Source

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class Fit(FitRecord):
    """What `conformance` returns: a `statistic`, its `p_value`, and the size of the gap.

    `table` has each digit's shares, and `verdict` says it all in plain words.
    """

    @classmethod
    def of(cls, record: FitRecord) -> Self:
        return cls(*(getattr(record, own.name) for own in fields(record)))

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the observed digits against the law and its band, on `ax` or on new axes."""
        from newcomb.output.plots import plot_digits

        return plot_digits(self.banded, ax)

    def _repr_html_(self) -> str:
        from newcomb.output.notebook import table_html

        return table_html(
            f"{self.name} = {self.statistic:.4g} on {self.n:,} values. {self.verdict}", self.table
        )


def conformance(
    values: ColumnLike | None = None,
    digits: Digits | None = None,
    statistic: Statistic | str = "chi2",
    law: DigitLaw | str = "benford",
    *,
    counts: ColumnLike | None = None,
    sign: Sign = "positive",
    power: float = 2 / 3,
    method: Method = "auto",
    replicates: int = 10_000,
    seed: int = 0,
) -> Fit:
    """Test whether some digits are independent draws from a law.

    Args:
        values: A column of numbers.
        digits: Which digits are tested. It is the first by default, or follows from `counts`.
        statistic: The name of a statistic, such as "chi2", "kuiper" or "mad", or a `Statistic`.
        law: A `DigitLaw` or its name. A fitted law is refitted to each replicate.
        counts: In place of `values`, how often each digit occurs: in order, or labelled.
        sign: Whether the "positive" values count, the "negative" ones or "both".
        power: The Cressie-Read index of the "power_divergence" statistic.
        method: Whether the p-value is "asymptotic" or by "monte_carlo". By default it is simulated,
            unless the statistic is a power divergence and every cell expects 50 values.
        replicates: The number of simulated samples behind the p-value.
        seed: Fixes the simulation.

    >>> fit = conformance(counts=[30, 18, 12, 10, 8, 7, 6, 5, 4])
    >>> round(fit.statistic, 3), fit.p_value > 0.9
    (0.135, True)
    """
    return Fit.of(
        fit_sample(
            values,
            digits,
            statistic,
            law,
            counts=counts,
            sign=sign,
            power=power,
            method=method,
            replicates=replicates,
            seed=seed,
        )
    )


class CheckResult(CheckRecord):
    """What `check` returns: a `verdict` in plain words, and the `excesses` to look at.

    `rows_behind` lists the rows of an excess, and `table` has every test. An analysis with no
    verdict is None or absent, and `skipped` says why.
    """

    @uses_polars_threads
    def report(self, path: str | Path) -> None:
        """Write a self-contained HTML report to `path`."""
        from newcomb.output.check_page import check_page
        from newcomb.output.pages import write_page

        write_page(check_page(self), Path(path))

    @uses_polars_threads
    def workbook(self, path: str | Path) -> None:
        """Write the working papers to an .xlsx file at `path`."""
        from newcomb.output.check_papers import check_sheets
        from newcomb.output.writer import write_sheets

        check_suffix(Path(path), (".xlsx",))
        write_sheets(check_sheets(self), Path(path))

    def __repr__(self) -> str:
        return f"<CheckResult: {self.verdict}>"

    def _repr_html_(self) -> str:
        from newcomb.output.notebook import table_html

        return table_html(self.verdict, self.table, [own.sentence for own in self.excesses])


@uses_polars_threads
@spelling_out(MarketOptions, CheckSettings)
def check(
    data: ColumnLike | TableLike | Source,
    *,
    digits: Digits = "first",
    law: DigitLaw | str = "benford",
    sign: Sign = "positive",
    minimum: float | None = None,
    maximum: float | None = None,
    period: Period | None = None,
    replicates: int = 2_000,
    seed: int = 0,
    **reading: Unpack[MarketKeywords],
) -> CheckResult:
    """Give a verdict on the digits of one column, and find the amounts behind each excess.

    Args:
        data: A column, a table, or the result of `scan`.
        by: A column, such as the vendor, each of whose texts is tested too.
        decimals: The decimal place at which the values end. By default it is found out.

    >>> check([1.013**power for power in range(5_000)]).verdict[:69]
    'First digit of 5,000 values against Benford: consistent with the law '
    """
    settings = CheckSettings.parse(
        {
            "digits": digits,
            "law": law,
            "sign": sign,
            "minimum": minimum,
            "maximum": maximum,
            "period": period,
            "replicates": replicates,
            "seed": seed,
        }
    )
    record = analyse(data, settings, reading)
    fits: Record = {
        name: {label: Fit.of(fit) for label, fit in getattr(record, name).items()}
        for name in ("laws", "statistics", "positions")
    }
    return CheckResult(**vars(record) | fits)
