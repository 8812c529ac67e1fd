"""The auditor's diagnostics of one column."""

import math
from dataclasses import dataclass
from functools import cache
from typing import Literal, TypeAlias, get_args

import numpy as np
import polars as pl

from newcomb import _core
from newcomb._core import StoppingRule
from newcomb.base import portable
from newcomb.base.arrays import ColumnLike, Floats, as_series, frame_of
from newcomb.base.errors import DataError, NoVerdictError, OptionError
from newcomb.base.fork import uses_polars_threads
from newcomb.inference.conformance import fit_sample, monte_carlo_p, require_some
from newcomb.inference.sample import Sample, Values
from newcomb.laws.base import DigitLaw
from newcomb.laws.digits import Digits, Sign, checked_digits, digits_of, labels
from newcomb.laws.fixed import Benford

Period: TypeAlias = Literal["day", "week", "month", "quarter", "year"]
_DURATIONS = dict(zip(get_args(Period), ("1d", "1w", "1mo", "1q", "1y"), strict=True))


@cache
def _benford(digits: Digits) -> Floats:
    return Benford().probabilities(digits)


@dataclass(frozen=True, eq=False)
class LastDigits:
    """Counts of the last digits, which are uniform in measured or computed amounts."""

    table: pl.DataFrame
    """`digit`, `count`, and the `observed` and `expected` shares, over all values."""
    decimals: int
    """The decimal place at which values were taken to end."""
    n_tested: int
    """The values with two more digits in front. In shorter ones, the last digits follow Benford."""
    statistic: float | None
    p_value: float | None
    effect_size: float | None
    at_limit: bool = False
    """Whether no replicate reached the statistic, so that the p-value is an upper bound."""


def last_digits(
    values: Values,
    width: Literal[1, 2] = 2,
    *,
    decimals: int | None = None,
    sign: Sign = "positive",
    seed: int = 0,
) -> LastDigits:
    """Count the last one or two digits, and test them for uniformity with chi-square.

    Args:
        values: A column of numbers.
        width: How many digits are counted.
        decimals: The decimal place at which the values end. By default it is the units, tenths
            or cents, whichever first writes 19 values in 20.
        sign: Whether the "positive" values count, the "negative" ones or "both".
        seed: Fixes a simulated p-value.

    >>> last_digits(range(1, 1001), 1).table["count"].unique().to_list()
    [100]
    """
    if width not in (1, 2) or not (decimals is None or 0 <= decimals <= 9):
        raise OptionError("width must be 1 or 2, and decimals from 0 to 9")
    sample, cells = Sample.of(values, sign), 10**width
    decimals = _core.usual_decimals(sample.values, 2) if decimals is None else decimals
    pairs = _core.last_two(sample.values, decimals, 10 * cells)
    short, long = (
        own.astype(np.int64).reshape(-1, cells).sum(axis=0)
        for own in (pairs["short"], pairs["long"])
    )
    counts, uniform, n = short + long, np.full(cells, 1 / cells), int(long.sum())
    table = frame_of(
        {
            "digit": np.arange(cells),
            "count": counts,
            "observed": counts / len(sample),
            "expected": uniform,
        }
    )
    if n < 2:
        return LastDigits(table, decimals, n, None, None, None)
    scorer = _uniform_scorer(cells)
    statistic = scorer.score(long.astype(np.uint32))
    if n >= 50 * cells:
        p_value = float(portable.chi_square_tail(cells - 1, statistic))
        at_limit = False
    else:
        test = _core.Test.of_counts(long.astype(np.uint32), scorer, seed, limiting=False)
        ((p_value, at_limit),) = monte_carlo_p(test, StoppingRule(10_000, stop_at=30))
    effect_size = math.sqrt(max(0, statistic - cells + 1) / n)
    return LastDigits(table, decimals, n, statistic, p_value, effect_size, at_limit)


