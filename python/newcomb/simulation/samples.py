"""Synthetic files for the manual's examples, written as an office's systems would write them."""

import numpy as np
import polars as pl

from newcomb.base import portable

_TRADERS, _ROWS = 240, 18_000
# Each kind of goods has its tariff code, its price per kilogram and its kilograms per piece.
_GOODS = [
    ("8508.11.00", "Vacuum cleaner, bagless, 800 W", 11.0, 5.2),
    ("8508.11.00", "Robot vacuum cleaner with dock", 42.0, 3.9),
    ("8516.71.00", "Filter coffee maker, 12 cups", 8.5, 2.1),
    ("8516.71.00", "Espresso machine with grinder", 27.0, 9.4),
    ("6403.99.00", "Leather shoes for men", 31.0, 0.9),
    ("6403.99.00", "Safety boots, steel toe", 13.0, 1.6),
    ("8712.00.30", "City bicycle, steel frame", 9.0, 16.0),
    ("8712.00.30", "Racing bicycle, carbon frame", 140.0, 8.1),
    ("9401.31.00", "Office chair, mesh back", 5.5, 14.0),
    ("4011.10.00", "Car tyre 205/55 R16", 4.6, 8.8),
]
_ORIGINS = ("CN", "VN", "TR", "IN", "PL")


def sample_export(seed: int = 0) -> bytes:
    """Write a year of imports, in which three importers cheat, each in another way.

    It has a title, semicolons, decimal commas, a few corrections and a total row.
    """
    rng = np.random.default_rng([seed, 2])
    chances = rng.lognormal(0, 1, _TRADERS)
    trader = rng.choice(_TRADERS, _ROWS, p=chances / chances.sum())
    line = 3 * trader + rng.integers(3, size=_ROWS)
    kind = rng.integers(len(_GOODS), size=3 * _TRADERS)[line]
    codes, descriptions, prices, hefts = (np.array(own)[kind] for own in zip(*_GOODS, strict=True))
    pieces = np.ceil(rng.lognormal(rng.normal(3.6, 0.6, 3 * _TRADERS)[line], 1.1))
    weights = (pieces * hefts * rng.lognormal(0, 0.03, _ROWS)).round(1)
    values = weights * prices * rng.lognormal(rng.normal(0, 0.1, 3 * _TRADERS)[line], 0.06)

    cutter, inventor = (trader == own for own in np.argsort(chances)[[-30, -20]])
    values[cutter] *= 0.4
    invented = inventor & (rng.random(_ROWS) < 0.4)
    values[invented] = portable.decade(values[invented]) * rng.uniform(4.7, 4.8, invented.sum())
    is_over = (values > 5_000) & (values < 9_000) & ~cutter & ~inventor
    lowered = is_over & (trader == np.argsort(np.bincount(trader[is_over]), kind="stable")[-3])
    values[lowered] = rng.uniform(4_800, 5_000, lowered.sum())
    values[rng.random(_ROWS) < 0.001] *= -1

    days = np.datetime64("2026-01-01") + np.sort(rng.integers(365, size=_ROWS))
    ids = [f"{417 + 37 * own:05}" for own in trader.tolist()]
    table = pl.DataFrame(
        {
            "Declaration No": [f"26IM{number:06}" for number in range(1, _ROWS + 1)],
            "Date": pl.Series(days).dt.strftime("%d/%m/%Y"),
            "Importer ID": ids,
            "Importer Name": [f"Sample Company {own + 1} Ltd" for own in trader.tolist()],
            "HS Code": codes,
            "Description of goods": descriptions,
            "Origin": np.array(_ORIGINS)[line % len(_ORIGINS)],
            "Quantity": pieces.astype(np.int64),
            "Net weight (kg)": weights,
            "CIF value (EUR)": values.round(2),
        }
    )
    body = table.write_csv(separator=";", decimal_comma=True)
    total = f"{table['CIF value (EUR)'].round().sum():.0f}"
    return f"Synthetic import declarations, 2026\n\n{body}Total;;;;;;;;;{total}\n".encode()


def sample_ledger(seed: int = 0) -> bytes:
    """Write a year of payments, with a standing fee, split invoices and a few paid twice."""
    rng, size = np.random.default_rng([seed, 3]), 12_000
    vendors = rng.zipf(1.4, size) % 300
    amounts = portable.power(10, rng.normal(2.9, 0.8, size)).round(2).clip(0.01)
    vendors[:260], amounts[:260] = 77, 75
    vendors[260:400], amounts[260:400] = 140, rng.uniform(4_800, 5_000, 140).round(2)
    days = np.r_[np.arange(260), rng.integers(365, size=size - 260)]
    table = pl.DataFrame(
        {
            "Vendor": [f"V{own:03}" for own in vendors.tolist()],
            "Invoice No": [f"F{own:06}" for own in rng.permutation(size).tolist()],
            "Date": np.datetime64("2026-01-01") + days,
            "Amount": amounts,
        }
    )
    paid = pl.concat([table, table.tail(4)]).sort("Date", "Invoice No")
    return f"Synthetic payments, 2026\n{paid.write_csv(float_precision=2)}".encode()
