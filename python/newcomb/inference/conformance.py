"""How well one sample's digits fit a law."""

import math
from collections.abc import Mapping
from functools import lru_cache
from typing import Any, Literal, TypeAlias, get_args

import numpy as np

from newcomb import _core
from newcomb._core import StoppingRule
from newcomb.base import limits
from newcomb.base.arrays import ColumnLike, Ints, as_floats, as_series
from newcomb.base.errors import DataError, NoVerdictError, OptionError
from newcomb.base.model import tidy_name
from newcomb.inference.comparisons import Comparisons
from newcomb.inference.fit import FitRecord
from newcomb.inference.sample import Sample, Values
from newcomb.inference.statistics import Measure, Statistic
from newcomb.inference.strategy import check_seed
from newcomb.laws.base import DigitLaw
from newcomb.laws.digits import Digits, Sign, checked_digits, labels, spoken
from newcomb.laws.fixed import Benford, digits_with_cells

Method: TypeAlias = Literal["auto", "asymptotic", "monte_carlo"]
SignificandStatistic: TypeAlias = Literal["sum_invariance", "fractional_significand"]

# From here the chi-square tail is within a few percent of the exact one down to p = 0.001.
_AMPLE_EXPECTED = 50
_SOLE_SAMPLE = np.zeros(1, np.int64)


@lru_cache(maxsize=128)
def _measure(
    digits: Digits, statistic: Statistic | str, law: DigitLaw | str, power: float
) -> Measure:
    return Measure.parse({"digits": digits, "statistic": statistic, "law": law, "power": power})


def fit_sample(
    values: Values | None = None,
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
) -> FitRecord:
    """Check the arguments of `newcomb.conformance`, and test the values or counts."""
    if (values is None) == (counts is None):
        raise OptionError("give either values or counts")
    if method not in get_args(Method):
        raise OptionError(f"method: must be auto, asymptotic or monte_carlo, not {method!r}")
    if not (isinstance(replicates, int) and 1 <= replicates <= limits.REPLICATES):
        raise OptionError(
            f"replicates: must be from 1 to {limits.REPLICATES:,}, not {replicates!r}"
        )
    check_seed(seed)
    if (name := tidy_name(statistic)) in get_args(SignificandStatistic):
        if values is None or law not in ("benford", Benford()) or method == "asymptotic":
            raise OptionError(
                f"{name} is simulated, needs the values themselves, and tests Benford's law only"
            )
        return significand_fits(Sample.of(values, sign), replicates, seed)[str(name)]
    stated = (
        checked_digits(digits)
        if digits
        else law.own_digits()
        if isinstance(law, DigitLaw)
        else None
    )
    if values is not None:
        sample, digits = Sample.of(values, sign), stated or "first"
        observed, set_aside = sample.testable_counts(digits), sample.set_aside
    else:
        (observed, digits), set_aside = _checked_counts(counts, stated if digits else None), {}
    measure = _measure(digits, statistic, law, power)
    return fit_counts(observed, measure, method, StoppingRule(replicates), seed, set_aside)


def _whole_numbers(column: ColumnLike) -> Ints:
    given = as_floats(as_series(column))
    if not (np.all((given >= 0) & (given == np.floor(given))) and given.sum() <= 2**31):
        raise DataError(
            "counts and their digits must be whole and non-negative, and sum to at most 2^31"
        )
    return given.astype(np.int64)


def _checked_counts(counts: Any, digits: Digits | None) -> tuple[Ints, Digits]:
    """Take counts in the order of their cells, or labelled with their digits in any order."""
    names = [name for name in getattr(counts, "columns", ()) if name != "count"]
    if names and len(names) < len(counts.columns):
        keys, counts = counts["digit" if "digit" in names else names[0]], counts["count"]
    elif isinstance(counts, Mapping) or (
        hasattr(counts, "iloc") and counts.index.tolist() != list(range(len(counts)))
    ):
        keys, counts = list(counts.keys()), [count for _, count in counts.items()]
    else:
        return (ordered := _whole_numbers(counts)), digits_with_cells(len(ordered), digits)
    keys, counts = _whole_numbers(keys), _whole_numbers(counts)
    top = keys.max(initial=1)
    digits = digits or (
        "first_three"
        if top > 99
        else "first_two"
        if top > 9
        else "second"
        if 0 in keys
        else "first"
    )
    if len(strays := np.setdiff1d(keys, cells := labels(digits))):
        raise DataError(f"counts: the {spoken(digits)} cannot be {strays[0]}")
    return np.bincount(keys - cells[0], counts, len(cells)).astype(np.int64), digits


