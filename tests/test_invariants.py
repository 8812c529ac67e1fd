"""What must hold of the statistics and their p-values on any counts."""

from typing import get_args

import newcomb as nc
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from newcomb.base import portable
from newcomb.inference.discoveries import q_values
from newcomb.inference.statistics import StatisticName
from scipy import stats

from tests import habits

COUNTS = st.lists(st.integers(1, 400), min_size=9, max_size=9).map(np.array)
NAMES = st.sampled_from(get_args(StatisticName))
DISTANCES = [
    name for name in get_args(StatisticName) if name not in ("correlation", "bayes_factor")
]
DIVERGENCES = ["chi2", "g", "freeman_tukey", "neyman", "power_divergence"]
# The power of n by which a statistic grows if the shares stay the same.
GROWTH = (
    dict.fromkeys([*DIVERGENCES, "freedman"], 1)
    | dict.fromkeys(["ks", "chebyshev", "euclidean"], 0.5)
    | dict.fromkeys(["mad", "ssd", "mean_digit", "correlation"], 0)
)


def score(counts, name, law="benford"):
    return nc.conformance(counts=counts, statistic=name, law=law, replicates=1).statistic


def law_of(counts):
    return nc.Given(shares=tuple(counts / counts.sum()))


@given(COUNTS, st.sampled_from(DISTANCES))
def test_a_distance_is_zero_at_the_law_and_never_less(counts, name):
    assert score(counts, name, law_of(counts)) == pytest.approx(0, abs=1e-9)
    assert score(counts, name) >= 0


@given(COUNTS, st.sampled_from(list(GROWTH)), st.integers(2, 50))
def test_each_statistic_grows_with_its_own_power_of_n(counts, name, factor):
    assert score(factor * counts, name) == pytest.approx(
        factor ** GROWTH[name] * score(counts, name), abs=1e-9
    )


@given(
    COUNTS,
    COUNTS,
    st.permutations(range(9)),
    st.sampled_from([*DIVERGENCES, "chebyshev", "euclidean", "mad", "ssd", "bayes_factor"]),
)
def test_statistics_of_cells_ignore_their_order(counts, other, order, name):
    assert score(counts[order], name, law_of(other[order])) == pytest.approx(
        score(counts, name, law_of(other)), abs=1e-8
    )


@given(COUNTS, COUNTS, st.integers(1, 8), st.sampled_from(["kuiper", "freedman"]))
def test_circular_statistics_ignore_where_the_circle_starts(counts, other, turn, name):
    turned = score(np.roll(counts, turn), name, law_of(np.roll(other, turn)))
    assert turned == pytest.approx(score(counts, name, law_of(other)), abs=1e-9)


@given(
    st.lists(st.integers(0, 40), min_size=90, max_size=90).map(lambda own: np.array(own) + 1),
    st.sampled_from(DIVERGENCES),
)
def test_merging_cells_never_raises_a_divergence(pairs, name):
    assert score(pairs.reshape(9, 10).sum(axis=1), name) <= score(pairs, name) * (1 + 1e-12)


@given(COUNTS, NAMES, st.integers(1, 300), st.integers(0, 2**32))
def test_a_simulated_p_value_counts_the_sample_among_its_replicates(counts, name, replicates, seed):
    fit = nc.conformance(
        counts=counts, statistic=name, method="monte_carlo", replicates=replicates, seed=seed
    )
    reached = fit.p_value * (replicates + 1)
    assert reached == pytest.approx(round(reached))
    assert 1 <= round(reached) <= replicates + 1


@given(st.lists(st.integers(100, 999_999), min_size=2, max_size=60), NAMES, st.integers(1, 9))
def test_a_power_of_ten_changes_no_fit(values, name, power):
    fits = [
        nc.conformance(np.array(values) * scale, statistic=name, replicates=50)
        for scale in (1, 10**power)
    ]
    assert (fits[0].statistic, fits[0].p_value) == (fits[1].statistic, fits[1].p_value)


@given(st.lists(st.floats(1e-9, 1), min_size=1, max_size=40).map(np.array))
def test_q_values_are_those_of_benjamini_and_hochberg(p_values):
    q = q_values(np.append(p_values, np.nan))
    assert q[:-1] == pytest.approx(stats.false_discovery_control(p_values))
    assert np.isnan(q[-1])


@given(st.integers(0, 2**32), st.integers(1, 59))
def test_repeating_rows_changes_no_rescaling_p_value(seed, repeated):
    rows = habits.benford(np.random.default_rng(seed), 1, 60)
    test = nc.RescalingTest(replicates=200)
    nulls = [
        test.null_scores(market, test.summary_of(nc.Market(rows)), 0, 0)
        for market in map(nc.Market, (rows, rows.vstack(rows.head(repeated))))
    ]
    assert np.array_equal(*nulls)


@given(st.sampled_from([1, 2, 8, 9, 89, 99, 899]), st.floats(0, 2_500))
def test_the_chi_square_law_is_that_of_scipy(freedom, score):
    tail = float(portable.chi_square_tail(freedom, score))
    assert tail == pytest.approx(stats.chi2.sf(score, freedom), rel=1e-10, abs=1e-300)
    assert portable.chi_square_point(freedom, 0.01) == pytest.approx(
        stats.chi2.isf(0.01, freedom), rel=1e-11
    )
