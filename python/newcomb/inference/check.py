"""Every analysis of one column at once."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, TypeVar, get_args

import polars as pl

from newcomb import _core
from newcomb.errors import DataError, NoVerdictError, OptionError
from newcomb.inference import diagnostics
from newcomb.inference.conformance import Fit, conformance, significand_fits
from newcomb.inference.diagnostics import Distortion, LastDigits, MantissaArc, Period
from newcomb.inference.sample import Sample
from newcomb.inference.statistics import Measure, Statistic
from newcomb.laws.base import DigitLaw
from newcomb.laws.composite import EmpiricalLikelihood
from newcomb.laws.digits import Digits, Sign, check_sign
from newcomb.laws.fixed import Benford
from newcomb.market.intake import read_tables
from newcomb.market.quality import Quality
from newcomb.market.source import Source, as_source

Outcome = TypeVar("Outcome")
_NAMED_LAWS: dict[DigitLaw, str] = {
    Benford(): "Benford",
    EmpiricalLikelihood(): "EL",
    EmpiricalLikelihood(reference=Benford()): "BEL",
}
# Neyman's is infinite whenever a cell is empty, which says nothing in a summary.
_SHOWN = [name for name in get_args(Statistic) if name != "neyman"]


@dataclass(eq=False)
class CheckResult:
    """What `check` found. An analysis with no verdict is None or absent, and is in `skipped`."""

    quality: Quality
    settings: dict[str, Any]
    version: str = _core.VERSION
    laws: dict[str, Fit] = field(default_factory=dict)
    """Chi-square against the chosen law, EL and BEL."""
    statistics: dict[str, Fit] = field(default_factory=dict)
    """Every statistic against the chosen law."""
    positions: dict[str, Fit] = field(default_factory=dict)
    """Chi-square against Benford's law on the first, second and first two digits."""
    last_digit: LastDigits | None = None
    last_two: LastDigits | None = None
    summation: pl.DataFrame | None = None
    second_order: pl.DataFrame | None = None
    mantissa_arc: MantissaArc | None = None
    distortion: Distortion | None = None
    duplicates: pl.DataFrame | None = None
    suspect_digits: int | None = None
    """The first two digits with the most telling excess, if it is more than chance."""
    suspect_rows: pl.DataFrame | None = None
    periods: pl.DataFrame | None = None
    skipped: dict[str, str] = field(default_factory=dict)

    @property
    def verdict(self) -> str:
        """The finding in plain words."""
        if not self.laws:
            return next(iter(self.skipped.values())).capitalize() + "."
        (name, fit), *fitted = self.laws.items()
        words = (
            f"{fit.digits.capitalize()} of {fit.n:,} values against {name}: "
            f"{fit.verdict[0].lower()}{fit.verdict[1:]}"
        )
        if fit.p_value <= 0.01 and fit.effect_size >= 0.1:
            better = [
                label for label, other in fitted if other.p_value > 0.01 or other.effect_size < 0.1
            ]
            words += (
                f" {' and '.join(better)} fit well, so the values may just lean high or low."
                if better
                else ""
            )
            words += (
                " A departure is a reason to look, not a finding: fixed prices, limits and "
                "repeats cause them too."
            )
        return words

    @property
    def table(self) -> pl.DataFrame:
        """One row per test: `test`, `digits`, `law`, `statistic`, `p_value`, `effect_size`."""
        law = next(iter(self.laws), "Benford")
        fits = [(name, fit) for name, fit in self.laws.items()]
        fits += [
            ("Benford" if fit.digits == "significand" else law, fit)
            for name, fit in self.statistics.items()
            if name != "chi2"
        ]
        fits += [("Benford", fit) for fit in self.positions.values()]
        rows = [
            (fit.name, fit.digits, name, fit.statistic, fit.p_value, fit.effect_size)
            for name, fit in fits
        ]
        for digits, last in (("last digit", self.last_digit), ("last two digits", self.last_two)):
            if (
                last
                and last.statistic is not None
                and last.p_value
                and last.effect_size is not None
            ):
                rows.append(
                    ("chi2", digits, "uniform", last.statistic, last.p_value, last.effect_size)
                )
        if arc := self.mantissa_arc:
            rows.append(
                (
                    "mantissa_arc",
                    "significand",
                    "Benford",
                    arc.statistic,
                    arc.p_value,
                    arc.effect_size,
                )
            )
        if bias := self.distortion:
            rows.append(
                (
                    "distortion",
                    "significand",
                    "Benford",
                    bias.factor,
                    bias.p_value,
                    abs(bias.factor),
                )
            )
        schema = dict.fromkeys(("test", "digits", "law"), pl.String) | dict.fromkeys(
            ("statistic", "p_value", "effect_size"), pl.Float64
        )
        return pl.DataFrame(list(dict.fromkeys(rows)), schema=schema, orient="row")

    def report(self, path: str | Path) -> None:
        """Write a self-contained HTML report."""
        from newcomb.report.pages import check_page, write_page

        write_page(check_page(self), Path(path))

    def __repr__(self) -> str:
        return f"<CheckResult: {self.verdict}>"

    def _repr_html_(self) -> str:
        from newcomb.report.notebook import table_html

        return table_html(self.verdict, self.table)


