"""The floor and the cap at which a file's values were cut off, whatever strays lie beyond them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from newcomb import _core
from newcomb.base.arrays import Floats, Ints
from newcomb.reading.market import Market

# Positive floats order as their bits do. Dropping the low ones leaves bins about 0.1% wide.
_DROPPED_BITS = 43
# An edge has at most the first share of the values beyond it, and over the second within a
# quarter of it. The 5% inside it hold this many times the values of the 5% outside.
_STRAYS, _CROWD, _CONTRAST = 0.02, 0.02, 8
# In the core's weights, this is all the rows of three large traders.
_FEWEST_AT_EDGE, _ROW = 60 * 1024, 1024


class Cut(NamedTuple):
    """The limits of a file's values, each None if there is none."""

    floor: float | None = None
    cap: float | None = None


@dataclass(frozen=True)
class Spread:
    """The weight of the values in each narrow bin that has any. Large traders weigh alike."""

    bins: Ints
    counts: Ints

    @classmethod
    def of(cls, market: Market) -> Self:
        counts = _core.spread(market.traders.codes, market.trader_sizes, market.rows.value)
        bins = np.flatnonzero(counts)
        return cls(bins, counts[bins].astype(np.int64))

    @classmethod
    def merged(cls, parts: Sequence[Self]) -> Self:
        bins, places = np.unique(np.concatenate([own.bins for own in parts]), return_inverse=True)
        counts = np.bincount(places, np.concatenate([own.counts for own in parts]))
        return cls(bins, counts.astype(np.int64))

    def quantile(self, level: float) -> float:
        """Give the value under which about this share of the weight lies."""
        at = np.searchsorted(np.cumsum(self.counts), level * self.counts.sum())
        return float((self.bins[at] << _DROPPED_BITS).view(np.float64))

    @cached_property
    def cut(self) -> Cut:
        lows, highs = (((self.bins + step) << _DROPPED_BITS).view(np.float64) for step in (0, 1))
        with np.errstate(all="ignore"):
            cap, floor = _edge(highs, self.counts), _edge(1 / lows[::-1], self.counts[::-1])
        return Cut(
            None if floor is None else _roundest(lows[::-1][floor], 0.99),
            None if cap is None else _roundest(lows[cap], 1.01),
        )


def _edge(tops: Floats, counts: Ints) -> int | None:
    """Find the bin, among increasing ones, after which the values stop most abruptly."""
    reached = np.append(0, np.cumsum(counts))

    def up_to(factor: float) -> Ints:
        return reached[np.searchsorted(tops, tops * factor, "right")]

    here, total = reached[1:], reached[-1]
    inside, outside = here - up_to(1 / 1.05), up_to(1.05) - here
    # One amount that recurs at the top is no edge, so the band below it must be filled too.
    is_edge = (
        (total - here <= _STRAYS * total)
        & (here - up_to(1 / 1.25) > max(_CROWD * total, _FEWEST_AT_EDGE))
        & (up_to(1 / 1.05) - up_to(1 / 1.25) > _CROWD * total / 2)
        & (inside >= _CONTRAST * (outside + _ROW))
    )
    return int(np.argmax((inside - _CONTRAST * outside) * is_edge)) if is_edge.any() else None


def _roundest(edge: float, reach: float) -> float:
    """Give the roundest number between an edge and a little way beyond it."""
    low, high = sorted((edge, edge * reach))
    candidates = (float(f"{edge:.{digits}e}") for digits in range(3))
    return next(
        (own for own in candidates if low <= own <= high * 1.002), float(f"{edge * reach**0.3:.3e}")
    )
