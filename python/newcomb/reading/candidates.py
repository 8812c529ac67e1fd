"""Which columns could play each role by their headings, and what makes one better than another.

A column's merits are compared in order. Each is named by the reason that it gives for a choice.
"""

from collections.abc import Callable, Iterable
from typing import TypeAlias

from newcomb.data.roles import ROLES
from newcomb.reading.options import MarketOptions
from newcomb.reading.profile import Column
from newcomb.reading.vocabulary import Heading, fold, heading

Merits: TypeAlias = dict[str, float]

_PARTY = "importer exporter company buyer seller broker taxpayer"
_MONEY = "value amount price cif fob"
_NO_AMOUNT = f"{_PARTY} id date currency rate share country description detail"
_NO_TEXT = f"{_MONEY} quantity weight duty rate share date charge"
_NO_GOODS = f"{_NO_TEXT} {_PARTY} unit country origin third_party coarse detail packages"
_HARD_CURRENCIES = ("USD", "EUR", "$")


def party_of(words: Heading) -> str | None:
    """Say whom a column names: "importer", "exporter", "buyer", "seller", "broker" or "company"."""
    elsewhere = (
        f"{_NO_TEXT} third_party country origin destination port invoice product tariff period"
    )
    if words.has(elsewhere) or (words.has("detail") and not words.has("name")):
        return None
    if words.has("broker"):
        return "broker"
    if words.has("customs office") and not words.has("importer exporter"):
        return None
    is_somebody = words.has("company name taxpayer")
    for party, flow in (("importer", "import"), ("exporter", "export")):
        if words.has(party) or (is_somebody and words.has(flow)):
            return party
    side = next((own for own in ("buyer", "seller") if words.has(own)), None)
    return side or ("company" if words.has("company taxpayer") else None)


def _is_money(words: Heading) -> bool:
    is_bare = not words.strange and words.meanings <= {"total", "item", "import", "export"}
    return (
        words.has(_MONEY) or (is_bare and (words.has("total") or bool(words.currency)))
    ) and not (
        # "Value in foreign currency" is a value, where "Invoice currency" is none.
        words.has(_NO_AMOUNT.replace("currency", "") + " charge duty tax quantity packages")
        or (words.has("currency") and not words.has("foreign local"))
    )


def is_unit_price(words: Heading) -> bool:
    """Tell the heading of a price for one unit."""
    is_money = _is_money(words) or (bool(words.currency) and words.meanings <= {"per", "unit"})
    return is_money and (words.has("per unit weight") or words.kilograms is not None)


def is_value(words: Heading) -> bool:
    """Tell the heading of an amount of money that could be the item's value."""
    return (
        _is_money(words) and not is_unit_price(words) and (words.has(_MONEY) or not words.kilograms)
    )


def is_weight(words: Heading) -> bool:
    """Tell the heading of a mass."""
    is_mass = words.has("weight") or (
        words.kilograms is not None
        and (words.has("quantity net gross total") or words.kilograms == 1)
    )
    is_bare = words.meanings in ({"net"}, {"gross"}) and not words.strange and not words.currency
    return (
        (is_mass or is_bare)
        and not words.has(f"{_NO_AMOUNT} {_MONEY} per unit")
        and not words.currency
    )


def _is_quantity(words: Heading) -> bool:
    return words.has("quantity") and not (
        is_weight(words)
        or words.has(f"{_NO_AMOUNT.replace('id ', '')} {_MONEY} per third_party packages")
    )


def _is_product(words: Heading) -> bool:
    unrelated = f"{_NO_GOODS} condition"
    is_code = words.has("tariff product") or words.meanings == {"item", "id"}
    return (
        is_code and not words.has(unrelated) and (words.has("tariff product") or words.strange == 0)
    )


def _is_description(words: Heading) -> bool:
    unrelated = f"{_NO_GOODS} customs port id"
    return (words.has("description") or _is_product(words)) and not words.has(unrelated)


def _is_origin(words: Heading) -> bool:
    return words.has("origin destination country") and not words.has(
        f"{_NO_TEXT} port third_party detail office"
    )


def _is_office(words: Heading) -> bool:
    unrelated = f"{_NO_GOODS} declaration tariff tax description destination"
    return not words.has(unrelated) and (
        words.has("office customs") or (words.has("port") and not words.strange)
    )


def _is_declaration(words: Heading) -> bool:
    allowed = {"declaration", "invoice", "id", "customs", "import", "export"}
    is_named = words.has("declaration") or (
        words.has("invoice") and words.has("id") and not words.strange
    )
    return is_named and words.meanings <= allowed and (words.has("id") or not words.strange)


HEADINGS: dict[str, Callable[[Heading], bool]] = {
    "trader": lambda words: party_of(words) not in (None, "broker"),
    "value": is_value,
    "unit_price": is_unit_price,
    "weight": is_weight,
    "quantity": lambda words: _is_quantity(words) or words.meanings == {"unit"},
    "product": lambda words: _is_product(words) or _is_description(words),
    "description": _is_description,
    "unit": lambda words: (
        words.has("unit") and not words.has(f"{_MONEY} weight currency per rate office")
    ),
    "currency": lambda words: words.has("currency") and not (words.has("rate") or is_value(words)),
    "duty": lambda words: (
        words.has("duty tax") and not words.has(f"{_NO_AMOUNT} per unit declaration")
    ),
    "date": lambda words: words.has("date period"),
    "origin": _is_origin,
    "condition": lambda words: (
        words.has("condition") and not words.has(f"{_PARTY} {_NO_TEXT} third_party declaration")
    ),
    "declaration": _is_declaration,
    "broker": lambda words: party_of(words) == "broker",
    "office": _is_office,
}
"""The headings that each role may have, in the order in which the roles take their columns."""


