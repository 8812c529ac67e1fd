"""The digits that a column has too often, and the amounts that cause that."""

from dataclasses import dataclass
from itertools import groupby

import numpy as np
import polars as pl

from newcomb import _core
from newcomb.base.arrays import Floats, Ints, Mask
from newcomb.inference.fit import LEVEL, FitRecord
from newcomb.inference.span import Span
from newcomb.laws.digits import Digits, digits_of, last_place
from newcomb.laws.fixed import Benford

_MOST_EXCESSES, _MOST_AMOUNTS = 5, 3
# With many values, a digit that is a few percent too common is more than chance, and no lead.
_LEAST_RATIO, _SPIKE_RATIO = 1.2, 3
# An amount is named if it makes this share of an excess, and amounts explain it with this share.
_NAMED, _EXPLAINING = 0.15, 0.5


@dataclass(frozen=True)
class Excess:
    """Some neighbouring digits that are too common, and the rows to look at."""

    digits: Digits
    cells: tuple[int, int]
    """The first and the last of them."""
    count: int
    expected: float
    z: float
    amounts: list[tuple[float, int]]
    """The repeated amounts that explain it, each with its count."""
    band: tuple[float, float] | None
    """Otherwise, the range of amounts in which most of it lies, if there is one."""
    rows: Ints
    """Where those amounts, that band, or all with these digits stand among the values."""

    @property
    def name(self) -> str:
        """The digits, as "50" or "45 to 49"."""
        return " to ".join(map(str, dict.fromkeys(self.cells)))

    @property
    def cause(self) -> str:
        """What makes the excess, in a sentence."""
        if self.amounts:
            (first, count), *others = self.amounts
            more = [f"{money(amount)} ({times:,} times)" for amount, times in others]
            rest = f", followed by {' and '.join(more)}" * bool(more)
            return f"The amount {money(first)} occurs {count:,} times{rest}."
        if self.band:
            low, high = map(money, self.band)
            return f"Most of the excess is among the {len(self.rows):,} from {low} to under {high}."
        return "They are spread over several powers of ten, and no one amount stands out."

    @property
    def sentence(self) -> str:
        """The excess and its cause, in words."""
        have = "start with" if self.digits.startswith("first") else f"have the {self.digits} digit"
        return (
            f"{self.count:,} values {have} {self.name}, where {self.expected:,.0f} are expected. "
            f"{self.cause}"
        )


def money(amount: float) -> str:
    """Write an amount with its cents, and with more digits only if it has them."""
    return f"{amount:,.2f}" if round(amount, 2) == amount else f"{amount:,}"


def excesses_of(
    fit: FitRecord, digits: Digits, values: Floats, span: Span, is_narrow: bool
) -> list[Excess]:
    """List the largest excesses in a fit to those of `values` that `span` tests.

    Where the values are too narrow for the law, only a spike above its neighbours counts.
    """
    from scipy.special import bdtrc

    shares, counts = fit.expected, fit.counts
    least_ratio = _LEAST_RATIO
    if is_narrow:
        shares, least_ratio = np.maximum(shares, _like_neighbours(counts) / fit.n), _SPIKE_RATIO
    elif span.is_cut and fit.law == Benford():
        shares = np.maximum(shares, span.cut_law(digits))
    expected = fit.n * shares
    # Bonferroni's bound over the cells.
    is_over = bdtrc(counts - 1, fit.n, shares) < LEVEL / len(counts)
    is_over &= counts >= least_ratio * expected
    if not is_over.any():
        return []
    ordered = span.tested
    own_digits = digits_of(ordered, digits).to_numpy()
    amounts = {
        at: _amounts(ordered[own_digits == fit.digit_values[at]], counts[at] - expected[at])
        for at in np.flatnonzero(is_over).tolist()
    }
    # Neighbours that no amount explains are one excess, as under a limit that is being avoided.
    places = enumerate(amounts)
    runs = [
        [at for _, at in run]
        for _, run in groupby(places, lambda own: (own[1] - own[0], amounts[own[1]] and own[1] + 1))
    ]

    def z_of(run: list[int]) -> float:
        usual = expected[run].sum()
        return float((counts[run].sum() - usual) / np.sqrt(max(usual * (1 - usual / fit.n), 1e-9)))

    found, all_digits = [], digits_of(values, digits).to_numpy()
    is_tested = (values >= span.low) & (values <= span.high)
    for run in sorted(runs, key=z_of, reverse=True)[:_MOST_EXCESSES]:
        cells = int(fit.digit_values[run[0]]), int(fit.digit_values[run[-1]])
        count, usual, named = int(counts[run].sum()), float(expected[run].sum()), amounts[run[0]]
        band = None if named else _band(span, digits, cells, count - usual)
        behind: Mask = is_tested & (all_digits >= cells[0]) & (all_digits <= cells[1])
        if named:
            behind &= np.isin(values, [amount for amount, _ in named])
        elif band:
            behind &= (values >= band[0]) & (values < band[1])
        found.append(
            Excess(digits, cells, count, usual, z_of(run), named, band, np.flatnonzero(behind))
        )
    return found


def _like_neighbours(counts: Ints) -> Floats:
    """Give the mean of the three cells before each, or of those after it if that is more."""
    sides = [
        np.mean([np.roll(counts, side * step) for step in (1, 2, 3)], axis=0) for side in (1, -1)
    ]
    return np.asarray(np.maximum(*sides))


def _amounts(ordered: Floats, surplus: float) -> list[tuple[float, int]]:
    repeated = _core.most_repeated(ordered, _MOST_AMOUNTS)
    named = [
        (amount, count)
        for amount, count in pl.DataFrame(repeated)["values", "counts"].iter_rows()
        if count - 1 >= _NAMED * surplus
    ]
    return named if sum(count - 1 for _, count in named) >= _EXPLAINING * surplus else []


def _band(
    span: Span, digits: Digits, cells: tuple[int, int], surplus: float
) -> tuple[float, float] | None:
    if not digits.startswith("first"):
        return None
    powers = np.log10(span.decades).round().astype(int) + 1 - last_place(digits)
    low, high = (
        np.array([float(f"{cell}e{power}") for power in powers])
        for cell in (cells[0], cells[1] + 1)
    )
    over = Span(span.tested).between(low, high) - span.usual(low, high)
    best = int(over.argmax())
    return (float(low[best]), float(high[best])) if over[best] > 2 / 3 * surplus else None
