"""Which digits are meant, and exact counts of them."""

from functools import cache
from typing import Annotated, Literal, TypeAlias, cast, get_args

import numpy as np
import polars as pl
from pydantic import BeforeValidator

from newcomb import _core
from newcomb.base.arrays import ColumnLike, Floats, Ints, as_series, numeric
from newcomb.base.errors import OptionError
from newcomb.base.model import tidy_name

Digits: TypeAlias = Literal["first", "second", "third", "first_two", "first_three"]
DigitsField = Annotated[Digits, BeforeValidator(tidy_name)]
Sign: TypeAlias = Literal["positive", "negative", "both"]

# Each choice as the places it reads, from the first (1) to the last.
_PLACES = {
    "first": (1, 1),
    "second": (2, 2),
    "third": (3, 3),
    "first_two": (1, 2),
    "first_three": (1, 3),
}


def checked_digits(digits: str) -> Digits:
    """Validate the name of some digits."""
    name = tidy_name(digits)
    if name not in get_args(Digits):
        raise OptionError(f"digits: must be one of {', '.join(_PLACES)}, not {digits!r}")
    return cast(Digits, name)


def check_sign(sign: Sign) -> Sign:
    """Validate which values are wanted."""
    if sign not in get_args(Sign):
        raise OptionError(f"sign: must be positive, negative or both, not {sign!r}")
    return sign


def last_place(digits: Digits) -> int:
    """Say how many leading digits a value needs for these to be its own."""
    return _PLACES[digits][1]


@cache
def labels(digits: Digits) -> Ints:
    """List the values that these digits can take, in the order of their cells."""
    start, end = _PLACES[digits]
    values = np.arange(10 ** (end - 1), 10**end) if start == 1 else np.arange(10)
    values.flags.writeable = False
    return values


def contains(whole: Digits, part: Digits) -> bool:
    """Say whether knowing the digits `whole` gives the digits `part`."""
    return _PLACES[whole][0] <= _PLACES[part][0] and _PLACES[part][1] <= _PLACES[whole][1]


def margin(weights: Floats, whole: Digits, part: Digits) -> Floats:
    """Sum weights over the cells of `whole`, along the last axis, into those of `part`."""
    if whole == part:
        return weights
    if not contains(whole, part):
        raise OptionError(f"a law of the {spoken(whole)} says nothing of the {spoken(part)}")
    start, end = _PLACES[part]
    shifted = labels(whole) // 10 ** (last_place(whole) - end)
    of_cell = shifted if start == 1 else shifted % 10
    cells = np.argsort(of_cell, kind="stable").reshape(len(labels(part)), -1)
    return np.asarray(weights[..., cells].sum(axis=-1), np.float64)


def spoken(digits: Digits) -> str:
    """Name the digits in words: "first two digits"."""
    return digits.replace("_", " ") + (" digits" if "_" in digits else " digit")


def count_digits(values: pl.Series, digits: Digits, sign: Sign) -> Ints:
    """Count the values of the chosen sign in each cell."""
    check_sign(sign)
    tally = _core.tally(numeric(values), digits)
    counts = tally["positive"] + tally["negative"] if sign == "both" else tally[sign]
    return counts.astype(np.int64)


def digit_counts(
    values: ColumnLike, digits: Digits = "first", *, sign: Sign = "positive"
) -> pl.DataFrame:
    """Count significant digits exactly, as a frame of `digit` and `count`.

    A float's digits are those of its shortest decimal, so 0.3 has the first digit 3. Integers and
    decimals are never read through a float. Short values are padded: 5 has the first two digits 50.
    Zero, null, NaN and infinity have no digits and are left out.

    Args:
        values: A column of numbers.
        digits: Which to read: "first", "second", "third", "first_two" or "first_three".
        sign: Whether the "positive" values count, the "negative" ones or "both".

    >>> digit_counts([10, 20, 31], "second")["count"].to_list()[:3]
    [2, 1, 0]
    """
    digits = checked_digits(digits)
    counts = count_digits(as_series(values), digits, sign)
    return pl.DataFrame({"digit": labels(digits), "count": counts})


def digits_of(values: ColumnLike, digits: Digits = "first") -> pl.Series:
    """Read the digits of each value's magnitude, as `Int16`; null where it has none.

    Args:
        values: A column of numbers.
        digits: Which to read: "first", "second", "third", "first_two" or "first_three".
    """
    digits, series = checked_digits(digits), as_series(values)
    leads = _core.leads(numeric(series), digits).astype(np.int16)
    read = leads // 10 if digits == "first" else leads % 10 if "_" not in digits else leads
    return pl.Series(series.name, read).scatter(np.flatnonzero(leads == 0), None)


def digit(column: str | pl.Expr, digits: Digits = "first") -> pl.Expr:
    """Make a Polars expression for `digits_of`, which also runs in lazy and streaming queries.

    Args:
        column: A column's name, or an expression.
        digits: Which to read: "first", "second", "third", "first_two" or "first_three".

    >>> pl.LazyFrame({"value": [0.29, 0.0]}).select(digit("value", "first_two")).collect().rows()
    [(29,), (None,)]
    """
    digits = checked_digits(digits)
    expression = pl.col(column) if isinstance(column, str) else column
    return expression.map_batches(
        lambda batch: digits_of(batch, digits), return_dtype=pl.Int16, is_elementwise=True
    )
