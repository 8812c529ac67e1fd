"""The figures that Cerioli et al. (2019) printed, and how far a study's rates are from them."""

import math
from collections.abc import Iterator, Mapping, Sequence
from itertools import product
from typing import NamedTuple

import polars as pl

# All are in thousandths, at the 1% level, and listed by n and the test.
# Tables 1 and 2 have the size at each of these m, up to n.
_M = (1, 5, 10, 20, 40, 80, 100, 200, 500)
_TABLE_1 = {
    (50, "asymptotic"): (53, 27, 18, 14, 11),
    (50, "two-stage"): (24, 3, 1, 0, 0),
    (100, "asymptotic"): (71, 45, 27, 16, 12, 11, 11),
    (100, "two-stage"): (49, 13, 4, 1, 0, 0, 0),
    (200, "asymptotic"): (94, 69, 47, 26, 16, 12, 11, 10),
    (200, "two-stage"): (70, 35, 13, 3, 1, 0, 0, 0),
    (500, "asymptotic"): (132, 126, 97, 62, 31, 17, 16, 12, 10),
    (500, "two-stage"): (103, 84, 49, 17, 3, 0, 0, 0, 0),
}
_TABLE_2 = {
    (50, "asymptotic first_two"): (64, 39, 35, 29, 26),
    (50, "exact first_two"): (40, 17, 13, 11, 10),
    (100, "asymptotic first_two"): (83, 48, 33, 23, 21, 20, 19),
    (100, "exact first_two"): (68, 32, 19, 13, 11, 10, 10),
    (200, "asymptotic first_two"): (102, 69, 43, 25, 18, 14, 16, 14),
    (200, "exact first_two"): (95, 59, 34, 18, 12, 10, 11, 9),
    (500, "asymptotic first_two"): (141, 125, 87, 52, 27, 16, 14, 12, 12),
    (500, "exact first_two"): (137, 120, 82, 47, 23, 13, 12, 10, 9),
}
# Tables 3 and 4 have m = n, and the power and the FPR at each share of fraudsters and each tau.
_TABLE_3 = {
    (50, "asymptotic"): (34, 865, 196, 546, 586, 302, 30, 779, 200, 346, 574, 178),
    (50, "two-stage"): (2, 0, 8, 0, 154, 13, 0, 1000, 19, 0, 133, 7),
    (100, "asymptotic"): (58, 788, 436, 297, 938, 184, 43, 705, 425, 175, 924, 97),
    (100, "two-stage"): (4, 0, 70, 54, 574, 3, 2, 667, 63, 0, 539, 2),
    (200, "asymptotic"): (60, 778, 810, 179, 1000, 151, 97, 484, 801, 109, 1000, 97),
    (200, "two-stage"): (6, 500, 356, 0, 964, 2, 5, 444, 345, 3, 959, 4),
    (500, "asymptotic"): (272, 401, 1000, 160, 1000, 154, 281, 226, 1000, 69, 1000, 81),
    (500, "two-stage"): (28, 263, 932, 0, 1000, 4, 29, 65, 928, 0, 1000, 0),
}
_TABLE_4 = {
    (50, "asymptotic"): (712, 218, 998, 199, 1000, 184, 696, 121, 996, 92, 1000, 108),
    (50, "two-stage"): (520, 763, 1000, 2, 1000, 2, 555, 5, 1000, 3, 1000, 1),
    (100, "asymptotic"): (876, 189, 1000, 188, 1000, 145, 891, 95, 1000, 83, 1000, 81),
    (100, "two-stage"): (972, 8, 1000, 4, 1000, 0, 980, 1, 1000, 3, 1000, 1),
    (200, "asymptotic"): (972, 169, 1000, 167, 1000, 150, 967, 91, 1000, 79, 1000, 76),
    (200, "two-stage"): (1000, 4, 1000, 6, 1000, 0, 1000, 2, 1000, 2, 1000, 0),
    (500, "asymptotic"): (1000, 171, 1000, 158, 1000, 176, 1000, 78, 1000, 94, 1000, 71),
    (500, "two-stage"): (1000, 6, 1000, 0, 1000, 0, 1000, 2, 1000, 3, 1000, 3),
}
# Table 5 has m = 1: the size, and then the power and the FPR at each contamination and tau.
_TABLE_5 = {
    (100, "asymptotic"): (71, 414, 716, 928, 600, 1000, 579, 1000, 572),
    (100, "market"): (10, 0, 1000, 0, 1000, 850, 167, 1000, 180),
    (100, "basket"): (11, 350, 329, 864, 179, 990, 161, 1000, 144),
    (200, "asymptotic"): (94, 812, 683, 1000, 630, 1000, 648, 1000, 634),
    (200, "market"): (10, 0, 1000, 0, 1000, 878, 157, 1000, 187),
    (200, "basket"): (12, 678, 213, 934, 182, 998, 153, 992, 175),
    (500, "asymptotic"): (132, 1000, 719, 1000, 714, 1000, 708, 1000, 717),
    (500, "market"): (10, 4, 983, 0, 1000, 776, 173, 1000, 154),
    (500, "basket"): (10, 894, 189, 938, 149, 996, 171, 1000, 143),
}
_TABLES: list[Mapping[tuple[int, str], Sequence[int]]] = [
    _TABLE_1,
    _TABLE_2,
    _TABLE_3,
    _TABLE_4,
    _TABLE_5,
]
_KEYS = ("traders", "test", "contamination", "tau", "share")
_SCHEMA = {"traders": pl.String, "m": pl.Int64, "n": pl.Int64, "test": pl.String}
_SCHEMA |= {"contamination": pl.String, "tau": pl.Float64, "share": pl.Float64, "rate": pl.String}
_SCHEMA |= dict.fromkeys(("ours", "paper", "se", "z"), pl.Float64)
_HONEST = ("none", 0.0, 0.0, "size")
# The variance that rounding to three decimals adds.
_ROUNDING = 0.001**2 / 12


