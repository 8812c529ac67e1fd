"""Arithmetic whose last bits are the same on every processor.

NumPy and BLAS choose their code by the processor, and one bit in a law changes what a seed draws.
"""

from collections.abc import Callable
from functools import cache, partial

import numpy as np
from numpy.typing import ArrayLike

from newcomb import _core
from newcomb.base.arrays import Floats


def _shaped(function: Callable[..., Floats], *arguments: ArrayLike) -> Floats:
    arrays = np.broadcast_arrays(*(np.asarray(own, np.float64) for own in arguments))
    return function(*(np.array(own).ravel() for own in arrays)).reshape(arrays[0].shape)


exp, expm1, log, log1p, log10, sin, erfc = (
    partial(_shaped, partial(_core.elementwise, name))
    for name in ("exp", "expm1", "log", "log1p", "log10", "sin", "erfc")
)
power = partial(_shaped, _core.powers)


def dot(weights: ArrayLike, rows: ArrayLike) -> Floats:
    """Sum the rows, or the items, each times its weight."""
    each = np.asarray(rows, np.float64)
    return np.asarray((np.reshape(weights, (-1,) + (1,) * (each.ndim - 1)) * each).sum(axis=0))


def decade(values: ArrayLike) -> Floats:
    """Give the largest power of ten that is not over each value."""
    return power(10, np.floor(log10(values)))


def chi_square_tail(freedom: int, scores: ArrayLike) -> Floats:
    """Give the chance of a chi-square over each score, kept above zero."""
    tails = _shaped(partial(_core.chi_square_tails, freedom), scores)
    return np.asarray(np.maximum(tails, np.finfo(np.float64).tiny))


@cache
def chi_square_point(freedom: int, tail: float) -> float:
    """Give the chi-square that is passed with this chance."""
    low, high = 0.0, 2.0 * freedom + 200
    while low < (middle := (low + high) / 2) < high:
        low, high = (middle, high) if chi_square_tail(freedom, middle) > tail else (low, middle)
    return high