def check(
    data: Any,
    *,
    digits: Digits = "first",
    law: DigitLaw | str = "benford",
    sign: Sign = "positive",
    period: Period | None = None,
    replicates: int = 2_000,
    seed: int = 0,
    **options: Any,
) -> CheckResult:
    """Run every statistic and diagnostic on one column, with Benford, EL and BEL side by side.

    `data` is a column, a table, or the result of `newcomb.scan`; `options` are those of
    `MarketOptions`, such as `value="Amount"`. With a date column, each `period` (by default each
    month) is tested too.
    """
    is_table = isinstance(data, Source | dict | pl.LazyFrame) or hasattr(data, "columns")
    source, quality = as_source(data if is_table else {"value": data}, options), Quality()
    ((table, _),) = read_tables(source, quality, ledger=check_sign(sign), dated=period is not None)
    if len(table.currencies) > 1:
        raise DataError(
            f"the values are in {', '.join(table.currencies)}, which are never pooled: choose with "
            "--only-currency"
        )
    measure = Measure.parse({"digits": digits, "law": law})
    sample, digits, law = Sample.of(table.value, sign), measure.digits, measure.law
    chosen = law.model_dump(exclude_none=True)
    settings = {
        "digits": digits,
        "law": chosen,
        "sign": sign,
        "period": period,
        "replicates": replicates,
        "seed": seed,
    }
    result = CheckResult(
        quality, settings | source.options.model_dump(mode="json", exclude_defaults=True)
    )

    def attempt(name: str, analysis: Callable[[], Outcome]) -> Outcome | None:
        try:
            return analysis()
        except NoVerdictError as error:
            result.skipped[name] = str(error)
            return None

    test = partial(conformance, sample, replicates=replicates, seed=seed)
    if main := attempt("the law", partial(test, digits, law=law)):
        name = _NAMED_LAWS.get(law, f"the {law.kind} law")
        result.laws = {name: main} | {
            label: fit
            for other, label in _NAMED_LAWS.items()
            if other.is_fitted
            and label != name
            and (fit := attempt(label, partial(test, digits, law=other)))
        }
        for statistic in _SHOWN:
            try:
                result.statistics[statistic] = conformance(
                    None,
                    digits,
                    statistic,
                    law,
                    counts=main.counts,
                    replicates=replicates,
                    seed=seed,
                )
            except OptionError as error:
                result.skipped[statistic] = str(error)
        result.statistics |= (
            attempt("significands", partial(significand_fits, sample, replicates, seed)) or {}
        )
    places: tuple[Digits, ...] = ("first", "second", "first_two")
    result.positions = {
        place: fit for place in places if (fit := attempt(place, partial(test, place)))
    }
    result.last_digit = diagnostics.last_digits(sample, 1, seed=seed)
    result.last_two = diagnostics.last_digits(sample, 2, seed=seed)
    result.summation, result.duplicates = (
        diagnostics.summation(sample),
        diagnostics.duplicates(sample),
    )
    result.second_order = attempt("second order", partial(diagnostics.second_order, sample))
    result.mantissa_arc = attempt("mantissa arc", partial(diagnostics.mantissa_arc, sample))
    result.distortion = attempt("distortion", partial(diagnostics.distortion, sample))
    if pairs := result.positions.get("first_two"):
        # Bonferroni's bound over the 90 pairs, at 1%.
        excess = pairs.table.filter(
            pl.col("observed") > pl.col("expected"), pl.col("p_value") < 0.01 / 90
        )
        if excess.height:
            result.suspect_digits = int(excess.sort("z")["digit"][-1])
            result.suspect_rows = table.to_frame(
                diagnostics.rows_behind(sample, result.suspect_digits)["index"].to_numpy()
            )
    if "date" in table.numbers:
        result.periods = diagnostics.conformity_by_period(
            sample, table.numbers["date"], period or "month", digits=digits, law=law, seed=seed
        )
    return result
