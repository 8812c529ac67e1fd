"""The rates that a study found."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl

from newcomb import _core
from newcomb.base.arrays import Ints, Record, constant, joined, nullable, stack_frames
from newcomb.data.quality import Quality
from newcomb.reading.market import Market
from newcomb.studies.cerioli import beside_paper
from newcomb.studies.config import Cell, Study
from newcomb.studies.tallies import CURVE_LEVELS, Tally, decisions

_CELL = {
    "traders": pl.String,
    "m": pl.Int64,
    "n": pl.Int64,
    "contamination": pl.String,
    "tau": pl.Float64,
    "share": pl.Float64,
    "test": pl.String,
}
_COUNTED = _CELL | {"level": pl.Float64, "n_honest": pl.Int64, "n_fraudsters": pl.Int64}


def _with_errors(*rates: str) -> dict[str, type[pl.DataType]]:
    return {f"{rate}{part}": pl.Float64 for rate in rates for part in ("", "_se")}


_CURVES = _COUNTED | _with_errors("size", "power")
_RATES = _CURVES | _with_errors("fpr") | {"decision": pl.String} | _with_errors("precision", "fdr")
_P_VALUES = {"trader": pl.Int64, "fraudster": pl.Boolean, "p_value": pl.Float64}


@dataclass(frozen=True, eq=False, repr=False)
class StudyRecord:
    """One row of `rates` per cell and test and level, and per cell and screen and decision."""

    study: Study
    rates: pl.DataFrame
    curves: pl.DataFrame
    """Each test's `size` and `power` at each nominal `level` from near 0 to 1."""
    p_values: pl.DataFrame
    """Each `trader`'s `p_value` under each test, if the study has `keep_p_values`."""
    fingerprint: str
    """The market's."""
    quality: Quality
    """The account of the market's rows."""
    version: str = _core.VERSION

    @cached_property
    def beside_paper(self) -> pl.DataFrame:
        """Each `rate` that the study's `paper_table` has: `ours`, the `paper`'s, and their gap `z`.

        The gap is in standard errors, which count the simulation error of both sides.
        """
        return beside_paper(self.rates, self.study.paper_table)

    @classmethod
    def of(
        cls, study: Study, market: Market, tallies: Mapping[tuple[int, bool], Sequence[Tally]]
    ) -> Self:
        """Sum up the tallies of each cell, for its tests and for its screens."""
        tests = _distinct([test.label for test in study.tests])
        screens = _distinct([screen.label for screen in study.screens])
        rates: list[Record] = []
        curves: list[Record] = []
        p_values = [pl.DataFrame(schema=_CELL | _P_VALUES)]
        for index, cell in enumerate(study.cells()):
            keys, distinct = _keys(cell), cell.traders.distinct(market)
            if tested := tallies.get((index, False)):
                counts = np.array([own["counts"] for own in tested]).sum(axis=0, keepdims=True)
                rates += _rows(keys, tests, "level", study.levels, counts, distinct)
                if traced := [own["curves"] for own in tested if "curves" in own]:
                    counts = np.array(traced).sum(axis=0, keepdims=True)
                    staged = [
                        name for name, own in zip(tests, study.tests, strict=True) if own.own_level
                    ]
                    rows = _rows(keys, tests, "level", CURVE_LEVELS, counts, distinct)
                    curves += [row for row in rows if row["test"] not in staged]
                p_values += _p_values(keys, tests, tested) if study.keep_p_values else []
            if screened := tallies.get((index, True)):
                counts = np.array([own["counts"] for own in screened])
                rates += _rows(keys, screens, "decision", decisions(study), counts, distinct)
        return cls(
            study,
            pl.DataFrame(rates, _RATES),
            pl.DataFrame(curves, _CURVES),
            stack_frames(p_values),
            market.fingerprint,
            market.quality,
        )


def _keys(cell: Cell) -> Record:
    traders, fraud, _ = cell
    planted = (fraud.label, fraud.tau, fraud.share) if fraud else ("none", 0.0, 0.0)
    return dict(zip(_CELL, (traders.label, *traders.shape, *planted), strict=False))


def _rows(
    keys: Record,
    judges: Sequence[str],
    by: str,
    rules: Sequence[object],
    counts: Ints,
    distinct: float,
) -> Iterator[Record]:
    """Give the rates of each judge under each rule, from the counts in each market."""
    for judge, rule in np.ndindex(counts.shape[1:3]):
        honest, wrong, cheats, caught = counts[:, judge, rule].T
        row = keys | {"test": judges[judge], by: rules[rule]}
        row |= {"n_honest": int(honest.sum()), "n_fraudsters": int(cheats.sum())}
        row |= _rate("size", wrong, honest, distinct) | _rate("power", caught, cheats, distinct)
        row |= _rate("fpr", wrong, wrong + caught, distinct)
        row |= _rate("precision", caught, wrong + caught, distinct)
        if by == "decision":
            shares = wrong / np.maximum(wrong + caught, 1)
            error = shares.std(ddof=1) / math.sqrt(len(shares)) if len(shares) > 1 else None
            row |= {"fdr": shares.mean(), "fdr_se": error}
        yield row


def _rate(name: str, hits: Ints, trials: Ints, distinct: float) -> Record:
    if not (total := int(trials.sum())):
        return {}
    rate, markets = int(hits.sum()) / total, len(hits)
    error = math.sqrt(rate * (1 - rate) / min(total, distinct))
    if markets > 1:
        # The decisions within one screened market depend on one another.
        scatter = ((hits - rate * trials) ** 2).sum() * markets / (markets - 1)
        error = max(error, math.sqrt(scatter) / total)
    return {name: rate, f"{name}_se": error}


def _p_values(keys: Record, tests: Sequence[str], tallies: Sequence[Tally]) -> list[pl.DataFrame]:
    cheats = np.concatenate([own["fraudsters"] for own in tallies])
    cell = pl.DataFrame([keys], _CELL)
    return [
        joined(
            pl.DataFrame([own.new_from_index(0, len(cheats)) for own in cell]),
            constant("test", test, len(cheats)),
            pl.Series("trader", np.arange(1, len(cheats) + 1)),
            pl.Series("fraudster", cheats),
            nullable("p_value", np.concatenate([own["p_values"][at] for own in tallies])),
        )
        for at, test in enumerate(tests)
    ]


def _distinct(labels: list[str]) -> list[str]:
    repeats = Counter(labels)
    return [
        label if repeats[label] == 1 else f"{label} #{at}" for at, label in enumerate(labels, 1)
    ]
