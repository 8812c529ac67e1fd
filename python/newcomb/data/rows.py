"""Usable rows, as arrays."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from newcomb import _core
from newcomb.base import limits
from newcomb.base.arrays import Array, Floats, Index, nulls, stack
from newcomb.base.errors import LimitError
from newcomb.data.roles import CODED_ROLES, ROLES
from newcomb.data.text import TextColumn, rows_by_code

NO_DATE = np.datetime64("NaT", "D")
_ORDER = (*ROLES, "file", "row")


@dataclass(frozen=True)
class Rows:
    """Columns of equal length. A column that the data lack is absent, and missing text is empty."""

    text: dict[str, TextColumn]
    """The roles that hold codes, and "file"."""
    numbers: dict[str, Array]
    """"value" and "quantity" (NaN for none), perhaps "date", and "row", the place in the source."""
    declaration: pl.Series | None = None
    """Left as text, since nearly every row may have its own."""

    @classmethod
    def simulated(cls, text: dict[str, TextColumn], quantity: Floats, value: Floats) -> Self:
        row = np.arange(1, len(value) + 1, dtype=np.uint32)
        return cls(text, {"quantity": quantity, "value": value, "row": row})

    @classmethod
    def from_frame(cls, frame: pl.DataFrame) -> Self:
        """Undo `to_frame`."""
        text = {
            name: TextColumn.of_repeats(frame[name])
            for name in (*CODED_ROLES, "file")
            if name in frame
        }
        numbers = {
            name: frame[name].to_numpy()
            for name in ("quantity", "value", "date", "row")
            if name in frame
        }
        return cls(text, numbers, frame.get_column("declaration", default=None))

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
                [t.numbers[name] if name in t.numbers else np.full(len(t), NO_DATE) for t in tables]
            )
            for name in dict.fromkeys(name for t in tables for name in t.numbers)
        }
        if all(t.declaration is None for t in tables):
            return cls(text, numbers)
        ids = [nulls(len(t)) if t.declaration is None else t.declaration for t in tables]
        return cls(text, numbers, stack(ids))

    def __len__(self) -> int:
        return len(self.value)

    @property
    def value(self) -> Floats:
        return self.numbers["value"]

    @property
    def quantity(self) -> Floats:
        return self.numbers["quantity"]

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
        absent = {"file", "row", "quantity" if np.isnan(self.quantity).all() else ""}
        declaration = [] if self.declaration is None else ["declaration"]
        return frozenset([*self.text, *self.numbers, *declaration]) - absent

    def hashes(self, role: str) -> NDArray[np.uint64] | None:
        """Hash each cell of a role, with 0 for an empty one."""
        if role in self.numbers:
            cells = self.numbers[role]
            return np.where(np.isnan(cells), np.uint64(0), ~cells.view(np.uint64))
        column = self.text.get(role)
        names = column.names if column else self.declaration if role == "declaration" else None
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
            None if self.declaration is None else self.declaration.gather(rows),
        )

    def with_values(self, value: Floats) -> "Rows":
        return replace(self, numbers={**self.numbers, "value": value})

    def in_currency(self, stated: Sequence[str]) -> "Rows":
        """Where the data state one currency only, take it to be that of every row."""
        if len(stated) != 1:
            return self
        return replace(
            self, text={**self.text, "currency": TextColumn.constant(stated[0], len(self))}
        )

    def to_frame(self, rows: Index | None = None) -> pl.DataFrame:
        """Give some rows, or all, as a frame."""
        columns = {name: column.decoded(name, rows) for name, column in self.text.items()}
        for name, numbers in self.numbers.items():
            columns[name] = pl.Series(
                name, numbers if rows is None else numbers[rows], nan_to_null=True
            )
        if self.declaration is not None:
            ids = self.declaration if rows is None else self.declaration.gather(rows)
            columns["declaration"] = ids.alias("declaration")
        return pl.DataFrame([columns[name] for name in _ORDER if name in columns])


def check_strata(role: str, count: int) -> None:
    """Refuse a column with more strata, or currencies, than can be screened one by one."""
    if count > limits.STRATA:
        raise LimitError(
            f"{role}: the column has {count:,} distinct values or more; the limit is "
            f"{limits.STRATA:,}"
        )