@cache
def _uniform_scorer(cells: int) -> _core.Scorer:
    return _core.Scorer("chi2", 0, np.full(cells, 1 / cells), cells)


def summation(
    values: Values, digits: Digits = "first_two", *, sign: Sign = "positive"
) -> pl.DataFrame:
    """Sum the values with each leading digits. A few huge or much repeated amounts stand out.

    The frame has `digit`, `sum`, and the `observed` and `expected` shares of the total. Equal
    shares are expected only of values of one magnitude, so no p-value is given.

    Args:
        values: A column of numbers.
        digits: Which digits are read, such as "first" or "first_two".
        sign: Whether the "positive" values count, the "negative" ones or "both".
    """
    digits = checked_digits(digits)
    sums = _core.summation(Sample.of(values, sign).values, digits)
    equal = np.full(len(sums), 1 / len(sums))
    return frame_of(
        {"digit": labels(digits), "sum": sums, "observed": sums / sums.sum(), "expected": equal}
    )


def second_order(
    values: Values, digits: Digits = "first_two", *, sign: Sign = "positive"
) -> pl.DataFrame:
    """Count the digits of the non-zero gaps between sorted values, as exact decimals.

    The frame has `digit`, `count`, and the `observed` and `expected` (Benford) shares. Gaps are
    only roughly Benford, and dense rounded data peak at 10, 20, ..., so no p-value is given.

    Args:
        values: A column of numbers.
        digits: Which digits are read, such as "first" or "first_two".
        sign: Whether the "positive" values count, the "negative" ones or "both".
    """
    digits = checked_digits(digits)
    counts = _core.second_order(Sample.of(values, sign).ordered, digits).astype(np.int64)
    if not (gaps := counts.sum()):
        raise NoVerdictError(
            "no verdict is possible on the gaps between values: there is only one distinct value"
        )
    return frame_of(
        {
            "digit": labels(digits),
            "count": counts,
            "observed": counts / gaps,
            "expected": _benford(digits),
        }
    )


@dataclass(frozen=True)
class MantissaArc:
    """The centre of gravity of the mantissas on the unit circle, which is 0 under Benford's law."""

    x: float
    y: float
    n: int

    @property
    def statistic(self) -> float:
        """L2, the squared distance from the centre."""
        return self.x**2 + self.y**2

    @property
    def p_value(self) -> float:
        return max(math.exp(-self.n * self.statistic), np.finfo(np.float64).tiny)

    @property
    def effect_size(self) -> float:
        """On the scale of Cohen's w."""
        return math.sqrt(2 * max(0, self.statistic - 1 / self.n))


def mantissa_arc(values: Values, *, sign: Sign = "positive") -> MantissaArc:
    """Test whether the fractional parts of log10 of the values are balanced around a circle.

    Args:
        values: A column of numbers.
        sign: Whether the "positive" values count, the "negative" ones or "both".
    """
    sample = Sample.of(values, sign)
    require_some(len(sample))
    return MantissaArc(**_core.mantissa_centre(sample.values), n=len(sample))


@dataclass(frozen=True)
class Distortion:
    """Nigrini's distortion factor, which is also its own effect size."""

    factor: float
    """By how much the values look overstated (above 0) or understated, as a share."""
    z: float
    p_value: float
    n: int


def distortion(values: Values, *, sign: Sign = "positive") -> Distortion:
    """Compare the mean of the values of 10 or more, collapsed to [10, 100), with 90/ln 10.

    Args:
        values: A column of numbers.
        sign: Whether the "positive" values count, the "negative" ones or "both".
    """
    collapsed = _core.collapsed_sum(Sample.of(values, sign).values)
    n, total = collapsed["count"], collapsed["total"]
    if n < 2:
        raise NoVerdictError(
            "no verdict is possible on the distortion: it needs values of 10 or more"
        )
    mean, mean_square = 90 / math.log(10), 4950 / math.log(10)
    factor = total / n / mean - 1
    z = factor * math.sqrt(n / (mean_square / mean**2 - 1))
    return Distortion(
        factor, z, max(math.erfc(abs(z) / math.sqrt(2)), np.finfo(np.float64).tiny), n
    )


