"""Every analysis of one column at once."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import TypeVar, cast, get_args

import polars as pl
from pydantic import Field

from newcomb import _core
from newcomb.base.arrays import ColumnLike, Record, TableLike, is_table
from newcomb.base.errors import DataError, NoVerdictError, OptionError
from newcomb.base.model import Model, Replicates, Seed
from newcomb.data.quality import Quality
from newcomb.inference import diagnostics
from newcomb.inference.conformance import fit_sample, significand_fits
from newcomb.inference.diagnostics import Distortion, LastDigits, MantissaArc, Period
from newcomb.inference.fit import FitRecord
from newcomb.inference.sample import Sample
from newcomb.inference.statistics import StatisticName
from newcomb.laws.base import DigitLaw, Law
from newcomb.laws.composite import EmpiricalLikelihood
from newcomb.laws.digits import Digits, DigitsField, Sign
from newcomb.laws.fixed import Benford
from newcomb.reading.intake import read_whole
from newcomb.reading.source import Source, as_source

Outcome = TypeVar("Outcome")
_NAMED_LAWS: dict[DigitLaw, str] = {
    Benford(): "Benford",
    EmpiricalLikelihood(): "EL",
    EmpiricalLikelihood(reference=Benford()): "BEL",
}
# Neyman's is infinite whenever a cell is empty, which says nothing in a summary.
_SUMMARISED = [name for name in get_args(StatisticName) if name != "neyman"]


class CheckSettings(Model):
    """Everything but the data that decides the result of a check.

    Args:
        digits: The digits of the main test: "first", "second", "third", "first_two" or
            "first_three".
        law: The law that they are held to, such as "benford", "el" or "bel".
        sign: Whether the "positive" values count, the "negative" ones or "both".
        period: With a date column, each such period is tested too. It is a month by default.
        replicates: The number of simulated samples behind each p-value.
        seed: Fixes the simulations.
    """

    digits: DigitsField = "first"
    law: Law = Field(default_factory=Benford)
    sign: Sign = "positive"
    period: Period | None = None
    replicates: Replicates = 2_000
    seed: Seed = 0


@dataclass(eq=False)
class CheckRecord:
    """What `check` found. An analysis with no verdict is None or absent, and is in `skipped`."""

    quality: Quality
    settings: Record
    version: str = _core.VERSION
    laws: dict[str, FitRecord] = field(default_factory=dict)
    """Chi-square against the chosen law, EL and BEL."""
    statistics: dict[str, FitRecord] = field(default_factory=dict)
    """Every statistic against the chosen law."""
    positions: dict[str, FitRecord] = field(default_factory=dict)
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


def analyse(
    data: ColumnLike | TableLike | Source,
    settings: CheckSettings,
    options: Mapping[str, object],
) -> CheckRecord:
    """Do the work of `newcomb.check`."""
    sign, period = settings.sign, settings.period
    tabular = data if isinstance(data, Source) or is_table(data) else {"value": data}
    source = as_source(cast(TableLike | Source, tabular), options)
    table, quality = read_whole(source, ledger=sign, dated=period is not None)
    if "currency" in table.text and len(currencies := table.text["currency"].names) > 1:
        raise DataError(
            f"the values are in {', '.join(own or 'no stated currency' for own in currencies)}, "
            "which are never pooled: choose with "
            "--only-currency"
        )
    digits, law, replicates, seed = (
        settings.digits,
        settings.law,
        settings.replicates,
        settings.seed,
    )
    sample = Sample.of(table.value, sign)
    result = CheckRecord(
        quality, settings.model_dump(mode="json", exclude_none=True) | source.options.recorded
    )

    def attempt(name: str, analysis: Callable[[], Outcome]) -> Outcome | None:
        try:
            return analysis()
        except NoVerdictError as error:
            result.skipped[name] = str(error)
            return None

    test = partial(fit_sample, sample, replicates=replicates, seed=seed)
    if main := attempt("the law", partial(test, digits, law=law)):
        name = _NAMED_LAWS.get(law, f"the {law.kind} law")
        result.laws = {name: main} | {
            label: fit
            for other, label in _NAMED_LAWS.items()
            if other.is_fitted
            and label != name
            and (fit := attempt(label, partial(test, digits, law=other)))
        }
        for statistic in _SUMMARISED:
            try:
                result.statistics[statistic] = fit_sample(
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
