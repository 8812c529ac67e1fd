"""The one table of column roles, which drives the reader, the command line and the web form."""

from dataclasses import dataclass
from typing import Annotated, Literal

from newcomb.base.model import Model


@dataclass(frozen=True)
class Role:
    """What a column is for."""

    label: str
    """Its name on a form."""
    holds: Literal["codes", "amounts", "dates", "text"]
    """Codes repeat from row to row, where nearly every row may have its own text."""
    need: Literal["required", "used", "carried"] = "used"
    """A carried column only travels with the rows, so doubt about it is no reason to stop."""


class Columns(Model):
    """The column that plays each role: its name, "#3" for the third, or "" for none.

    A role that is left out is found by its usual names.

    Args:
        trader: The column of the importer or exporter that is screened.
        product: The column of the tariff or product code.
        quantity: The column of the quantity or net mass.
        value: The column of each item's declared value.
        date: The column of the declaration's date.
        origin: The column of the country of origin.
        unit: The column of the quantity's unit.
        currency: The column of the value's currency.
        declaration: The column of the declaration's number.
        by: A column of strata, such as the flow or the year, that are screened separately.
    """

    trader: Annotated[str | None, Role("Trader", "codes", "required")] = None
    product: Annotated[str | None, Role("Product code", "codes")] = None
    quantity: Annotated[str | None, Role("Quantity or net mass", "amounts")] = None
    value: Annotated[str | None, Role("Value of the item", "amounts", "required")] = None
    date: Annotated[str | None, Role("Date", "dates", "carried")] = None
    origin: Annotated[str | None, Role("Origin", "codes", "carried")] = None
    unit: Annotated[str | None, Role("Unit of quantity", "codes")] = None
    currency: Annotated[str | None, Role("Currency", "codes")] = None
    declaration: Annotated[str | None, Role("Declaration number", "text", "carried")] = None
    by: Annotated[str | None, Role("Screen separately by", "codes")] = None


ROLES: dict[str, Role] = {name: field.metadata[0] for name, field in Columns.model_fields.items()}
CODED_ROLES = tuple(name for name, role in ROLES.items() if role.holds == "codes")
AMOUNTS = tuple(name for name, role in ROLES.items() if role.holds == "amounts")
_IN_FINGERPRINT = ("trader", "product", "quantity", "value", "unit", "currency")
BEYOND_FINGERPRINT = tuple(name for name in ROLES if name not in _IN_FINGERPRINT)
