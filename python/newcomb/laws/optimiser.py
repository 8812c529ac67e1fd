"""The law closest to a reference among those with a given mean (Grendar et al. 2007, eq. 2.3).

With e the distance of a digit from the end that the mean leans to, every Cressie-Read solution is
the reference times (1 - gamma t e)^(1/gamma), normalised, for one t >= 0. Its mean falls steadily
with t, and no term cancels as the mean nears its limit. A table of that curve brackets every root
at once, and Newton's method finishes them together.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from newcomb.base import portable
from newcomb.base.arrays import Floats, Ints
from newcomb.base.errors import OptionError

_TOLERANCE = 1e-14
_MOST_STEPS = 100
# Cells per batch, which keeps the working arrays in the cache.
_BATCH = 40_000
_TILTS = np.append(
    0, portable.power(10, np.r_[np.linspace(-6, 4, 1200), np.linspace(4.3, 280, 300)])
)


@dataclass(frozen=True)
class Solution:
    """The closest laws, one for each mean asked for."""

    probabilities: Floats
    """The digits run along the last axis."""
    multiplier: Floats
    """Lambda in p = q (1 - gamma lambda (d - mean))^(1/gamma), up to a constant: eq. 3.3 for EL."""
    reference: Floats
    gamma: float

    @cached_property
    def divergence(self) -> Floats:
        """The Cressie-Read divergence from the reference (eq. 2.2), or its limit."""
        from scipy.special import rel_entr

        possible = self.reference > 0
        p, q, gamma = self.probabilities[..., possible], self.reference[possible], self.gamma
        if gamma in (0, -1):
            terms = rel_entr(p, q) if gamma == 0 else rel_entr(q, p)
        else:
            terms = (q * portable.power(p / q, gamma + 1) - p) / (gamma * (gamma + 1))
        return np.asarray(terms.sum(axis=-1), np.float64)


def closest(reference: Floats, digits: Ints, means: ArrayLike, gamma: float) -> Solution:
    """Minimise the divergence from `reference`, a law on `digits`, for each of `means`."""
    wanted = np.asarray(means, dtype=np.float64)
    flat, possible = wanted.ravel(), np.flatnonzero(reference > 0)
    lowest, highest = digits[possible[0]], digits[possible[-1]]
    if len(impossible := flat[~((flat > lowest) & (flat < highest))]):
        raise OptionError(
            f"mean: must lie strictly between the smallest and the largest possible digit, "
            f"{lowest} and {highest}, not {impossible[0]:g}"
        )
    probabilities, multiplier = np.zeros((len(flat), len(digits))), np.empty(len(flat))
    leans_low = flat <= portable.dot(reference, digits)
    for side, end, sign in ((leans_low, lowest, 1), (~leans_low, highest, -1)):
        if not len(rows := np.flatnonzero(side)):
            continue
        curve = _Curve(reference, np.where(reference > 0, sign * (digits - end), 0.0), gamma)
        for batch in np.array_split(rows, 1 + len(rows) * len(digits) // _BATCH):
            targets = sign * (flat[batch] - end)
            tilts, laws = curve.solve(targets)
            probabilities[batch] = laws.T
            multiplier[batch] = sign * tilts / (1 - gamma * tilts * targets)
    shaped = probabilities.reshape(*wanted.shape, len(digits))
    return Solution(shaped, multiplier.reshape(wanted.shape), reference, gamma)


class _Curve:
    """The mean distance from one end, as a function of the tilt t."""

    def __init__(self, reference: Floats, distances: Floats, gamma: float) -> None:
        self.reference, self.distances, self.gamma = reference[:, None], distances, gamma
        self.table = np.minimum.accumulate(portable.dot(distances, self.laws(_TILTS)[0]))

    def laws(self, tilts: Floats) -> tuple[Floats, Floats]:
        """Give the laws, one per column, and minus the derivative of each log weight."""
        distances, gamma = self.distances[:, None], self.gamma
        shrunk = distances * (-gamma * tilts)
        with np.errstate(divide="ignore"):
            if gamma == -1:
                weights = 1 / (1 + shrunk)
                slopes = distances * weights
            elif gamma == 0:
                weights, slopes = portable.exp(distances * -tilts), distances
            else:
                weights = portable.exp(portable.log1p(np.maximum(shrunk, -1)) / gamma)
                slopes = distances / np.where(shrunk > -1, 1 + shrunk, np.inf)
        weights *= self.reference
        weights *= 1 / weights.sum(axis=0)
        return weights, slopes

    def solve(self, targets: Floats) -> tuple[Floats, Floats]:
        above = np.searchsorted(-self.table, -targets).clip(1, len(_TILTS) - 1)
        low, high, near, far = (
            _TILTS[above - 1],
            _TILTS[above],
            self.table[above - 1],
            self.table[above],
        )
        along = np.divide(near - targets, near - far, out=np.zeros_like(near), where=near > far)
        tilts = low + (high - low) * along.clip(0, 1)
        for _ in range(_MOST_STEPS):
            laws, slopes = self.laws(tilts)
            means = portable.dot(self.distances, laws)
            excess = means - targets
            settled = np.abs(excess) <= _TOLERANCE * targets
            if settled.all():
                return tilts, laws
            low, high = np.where(excess > 0, tilts, low), np.where(excess < 0, tilts, high)
            rates = laws * slopes
            with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
                newton = tilts + excess / (
                    portable.dot(self.distances, rates) - means * rates.sum(axis=0)
                )
            step = np.where((newton > low) & (newton < high), newton, (low + high) / 2)
            tilts = np.where(settled, tilts, step)
        # For gamma over 1 a weight can vanish between two neighbouring floats. Mixing the laws on
        # either side then meets the mean.
        lower, upper = self.laws(low)[0], self.laws(high)[0]
        over, under = (
            portable.dot(self.distances, lower) - targets,
            targets - portable.dot(self.distances, upper),
        )
        share = np.divide(under, over + under, out=np.zeros_like(over), where=over + under > 0)
        return tilts, np.where(settled, laws, upper + (lower - upper) * share.clip(0, 1))
