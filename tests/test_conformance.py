import json
from datetime import date
from typing import get_args

import newcomb as nc
import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from newcomb.inference.conformance import significand_fits
from newcomb.inference.sample import Sample
from newcomb.inference.statistics import StatisticName
from scipy import stats

from tests.oracles import FIRST

COUNTS = np.array([50, 41, 20, 25, 11, 17, 8, 12, 16])


def benford(rng, n):
    return 10 ** rng.uniform(2, 6, n)


@pytest.mark.parametrize(
    "name", ["census_2009", "sino_forest", "corporate_payment", "lakes_perimeter"]
)
def test_ledgers_match_independent_software(shared, name):
    expected = json.loads((shared / "ledgers/expected.json").read_text())[name]
    values = pl.read_csv(shared / f"ledgers/{name}.csv", schema={"value": pl.Float64})
    ours = {
        "freedman_u2": "freedman",
        "correlation_j2": "correlation",
        "log_bayes_factor": "bayes_factor",
    }
    for digits in ("first", "first_two"):
        assert nc.digit_counts(values, digits)["count"].to_list() == expected[digits].pop("counts")
        for key, figure in expected[digits].items():
            fit = nc.conformance(values, digits, ours.get(key, key), replicates=10)
            assert (fit.n, fit.statistic) == (
                expected["n_positive"],
                pytest.approx(figure, rel=1e-9),
            )
    assert nc.mantissa_arc(values).statistic == pytest.approx(expected["mantissa_arc_l2"], rel=1e-9)
    # pybenford divides by 90/ln 10 rounded to 39.0865, which moves its figure by 9e-8.
    as_pybenford = (1 + nc.distortion(values).factor) * 90 / np.log(10) / 39.0865 - 1
    assert as_pybenford == pytest.approx(expected["distortion_factor"], rel=1e-9)
    assert nc.summation(values)["sum"].to_list() == pytest.approx(
        expected["summation_first_two"], rel=1e-9
    )
    assert nc.second_order(values)["count"].to_list() == expected["second_order_first_two_counts"]


def test_statistics_match_their_definitions():
    n, gaps = COUNTS.sum(), COUNTS / COUNTS.sum() - FIRST
    for name, power in {
        "chi2": 1,
        "g": 0,
        "freeman_tukey": -0.5,
        "neyman": -2,
        "power_divergence": -1,
    }.items():
        fit = nc.conformance(counts=COUNTS, statistic=name, power=power, method="asymptotic")
        assert (fit.statistic, fit.p_value) == pytest.approx(
            tuple(stats.power_divergence(COUNTS, n * FIRST, lambda_=power))
        )
    kuiper = np.ptp(np.cumsum(gaps)) * (np.sqrt(n) + 0.155 + 0.24 / np.sqrt(n))
    assert nc.conformance(counts=COUNTS, statistic="kuiper").statistic == pytest.approx(kuiper)
    fit = nc.conformance(counts=COUNTS, statistic="ssd")
    assert fit.statistic == pytest.approx(gaps @ gaps)
    assert fit.table["z"].to_numpy() == pytest.approx(
        (abs(gaps) - 1 / (2 * n)).clip(0) / np.sqrt(FIRST * (1 - FIRST) / n)
    )
    assert fit.table.select("low", "high").row(0) == pytest.approx(
        tuple(stats.binomtest(50, n).proportion_ci(method="wilson"))
    )
    assert fit.table["p_value"][8] == pytest.approx(2 * stats.binom.sf(15, n, FIRST[8]))
    assert n * fit.banded["band_high"].to_numpy() == pytest.approx(stats.binom.ppf(0.975, n, FIRST))
    null_mad = np.mean([stats.binom(n, p).expect(lambda k, p=p: abs(k / n - p)) for p in FIRST])
    assert fit.excess_mad == pytest.approx(abs(gaps).mean() - null_mad)


def test_significand_statistics_match_their_definitions():
    values = benford(np.random.default_rng(0), 300)
    s, c = 10 ** (np.log10(values) % 1), 1 / np.log(10)
    y = np.bincount(s.astype(int), s)[1:] / 300 - c
    q = 300 * y @ np.linalg.solve(c * np.diag(np.arange(1, 10) + 0.5) - c**2, y)
    assert nc.conformance(values, statistic="sum_invariance").statistic == pytest.approx(q)
    distance = stats.kstest(
        s % 1, lambda u: np.log10(1 + u[:, None] / np.arange(1, 10)).sum(axis=1)
    ).statistic
    assert nc.conformance(values, statistic="fractional_significand").statistic == pytest.approx(
        distance * np.sqrt(300)
    )