class _Figure(NamedTuple):
    m: int
    n: int
    test: str
    what: tuple[str, float, float, str]
    """The contamination, its tau, the share of fraudsters, and the rate."""
    thousandths: int
    traders: int
    """How many the paper simulated."""


def _printed(table: int) -> Iterator[_Figure]:
    for (n, test), row in _TABLES[table - 1].items():
        if table <= 2:
            for m, size in zip(_M, row, strict=False):
                yield _Figure(m, n, test, _HONEST, size, 85_500 if table == 1 else 28_500)
        elif table <= 4:
            fraud = "uniform" if table == 3 else "dirac"
            across = product((0.05, 0.1), (0.2, 0.5, 0.8), ("power", "fpr"))
            for (share, tau, rate), figure in zip(across, row, strict=True):
                yield _Figure(n, n, test, (fraud, tau, share, rate), figure, 10_000)
        else:
            yield _Figure(1, n, test, _HONEST, row[0], 10_000 if test == "basket" else 85_500)
            cells = product(("uniform", "dirac"), (0.5, 0.8), (0.05,), ("power", "fpr"))
            for what, figure in zip(cells, row[1:], strict=True):
                yield _Figure(1, n, test, what, figure, 10_000)


def beside_paper(rates: pl.DataFrame, table: int | None) -> pl.DataFrame:
    """Set each figure of a table beside the rate of the same cell, where the study has that."""
    ours = {
        tuple(row[key] for key in _KEYS): row
        for row in rates.iter_rows(named=True)
        if row["level"] == 0.01
    }
    rows = []
    for m, n, test, (*fraud, rate), thousandths, traders in _printed(table) if table else ():
        if (row := ours.get((f"m={m}, n={n}", test, *fraud))) is None:
            continue
        honest, cheats, paper = row["n_honest"], row["n_fraudsters"], thousandths / 1000
        picked = (row["size"] or 0) * honest + (row["power"] or 0) * cheats
        error = gap = None
        if row[rate] is not None:
            # Were the two rates equal, the paper would have as many trials for each trader.
            trials = {"size": honest, "power": cheats, "fpr": picked}[rate]
            theirs = trials * traders / (honest + cheats)
            pooled = (row[rate] * trials + paper * theirs) / (trials + theirs)
            error = math.sqrt(pooled * (1 - pooled) * (1 / trials + 1 / theirs) + _ROUNDING)
            gap = (row[rate] - paper) / error
        rows.append((row["traders"], m, n, test, *fraud, rate, row[rate], paper, error, gap))
    return pl.DataFrame(rows, _SCHEMA, orient="row")
