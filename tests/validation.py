"""False alarms and power. `python -m tests.validation` prints the tables of docs/validation.md."""

import sys
from pathlib import Path

import newcomb as nc
import numpy as np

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


def power(markets, fraud, plantings, level=0.01):
    # A rate this low makes the screen resolve p-values down to the level.
    options = {"fdr": level} if level < 0.001 else {}
    found = [
        p_values(nc.plant(market, fraud, seed=seed).market, seed=seed, **options)
        for market in markets
        for seed in range(plantings)
    ]
    return np.mean(np.concatenate(found) <= level)


def _line(*cells):
    print("| " + " | ".join(cells) + " |")


def main(folder):
    markets = {
        name: nc.read(folder / f"{name}.parquet")
        for name in [*CUSTOMS, "online_retail", "korea_synthetic"]
    }
    for name, market in markets.items():
        tests = ("rescaling", "asymptotic", "exact", "market", "basket")
        shares = [f"{np.mean(p_values(market, test) <= 0.01):.1%}" for test in tests]
        traders, staged = (
            nc.screen(market, test).traders.drop_nulls("p_value")
            for test in ("rescaling", "two-stage")
        )
        low = (traders["n_low"] > traders["n_transactions"] / 4).mean()
        _line(
            name,
            str(traders.height),
            *shares,
            f"{staged['flagged'].mean():.1%}",
            str(traders["flagged"].sum()),
            f"{low:.1%}",
        )
    for habit in habits.HABITS:
        found = p_values(habit(np.random.default_rng(7), 10_000))
        _line(habit.__name__, f"{np.mean(found <= 0.01):.1%}", f"{np.mean(found <= 0.001):.2%}")
    independent = nc.Market(habits.benford(np.random.default_rng(7), 2_000, 100))
    groups = {
        "customs": ([markets[name] for name in CUSTOMS], 20),
        "retail": ([markets["online_retail"]], 2),
        "Benford": ([independent], 1),
    }
    for name, (group, plantings) in groups.items():
        _line(name, *(f"{power(group, fraud, plantings):.0%}" for fraud in FRAUDS.values()))
    customs = groups["customs"][0]
    _line("at 0.0001", *(f"{power(customs, fraud, 10, 1e-4):.0%}" for fraud in FRAUDS.values()))
    _line(
        "repeats kept",
        *(
            f"{power(customs, fraud.model_copy(update={'per': 'value'}), 20):.0%}"
            for fraud in FRAUDS.values()
        ),
    )


if __name__ == "__main__":
    main(Path(sys.argv[1] if len(sys.argv) > 1 else "../shared/data"))