def duplicates(values: Values, top: int = 20, *, sign: Sign = "positive") -> pl.DataFrame:
    """List the `top` most repeated values with their `count` and `total`.

    Args:
        values: A column of numbers.
        top: How many values are listed.
        sign: Whether the "positive" values count, the "negative" ones or "both".
    """
    leading = _core.most_repeated(Sample.of(values, sign).ordered, max(top, 0))
    counts, amounts = leading["counts"], leading["values"]
    return frame_of({"value": amounts, "count": counts, "total": amounts * counts})


def rows_behind(
    values: Values, digit: int, digits: Digits | None = None, *, sign: Sign = "positive"
) -> pl.DataFrame:
    """List the values with a suspect digit (4, or 49) and their `index` from 0, largest first.

    Args:
        values: A column of numbers.
        digit: The suspect digit or digits.
        digits: Their place. By default they are the leading ones.
        sign: Whether the "positive" values count, the "negative" ones or "both".
    """
    sample = Sample.of(values, sign)
    digits = checked_digits(
        digits or ("first" if digit < 10 else "first_two" if digit < 100 else "first_three")
    )
    if digit not in labels(digits):
        raise OptionError(f"digit: {digit} is not a possible value of these digits")
    matching = np.flatnonzero(digits_of(sample.values, digits).to_numpy() == digit)
    index = sample.positions[matching[np.argsort(-sample.values[matching], kind="stable")]]
    return frame_of({"index": index, "value": sample.given[index]})


@uses_polars_threads
def conformity_by_period(
    values: Values,
    dates: ColumnLike,
    period: Period = "month",
    *,
    digits: Digits = "first",
    law: DigitLaw | str = "benford",
    sign: Sign = "positive",
    seed: int = 0,
) -> pl.DataFrame:
    """Chi-square by period: `period`, `n`, `statistic`, `p_value`, `effect_size`, `note`.

    Values without a date form a null period. A period with no verdict has the reason as its note.
    Where `at_limit` is true, the p-value is an upper bound.

    Args:
        values: A column of numbers.
        dates: The date of each value.
        period: "day", "week", "month", "quarter" or "year".
        digits: Which digits are read, such as "first" or "first_two".
        law: The law that each period is held to.
        sign: Whether the "positive" values count, the "negative" ones or "both".
        seed: Fixes a simulated p-value.
    """
    sample, days = Sample.of(values, sign), as_series(dates)
    if period not in _DURATIONS:
        raise OptionError(f"period: must be one of {', '.join(_DURATIONS)}, not {period!r}")
    if not isinstance(days.dtype, pl.Date | pl.Datetime) or len(days) != len(sample.given):
        raise DataError(f"expected {len(sample.given):,} dates, not {len(days):,} of {days.dtype}")
    starts = days.dt.date().dt.truncate(_DURATIONS[period]).gather(sample.positions)
    rows: list[tuple[object, ...]] = []
    for (start,), group in pl.DataFrame({"period": starts, "value": sample.values}).group_by(
        "period"
    ):
        try:
            fit = fit_sample(group["value"], digits, law=law, seed=seed)
            rows.append(
                (start, fit.n, fit.statistic, fit.p_value, fit.effect_size, None, fit.at_limit)
            )
        except NoVerdictError as error:
            rows.append((start, group.height, None, None, None, str(error), False))
    numbers = dict.fromkeys(("statistic", "p_value", "effect_size"), pl.Float64)
    schema = {
        "period": pl.Date,
        "n": pl.Int64,
        **numbers,
        "note": pl.String,
        "at_limit": pl.Boolean,
    }
    return pl.DataFrame(rows, schema=schema, orient="row").sort("period", nulls_last=True)
