"""The tables of Grendar, Judge and Schechter (2007), computed afresh."""

from collections.abc import Callable, Sequence

import numpy as np
import polars as pl

from newcomb.base.arrays import Floats, Record
from newcomb.base.errors import OptionError
from newcomb.inference.conformance import fit_sample
from newcomb.laws.composite import EmpiricalLikelihood
from newcomb.laws.fixed import Benford

# The paper's inputs, from Rodriguez (2004): each set's size, mean first digit (Table A-2) and
# first-digit shares in thousandths (Table A-1).
_RODRIGUEZ = {
    "DJ Return 1": (6_162, 5.0336, (101, 110, 121, 103, 116, 119, 116, 107, 109)),
    "DJ Return 2": (22_598, 3.6055, (233, 189, 143, 117, 93, 75, 60, 50, 41)),
    "DJ Return 3": (5_044, 1.3898, (773, 145, 40, 21, 11, 5, 2, 2, 1)),
    "DJ Value": (18_392, 4.1734, (327, 140, 59, 53, 42, 61, 64, 140, 115)),
    "Sales": (11_566, 3.4523, (306, 174, 121, 97, 77, 65, 58, 52, 51)),
    "Total Assets": (11_565, 3.4416, (301, 177, 121, 99, 83, 65, 57, 51, 47)),
    "Net Income": (11_566, 3.4409, (301, 176, 123, 99, 85, 61, 59, 51, 46)),
    "Stock Prices": (8_584, 3.2632, (306, 197, 137, 93, 76, 59, 51, 41, 40)),
}
_MEANS = (2.0, 3.0, 3.44, 4.0, 4.5, 5.0, 5.5)


def _el(means: Sequence[float], bel: bool = False) -> Floats:
    return (
        (EmpiricalLikelihood(reference=Benford()) if bel else EmpiricalLikelihood())
        .solve(means)
        .probabilities
    )


def _correlation(a: Floats, b: Floats) -> float | None:
    return float(np.corrcoef(a, b)[0, 1]) if min(np.ptp(a), np.ptp(b)) > 1e-12 else None


def _laws(keys: Record, laws: Floats, correlated: bool = False) -> pl.DataFrame:
    correlations = (
        {"r": [_correlation(law, Benford().probabilities()) for law in laws]} if correlated else {}
    )
    return pl.DataFrame(
        keys | {f"p{digit}": laws[:, digit - 1] for digit in range(1, 10)} | correlations
    )


def _table_1() -> pl.DataFrame:
    rows = []
    for name, (size, mean, thousandths) in _RODRIGUEZ.items():
        counts = np.round(np.array(thousandths) * size / sum(thousandths))
        row: Record = {"data": name, "n": size, "mean": mean}
        for label, law in (("el", EmpiricalLikelihood(mean=mean)), ("benford", Benford())):
            row[f"{label}_r"] = _correlation(counts, law.probabilities())
            for statistic in ("chi2", "kuiper"):
                row[f"{label}_{statistic}"] = fit_sample(
                    None, "first", statistic, law, counts=counts, replicates=1
                ).statistic
        rows.append(row)
    return pl.DataFrame(rows)


def _table_a2() -> pl.DataFrame:
    sizes, means, _ = zip(*_RODRIGUEZ.values(), strict=True)
    return _laws({"data": list(_RODRIGUEZ), "n": sizes, "mean": means}, _el(means))


TABLES: dict[str, Callable[[], pl.DataFrame]] = {
    "grendar-table-1": _table_1,
    "grendar-table-a2": _table_a2,
    "grendar-table-a3": lambda: _laws({"mean": _MEANS}, _el(_MEANS), correlated=True),
    "grendar-table-a4": lambda: _laws({"mean": _MEANS}, _el(_MEANS, bel=True), correlated=True),
    "grendar-table-a5": lambda: _laws({"mean": _MEANS}, _el(_MEANS) - _el(_MEANS, bel=True)),
}


def grendar_table(number: str) -> pl.DataFrame:
    """Compute a table of Grendar et al. (2007).

    Args:
        number: The table: "1", or "A2" to "A5".
    """
    if (name := f"grendar-table-{str(number).lower().replace('-', '')}") not in TABLES:
        raise OptionError(f"number: must be 1, A2, A3, A4 or A5, not {number!r}")
    return TABLES[name]()
