"""False alarms and power. `python -m tests.validation` prints the tables of docs/validation.md."""

import sys
from itertools import product
from pathlib import Path

import newcomb as nc
import numpy as np
import polars as pl

from tests import habits

CUSTOMS = ["india_pharma", "peru_machinery", "aid_shipments"]
FRAUDS = {
    "uniform 0.5": nc.UniformFraud(tau=0.5, share=1),
    "uniform 0.8": nc.UniformFraud(tau=0.8, share=1),
    "Dirac 0.2": nc.DiracFraud(tau=0.2, share=1),
    "half to 4-6": nc.LawFraud(
        tau=0.5, share=1, law=nc.Given(shares=[0, 0, 0, 1 / 3, 1 / 3, 1 / 3, 0, 0, 0])
    ),
}


def p_values(market, test="rescaling", **options):
    return (
        nc.screen(market, test, evidence=False, **options)
        .traders["p_value"]
        .drop_nulls()
        .to_numpy()
    )


def _planted(markets, fraud, plantings):
    for market in markets:
        for seed in range(plantings):
            planted = nc.plant(market, fraud, seed=seed, min_transactions=50)
            traders = nc.screen(planted.market, seed=seed, evidence=False).traders
            yield traders.filter(pl.col("trader").is_in(planted.fraudsters["trader"].implode()))


def power(markets, fraud, plantings):
    """The share of fraudsters with p <= 0.01."""
    return (
        pl.concat(own.select("p_value") for own in _planted(markets, fraud, plantings))["p_value"]
        <= 0.01
    ).mean()


def flagged(markets, fraud, plantings):
    """The share of fraudsters who are flagged, where they are 2% of the traders with 50 rows."""
    own = (
        traders["flagged"]
        for traders in _planted(markets, fraud.model_copy(update={"share": 0.02}), plantings)
    )
    return pl.concat(own).mean()


def bunching(markets, tau):
    """The share of threshold fraudsters with a strong finding, for a limit near the median."""
    found = []
    for market, seed in product(markets, range(10)):
        limit = float(f"{np.median(market.values):.0e}")
        fraud = nc.ThresholdFraud(threshold=limit, tau=tau, share=0.05)
        planted = nc.plant(market, fraud, seed=seed, min_transactions=50)
        findings = nc.screen(planted.market, detectors=["thresholds"], thresholds=[limit]).findings
        strong = set(findings.filter(grade="strong")["trader"])
        found += [own in strong for own in planted.fraudsters["trader"]]
    return np.mean(found)


def _line(*cells):
    print("| " + " | ".join(cells) + " |")


def main(folder):
    markets = {
        name: nc.read(folder / f"{name}.parquet")
        for name in [*CUSTOMS, "online_retail", "korea_synthetic"]
    }
    markets |= {
        name: nc.read(folder.with_name("trade") / f"{name}.parquet")
        for name in ("india_rice", "inspected_sales")
    }
    for name, market in markets.items():
        tests = ("rescaling", "asymptotic", "exact", "market", "basket")
        found = [p_values(market, test) for test in tests]
        staged = nc.screen(market, "two-stage", evidence=False).traders.drop_nulls("p_value")[
            "flagged"
        ]
        flags = nc.screen(market, evidence=False).flagged.height
        shares = [f"{np.mean(own <= 0.01):.1%}" for own in found]
        _line(
            name,
            f"{len(found[0]):,}",
            shares[0],
            str(flags),
            f"{len(staged):,}",
            *shares[1:],
            f"{staged.mean():.0%}",
        )
    for habit, sweep in habits.sweep().items():
        results = [nc.screen(habits.drawn(500, 7, **own), evidence=False) for own in sweep]
        flags = [own.flagged.height / 500 for own in results]
        moderate = np.mean([(own.findings["grade"] == "moderate").sum() / 500 for own in results])
        _line(habit, f"{np.mean(flags):.2%}", f"{max(flags):.1%}", f"{moderate:.0%}")
    independent = nc.Market(habits.benford(np.random.default_rng(7), 2_000, 100))
    one_good = nc.IdealisedTraders(m=1, n=500).draw(nc.SyntheticMarket().generate(), 1_000)
    groups = {
        "customs": ([markets[name] for name in CUSTOMS], 20, 100),
        "retail": ([markets["online_retail"]], 2, 5),
        "Benford": ([independent], 1, 5),
        "one good": ([one_good], 1, 10),
    }
    for name, (group, plantings, sparse) in groups.items():
        _line(
            name,
            *(
                f"{flagged(group, fraud, sparse):.0%} ({power(group, fraud, plantings):.0%})"
                for fraud in FRAUDS.values()
            ),
        )
    for name in ("customs", "retail"):
        _line(name, *(f"{bunching(groups[name][0], tau):.0%}" for tau in (0.2, 0.5, 0.8)))


if __name__ == "__main__":
    main(Path(sys.argv[1] if len(sys.argv) > 1 else "../shared/data"))
