import newcomb as nc
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from newcomb.laws.base import Law
from pydantic import TypeAdapter, ValidationError
from scipy.optimize import minimize

from tests.oracles import FIRST, PAIRS

DIGITS = np.arange(1, 10)
LAWS = [
    nc.Benford(digits="first_two"),
    nc.Uniform(),
    nc.Dirac(digit=73),
    nc.GeneralisedBenford(theta=-0.5),
    nc.Given(shares=FIRST.round(3)),
    nc.Estimated.from_values(range(1, 500)),
    nc.Mixture(laws=[nc.Benford(), nc.Dirac(digit=49)], weights=[4, 1]),
    nc.EmpiricalLikelihood(mean=3, reference=nc.Benford()),
    nc.MaximumEntropy(mean=30, digits="first_two"),
    nc.CressieRead(mean=2, gamma=1),
]


@pytest.mark.parametrize("law", LAWS, ids=lambda law: law.kind)
def test_every_law_samples_and_round_trips(law):
    assert law.probabilities().sum() == pytest.approx(1)
    assert law.probabilities("first").shape == (9,)
    draws = law.sample(40_000)
    assert abs(draws.mean() - law.mean_digit()) <= 4 * draws.std() / 200 + 1e-12
    assert TypeAdapter(Law).validate_json(law.model_dump_json()) == law


def test_closed_forms():
    assert nc.Benford().probabilities() == pytest.approx(FIRST)
    assert nc.Benford().probabilities("second")[[0, 9]] == pytest.approx(
        [0.11968, 0.08500], abs=1e-5
    )
    assert nc.Benford().probabilities("third")[0] == pytest.approx(0.10178, abs=1e-5)
    assert nc.GeneralisedBenford(theta=0).probabilities("first_two") == pytest.approx(PAIRS)
    assert nc.GeneralisedBenford(theta=2).probabilities() == pytest.approx(
        np.diff(np.arange(1, 11) ** 2) / 99
    )
    assert LAWS[6].probabilities() == pytest.approx(0.8 * PAIRS + 0.2 * (np.arange(10, 100) == 49))
    assert nc.Dirac(digit=73).probabilities("second")[3] == 1


def test_laws_refuse_what_they_cannot_be():
    with pytest.raises(nc.OptionError, match="says nothing of the second digit"):
        nc.Dirac(digit=7).probabilities("second")
    with pytest.raises(ValidationError, match="sum to 1"):
        nc.Given(shares=[0.2] * 9)
    with pytest.raises(nc.OptionError, match="no mean yet"):
        nc.EmpiricalLikelihood().probabilities()
    for mean in (1, 9, 0.5, 12):
        with pytest.raises(nc.OptionError, match=r"strictly between .* 1 and 9"):
            nc.EmpiricalLikelihood(mean=mean).probabilities()


GAMMAS = st.sampled_from([-10, -2, -1, -0.5, 0, 1e-9, 2 / 3, 1, 2, 10])
REFERENCES = st.sampled_from([nc.Uniform(), nc.Benford(), nc.GeneralisedBenford(theta=-4)])


@given(GAMMAS, REFERENCES, st.floats(-12, 0.6), st.booleans(), st.booleans())
def test_solutions_meet_their_constraints_up_to_the_limits(gamma, reference, log_gap, high, pairs):
    values = np.arange(10, 100) if pairs else DIGITS
    end = values[-1] if high else values[0]
    mean = end - 10**log_gap if high else end + 10**log_gap
    p = nc.CressieRead(mean=mean, gamma=gamma, reference=reference).probabilities(
        "first_two" if pairs else "first"
    )
    assert p.min() >= 0
    assert p.sum() == pytest.approx(1, abs=1e-13)
    assert p @ (values - end) == pytest.approx(mean - end, rel=1e-9, abs=0)


@given(st.sampled_from([-2, -1, -0.5, 0, 0.5, 1, 2]), st.floats(1.8, 7.5), st.booleans())
def test_solutions_agree_with_a_general_optimiser(gamma, mean, bel):
    q = FIRST if bel else np.full(9, 1 / 9)

    def divergence(p):
        if gamma in (0, -1):
            return (p * np.log(p / q)).sum() if gamma == 0 else (q * np.log(q / p)).sum()
        return (p * ((p / q) ** gamma - 1)).sum() / (gamma * (gamma + 1))

    constraints = {"type": "eq", "fun": lambda p: [p.sum() - 1, p @ DIGITS - mean]}
    general = minimize(
        divergence,
        q,
        method="SLSQP",
        bounds=[(1e-9, 1)] * 9,
        constraints=constraints,
        tol=1e-13,
        options={"maxiter": 1000},
    )
    ours = nc.CressieRead(mean=mean, gamma=gamma, reference=nc.Given(shares=q)).solve()
    assert ours.probabilities == pytest.approx(general.x, abs=1e-4)
    assert ours.divergence == pytest.approx(general.fun, abs=1e-6)


