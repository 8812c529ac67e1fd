"""Usable rows, as arrays."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Annotated, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray
from pydantic import Field

from newcomb import _core
from newcomb.base import limits
from newcomb.base.arrays import Array, Floats, Index, Record, constant, nulls, stack, texts
from newcomb.base.errors import LimitError
from newcomb.data.roles import AMOUNTS, CODED_ROLES, FREE_TEXT, ROLES
from newcomb.data.text import TextColumn, rows_by_code

NO_DATE = np.datetime64("NaT", "D")
Decimals = Annotated[int, Field(ge=0, le=9)]
_ORDER = (*ROLES, "file", "row")


@dataclass(frozen=True)
class Rows:
    """Columns of equal length. A column that the data lack is absent, and missing text is empty."""

    text: dict[str, TextColumn]
    """The roles that hold codes, and "file"."""
    numbers: dict[str, Array]
    """The amounts (NaN for none), perhaps "date", and "row", the place in the source."""
    free: dict[str, pl.Series] = field(default_factory=dict)
    """The roles that are left as text, since nearly every row may have its own."""

    @classmethod
    def simulated(cls, text: dict[str, TextColumn], quantity: Floats, value: Floats) -> Self:
        row = np.arange(1, len(value) + 1, dtype=np.uint32)
        return cls(text, {"quantity": quantity, "value": value, "row": row})

    @classmethod
    def from_frame(cls, frame: pl.DataFrame) -> Self:
        """Undo `to_frame`, and refuse a table that it cannot have made."""
        _require_usable(frame)
        text = {
            name: TextColumn.of_repeats(frame[name])
            for name in (*CODED_ROLES, "file")
            if name in frame
        }
        numbers = {
            name: frame[name].to_numpy() for name in (*AMOUNTS, "date", "row") if name in frame
        }
        return cls(text, numbers, {name: frame[name] for name in FREE_TEXT if name in frame})

    @classmethod
    def concat(cls, tables: Sequence[Self]) -> Self:
        if len(tables) == 1:
            return tables[0]
        text = {
            name: TextColumn.concat(
                [t.text.get(name) or TextColumn.constant("", len(t)) for t in tables]
            )
            for name in dict.fromkeys(name for t in tables for name in t.text)
        }
        numbers = {
            name: np.concatenate(
                [t.numbers[name] if name in t.numbers else gap(name, len(t)) for t in tables]
            )
            for name in dict.fromkeys(name for t in tables for name in t.numbers)
        }
        free = {
            name: stack(
                [t.free[name] if name in t.free else constant("", "", len(t)) for t in tables]
            )
            for name in dict.fromkeys(name for t in tables for name in t.free)
        }
        return cls(text, numbers, free)

    def __len__(self) -> int:
        return len(self.value)

    @property
    def value(self) -> Floats:
        return self.numbers["value"]

    @property
    def quantity(self) -> Floats:
        return self.numbers["quantity"]

    @cached_property
    def measure(self) -> Floats:
        """Each row's weight where it has one, and else its quantity."""
        weight = self.numbers.get("weight")
        return (
            self.quantity if weight is None else np.where(np.isnan(weight), self.quantity, weight)
        )

    @property
    def measure_unit(self) -> TextColumn | None:
        """The unit of `measure`."""
        unit = self.text.get("unit")
        if "weight" not in self.numbers:
            return unit
        unit = unit or TextColumn.constant("", len(self))
        codes = np.where(np.isnan(self.numbers["weight"]), unit.codes, np.uint32(len(unit.names)))
        return TextColumn.of(stack([unit.names, texts("", ["KG"])])).at(codes)

    @property
    def currencies(self) -> list[str]:
        """The currencies that are stated."""
        return (
            [name for name in self.text["currency"].names if name]
            if "currency" in self.text
            else []
        )

    @property
    def roles(self) -> frozenset[str]:
        """The roles that have a column."""
        absent = {"file", "row", "quantity" if np.isnan(self.measure).all() else ""}
        return frozenset([*self.text, *self.numbers, *self.free]) - absent

    def hashes(self, role: str) -> NDArray[np.uint64] | None:
        """Hash each cell of a role, with 0 for an empty one."""
        if role == "quantity" and "weight" not in self.numbers:
            return None
        if role in self.numbers:
            cells = self.numbers[role]
            return np.where(np.isnan(cells), np.uint64(0), ~cells.view(np.uint64))
        column = self.text.get(role)
        names = column.names if column else self.free.get(role)
        if names is None:
            return None
        hashes = _core.text_hashes(names) ^ _core.text_hashes(nulls(1))
        return hashes.take(column.codes) if column else hashes

    def split(self, role: str) -> Iterator[tuple[str, "Rows"]]:
        """Yield the rows of each distinct text in a role, which is empty if the role is absent."""
        column = self.text.get(role)
        if column is None or len(column.names) == 1:
            yield column.names[0] if column else "", self
            return
        check_strata(role, len(column.names))
        yield from (
            (column.names[code], self.take(own)) for code, own in rows_by_code(column.codes)
        )

    def take(self, rows: Index) -> "Rows":
        return Rows(
            {name: column.take(rows) for name, column in self.text.items()},
            {name: column.take(rows) for name, column in self.numbers.items()},
            {name: column.gather(rows) for name, column in self.free.items()},
        )

    def with_values(self, value: Floats) -> "Rows":
        return replace(self, numbers={**self.numbers, "value": value})

    def in_currency(self, stated: Sequence[str]) -> "Rows":
        """Put every row in the currency, if there is one only."""
        if len(stated) != 1:
            return self
        return replace(
            self, text={**self.text, "currency": TextColumn.constant(stated[0], len(self))}
        )

    def to_frame(self, rows: Index | None = None, *names: str) -> pl.DataFrame:
        """Give some rows, or all, as a frame of the named columns, or of all."""
        if names:
            return Rows(
                *(_among(own, names) for own in (self.text, self.numbers, self.free))
            ).to_frame(rows)
        columns = {name: column.decoded(name, rows) for name, column in self.text.items()}
        for name, numbers in self.numbers.items():
            columns[name] = pl.Series(
                name, numbers if rows is None else numbers[rows], nan_to_null=True
            )
        for name, cells in self.free.items():
            columns[name] = (cells if rows is None else cells.gather(rows)).alias(name)
        return pl.DataFrame([columns[name] for name in _ORDER if name in columns])


def _require_usable(frame: pl.DataFrame) -> None:
    types = dict.fromkeys(AMOUNTS, pl.Float64) | {"date": pl.Date, "row": pl.UInt32}
    for name in {"trader", "quantity", "value", "row", *frame.columns}:
        if frame[name].dtype != types.get(name, pl.String):
            raise TypeError(f"the column {name} has the wrong type")
    values = frame["value"].to_numpy()
    has_gaps = frame["trader"].has_nulls() or frame["row"].has_nulls()
    if has_gaps or not 0 < values.min() <= values.max() < np.inf:
        raise ValueError("a row lacks its trader, its place or a positive value")


def _among(columns: Mapping[str, object], names: Sequence[str]) -> Record:
    return {name: own for name, own in columns.items() if name in names}


def gap(name: str, length: int) -> Array:
    """Make the column of numbers or dates for rows that have none."""
    return np.full(length, NO_DATE if name == "date" else np.nan)


def check_strata(role: str, count: int) -> None:
    """Refuse a column with more strata, or currencies, than can be screened one by one."""
    if count > limits.STRATA:
        raise LimitError(
            f"{role}: the column has {count:,} distinct values or more; the limit is "
            f"{limits.STRATA:,}"
        )
