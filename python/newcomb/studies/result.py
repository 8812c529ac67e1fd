"""The rates that a study found."""

import math
from collections import Counter
from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from newcomb import _core
from newcomb.base.arrays import Ints
from newcomb.data.quality import Quality
from newcomb.reading.market import Market
from newcomb.studies.config import Study

RATES = ("size", "power", "fpr")
_SCHEMA = {
    "traders": pl.String,
    "m": pl.Int64,
    "n": pl.Int64,
    "contamination": pl.String,
    "tau": pl.Float64,
    "share": pl.Float64,
    "test": pl.String,
    "level": pl.Float64,
    "n_honest": pl.Int64,
    "n_fraudsters": pl.Int64,
} | {f"{rate}{part}": pl.Float64 for rate in RATES for part in ("", "_se")}


@dataclass(frozen=True, eq=False, repr=False)
class StudyRecord:
    """One row of `rates` per cell, test and level."""

    study: Study
    rates: pl.DataFrame
    fingerprint: str
    """The market's."""
    quality: Quality
    """The account of the market's rows."""
    version: str = _core.VERSION

    @classmethod
    def of(cls, study: Study, market: Market, counts: Ints) -> Self:
        tests, cells = _distinct([test.label for test in study.tests]), study.cells()
        rows: list[tuple[object, ...]] = []
        for cell, test, level in np.ndindex(counts.shape[:3]):
            (traders, fraud, _), (honest, wrong, cheats, caught) = (
                cells[cell],
                counts[cell, test, level].tolist(),
            )
            distinct = traders.distinct(market)
            rates = (
                _rate(wrong, honest, distinct)
                + _rate(caught, cheats, distinct)
                + _rate(wrong, wrong + caught, distinct)
            )
            planted = (fraud.label, fraud.tau, fraud.share) if fraud else ("none", 0.0, 0.0)
            rows.append(
                (
                    traders.label,
                    *traders.shape,
                    *planted,
                    tests[test],
                    study.levels[level],
                    honest,
                    cheats,
                    *rates,
                )
            )
        return cls(
            study, pl.DataFrame(rows, _SCHEMA, orient="row"), market.fingerprint, market.quality
        )


def _rate(hits: int, trials: int, distinct: float) -> tuple[float | None, float | None]:
    if not trials:
        return None, None
    return hits / trials, math.sqrt(hits / trials * (1 - hits / trials) / min(trials, distinct))


def _distinct(labels: list[str]) -> list[str]:
    repeats = Counter(labels)
    return [
        label if repeats[label] == 1 else f"{label} #{at}" for at, label in enumerate(labels, 1)
    ]
