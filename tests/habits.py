"""Synthetic honest traders."""

import newcomb as nc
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


def drawn(count, seed=0, **habit):
    return nc.HabitTraders(**habit).draw(None, count, seed=seed)


def sweep(sizes=(30, 60, 200, 1000)):
    """Each habit at several sizes, shares and drifts."""
    drifts = (0.005, 0.02, 0.08)
    settings = {
        "invoice": [
            {"share": share, "drift": drift} for share in (0.05, 0.2, 1) for drift in drifts
        ],
        "growing_invoice": [{"share": share} for share in (0.1, 0.3, 1)],
        "budget": [{"drift": drift} for drift in (0.15, 0.3, 0.5)],
        "lots": [{"drift": drift} for drift in drifts],
        "cap": [{"share": share, "limit": limit} for share in (0.2, 1) for limit in (150, 1000)],
        "floor": [{"share": share, "limit": limit} for share in (0.2, 1) for limit in (150, 1000)],
        "round_invoices": [{"drift": drift} for drift in drifts],
        "list_prices": [{"drift": drift} for drift in drifts],
    }
    return {
        habit: [{"habit": habit, "n": n, **one} for n in sizes for one in own]
        for habit, own in settings.items()
    }
