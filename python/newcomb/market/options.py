"""How a table is to be understood as a market."""

from datetime import date as Day  # noqa: N812 - `date` is a field below
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from newcomb.model import Model

ROLES = (
    "trader",
    "product",
    "quantity",
    "value",
    "date",
    "origin",
    "unit",
    "currency",
    "declaration",
    "by",
)


class MarketOptions(Model):
    """Which column plays each role, how its cells are written, and which rows are wanted.

    A role left as None is found by its usual names. An empty name says that there is no such
    column.
    """

    trader: str | None = None
    product: str | None = None
    quantity: str | None = None
    value: str | None = None
    date: str | None = None
    origin: str | None = None
    unit: str | None = None
    currency: str | None = None
    declaration: str | None = None
    by: str | None = None
    """A column of strata, such as the flow or the year, that are screened separately."""
    decimal_mark: Literal[".", ","] | None = None
    date_format: str | None = None
    """As for `strptime`: "%d/%m/%Y"."""
    product_digits: Annotated[int, Field(ge=1, le=30)] | None = None
    date_from: Day | None = None
    date_to: Day | None = None
    """The last day that is kept."""
    only_currency: str | None = None
    decimals: Annotated[int, Field(ge=0, le=9)] = 2
    """The market's precision, to which simulated values are rounded."""

    @model_validator(mode="after")
    def _dates_in_order(self) -> Self:
        if self.date_from and self.date_to and self.date_from > self.date_to:
            raise ValueError("date_from is after date_to")
        return self

    @property
    def selects_dates(self) -> bool:
        return bool(self.date_from or self.date_to)


class FileOptions(MarketOptions):
    """The same, and how the files are written. Whatever is left as None is found out."""

    encoding: str | None = None
    separator: Annotated[str, Field(pattern=r"^(tab|\\t|[\t !#-~])$")] | None = None
    """One character, or "tab"."""
    header_row: Annotated[int, Field(ge=1, le=10_000)] | None = None
    sheet: str | None = None
    """A workbook's sheet, or "*" for all that have the columns."""
