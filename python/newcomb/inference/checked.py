"""What a check of one column found, and its verdict."""

from dataclasses import dataclass, field

import numpy as np
import polars as pl

from newcomb import _core
from newcomb.base.arrays import Record, only
from newcomb.base.errors import DataError
from newcomb.base.words import amount, counted
from newcomb.data.quality import Quality
from newcomb.data.rows import Rows
from newcomb.inference.diagnostics import Distortion, LastDigits, MantissaArc
from newcomb.inference.excesses import Excess
from newcomb.inference.fit import LEVEL, SLIGHT, FitRecord
from newcomb.inference.span import Span
from newcomb.laws.base import DigitLaw
from newcomb.laws.composite import EmpiricalLikelihood
from newcomb.laws.fixed import Benford
from newcomb.reading.lookup import source_rows
from newcomb.reading.source import Source

NAMED_LAWS: dict[DigitLaw, str] = {
    Benford(): "Benford",
    EmpiricalLikelihood(): "EL",
    EmpiricalLikelihood(reference=Benford()): "BEL",
}
_TESTS = (
    dict.fromkeys(("test", "digits", "law"), pl.String)
    | dict.fromkeys(("statistic", "p_value", "effect_size"), pl.Float64)
    | {"at_limit": pl.Boolean}
)


@dataclass(eq=False)
class CheckRecord:
    """What `check` found. An analysis with no verdict is None or absent, and is in `skipped`."""

    quality: Quality
    settings: Record
    source: Source
    version: str = _core.VERSION
    laws: dict[str, FitRecord] = field(default_factory=dict)
    """Chi-square against the chosen law, EL and BEL."""
    span: Span | None = None
    excuse: str | None = None
    """Whether a departure is due to "narrow" values or to the "limits"."""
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
    """The most repeated amounts."""
    repeats: pl.DataFrame | None = None
    """The rows with the vendor, the date and the amount of another, if the data have a vendor."""
    excesses: list[Excess] = field(default_factory=list)
    """The few things to look at, the clearest first."""
    rows: Rows | None = None
    periods: pl.DataFrame | None = None
    groups: pl.DataFrame | None = None
    """The verdict on each text of the column `by`."""
    skipped: dict[str, str] = field(default_factory=dict)

    @property
    def verdict(self) -> str:
        """The finding in plain words."""
        if not (self.laws and self.span):
            return next(iter(self.skipped.values())).capitalize() + "."
        (name, fit), *fitted = self.laws.items()
        finding = fit.verdict[0].lower() + fit.verdict[1:]
        if self.excuse == "narrow":
            finding = (
                "the law does not apply, since the values span too little. Nine in ten lie from "
                f"{' to '.join(map(amount, self.span.middle))}, and the law needs well over one "
                "power of ten."
            )
        elif self.excuse:
            finding = (
                "consistent with the law, once the limits on the amounts are allowed for. They "
                f"alone cause a gap like this one ({fit.evidence})."
            )
        elif fit.departs:
            # Just under the limit of a slight gap is no better fit than just over it.
            good = min(SLIGHT, fit.effect_size / 2)
            if better := [
                label for label, own in fitted if own.p_value > LEVEL or own.effect_size < good
            ]:
                verb = "fits" if len(better) == 1 else "fit"
                finding += (
                    f" {' and '.join(better)} {verb} well, so the values may just lean high or low."
                )
            finding += (
                " A departure is a reason to look, not a finding: fixed prices, limits and "
                "repeats cause them too."
            )
        if short := fit.set_aside.get("too short"):
            finding += f" The test leaves out {counted(short, 'value')} with too few digits."
        return f"{fit.digits.capitalize()} of {fit.n:,} values against {name}: {finding}"

    def rows_behind(self, excess: Excess, most: int | None = None) -> pl.DataFrame:
        """List the rows of one of the `excesses`, the `most` largest, with the source's columns."""
        assert self.rows
        order = np.argsort(-np.abs(self.rows.value[excess.rows]), kind="stable")
        read = self.rows.to_frame(excess.rows[order[:most]])
        if not self.source.is_unchanged():
            raise DataError("the files have changed since they were checked")
        places = only(read, "file", "row")
        cells = source_rows(self.source, places, self.quality.later_headers)
        written = places.join(cells, on=places.columns, maintain_order="left")
        written = written.select(*places.columns, pl.exclude("file", "row"))
        # The amount is given as a number, in the place of its text, so that a sheet can add it up.
        name = self.quality.columns.get("value", "value")
        return written.with_columns(read["value"].alias(name if name in cells else "amount"))

    @property
    def table(self) -> pl.DataFrame:
        """One row per test: `test`, `digits`, `law`, `statistic`, `p_value`, `effect_size`.

        Where `at_limit` is true, no replicate reached the statistic: the p-value is an upper bound.
        """
        law, fits = next(iter(self.laws), "Benford"), list(self.laws.items())
        fits += [
            ("Benford" if fit.digits == "significand" else law, fit)
            for name, fit in self.statistics.items()
            if name != "chi2"
        ]
        fits += [("Benford", fit) for fit in self.positions.values()]
        rows: list[tuple[object, ...]] = [
            (fit.name, fit.digits, name, fit.statistic, fit.p_value, fit.effect_size, fit.at_limit)
            for name, fit in fits
        ]
        for digits, last in (("last digit", self.last_digit), ("last two digits", self.last_two)):
            if last and last.p_value:
                figures = (last.statistic, last.p_value, last.effect_size, last.at_limit)
                rows.append(("chi2", digits, "uniform", *figures))
        whole = ("significand", "Benford")
        if arc := self.mantissa_arc:
            rows.append(
                ("mantissa_arc", *whole, arc.statistic, arc.p_value, arc.effect_size, False)
            )
        if bias := self.distortion:
            rows.append(("distortion", *whole, bias.factor, bias.p_value, abs(bias.factor), False))
        return pl.DataFrame(list(dict.fromkeys(rows)), _TESTS, orient="row")
