"""Simulated honest traders, 200 rows each, whose habits trip digit tests."""

import numpy as np
import polars as pl

ROWS = 200


def table(quantities, values):
    traders = np.repeat(np.arange(len(values)), values.shape[1])
    return pl.DataFrame(
        {"trader": traders, "quantity": quantities.ravel(), "value": values.ravel().round(2)}
    )


def ordinary(rng, traders, rows=ROWS, price_spread=0.5):
    quantities = np.ceil(rng.lognormal(rng.uniform(2, 6, (traders, 1)), 1.2, (traders, rows)))
    prices = 10 ** rng.uniform(0, 2, (traders, 1)) * rng.lognormal(0, price_spread, (traders, rows))
    return quantities, quantities * prices


def benford(rng, traders, rows):
    quantities = 10 ** rng.uniform(0, 3, (traders, rows))
    return table(quantities, quantities * 10 ** rng.uniform(1, 2, (traders, rows)))


def _drift(rng, traders):
    return 1 + rng.uniform(-0.07, 0.07, (traders, ROWS))


def one_invoice(rng, traders):
    return table(
        ordinary(rng, traders)[0], 10 ** rng.uniform(3, 5, (traders, 1)) * _drift(rng, traders)
    )


def decimal_lots(rng, traders):
    lots = rng.choice([100.0, 1_000.0, 10_000.0], (traders, ROWS))
    return table(lots, lots * 10 ** rng.uniform(0, 2, (traders, 1)) * _drift(rng, traders))


def ninety_nine(rng, traders):
    pieces = rng.integers(1, 13, (traders, ROWS)).astype(float)
    return table(pieces, pieces * (np.ceil(rng.lognormal(3, 1, (traders, ROWS))) - 0.01))


def _cut(rng, traders, kept):
    quantities = np.ceil(rng.lognormal(4, 1.2, (traders, 6 * ROWS)))
    prices = rng.lognormal(
        np.log(1000) - 4 + rng.normal(0, 0.4, (traders, 1)), 1.2, quantities.shape
    )
    return (
        table(quantities, quantities * prices)
        .filter(kept)
        .group_by("trader", maintain_order=True)
        .head(ROWS)
    )


def cut_below(rng, traders):
    return _cut(rng, traders, pl.col("value") >= 1000)


def cut_above(rng, traders):
    return _cut(rng, traders, pl.col("value") <= 1000)


def recurring_invoice(rng, traders):
    quantities, values = ordinary(rng, traders)
    amount = np.median(values, axis=1, keepdims=True) * 10 ** rng.uniform(-0.5, 0.5, (traders, 1))
    return table(
        quantities, np.where(rng.random(values.shape) < 0.2, amount * _drift(rng, traders), values)
    )


HABITS = [one_invoice, decimal_lots, ninety_nine, cut_below, cut_above, recurring_invoice]
