"""Every analysis of one column at once."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Annotated, Self, TypeVar, cast, get_args

import numpy as np
import polars as pl
from pydantic import Field, model_validator

from newcomb.base.arrays import ColumnLike, Mask, TableLike, is_table, stack_frames
from newcomb.base.errors import DataError, NoVerdictError, OptionError
from newcomb.base.model import Model, Replicates, Seed
from newcomb.data.quality import QUOTED_ROLES, REASONS, Quality
from newcomb.data.roles import PERIODS
from newcomb.data.rows import Rows
from newcomb.inference import diagnostics
from newcomb.inference.checked import NAMED_LAWS, CheckRecord
from newcomb.inference.conformance import fit_sample, significand_fits
from newcomb.inference.diagnostics import Period
from newcomb.inference.exact import ExactTest
from newcomb.inference.excesses import excesses_of
from newcomb.inference.fit import FitRecord
from newcomb.inference.groups import by_group, repeated_rows
from newcomb.inference.sample import Sample
from newcomb.inference.span import Span
from newcomb.inference.statistics import StatisticName
from newcomb.laws.base import DigitLaw, Law
from newcomb.laws.digits import Digits, DigitsField, Sign, last_place, spoken
from newcomb.laws.fixed import Benford
from newcomb.reading.intake import read_whole
from newcomb.reading.source import Source, as_source

Outcome = TypeVar("Outcome")
# Neyman's is infinite whenever a cell is empty, which says nothing in a summary.
_SUMMARISED = [name for name in get_args(StatisticName) if name != "neyman"]
_PLACES: tuple[Digits, ...] = ("first", "second", "first_two")
_LISTED_AMOUNTS = 100


class CheckSettings(Model):
    """Everything but the data that decides the result of a check.

    Args:
        digits: The digits of the main test: "first", "second", "third", "first_two" or
            "first_three".
        law: The law that they are held to, such as "benford", "el" or "bel".
        sign: Whether the "positive" values count, the "negative" ones or "both".
        minimum: Smaller amounts are set aside. The sign is ignored.
        maximum: Larger amounts are set aside.
        period: With a date column, each such period is tested too. It is a month by default.
        replicates: The number of simulated samples behind each p-value.
        seed: Fixes the simulations.
    """

    digits: DigitsField = "first"
    law: Law = Field(default_factory=Benford)
    sign: Sign = "positive"
    minimum: Annotated[float, Field(ge=0)] | None = None
    maximum: Annotated[float, Field(gt=0)] | None = None
    period: Period | None = None
    replicates: Replicates = 2_000
    seed: Seed = 0

    @model_validator(mode="after")
    def _limits_in_order(self) -> Self:
        if (self.minimum or 0) > (self.maximum or np.inf):
            raise ValueError("minimum is over maximum")
        return self


@dataclass(frozen=True)
class _Tested:
    """The values that have some digits, and lie within the limits."""

    mask: Mask
    span: Span
    sample: Sample
    n_short: int


class _Check:
    """The analyses of rows that have been read."""

    def __init__(
        self, rows: Rows, settings: CheckSettings, decimals: int | None, result: CheckRecord
    ) -> None:
        self.all_rows, self.settings, self.decimals, self.result = rows, settings, decimals, result
        self.whole = Sample.of(rows.value, settings.sign)
        self.limits = Span(self.whole.ordered, settings.minimum or 0, settings.maximum or np.inf)
        amounts = self.whole.values
        beyond = {
            "under the minimum": amounts < self.limits.low,
            "over the maximum": amounts > self.limits.high,
        }
        for reason, outside in beyond.items():
            _set_aside(result.quality, rows, outside, reason)
        self.is_kept: Mask = ~np.logical_or(*beyond.values())
        if not self.is_kept.any():
            raise DataError(f"no amount lies within the limits: {result.quality.account()}")
        self.rows = rows if self.is_kept.all() else rows.take(np.flatnonzero(self.is_kept))
        self.sample = self._among(self.is_kept)
        self._tested: dict[int, _Tested] = {}

    def _among(self, mask: Mask) -> Sample:
        return self.whole if mask.all() else Sample.of(self.whole.values[mask])

    def tested(self, digits: Digits) -> _Tested:
        if (place := last_place(digits)) not in self._tested:
            least, is_short = self.whole.shortest(digits, self.decimals)
            mask, n_short = self.is_kept & ~is_short, int((self.is_kept & is_short).sum())
            if not mask.any():
                raise NoVerdictError(
                    f"no verdict is possible on the {spoken(digits)}: no value has {place} digits"
                )
            span = replace(self.limits, low=max(self.limits.low, least * bool(n_short)))
            sample = self._among(mask) if n_short else self.sample
            self._tested[place] = _Tested(mask, span, sample, n_short)
        return self._tested[place]

    def attempt(self, name: str, analysis: Callable[[], Outcome]) -> Outcome | None:
        try:
            return analysis()
        except NoVerdictError as error:
            self.result.skipped[name] = str(error)
            return None

    def fit(self, digits: Digits, law: DigitLaw | str = "benford") -> FitRecord:
        tested, settings = self.tested(digits), self.settings
        fit = fit_sample(
            tested.sample, digits, law=law, replicates=settings.replicates, seed=settings.seed
        )
        return replace(fit, set_aside={"too short": tested.n_short} if tested.n_short else {})

    def laws(self) -> None:
        """Hold the main digits to the chosen law by every statistic, and to the fitted laws."""
        result, digits, law = self.result, self.settings.digits, self.settings.law
        replicates, seed = self.settings.replicates, self.settings.seed
        if not (main := self.attempt("the law", partial(self.fit, digits, law))):
            return
        result.laws, result.span = (
            {NAMED_LAWS.get(law, f"the {law.kind} law"): main},
            self.tested(digits).span,
        )
        if main.departs and (law == Benford() or law.is_fitted):
            result.excuse = result.span.excuse(main.counts, digits)
        for other, label in NAMED_LAWS.items():
            if (
                other.is_fitted
                and label not in result.laws
                and (fit := self.attempt(label, partial(self.fit, digits, other)))
            ):
                result.laws[label] = fit
        for name in _SUMMARISED:
            try:
                result.statistics[name] = fit_sample(
                    None, digits, name, law, counts=main.counts, replicates=replicates, seed=seed
                )
            except OptionError as error:
                result.skipped[name] = str(error)
        significands = partial(significand_fits, self.sample, replicates, seed)
        result.statistics |= self.attempt("significands", significands) or {}

    def diagnostics(self) -> None:
        result, sample, attempt = self.result, self.sample, self.attempt
        result.positions = {
            place: fit for place in _PLACES if (fit := attempt(place, partial(self.fit, place)))
        }
        last = partial(
            diagnostics.last_digits, sample, decimals=self.decimals, seed=self.settings.seed
        )
        result.last_digit, result.last_two = last(1), last(2)
        result.summation = diagnostics.summation(sample)
        result.duplicates = diagnostics.duplicates(sample, _LISTED_AMOUNTS)
        result.second_order = attempt("second order", partial(diagnostics.second_order, sample))
        result.mantissa_arc = attempt("mantissa arc", partial(diagnostics.mantissa_arc, sample))
        result.distortion = attempt("distortion", partial(diagnostics.distortion, sample))

    def excesses(self) -> None:
        """Look for excesses in the finest digits that show any."""
        result, digits = self.result, self.settings.digits
        fits = [(digits, fit) for fit in list(result.laws.values())[:1]]
        if self.settings.law == Benford() and digits == "first" and "first_two" in result.positions:
            fits.insert(0, ("first_two", result.positions["first_two"]))
        for own, fit in fits:
            span = self.tested(own).span
            is_narrow = span.is_narrow and own.startswith("first")
            if is_narrow and own == "first":
                continue
            if found := excesses_of(fit, own, self.whole.values, span, is_narrow):
                result.excesses, result.rows = found, self.all_rows
                return

    def splits(self, by: str | None) -> None:
        """Test each period and each group, and find the repeated rows."""
        result, settings, rows = self.result, self.settings, self.rows
        parties: list[str] = [role for role in ("trader", "supplier") if role in rows.text]
        if parties := parties or ["by"] * ("by" in rows.text and by not in PERIODS):
            result.repeats = repeated_rows(rows, parties)
        if not result.laws:
            return
        digits, law, tested = settings.digits, settings.law, self.tested(settings.digits)
        if "date" in rows.numbers:
            days, period = self.all_rows.numbers["date"][tested.mask], settings.period or "month"
            result.periods = diagnostics.conformity_by_period(
                tested.sample, days, period, digits=digits, law=law, seed=settings.seed
            )
        if "by" in rows.text:
            test = ExactTest(digits=digits, law=law, replicates=settings.replicates)
            magnitudes = self.all_rows.with_values(self.whole.values)
            result.groups = by_group(magnitudes, tested.mask, tested.span, test, settings.seed)


def _set_aside(quality: Quality, rows: Rows, mask: Mask, reason: str) -> None:
    if not (count := int(mask.sum())):
        return
    cells = rows.to_frame(np.flatnonzero(mask), "file", "row", *QUOTED_ROLES)
    cells = cells.with_columns(pl.exclude("row").cast(pl.String), reason=pl.lit(reason))
    quality.count(np.full(count, REASONS.index(reason), np.uint8))
    quality.rows_used -= count
    quality.set_aside = stack_frames([quality.set_aside, cells])


def analyse(
    data: ColumnLike | TableLike | Source,
    settings: CheckSettings,
    options: Mapping[str, object],
) -> CheckRecord:
    """Do the work of `newcomb.check`."""
    tabular = data if isinstance(data, Source) or is_table(data) else {"value": data}
    source = as_source(cast(TableLike | Source, tabular), options)
    rows, quality = read_whole(source, ledger=settings.sign, dated=settings.period is not None)
    if "currency" in rows.text and len(currencies := rows.text["currency"].names) > 1:
        raise DataError(
            f"the values are in {', '.join(own or 'no stated currency' for own in currencies)}, "
            "which are never pooled: choose with --only-currency"
        )
    given = source.options.model_dump(mode="json", exclude_unset=True, exclude_none=True)
    recorded = settings.model_dump(mode="json", exclude_none=True) | given
    result = CheckRecord(quality, recorded, source)
    check = _Check(rows, settings, given.get("decimals"), result)
    check.laws()
    check.diagnostics()
    check.excesses()
    check.splits(source.options.by)
    return result
