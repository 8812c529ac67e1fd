"""How well one sample's digits fit a law."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, Any, Literal, TypeAlias, get_args

import numpy as np
import polars as pl

from newcomb import _core, limits
from newcomb.arrays import Floats, Ints, as_floats, as_series, frame_of
from newcomb.errors import DataError, NoVerdictError, OptionError
from newcomb.inference.sample import Sample
from newcomb.inference.statistics import Measure, Statistic
from newcomb.inference.strategy import FEW_VALUES, check_seed
from newcomb.inference.tracks import NEVER, Plan, Tracks
from newcomb.laws.base import DigitLaw
from newcomb.laws.digits import Digits, Sign, checked_digits, labels, spoken
from newcomb.laws.fixed import Benford, digits_with_cells
from newcomb.model import tidy_name

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Method: TypeAlias = Literal["auto", "asymptotic", "monte_carlo"]
SignificandStatistic: TypeAlias = Literal["sum_invariance", "fractional_significand"]

# From here the chi-square tail is within a few percent of the exact one down to p = 0.001.
_AMPLE_EXPECTED = 50
_SOLE_SAMPLE = np.zeros(1, np.int64)


@dataclass(frozen=True, eq=False)
class Fit:
    """A statistic, its p-value, and how large the gap from the law is."""

    name: str
    statistic: float
    p_value: float
    method: str
    """Where the p-value comes from: "asymptotic" or "monte_carlo"."""
    digits: str
    digit_values: Ints = field(repr=False)
    counts: Ints = field(repr=False)
    expected: Floats = field(repr=False)
    """The law's probability of each cell."""
    law: DigitLaw = field(repr=False)
    """The law as tested: a fitted one has its mean."""
    set_aside: dict[str, int] = field(default_factory=dict)
    own_effect: float | None = field(default=None, repr=False)

    @property
    def n(self) -> int:
        """The number of values tested."""
        return int(self.counts.sum())

    def _score(self, statistic: str) -> float:
        return _core.Scorer(statistic, 0, self.expected, len(self.counts)).score(
            self.counts.astype(np.uint32)
        )

    @cached_property
    def effect_size(self) -> float:
        """Cohen's w, less what sampling adds to it. Under 0.1 is slight, whatever n is."""
        if self.own_effect is not None:
            return self.own_effect
        return math.sqrt(
            max(0, self._score("chi2") - (np.count_nonzero(self.expected) - 1)) / self.n
        )

    @cached_property
    def excess_mad(self) -> float:
        """The mean absolute deviation of the shares, less its exact mean under the law."""
        from scipy.special import gammaln, xlog1py, xlogy

        # De Moivre's mean absolute deviation of a binomial count.
        n, p = self.n, self.expected[(self.expected > 0) & (self.expected < 1)]
        k = np.floor(n * p) + 1
        log_term = (
            gammaln(n + 1) - gammaln(k) - gammaln(n - k + 1) + xlogy(k, p) + xlog1py(n - k + 1, -p)
        )
        return self._score("mad") - float(2 * np.exp(log_term).sum() / n / len(self.expected))

    @cached_property
    def table(self) -> pl.DataFrame:
        """Per digit: the shares, Wilson's 95% interval (`low`, `high`), Z, and its p-value.

        The p-values are exact, for one digit at a time, and not corrected for looking at many.
        """
        from scipy.special import bdtr

        n, counts, p = self.n, self.counts, self.expected
        share, over = counts / n, counts > n * p
        z = np.maximum(0, np.abs(share - p) - 1 / (2 * n)) / np.sqrt(
            np.maximum(p * (1 - p), 1e-300) / n
        )
        tail = bdtr(np.where(over, n - counts, counts), n, np.where(over, 1 - p, p))
        low, high = wilson_interval(counts, n)
        columns = {
            "digit": self.digit_values,
            "count": counts,
            "observed": share,
            "low": low,
            "high": high,
        }
        return frame_of(columns | {"expected": p, "z": z, "p_value": np.minimum(1, 2 * tail)})

    @cached_property
    def banded(self) -> pl.DataFrame:
        """The table with `band_low` and `band_high`, between which 95% of honest shares lie."""
        from scipy.special import bdtrik

        n, p = self.n, self.expected
        low, high = (
            np.where((p > 0) & (p < 1), np.ceil(bdtrik(level, n, p)) / n, p)
            for level in (0.025, 0.975)
        )
        return self.table.with_columns(band_low=low, band_high=high)

    @property
    def verdict(self) -> str:
        """The finding in plain words, at the 1% level."""
        chance = f"p = {self.p_value:.2g}" if self.p_value >= 0.001 else "p < 0.001"
        evidence = f"{chance}, effect size {self.effect_size:.2f}"
        if self.p_value > 0.01:
            caveat = (
                f" With {self.n} values, only a gross departure could show."
                if self.n < 5 * FEW_VALUES
                else ""
            )
            return f"Consistent with the law ({evidence}).{caveat}"
        if self.effect_size < 0.1:
            return f"Close to the law: the gap is more than chance, but slight ({evidence})."
        return (
            f"Departs {'moderately' if self.effect_size < 0.3 else 'strongly'} from the law "
            f"({evidence})."
        )

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the observed digits against the law and its band."""
        from newcomb.report.plots import plot_digits

        return plot_digits(self.banded, ax)

    def _repr_html_(self) -> str:
        from newcomb.report.notebook import fit_html

        return fit_html(self)


def wilson_interval(successes: Ints, trials: Ints | int) -> tuple[Floats, Floats]:
    """Give Wilson's 95% interval for a share."""
    z = 1.959963984540054
    centre, scale = successes + z * z / 2, trials + z * z
    reach = z * np.sqrt(successes * (1 - successes / np.maximum(trials, 1)) + z * z / 4)
    return np.maximum(0, (centre - reach) / scale), np.minimum(1, (centre + reach) / scale)