def test_fractional_significand_catches_a_forger_of_first_digits_among_round_values():
    rng = np.random.default_rng(0)
    forged = (nc.Benford().sample(600) + rng.beta(2, 1.2, 600)) * 100
    values = np.r_[forged.round(2), 100 * nc.Benford().sample(300, seed=1)]
    assert nc.conformance(values).p_value > 0.05
    assert (
        nc.conformance(values, statistic="fractional_significand", replicates=999).p_value == 0.001
    )


@pytest.mark.parametrize(
    ("statistic", "point"),
    [("ks", 1.148), ("chebyshev", 0.967), ("euclidean", 1.330), ("kuiper", 1.33)],
)
def test_published_five_percent_points(statistic, point):
    market = nc.Market({"trader": ["T"] * 1000, "value": benford(np.random.default_rng(0), 1000)})
    assert nc.ExactTest(statistic=statistic, replicates=100_000).critical_value(
        market, "T", 0.05
    ) == pytest.approx(point, abs=0.02)


def assert_holds_size(p_values, exactly):
    # Three and a half standard errors: about one false failure in 4,000 comparisons.
    allowance = 3.5 * np.sqrt(0.05 * 0.95 / len(p_values))
    assert (
        (0.05 - allowance if exactly else 0)
        <= np.mean(np.array(p_values) <= 0.05)
        <= 0.05 + allowance
    )


@pytest.mark.parametrize("n", [20, 200, 5_000])
def test_count_statistics_hold_their_size_on_rounded_data(n):
    rng = np.random.default_rng(n)
    samples = [nc.digit_counts(benford(rng, n).round())["count"] for _ in range(600)]
    for statistic in get_args(StatisticName):
        fits = [
            nc.conformance(counts=counts, statistic=statistic, replicates=99, seed=seed)
            for seed, counts in enumerate(samples)
        ]
        assert_holds_size([fit.p_value for fit in fits], exactly=n > 20)


@pytest.mark.parametrize("n", [20, 200, 5_000])
@pytest.mark.parametrize(("law", "mean"), [("bel", 3.44), ("el", 2.5), ("maximum-entropy", 5.5)])
def test_fitted_laws_hold_their_size(n, law, mean):
    truth = nc.ExactTest(law=law).law.solve(mean).probabilities
    samples = np.random.default_rng(n).multinomial(n, truth, 500)
    fits = [
        nc.conformance(counts=counts, law=law, replicates=99, seed=seed)
        for seed, counts in enumerate(samples)
    ]
    assert_holds_size([fit.p_value for fit in fits], exactly=True)


@pytest.mark.parametrize("n", [20, 200, 5_000])
@pytest.mark.parametrize("precision", ["cents", "rounded to two digits", "cut to two digits"])
def test_significand_tests_hold_their_size(n, precision):
    rng, found = np.random.default_rng(n), []
    for seed in range(400):
        values = benford(rng, n)
        step = 10 ** (np.floor(np.log10(values)) - 1)
        values = {
            "cents": values.round(2),
            "rounded": np.round(values / step) * step,
            "cut": np.floor(values / step) * step,
        }[precision.split()[0]]
        found.append(
            [fit.p_value for fit in significand_fits(Sample.of(values), 59, seed).values()]
        )
        if precision == "cents":
            found[-1] += [
                nc.mantissa_arc(values).p_value,
                nc.distortion(values).p_value,
                nc.last_digits(values, seed=seed).p_value,
            ]
    for p_values in zip(*found, strict=True):
        assert_holds_size(p_values, exactly=False)


@given(
    st.lists(st.integers(101, 10**9), min_size=5, max_size=40, unique=True), st.integers(-12, 12)
)
def test_the_decimal_point_does_not_matter(integers, shift):
    moved = [float(f"{integer}e{shift}") for integer in integers]
    for statistic in ("chi2", "kuiper", "mad", "sum_invariance", "fractional_significand"):
        own, other = (
            nc.conformance(values, statistic=statistic, replicates=32)
            for values in (integers, moved)
        )
        assert (other.statistic, other.p_value) == (pytest.approx(own.statistic), own.p_value)
    assert nc.mantissa_arc(moved).statistic == pytest.approx(nc.mantissa_arc(integers).statistic)
    assert nc.second_order(moved).equals(nc.second_order(integers))


