"""Benjamini and Hochberg's false discovery rule."""

import numpy as np

from newcomb.base.arrays import Floats


def q_values(p_values: Floats, tests: int | None = None) -> Floats:
    """Give the smallest false discovery rate at which each p-value passes. NaN is skipped.

    `tests` counts all tests, where only the smallest p-values are given.
    """
    order = np.argsort(p_values)[: np.count_nonzero(~np.isnan(p_values))]
    scaled = p_values[order] * (tests or len(order)) / np.arange(1, len(order) + 1)
    q = np.full(len(p_values), np.nan)
    q[order] = np.minimum.accumulate(scaled[::-1])[::-1].clip(max=1)
    return q