@lru_cache(maxsize=128)
def _measure(digits: Digits, statistic: str, law: DigitLaw | str, power: float) -> Measure:
    return Measure.parse({"digits": digits, "statistic": statistic, "law": law, "power": power})


def conformance(
    values: Any = None,
    digits: Digits | None = None,
    statistic: Statistic | SignificandStatistic = "chi2",
    law: DigitLaw | str = "benford",
    *,
    counts: Any = None,
    sign: Sign = "positive",
    power: float = 2 / 3,
    method: Method = "auto",
    replicates: int = 10_000,
    seed: int = 0,
) -> Fit:
    """Test whether the digits of `values`, or these `counts` of them, are draws from `law`.

    The null hypothesis is that the values are independent. `digits` is the first by default, or
    follows the length of `counts`. The p-value is simulated, refitting a fitted law to each
    replicate, unless the statistic is a power divergence and every cell expects 50 values.

    >>> fit = conformance(counts=[30, 18, 12, 10, 8, 7, 6, 5, 4])
    >>> round(fit.statistic, 3), fit.p_value > 0.9
    (0.135, True)
    """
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
    if counts is None:
        sample, digits = Sample.of(values, sign), stated or "first"
        observed, set_aside = sample.testable_counts(digits), sample.set_aside
    else:
        (observed, digits), set_aside = _checked_counts(counts, stated if digits else None), {}
    return fit_counts(
        observed, _measure(digits, statistic, law, power), method, Plan(replicates), seed, set_aside
    )


def _whole_numbers(column: Any) -> Ints:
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


def monte_carlo_p(test: _core.Test, scores: int, plan: Plan) -> Floats:
    """Give one sample's p-values: h/t where it stopped early, and (b + 1)/(B + 1) where not."""
    replicates, exceedances = (
        Tracks.run(test, scores, _SOLE_SAMPLE, plan).state[0].astype(np.float64).T
    )
    p_values: Floats = np.where(
        exceedances == plan.stop_at, exceedances / replicates, (exceedances + 1) / (replicates + 1)
    )
    return p_values


def fit_counts(
    counts: Ints, measure: Measure, method: Method, plan: Plan, seed: int, set_aside: dict[str, int]
) -> Fit:
    """Test counts that are known to be valid."""
    require_some(int(counts.sum()))
    law, narrow = measure.law.fit_counts(counts, measure.digits), counts.astype(np.uint32)
    expected, fitted = law.probabilities(measure.digits), measure.law.is_fitted
    score = np.array(
        [(measure.model_copy(update={"law": law}) if fitted else measure).scorer().score(narrow)]
    )
    has_formula = measure.is_divergence and not fitted
    if method == "auto":
        ample = counts.sum() * expected[expected > 0].min() >= _AMPLE_EXPECTED
        method = "asymptotic" if has_formula and ample else "monte_carlo"
    if method == "asymptotic" and measure.statistic == "bayes_factor":
        raise OptionError("method: the Bayes factor has no limiting law")
    if method == "asymptotic" and has_formula:
        p_value = measure.chi_square_tail(score)
    else:
        p_value = monte_carlo_p(
            _core.Test.of_counts(narrow, measure.scorer(), seed, method == "asymptotic"), 1, plan
        )
    statistic = float(measure.reported(score)[0])
    digits = measure.digits
    return Fit(
        measure.statistic,
        statistic,
        float(p_value[0]),
        method,
        spoken(digits),
        labels(digits),
        counts,
        expected,
        law,
        set_aside,
    )


def significand_fits(sample: Sample, replicates: int, seed: int) -> dict[str, Fit]:
    """Test sum invariance and the fractional significand, on the same replicates."""
    require_some(len(sample))
    sample.require_digits(2, "significands")
    q, distance = _core.significand_statistics(sample.values)
    # A replicate has 9,000 cells, so a p-value that is plainly large stops early.
    plan = Plan(replicates, stop_at=200 if replicates > 200 else NEVER)
    p_values = monte_carlo_p(_core.Test.of_significands(sample.values, seed), 2, plan).tolist()
    # Both gaps are scaled as Cohen's w is: a Kolmogorov distance D goes with a w of at least 2D.
    effects = [
        math.sqrt(max(0, q - 9) / len(sample)),
        2 * max(0, distance - 0.87) / math.sqrt(len(sample)),
    ]
    shown = (
        labels("first"),
        sample.counts("first"),
        Benford().probabilities(),
        Benford(),
        sample.set_aside,
    )
    return {
        name: Fit(name, statistic, p_value, "monte_carlo", "significand", *shown, effect)
        for name, statistic, p_value, effect in zip(
            get_args(SignificandStatistic), (q, distance), p_values, effects, strict=True
        )
    }