def require_some(n: int) -> None:
    """Refuse a sample that has nothing to compare."""
    if n < 2:
        raise NoVerdictError(
            f"no verdict is possible on {n} value{'s' * (n != 1)}: digits only say something of "
            "many"
        )


def monte_carlo_p(test: _core.Test, rule: StoppingRule) -> list[tuple[float, bool]]:
    """Give the p-value of each of one sample's scores, and whether no replicate reached it."""
    outcome = Comparisons.run(test, _SOLE_SAMPLE, rule)
    return list(
        zip(outcome.p_values[0].tolist(), (outcome.exceedances[0] == 0).tolist(), strict=True)
    )


def fit_counts(
    counts: Ints,
    measure: Measure,
    method: Method,
    rule: StoppingRule,
    seed: int,
    set_aside: dict[str, int],
) -> FitRecord:
    """Test counts that are known to be valid."""
    require_some(int(counts.sum()))
    law, narrow = measure.law.fit_counts(counts, measure.digits), counts.astype(np.uint32)
    expected, fitted = law.probabilities(measure.digits), measure.law.is_fitted
    score = np.array(
        [(measure.model_copy(update={"law": law}) if fitted else measure).scorer().score(narrow)]
    )
    has_formula = measure.is_divergence and not fitted
    if not measure.is_built_in:
        # A user's statistic has no known limit.
        method = "monte_carlo"
    if method == "auto":
        ample = counts.sum() * expected[expected > 0].min() >= _AMPLE_EXPECTED
        method = "asymptotic" if has_formula and ample else "monte_carlo"
    if method == "asymptotic" and measure.statistic == "bayes_factor":
        raise OptionError("method: the Bayes factor has no limiting law")
    if method == "asymptotic" and has_formula:
        p_value, at_limit = float(measure.chi_square_tail(score)[0]), False
    else:
        ((p_value, at_limit),) = monte_carlo_p(
            _core.Test.of_counts(narrow, measure.scorer(), seed, method == "asymptotic"), rule
        )
    statistic = float(measure.reported(score)[0])
    digits = measure.digits
    return FitRecord(
        measure.statistic_name,
        statistic,
        p_value,
        method,
        spoken(digits),
        labels(digits),
        counts,
        expected,
        law,
        set_aside,
        at_limit=at_limit,
    )


def significand_fits(sample: Sample, replicates: int, seed: int) -> dict[str, FitRecord]:
    """Test sum invariance and the fractional significand, on the same replicates."""
    require_some(len(sample))
    sample.require_digits(2, "significands")
    scores = _core.significand_statistics(sample.values)
    q, distance = scores["sum_invariance"], scores["fractional_significand"]
    # A replicate has 9,000 cells, so a p-value that is plainly large stops early.
    rule = StoppingRule(replicates, stop_at=200)
    p_values = monte_carlo_p(_core.Test.of_significands(sample.values, seed), rule)
    # Both gaps are scaled as Cohen's w is: a Kolmogorov distance D goes with a w of at least 2D.
    effects = [
        math.sqrt(max(0, q - 9) / len(sample)),
        2 * max(0, distance - 0.87) / math.sqrt(len(sample)),
    ]
    first_digits = (
        labels("first"),
        sample.counts("first"),
        Benford().probabilities(),
        Benford(),
        sample.set_aside,
    )
    return {
        name: FitRecord(
            name, statistic, p_value, "monte_carlo", "significand", *first_digits, effect, at_limit
        )
        for name, statistic, (p_value, at_limit), effect in zip(
            get_args(SignificandStatistic), (q, distance), p_values, effects, strict=True
        )
    }