def roles_named(cells: Iterable[str], options: MarketOptions) -> frozenset[str]:
    """Give the roles that a row names, which tells the header from a title or a record."""
    given = {fold(name): role for role in ROLES if (name := getattr(options, role))}
    named = set()
    for cell in filter(str.strip, cells):
        words = heading(cell)
        if role := given.get(fold(cell[:200])):
            named.add(role)
        elif words.meanings and 2 * words.strange <= words.words:
            named |= {next((role for role, fits in HEADINGS.items() if fits(words)), "")}
    return frozenset(
        {"weight": "quantity", "unit_price": "value"}.get(own, own) for own in named - {""}
    )


def plainness(column: Column) -> Merits:
    """Prefer QUANTITY to QUANTITY 2 and to STD QUANTITY."""
    return {"its name is the plainer": -(100 * column.heading.strange + column.heading.words)}


def value_kind(column: Column) -> float:
    """Rank the customs value over an invoice's amount, and that over a mere price."""
    words = column.heading
    if words.has("invoice foreign"):
        return 2
    if words.has("cif fob") or (words.has("customs statistical") and words.has("value amount")):
        return 4
    if words.has("value") or (words.currency and not words.has("price") and not words.strange):
        return 3 if words.strange or words.has("third_party") else 4
    return 0 if words.has("third_party") else 2 if words.has("amount total") else 1


def value_merits(column: Column, exports: bool) -> Merits:
    """Compare the amounts that could be an item's value."""
    words, (own, other) = column.heading, ("fob", "cif") if exports else ("cif", "fob")
    terms = "exports are valued FOB" if exports else "imports are valued CIF"
    bases = (own, "customs", "statistical", "value", "amount")
    return {
        "it is the declared value, and no mere price or invoice amount": value_kind(column),
        terms: not words.has(other),
        "it is in dollars or euros": words.currency in _HARD_CURRENCIES,
        # A bare CIF is often the whole declaration's.
        "it is called a value": words.has("value amount item") or bool(words.currency),
        "it is the basis of the duty": -next(
            (at for at, one in enumerate(bases) if words.has(one)), 9
        ),
        "its name is the plainer": -words.strange,
        "it states its currency": bool(words.currency),
        "it is a total": words.has("total"),
    }


def merits(role: str, column: Column, exports: bool) -> Merits | None:
    """Compare the columns of any other role. One whose cells rule it out has no merits."""
    words, is_exact = column.heading, fold(column.name) == fold(role)
    found: Merits
    if role in ("weight", "quantity", "duty", "unit_price"):
        if column.filled and not column.is_numeric and not is_exact:
            return None
        is_counted = (_is_quantity(words) and (column.filled or is_exact)) or _counts(column)
        if role == "quantity" and not is_counted:
            return None
        found = {"it has amounts in it": column.amounts > 0}
        if role == "weight":
            found["it is the net mass"] = words.has("net") - words.has("gross")
            found["it states its unit"] = words.kilograms is not None
        elif role == "duty":
            found["it is the duty, or all the taxes"] = (
                2 * words.has("duty") + words.has("total") - words.strange
            )
            if not (
                words.has("duty total")
                or fold(column.name) in ("tax", "taxes")
                or words.has("import amount")
            ):
                return None
        elif role == "quantity":
            found["it is called a quantity"] = words.has("quantity")
        return found | plainness(column)
    found = {"it is filled in": bool(column.filled)}
    if role == "product":
        is_text = words.has("description name") or column.is_prose
        is_code = not is_text or column.tariff_digits > 3
        if (
            words.has("item")
            and words.meanings <= {"item", "id"}
            and fold(column.name) != "itemcode"
        ):
            return None
        found["it is a code, and no description"] = is_code
        found["it is a tariff code"] = is_code and words.has("tariff") and column.tariff_digits > 0
        found["its codes are the longer"] = column.tariff_digits * words.has("tariff")
        found["it is called a code"] = words.has("id") if is_code else not words.has("tariff")
        # A tariff's rates are numbers too, and so is an item's place in its declaration.
        if words.has("tariff") and column.is_numeric and not column.tariff_digits and words.strange:
            return None
    elif role == "description":
        if not (words.has("description name") or column.is_prose):
            return None
        found["it describes the goods, and not their code"] = not words.has("tariff")
        found["it is the trader's own"] = words.has("product commercial")
    elif role in ("unit", "currency") and column.is_numeric and not (is_exact or words.has("id")):
        return None
    elif role == "unit":
        found["it is the quantity's"] = words.has("quantity") - words.has("packages third_party")
    elif role == "date":
        if not (column.is_dates or words.meanings == {"date"}):
            return None
        found["it holds dates"] = column.is_dates
        found["it gives the day"] = words.has("date")
        found["it is the declaration's"] = (
            words.has("declaration import export") or words.words == 1
        )
    elif role == "origin":
        wanted, other = ("destination", "origin") if exports else ("origin", "destination")
        if words.has(other) and not (exports or words.has(wanted)):
            return None
        found["it is the goods' " + wanted] = (
            2 * words.has(wanted) - words.has(other) - (words.strange > 0)
        )
    elif role == "declaration":
        found["it is the declaration's"] = words.has("declaration")
    elif role in ("office", "broker"):
        found[f"it is called the {role}"] = (
            words.has("office customs") if role == "office" else not words.has("company")
        )
        found["it is a name"] = not words.has("id")
    return found | plainness(column)


def _counts(column: Column) -> bool:
    """Tell a column of "Units" from one of the unit."""
    return column.amounts > 0 and fold(column.name).endswith("s") and not column.has("quantity")
