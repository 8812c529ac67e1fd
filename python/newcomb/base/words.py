"""Numbers in sentences."""

import math


def counted(count: int, noun: str) -> str:
    """Write "1 trader" or "2,000 traders"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def probability(value: float, is_bound: bool = False) -> str:
    """Write a p-value or q-value to two significant digits."""
    if value < 1e-6:
        return "<0.000001"
    return f"{'<' * is_bound}{value:.{1 - math.floor(math.log10(value))}f}"


def amount(value: float) -> str:
    """Write an amount of money, with its cents only if it is small and has any."""
    return f"{value:,.0f}" if abs(value) >= 1000 or value == round(value) else f"{value:,.2f}"