def test_multiplier_bel_and_fitting():
    means = np.array([[1.5, 3.0], [5.5, 8.9]])
    solution = nc.EmpiricalLikelihood(reference=nc.Benford()).solve(means)
    by_formula = FIRST / (1 + solution.multiplier[..., None] * (DIGITS - means[..., None]))
    assert solution.probabilities == pytest.approx(by_formula)
    assert nc.EmpiricalLikelihood(
        mean=FIRST @ DIGITS, reference=nc.Benford()
    ).probabilities() == pytest.approx(FIRST, abs=1e-14)
    assert nc.EmpiricalLikelihood().fit([1, 20, 600]).mean == 3


def table(name):
    return nc.grendar_table(name)


def test_grendar_appendix_tables():
    def shares(name, row):
        return [table(name)[f"p{digit}"][row] for digit in DIGITS]

    printed = {
        ("a2", 0): "109 109 110 111 111 112 112 113 113",
        ("a2", 1): "270 174 129 102 85 72 63 56 50",
        ("a2", 2): "869 47 24 16 12 10 8 7 6",
        ("a2", 3): "186 154 131 114 101 90 82 75 69",
        ("a2", 4): "298 177 126 97 80 67 58 51 46",
        ("a2", 5): "300 177 125 97 79 67 58 51 46",
        ("a2", 6): "300 177 125 97 79 67 58 51 46",
        ("a2", 7): "336 177 120 91 73 61 53 46 41",
        ("a3", 0): "673 111 61 42 32 26 21 18 16",
        ("a3", 1): "395 173 111 82 65 53 46 40 35",
        ("a3", 2): "300 177 125 97 79 67 58 51 46",
        ("a3", 3): "208 161 132 111 96 85 76 68 62",
        ("a3", 4): "151 137 125 115 107 100 93 88 83",
        ("a3", 5): "111 111 111 111 111 111 111 111 111",
        ("a3", 6): "83 88 93 100 107 115 125 137 151",
        ("a4", 0): "598 176 83 49 32 22 17 13 10",
        ("a4", 1): "363 193 125 89 68 53 43 36 30",
        ("a4", 2): "301 176 125 97 79 67 58 51 46",
        ("a4", 3): "243 152 116 97 86 80 76 75 76",
        ("a4", 4): "205 132 104 91 85 84 87 97 116",
        ("a4", 5): "173 114 91 82 79 82 92 114 173",
        ("a4", 6): "147 97 79 72 71 76 89 122 247",
        ("a5", 0): "75 -65 -22 -7 0 4 4 5 6",
        ("a5", 6): "-64 -9 14 28 36 39 36 15 -96",
    }
    for (name, row), thousandths in printed.items():
        # Table A-5 is a difference of two rounded tables.
        assert shares(name, row) == pytest.approx(
            np.array(thousandths.split(), float) / 1000, abs=0.0012 if name == "a5" else 0.0006
        )
    assert table("a3")["r"].to_list() == pytest.approx(
        [0.925, 0.990, 1, 0.980, 0.932, None, -0.782], abs=0.0006
    )
    # The paper prints 1.000 at the mean 4.0.
    assert table("a4")["r"].to_list() == pytest.approx(
        [0.967, 1, 1, 0.996, 0.912, 0.457, 0.013], abs=0.001
    )


def test_grendar_table_1():
    # The inputs are shares rounded to 0.001. The paper's EL entries for Sales are misprints.
    rows = table("1")
    assert rows["el_chi2"].to_list() == pytest.approx(
        [21.4, 304.9, 1216.2, 5799.3, 13.6, 5.2, 12.3, 67.2], rel=0.015, abs=2
    )
    assert rows["benford_chi2"].to_list() == pytest.approx(
        [2605.8, 612.1, 5676.3, 6320.8, 9.3, 5.1, 12.2, 72.3], rel=0.015, abs=2
    )
    assert rows["el_kuiper"].to_list() == pytest.approx(
        [1.44, 8.26, 8.42, 34.25, 1.46, 0.55, 0.76, 3.69], rel=0.015, abs=0.1
    )
    assert rows["benford_kuiper"].to_list() == pytest.approx(
        [21.33, 11.21, 33.62, 25.79, 1.08, 0.58, 0.79, 3.53], rel=0.015, abs=0.1
    )
