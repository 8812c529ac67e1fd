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

    A role that is left out is found by its heading and its cells.

    Args:
        trader: The column of the importer or exporter that is screened.
        name: The column of the trader's name, beside its number.
        product: The column of the tariff or product code.
        description: The column that describes the goods.
        condition: The column that says whether the goods are new or used.
        quantity: The column of the quantity.
        unit: The column of the quantity's unit.
        weight: The column of the net mass. Without a quantity, it is the quantity.
        value: The column of each item's declared value.
        unit_price: In place of a value, the column of the price that the quantity multiplies.
        currency: The column of the value's currency.
        duty: The column of the duty on the item.
        date: The column of the declaration's date.
        origin: The column of the country of origin or, for exports, of destination.
        declaration: The column of the declaration's number.
        supplier: The column of the party abroad.
        broker: The column of the customs broker.
        office: The column of the customs office.
        by: A column of strata that are screened separately, or "year", "quarter" or "month".
    """

    trader: Annotated[str | None, Role("Trader", "codes", "required")] = None
    name: Annotated[str | None, Role("Name of the trader", "codes", "carried")] = None
    product: Annotated[str | None, Role("Product code", "codes")] = None
    description: Annotated[str | None, Role("Description", "text", "carried")] = None
    condition: Annotated[str | None, Role("New or used", "codes", "carried")] = None
    quantity: Annotated[str | None, Role("Quantity", "amounts")] = None
    weight: Annotated[str | None, Role("Net mass", "amounts")] = None
    value: Annotated[str | None, Role("Value of the item", "amounts", "required")] = None
    unit_price: Annotated[str | None, Role("Unit price, if there is no value", "amounts")] = None
    duty: Annotated[str | None, Role("Duty", "amounts", "carried")] = None
    date: Annotated[str | None, Role("Date", "dates", "carried")] = None
    origin: Annotated[str | None, Role("Origin", "codes", "carried")] = None
    unit: Annotated[str | None, Role("Unit of quantity", "codes")] = None
    currency: Annotated[str | None, Role("Currency", "codes")] = None
    declaration: Annotated[str | None, Role("Declaration number", "text", "carried")] = None
    supplier: Annotated[str | None, Role("Supplier or buyer abroad", "codes", "carried")] = None
    broker: Annotated[str | None, Role("Broker", "codes", "carried")] = None
    office: Annotated[str | None, Role("Customs office", "codes", "carried")] = None
    by: Annotated[str | None, Role("Screen separately by", "codes")] = None


ROLES: dict[str, Role] = {name: field.metadata[0] for name, field in Columns.model_fields.items()}
CODED_ROLES = tuple(name for name, role in ROLES.items() if role.holds == "codes")
AMOUNTS = tuple(name for name, role in ROLES.items() if role.holds == "amounts")
FREE_TEXT = tuple(name for name, role in ROLES.items() if role.holds == "text")
PERIODS = ("year", "quarter", "month")
_IN_FINGERPRINT = ("trader", "product", "value", "unit_price", "unit", "currency")
BEYOND_FINGERPRINT = tuple(name for name in ROLES if name not in _IN_FINGERPRINT)
