"""Single calls, against the fastest alternative."""

import warnings

import newcomb as nc
import numpy as np
import polars as pl
import polars_ds
import pybenford
from scipy.optimize import brentq

from tests import oracles
from tests.benchmarks.timing import best, faster, note

RNG = np.random.default_rng(0)


def amounts(size):
    return np.maximum(RNG.lognormal(7, 2, size).round(2), 0.01)


def digits(_):
    frame = pl.DataFrame({"value": amounts(10_000_000)})
    theirs = best(lambda: frame.select(polars_ds.query_first_digit_cnt("value")))
    faster(
        "Count digits of 10M floats",
        best(lambda: nc.digit_counts(frame["value"])),
        theirs,
        "polars-ds",
        45,
    )


def nulls(_):
    rows = nc.SyntheticMarket(traders=1_000, goods=200).generate().transactions.drop("row")
    goods = rows["product"].value_counts(sort=True)["product"][:5]
    own = pl.concat(rows.filter(product=good).head(40) for good in goods)
    market = nc.Market(pl.concat([rows, own.with_columns(trader=pl.lit("T1"))]))
    pools = [
        (part["value"] / part["quantity"], part["quantity"])
        for part in (rows.filter(product=good) for good in goods)
    ]
    basket = [((prices.to_numpy(), quantities.to_numpy()), 40) for prices, quantities in pools]
    laws = RNG.dirichlet(200 * oracles.FIRST, 5)
    literal = best(lambda: oracles.basket_null(RNG, basket, 10_000))
    summed = best(
        lambda: oracles.chi2(sum(RNG.multinomial(40, law, 10_000) for law in laws), oracles.FIRST)
    )
    test = nc.BasketTest(replicates=10_000)
    ours = best(lambda: test.null_distribution(market, "T1"))
    faster("Basket null, n=200, m=5, 10,000 replicates", ours, min(literal, summed), "NumPy", 50)

    for n in (50, 200, 500, 1_500, 5_000, 50_000, 1_000_000):
        market = nc.Market({"trader": ["T"] * n, "value": amounts(n)})
        for name, law in (("first", oracles.FIRST), ("first_two", oracles.PAIRS)):
            test = nc.ExactTest(digits=name)
            ours = best(lambda test=test, market=market: test.null_distribution(market, "T"), 0.3)
            theirs = best(lambda n=n, law=law: oracles.exact_null(RNG, n, law, 10_000), 0.3)
            faster(f"Exact null, n={n:,}, {len(law)} cells", ours, theirs, "NumPy", 5)


def asymptotic(_):
    values = amounts((10_000, 200))
    ids = pl.Series([f"T{number}" for number in range(10_000)]).gather(
        np.repeat(np.arange(10_000), 200)
    )
    frame = pl.DataFrame({"trader": ids, "value": values.ravel()})
    ours = best(lambda: nc.screen(frame, nc.AsymptoticTest()), 3)
    with warnings.catch_warnings(action="ignore"):
        theirs = best(
            lambda: [pybenford.BenfordAnalysis(own).first_digit() for own in values], 0, 2
        )
    faster("Asymptotic test, 10,000 traders x 200 rows", ours, theirs, "pybenford", 40)
    note("  without evidence", best(lambda: nc.screen(frame, nc.AsymptoticTest(), evidence=False)))


def diagnostics(_):
    def digit_test(digits):
        # pybenford's p-values are asymptotic too, and come with a Z for each digit.
        return lambda values: nc.conformance(values, digits, method="asymptotic").table

    pairs = {
        "first_digit": digit_test("first"),
        "second_digit": digit_test("second"),
        "third_digit": digit_test("third"),
        "first_two_digits": digit_test("first_two"),
        "first_three_digits": digit_test("first_three"),
        "last_two_digits": nc.last_digits,
        "summation": nc.summation,
        "second_order": nc.second_order,
        "mantissa_arc": nc.mantissa_arc,
        "distortion_factor": nc.distortion,
        "number_duplication": nc.duplicates,
    }
    for size, target in ((1_000_000, 3), (200, 1)):
        values = amounts(size)
        for name, ours in pairs.items():
            with warnings.catch_warnings(action="ignore"):
                theirs = best(
                    lambda name=name, values=values: getattr(
                        pybenford.BenfordAnalysis(values), name
                    )(),
                    0.2,
                )
            own = best(lambda ours=ours, values=values: ours(values), 0.2)
            faster(f"{name}, {size:,} values", own, theirs, "pybenford", target)


def optimiser(_):
    means, digit = RNG.uniform(1.2, 8.8, 100_000), np.arange(1, 10)

    def root(mean):
        gaps = digit - mean
        return brentq(
            lambda t: (gaps / (1 + t * gaps)).sum(), -1 / gaps[-1] + 1e-9, -1 / gaps[0] - 1e-9
        )

    ours = best(lambda: nc.EmpiricalLikelihood().solve(means))
    faster(
        "100,000 EL fits",
        ours,
        best(lambda: [root(mean) for mean in means[:2_000]]),
        "2,000 brentq",
        1,
    )