def test_zeros_change_only_the_count_set_aside():
    values = benford(np.random.default_rng(0), 200)
    plain, padded = nc.conformance(values), nc.conformance(np.r_[values, np.zeros(100)])
    assert (padded.statistic, padded.p_value, padded.n, padded.set_aside) == (
        plain.statistic,
        plain.p_value,
        200,
        {"zero": 100},
    )
    assert nc.conformance([-4.5, 7.1, 0.62, 0.0009]).n == 3


@pytest.mark.parametrize("statistic", get_args(StatisticName))
def test_reversed_benford_is_rejected(statistic):
    assert (
        0 < nc.conformance(counts=(1000 * FIRST[::-1]).round(), statistic=statistic).p_value < 0.001
    )


def test_a_million_rows_do_not_make_a_slight_gap_grave():
    fit = nc.conformance(counts=(1e6 * (0.98 * FIRST + 0.02 / 9)).round())
    assert fit.p_value < 1e-10
    assert fit.effect_size < 0.02
    assert "slight" in fit.verdict


@pytest.mark.parametrize(
    ("values", "options", "reason"),
    [
        ([1000], {}, "on 1 value"),
        (range(1, 10), {"digits": "first_two"}, "no value has 2 significant digits"),
        ([12, 340], {"digits": "third"}, "no value has 3 significant digits"),
        ([0, None, -1], {}, "none of the 3 values"),
        ([11, 12, 13], {"law": "el"}, "do not vary"),
    ],
)
def test_no_verdict_says_why(values, options, reason):
    with pytest.raises(nc.NoVerdictError, match=reason):
        nc.conformance(values, **options)


def test_diagnostics_on_inputs_that_trip_other_packages():
    units = nc.last_digits(range(1, 1001), 1)
    assert (units.table["count"].to_list(), units.p_value) == ([100] * 10, pytest.approx(1))
    assert (
        nc.last_digits(np.arange(1, 100_000) / 100).table["count"].to_list() == [999] + [1000] * 99
    )
    assert nc.summation([15, 20, 30, 55]).filter(pl.col("sum") > 0).select(
        "digit", "sum"
    ).rows() == [(15, 15), (20, 20), (30, 30), (55, 55)]
    assert nc.second_order([100.0, 100.1, 100.1])["count"].to_list() == [1] + [0] * 89
    assert nc.duplicates([5, 7, 5, 7, 9, 2, 2, 2]).rows() == [(2, 3, 6), (7, 2, 14), (5, 2, 10)]
    assert nc.rows_behind([4.9, -49, 12, 4950], 49).rows() == [(3, 4950), (0, 4.9)]


def test_check_finds_the_bad_month_and_its_rows():
    rng = np.random.default_rng(0)
    values = np.r_[benford(rng, 1500), rng.uniform(4900, 5000, 200)].round(2)
    dates = [date(2026, 1, 5)] * 1000 + [date(2026, 2, 9)] * 700
    found = nc.check({"Amount": values, "date": dates}, value="Amount", replicates=200)
    assert list(found.laws) == ["Benford", "EL", "BEL"]
    assert "departs strongly" in found.verdict
    assert (found.periods["p_value"] < 0.001).to_list() == [False, True]
    (excess,) = found.excesses
    assert (excess.name, excess.band) == ("49", (4900, 5000))
    assert set(range(1501, 1701)) <= set(found.rows_behind(excess)["row"])
    assert nc.check([1000]).verdict.startswith("No verdict is possible")


def test_labelled_counts_are_read_by_their_labels():
    frame = pl.DataFrame({"digit": range(1, 10), "count": COUNTS}).sort("count")
    for counts in (
        frame,
        dict(frame.rows()),
        pd.Series(np.repeat(range(1, 10), COUNTS)).value_counts(),
        pd.Series(COUNTS),
    ):
        assert nc.conformance(counts=counts).counts.tolist() == COUNTS.tolist()
    assert nc.conformance(counts={49: 5, 10: 2}).counts[[0, 39]].tolist() == [2, 5]
