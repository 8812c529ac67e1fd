"""How a table is to be understood as a market."""

import inspect
from collections.abc import Callable
from datetime import date as Day  # noqa: N812 - `date` is a field below
from typing import Annotated, Literal, Self, TypedDict, TypeVar

from pydantic import Field, model_validator

from newcomb.base import limits
from newcomb.base.arrays import Record
from newcomb.base.model import Model, with_parameters
from newcomb.data.roles import Columns
from newcomb.data.rows import Decimals

Function = TypeVar("Function", bound=Callable[..., object])


class MarketOptions(Columns):
    """Which column plays each role, how its cells are written, and which rows are wanted.

    Args:
        decimal_mark: The character before the decimals. It is found out unless it is given.
        date_format: How dates are written, as for `strptime`: "%d/%m/%Y".
        product_digits: Keep only this many leading characters of each product code.
        date_from: The first day that is kept, such as 2026-01-01.
        date_to: The last day that is kept.
        only_currency: Keep only the rows in this currency, such as EUR.
        decimals: The market's precision, to which simulated values are rounded.
    """

    decimal_mark: Literal[".", ","] | None = None
    date_format: str | None = None
    product_digits: Annotated[int, Field(ge=1, le=30)] | None = None
    date_from: Day | None = None
    date_to: Day | None = None
    only_currency: str | None = None
    decimals: Decimals = 2

    @model_validator(mode="after")
    def _dates_in_order(self) -> Self:
        if self.date_from and self.date_to and self.date_from > self.date_to:
            raise ValueError("date_from is after date_to")
        return self

    @property
    def selects_dates(self) -> bool:
        return bool(self.date_from or self.date_to)

    @property
    def recorded(self) -> Record:
        """The options that were given, as a result keeps them."""
        return self.model_dump(mode="json", exclude_defaults=True)


class FileOptions(MarketOptions):
    """The same, and how the files are written. Whatever is left out is found out.

    Args:
        encoding: The encoding of text files, such as cp1250.
        separator: The character between fields, or "tab".
        header_row: The number of the row that holds the headings, from 1, or 0 for none.
        sheet: A workbook's sheet, or "*" for all that have the columns.
    """

    encoding: str | None = None
    separator: Annotated[str, Field(pattern=r"^(tab|\\t|[\t !#-~])$")] | None = None
    header_row: Annotated[int, Field(ge=0, le=limits.HEADER_ROW)] | None = None
    sheet: str | None = None


class MarketKeywords(TypedDict, total=False):
    """The fields of `MarketOptions` as keywords, for type checkers."""

    trader: str | None
    name: str | None
    product: str | None
    description: str | None
    condition: str | None
    quantity: str | None
    weight: str | None
    value: str | None
    unit_price: str | None
    duty: str | None
    date: str | None
    origin: str | None
    unit: str | None
    currency: str | None
    declaration: str | None
    supplier: str | None
    broker: str | None
    office: str | None
    by: str | None
    decimal_mark: Literal[".", ","] | None
    date_format: str | None
    product_digits: int | None
    date_from: Day | str | None
    date_to: Day | str | None
    only_currency: str | None
    decimals: int


class FileKeywords(MarketKeywords, total=False):
    """The same for `FileOptions`."""

    encoding: str | None
    separator: str | None
    header_row: int | None
    sheet: str | None


def spelling_out(options: type[Model], *settings: type[Model]) -> Callable[[Function], Function]:
    """Show a function's reading keywords one by one in its signature and its docstring.

    Its other keywords are described as the fields of the same names in `settings` are.
    """

    def decorate(function: Function) -> Function:
        signature, types = inspect.signature(function), FileKeywords.__annotations__
        *own, rest = signature.parameters.values()
        own += [
            inspect.Parameter(
                name, rest.KEYWORD_ONLY, default=field.default, annotation=types[name]
            )
            for name, field in options.model_fields.items()
        ]
        vars(function)["__signature__"] = signature.replace(parameters=own)
        fields = {
            name: field
            for model in (*settings, options)
            for name, field in model.model_fields.items()
        }
        descriptions = {
            each.name: fields[each.name].description for each in own if each.name in fields
        }
        function.__doc__ = with_parameters(function.__doc__, descriptions)
        return function

    return decorate
