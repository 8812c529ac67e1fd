"""Usable rows, as arrays."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from newcomb.arrays import Floats, Index, nulls, stack
from newcomb.market.coded import Coded
from newcomb.market.options import ROLES

TEXT_ROLES = ("trader", "product", "origin", "unit", "currency", "by")
_FILLERS = {"date": np.datetime64("NaT", "D")}
_ORDER = (*ROLES, "file", "row")


@dataclass(frozen=True)
class Table:
    """Columns of equal length. A column that the data lack is absent, and missing text is empty."""

    text: dict[str, Coded]
    """Any of `TEXT_ROLES`, and "file"."""
    numbers: dict[str, NDArray[Any]]
    """"value" and "quantity" (NaN for none), perhaps "date", and "row", the place in the source."""
    declaration: pl.Series | None = None
    """Left as text, since nearly every row may have its own."""

    @classmethod
    def simulated(cls, text: dict[str, Coded], quantity: Floats, value: Floats) -> Self:
        row = np.arange(1, len(value) + 1, dtype=np.uint32)
        return cls(text, {"quantity": quantity, "value": value, "row": row})

    @classmethod
    def from_frame(cls, frame: pl.DataFrame) -> Self:
        """Undo `to_frame`."""
        text = {
            name: Coded.of_repeats(frame[name]) for name in (*TEXT_ROLES, "file") if name in frame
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
            name: Coded.concat([t.text.get(name) or Coded.constant("", len(t)) for t in tables])
            for name in dict.fromkeys(name for t in tables for name in t.text)
        }
        numbers = {
            name: np.concatenate(
                [
                    t.numbers[name] if name in t.numbers else np.full(len(t), _FILLERS[name])
                    for t in tables
                ]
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

    def take(self, rows: Index) -> "Table":
        return Table(
            {name: column.take(rows) for name, column in self.text.items()},
            {name: column.take(rows) for name, column in self.numbers.items()},
            None if self.declaration is None else self.declaration.gather(rows),
        )

    def with_values(self, value: Floats) -> "Table":
        return replace(self, numbers={**self.numbers, "value": value})

    def in_currency(self, stated: Sequence[str]) -> "Table":
        """Where the data state one currency only, take it to be that of every row."""
        if len(stated) != 1:
            return self
        return replace(self, text={**self.text, "currency": Coded.constant(stated[0], len(self))})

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
