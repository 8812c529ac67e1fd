"""What the cells of a table's amounts say of one another: which is a price, and which a total."""

from collections.abc import Sequence

import numpy as np

from newcomb.base import portable
from newcomb.reading.candidates import value_kind
from newcomb.reading.profile import Column

_FEWEST_ROWS = 8


def is_price_of_another(
    price: Column, values: Sequence[Column], measures: Sequence[Column]
) -> bool:
    """Say whether some value is this column times a quantity, as far as rounding allows."""
    for measure in measures:
        telling = (price.numbers > 0) & (measure.numbers > 0) & (np.abs(measure.numbers - 1) > 0.1)
        product = price.numbers[telling] * measure.numbers[telling]
        for value in (own for own in values if own.heading.currency == price.heading.currency):
            close = np.abs(product - value.numbers[telling]) <= 0.03 * product
            if value is not price and 2 * close.sum() > max(
                len(close), (price.numbers > 0).sum() // 5
            ):
                return True
    return False


def grows_with(price: Column, measure: Column, product: Column | None) -> bool | None:
    """Say whether a "price" is a total, which grows with the quantity. Too few rows cannot say."""
    rows = (price.numbers > 0) & (measure.numbers > 0)
    goods = (
        np.unique(product.cells, return_inverse=True)[1][rows]
        if product
        else np.zeros(rows.sum(), int)
    )
    sizes = np.maximum(np.bincount(goods), 1)
    x, y = (
        logs - (np.bincount(goods, logs) / sizes)[goods]
        for logs in (portable.log(measure.numbers[rows]), portable.log(price.numbers[rows]))
    )
    freedom, spread = len(x) - len(set(goods)), float(portable.dot(x, x))
    if freedom < _FEWEST_ROWS or not 1e-6 < spread < np.inf:
        return None
    slope = float(portable.dot(x, y)) / spread
    error = np.sqrt(float(((y - slope * x) ** 2).sum()) / freedom / spread)
    # A total's slope is near 1, and a unit price's is 0 or less.
    return None if abs(slope - 0.35) < 2 * error else slope > 0.35


def _repeats(column: Column, declaration: Column) -> float:
    """Give the share of neighbouring items of one declaration that have the same amount."""
    ids = np.array(declaration.cells)
    pairs = (ids[1:] == ids[:-1]) & (ids[1:] != "") & (column.numbers[1:] > 0)
    return (
        float((column.numbers[1:] == column.numbers[:-1])[pairs].mean())
        if pairs.sum() > 2
        else np.nan
    )


def is_declaration_total(
    column: Column, values: Sequence[Column], declaration: Column | None
) -> bool:
    """Say whether an amount is the whole declaration's, repeated on each of its items."""
    others = [own for own in values if own is not column and own.amounts and value_kind(own) > 1]
    if declaration and _repeats(column, declaration) > 0.95:
        return any(_repeats(own, declaration) < 0.6 for own in others)
    items = [own for own in others if own.has("item") and value_kind(own) > 2]
    return not column.has("item") and any(
        own.heading.currency == column.heading.currency and own.cells != column.cells
        for own in items
    )
