"""Slow, literal versions of what the core does, written from the definitions alone."""

from decimal import Decimal

import numpy as np

FIRST = np.log10(1 + 1 / np.arange(1, 10))
PAIRS = np.log10(1 + 1 / np.arange(10, 100))


def printed_digits(value, width):
    """The first digits of the decimal that `value` prints as."""
    digits = "".join(map(str, Decimal(str(value)).as_tuple().digits)).lstrip("0")
    return int(digits.ljust(width, "0")[:width])


def leading(values, width):
    """The same for many values that are not within 1e-12 under a boundary."""
    logs = np.log10(values * (1 + 1e-12))
    return (10 ** (logs % 1 + width - 1)).astype(np.int64)


def count_rows(cells, size):
    """Count each row of cell numbers."""
    offsets = size * np.arange(len(cells))[:, None]
    return np.bincount((cells + offsets).ravel(), minlength=size * len(cells)).reshape(-1, size)


def chi2(counts, law):
    expected = counts.sum(axis=-1, keepdims=True) * law
    return ((counts - expected) ** 2 / expected).sum(axis=-1)


def exact_null(rng, n, law, replicates):
    return chi2(rng.multinomial(n, law, replicates), law)


def idealised_values(rng, pool, shape):
    """Equation 10: a unit price times a quantity, drawn independently and rounded to cents."""
    prices, quantities = pool
    values = rng.choice(prices, shape) * rng.choice(quantities, shape)
    return np.maximum(np.floor(values * 100 + 0.5), 1) / 100


def basket_null(rng, basket, replicates, width=1):
    """`basket` holds a pool and a number of rows for each good."""
    values = np.hstack([idealised_values(rng, pool, (replicates, rows)) for pool, rows in basket])
    law = FIRST if width == 1 else PAIRS
    return chi2(count_rows(leading(values, width) - 10 ** (width - 1), len(law)), law)


def market_null(rng, pools, weights, m, n, replicates, width=1):
    statistics = []
    for _ in range(replicates):
        goods = rng.choice(len(pools), m, replace=False, p=weights / weights.sum())
        rows = 1 + rng.multinomial(n - m, np.full(m, 1 / m))
        basket = [(pools[good], count) for good, count in zip(goods, rows, strict=True)]
        statistics.append(basket_null(rng, basket, 1, width)[0])
    return np.array(statistics)


def uniform_weights(values, groups):
    """Damp each of 16 waves by as much as its variance exceeds twice that of independent values."""
    weights = np.log(1 / 2 + 1 / (180 * PAIRS))
    turns = 2j * np.pi * np.arange(1, 17)[:, None]
    waves = np.exp(turns * np.log10(values))
    variances = sum(np.abs(waves[:, groups == own].sum(axis=1)) ** 2 for own in set(groups))
    if variances[0] < 6 * len(values):
        return weights
    integrals = np.diff(np.exp(turns * np.log10(np.arange(10, 101) / 10))) / turns
    parts = 2 * ((integrals.conj() @ weights)[:, None] * integrals / PAIRS).real
    return weights - np.maximum(0, 1 - 2 * len(values) / variances) @ parts


def rescaling_scores(pair_counts, weights):
    """The overall, uniform and spike scores of each row of first-two-digit counts."""
    expected = pair_counts.sum(axis=1, keepdims=True) * PAIRS
    overall = chi2(pair_counts.reshape(-1, 9, 10).sum(axis=2), FIRST)
    uniform = pair_counts @ weights
    excess = np.maximum(pair_counts, expected)
    spike = (excess * np.log(excess / expected) - (excess - expected)).max(axis=1)
    return np.stack([overall, uniform, spike], axis=1)


def rescaling_null(rng, values, groups, replicates):
    """Multiply each group by its own 10^U."""
    shifts = rng.random((replicates, groups.max() + 2))
    return rescaling_scores(
        count_rows(leading(values * 10 ** shifts[:, groups], 2) - 10, 90),
        uniform_weights(values, groups),
    )


def rescaling_groups(values, quantities):
    """The tested values and their groups."""

    def is_round(amount):
        return len(Decimal(str(amount)).normalize().as_tuple().digits) <= 2

    def is_cent_under_round(amount):
        cents = round(amount * 100)
        return (
            abs(amount * 100 - cents) < 1e-6
            and cents >= 99
            and cents % 10 == 9
            and is_round(cents + 1)
        )

    smallest = {}
    for value, quantity in zip(values.tolist(), quantities.tolist(), strict=True):
        smallest[value] = min(quantity, smallest.get(value, np.inf))
    cheap = {
        value
        for value, quantity in smallest.items()
        if value / quantity < 0.995
        and abs(100 * value / quantity - round(100 * value / quantity)) < 1e-6
    }
    cheap = cheap if 2 * len(cheap) < len(smallest) else set()
    kept = sorted(
        (value, quantity)
        for value, quantity in smallest.items()
        if not (
            is_round(value)
            or is_cent_under_round(value)
            or is_cent_under_round(value / quantity)
            or value in cheap
        )
    )
    values, quantities = np.array(kept).T
    logs, groups = np.log10(values), np.floor(np.log2(quantities)).astype(int) + 100

    quartiles = {
        group: np.quantile(logs[groups == group], [0.25, 0.5, 0.75]) for group in set(groups)
    }
    tight = {group: own[1] for group, own in quartiles.items() if own[2] - own[0] < 0.15}
    original = groups.copy()
    for a, median in tight.items():
        for b, other in tight.items():
            middles = [quantities[original == own][(original == own).sum() // 2] for own in (a, b)]
            gap, lots = median - other, np.log10(middles[0] / middles[1])
            if abs(gap) < 0.15 or max(abs(gap - round(gap)), abs(lots - gap)) < 0.15:
                groups[groups == groups[original == b][0]] = groups[original == a][0]

    distances, dense = np.abs(logs[:, None] - logs), np.zeros(len(logs), bool)
    for near, wide, fewest, contrast, caution in [
        (0.03, 0.3, 5, 1 / 3, 2),
        (0.06, 0.15, 10, 1.25, 1.5),
    ]:
        a = (distances <= near).sum(axis=1)
        b = (distances <= wide).sum(axis=1) - a
        dense |= (a >= fewest) & (a >= contrast * (b + 3) + caution * np.sqrt(a))
    gives = np.array([dense[groups == group].mean() < 0.5 for group in groups])
    bands = np.cumsum(np.diff(logs[dense], prepend=-np.inf) > 0.03)
    groups[dense] = np.where(gives[dense], 1000 + bands, groups[dense])
    return values, np.unique(groups, return_inverse=True)[1]
